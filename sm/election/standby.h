// A standby's watch over the SM that it gave way to.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "mad/env.h"
#include "sm/config/options.h"
#include "sm/election/election.h"
#include "sm/smp/smp_window.h"
#include "sm/traps/smp_intake.h"

namespace weft::sm {

class Standby {
 public:
  // Is given the reason and, if the master has hung, the answer that it keeps giving. It may
  // destroy the Standby.
  using OnLost = absl::AnyInvocable<void(const std::string&, std::optional<mad::SmInfo>)>;

  // Polls `superior` until it is dead or is not going to be master, and asks it for a handover if
  // `self` outranks it and has its SM_Key. The references must outlive this, and whoever destroys
  // it must cancel the job of `smps`.
  Standby(mad::Env& env, const Options& options, SmpWindow& smps, SmpIntake& intake,
          const mad::SmInfo& self, PeerSm superior, OnLost on_lost);

 private:
  void AskForHandover();
  Duration TimeUntilTakeover() const;
  void AwaitNextPoll();
  void OnPolled(const mad::SmInfo& before);

  mad::Env& env_;
  const Options& options_;
  SmpWindow& smps_;
  SmpIntake& intake_;
  const mad::SmInfo self_;
  std::vector<PeerSm> watched_;  // Holds the one SM that is polled.
  OnLost on_lost_;
  mad::Timer poll_timer_;
  Duration poll_duration_{};  // How long the last poll took, retries included.
  int misses_ = 0;
};

}  // namespace weft::sm
