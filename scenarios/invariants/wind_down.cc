#include "scenarios/invariants/wind_down.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "fabric/data/data_plane.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/invariants/checkers.h"
#include "scenarios/invariants/subnet.h"

namespace weft::scenarios {
namespace {

// Longer than the longest timewait, 4.096 us x 2^31.
constexpr Duration kLongestAftermath = std::chrono::hours(3);

// Faults have not stopped while one still holds a MAD back, but settling waits no longer than this.
constexpr Duration kLongestHold = std::chrono::minutes(15);

std::string LeftOn(World& world, hca_model::Host& host) {
  std::vector<std::string> left;
  const auto count = [&](size_t number, const char* what) {
    if (number != 0) left.push_back(absl::StrCat(number, " ", what));
  };
  if (cm::Host* cm = world.cm(host.node())) {
    const cm::Census census = cm->manager().census();
    count(census.ids, "ID(s)");
    count(census.timewait_records, "timewait record(s)");
    count(census.table_entries, "CM table entries");
  }
  const hca_model::Resources resources = host.resources();
  count(resources.qps, "QP(s)");
  count(resources.timers, "timer(s)");
  count(resources.pending_sends, "outstanding MAD(s)");
  return absl::StrJoin(left, ", ");
}

// A MAD or data that a fault delays can take any time, and starts a new aftermath when it arrives.
absl::Status Drain(Run& run) {
  World& world = run.world();
  const auto queue_is_empty = [&] { return world.queue().pending() == 0; };
  WEFT_RETURN_IF_ERROR(run.Await(run.now() + kLongestAftermath, queue_is_empty).status());
  if (world.fabric().mads_in_flight() + world.fabric().data_plane().bursts_in_flight() == 0) {
    return absl::OkStatus();
  }
  WEFT_RETURN_IF_ERROR(run.Await(run.now() + run.longest_delay(), queue_is_empty).status());
  return run.Await(run.now() + kLongestAftermath, queue_is_empty).status();
}

}  // namespace

absl::Status Settle(Run& run) {
  run.history().Close();
  run.Heal();
  for (hca_model::Host* host : run.world().hosts()) host->Resume();
  std::deque<Application>& applications = run.applications().all();
  // NOLINTNEXTLINE(modernize-loop-convert): a listener that resumes adds to them.
  for (size_t i = 0; i < applications.size(); ++i) {
    if (applications[i].endpoint != nullptr) applications[i].endpoint->ReleaseEvents();
  }
  WEFT_RETURN_IF_ERROR(run.CheckInvariants());
  const Duration held = std::clamp(run.checkers().last_release() - run.now(), {}, kLongestHold);
  WEFT_RETURN_IF_ERROR(run.Sleep(held + kSettlingTime));
  std::string problem = WhyFabricHasNotConverged(run.world());
  if (problem.empty()) problem = run.checkers().WhatIsLeftUndone();
  if (problem.empty()) return absl::OkStatus();
  return Failure(absl::StrCat("invariant broken: ", FormatDuration(kSettlingTime),
                              " after the last line, ", problem));
}

absl::Status TearDown(Run& run) {
  World& world = run.world();
  for (Application& application : run.applications().all()) application.Destroy();
  world.fabric().QuietTraps();
  for (const auto& [port, sm] : world.sms()) sm->Stop();
  WEFT_RETURN_IF_ERROR(run.CheckInvariants());
  WEFT_RETURN_IF_ERROR(Drain(run));

  for (hca_model::Host* host : world.hosts()) {
    const std::string left = LeftOn(world, *host);
    if (left.empty()) continue;
    return Failure(absl::StrCat("invariant broken: after everything was destroyed, ",
                                QuotedIfNeeded(world.names()[host->node()]), " still has ", left));
  }
  if (world.fabric().mads_in_flight() == 0 && world.queue().pending() == 0) return absl::OkStatus();
  return Failure(absl::StrCat("invariant broken: the fabric does not come to rest; it has ",
                              world.fabric().mads_in_flight(), " MAD(s) in flight and ",
                              world.queue().pending(), " step(s) pending"));
}

}  // namespace weft::scenarios
