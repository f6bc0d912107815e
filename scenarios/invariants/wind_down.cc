#include "scenarios/invariants/wind_down.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "fabric/data/data_plane.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/invariants/judge.h"
#include "scenarios/runner/restore.h"
#include "scenarios/world/programs.h"

namespace weft::scenarios {
namespace {

// Longer than the longest timewait, 4.096 us x 2^31.
constexpr Duration kLongestAftermath = std::chrono::hours(3);

// Faults have not stopped while one still holds a MAD back, but settling waits no longer than this.
constexpr Duration kLongestHold = std::chrono::minutes(15);

// An SM that was told to be slower than this is waited for no longer.
constexpr Duration kLongestPatience = std::chrono::hours(24);

std::string LeftOn(World& world, hca_model::Host& host) {
  std::vector<std::string> left;
  const auto count = [&](size_t number, const char* what) {
    if (number != 0) left.push_back(absl::StrCat(number, " ", what));
  };
  for (const hca_model::Actor* actor : world.actors(host.node())) {
    if (std::string held = actor->Leftovers(); !held.empty()) left.push_back(std::move(held));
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
  const auto is_at_rest = [&] { return world.queue().pending() == 0 && world.idle(); };
  WEFT_RETURN_IF_ERROR(run.Await(run.now() + kLongestAftermath, is_at_rest).status());
  if (world.fabric().mads_in_flight() + world.fabric().data_plane().bursts_in_flight() == 0) {
    return absl::OkStatus();
  }
  WEFT_RETURN_IF_ERROR(run.Await(run.now() + run.longest_delay(), is_at_rest).status());
  return run.Await(run.now() + kLongestAftermath, is_at_rest).status();
}

// How long the slowest SM may need, by its own orders, to take over and to sweep a few times.
Duration PatienceFor(const SmDirectory& sms) {
  constexpr int kSweeps = 4;
  Duration longest{};
  for (const fabric::PortRef port : sms.ports()) {
    const std::optional<SmOrders>& orders = sms.Find(port)->orders;
    if (!orders) continue;
    longest = std::max(longest, std::min(orders->takeover_time, kLongestPatience) +
                                    kSweeps * std::min(orders->sweep_interval, kLongestPatience));
  }
  return std::min(longest, kLongestPatience);
}

void JudgeLeftovers(World& world, Rule& nothing_left) {
  for (hca_model::Host* host : world.hosts()) {
    const std::string left = LeftOn(world, *host);
    if (left.empty()) continue;
    return nothing_left.Break(absl::StrCat("after everything was destroyed, ",
                                           QuotedIfNeeded(world.names()[host->node()]),
                                           " still has ", left));
  }
  const size_t mads = world.fabric().mads_in_flight();
  if (mads == 0 && world.queue().pending() == 0) return nothing_left.Pass();
  nothing_left.Break(absl::StrCat("the fabric does not come to rest; it has ", mads,
                                  " MAD(s) in flight and ", world.queue().pending(),
                                  " step(s) pending"));
}

// A program that hangs comes first, since all else that is wrong may follow from that. What a
// program's SM last said of itself may be minutes old.
absl::Status ExaminePrograms(Run& run) {
  constexpr int kMostAskings = 20;
  run.programs()->JudgeHangs();
  WEFT_RETURN_IF_ERROR(run.CheckInvariants());
  SmDirectory& sms = run.sm_directory();
  sms.ForgetAnswers();
  const auto is_known = [&](fabric::PortRef port) { return sms.Find(port)->state.has_value(); };
  for (int asked = 0; asked < kMostAskings && !std::ranges::all_of(sms.ports(), is_known);
       ++asked) {
    AskSilentSms(run);
    WEFT_RETURN_IF_ERROR(run.Sleep(std::chrono::milliseconds(250)));
  }
  return absl::OkStatus();
}

}  // namespace

bool AskSilentSms(Run& run) {
  fabric::Fabric& fabric = run.world().fabric();
  bool has_asked = false;
  for (const fabric::PortRef port : run.sm_directory().ports()) {
    if (run.sm_directory().Find(port)->reports_changes) continue;
    mad::Mad get = mad::MakeDirectedSmp(mad::Method::kGet, mad::SmInfo::kId, 0, {});
    get.Set(mad::kSmp.m_key, fabric.port(port).info.Get(mad::kPortInfo.m_key));
    has_asked |= fabric.Transmit(port, get, mad::kDirectedAddress).ok();
  }
  return has_asked;
}

absl::Status Settle(Run& run) {
  run.history().Close();
  StopFaults(run);
  WEFT_RETURN_IF_ERROR(run.CheckInvariants());

  Judge& judge = run.judge();
  const Duration held = std::clamp(judge.excuses().last_release() - run.now(), {}, kLongestHold);
  Duration allowed = kSettlingTime;
  // A program that the last line has started needs a moment to show that it is an SM.
  if (run.programs() != nullptr) {
    WEFT_RETURN_IF_ERROR(run.Sleep(std::chrono::milliseconds(10)));
    run.programs()->LimitWork();
  }
  WEFT_RETURN_IF_ERROR(run.Sleep(held + allowed));
  if (run.programs() != nullptr) WEFT_RETURN_IF_ERROR(ExaminePrograms(run));
  Convergence::Result result = judge.ExamineConvergence();
  if (const Duration patience = PatienceFor(run.sm_directory());
      patience > allowed &&
      std::ranges::any_of(result.findings, &Convergence::Finding::is_broken)) {
    WEFT_RETURN_IF_ERROR(run.Sleep(patience - std::exchange(allowed, patience)));
    result = judge.ExamineConvergence();
  }
  judge.JudgeConvergence(result);
  const std::optional<Violation>& broken = judge.verdicts().violation();
  if (!broken) return absl::OkStatus();
  return Failure(absl::StrCat("invariant broken: ", FormatDuration(allowed),
                              " after the last line, ", broken->text));
}

absl::Status TearDown(Run& run) {
  run.world().fabric().QuietTraps();
  run.world().StopAll();
  WEFT_RETURN_IF_ERROR(run.CheckInvariants());
  WEFT_RETURN_IF_ERROR(Drain(run));
  run.judge().late_data().EndRun();
  JudgeLeftovers(run.world(), run.judge().nothing_left());
  return run.CheckInvariants();
}

}  // namespace weft::scenarios
