#include "sm/election/standby.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sm/smp/fault_log.h"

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
  AskForHandover();
  AwaitNextPoll();
}

void Standby::AskForHandover() {
  const PeerSm& peer = watched_.front();
  if (!peer.has_other_key && peer.state() == mad::SmState::kMaster && Outranks(self_, peer.info)) {
    intake_.SendTrap144(peer.lid);
  }
}

Duration Standby::TimeUntilTakeover() const {
  return (options_.poll_limit - misses_) * (options_.poll_interval + poll_duration_);
}

void Standby::AwaitNextPoll() {
  env_.Emit(mad::Waiting{.subject = mad::Subject::kSm,
                         .number = intake_.port().number,
                         .outcome = "take over",
                         .left = TimeUntilTakeover(),
                         .attempts = "polls",
                         .missed = static_cast<uint32_t>(misses_),
                         .limit = static_cast<uint32_t>(options_.poll_limit),
                         .next_attempt = options_.poll_interval});
  poll_timer_ = env_.After("SMInfo poll", options_.poll_interval, [this] {
    smps_.ForgetSilentPaths();
    smps_.Run(MakeSurvey(smps_, options_.sm_key, watched_),
              [this, before = watched_.front().info, start = env_.Now()] {
                poll_duration_ = env_.Now() - start;
                OnPolled(before);
              });
  });
}

void Standby::OnPolled(const mad::SmInfo& before) {
  const PeerSm& peer = watched_.front();
  // A master counts even its answers to us, so a count that stands still means that it has hung.
  const bool has_hung = peer.state() == mad::SmState::kMaster && peer.info == before;
  const bool is_alive = peer.state() == mad::SmState::kMaster && !has_hung;
  const char* symptom = has_hung                                   ? " has hung"
                        : peer.state() == mad::SmState::kNotActive ? " has stopped answering"
                                                                   : " is not master";
  misses_ = is_alive ? 0 : misses_ + 1;
  if (peer.state() == mad::SmState::kStandby || misses_ >= options_.poll_limit) {
    std::exchange(on_lost_, nullptr)(absl::StrCat("the SM on ", peer.name, symptom),
                                     has_hung ? std::optional(peer.info) : std::nullopt);
    return;
  }
  if (!is_alive) {
    const char* sign = has_hung                                   ? "shows no activity"
                       : peer.state() == mad::SmState::kNotActive ? "does not answer"
                                                                  : "is still discovering";
    env_.Log(
        mad::Severity::kWarning, kLogComponent,
        absl::StrFormat(
            "missed %d of %d polls: the SM on %s %s; if that lasts, this SM takes over in %s",
            misses_, options_.poll_limit, peer.name, sign,
            FormatDuration(std::chrono::round<std::chrono::milliseconds>(TimeUntilTakeover()))));
  }
  // The master may have taken another LID since the survey, and has then told our port.
  if (const mad::PortStatus& port = intake_.port();
      IsUnicast(port.sm_lid) && port.sm_lid != port.lid) {
    watched_.front().lid = port.sm_lid;
  }
  // The request is repeated after each poll, since the trap may be lost.
  AskForHandover();
  AwaitNextPoll();
}

}  // namespace weft::sm
