#include "sm/election/standby.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace weft::sm {

Standby::Standby(mad::Env& env, const Options& options, SmpWindow& smps, SmpIntake& intake,
                 const mad::SmInfo& self, PeerSm superior, OnLost on_lost)
    : env_(env),
      options_(options),
      smps_(smps),
      intake_(intake),
      self_(self),
      watched_{std::move(superior)},
      on_lost_(std::move(on_lost)) {
  AwaitNextPoll();
}

void Standby::AwaitNextPoll() {
  // Said again after each poll, since the trap may be lost.
  const PeerSm& peer = watched_.front();
  if (peer.state() == mad::SmState::kMaster && Outranks(self_, peer.info)) {
    intake_.AnnounceTo(peer.lid);
  }
  poll_timer_ = env_.After("SMInfo poll", options_.poll_interval, [this] {
    smps_.ForgetSilentPaths();
    smps_.Run(MakeSurvey(smps_, options_.sm_key, watched_),
              [this, before = watched_.front().info] { OnPolled(before); });
  });
}

void Standby::OnPolled(const mad::SmInfo& before) {
  const PeerSm& peer = watched_.front();
  // A master counts even its answers to us, so a count that stands still means that it has hung.
  const bool has_hung = peer.state() == mad::SmState::kMaster && peer.info == before;
  misses_ = peer.state() == mad::SmState::kMaster && !has_hung ? 0 : misses_ + 1;
  if (peer.state() != mad::SmState::kStandby && misses_ < options_.poll_limit) {
    AwaitNextPoll();
    return;
  }
  const char* symptom = has_hung                                   ? " has hung"
                        : peer.state() == mad::SmState::kNotActive ? " has stopped answering"
                                                                   : " is not master";
  std::exchange(on_lost_, nullptr)(absl::StrCat("the SM on ", peer.name, symptom),
                                   has_hung ? std::optional(peer.info) : std::nullopt);
}

}  // namespace weft::sm
