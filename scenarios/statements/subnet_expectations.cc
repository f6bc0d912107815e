// Expectations about SMs and their subnets. They hold for any SM, ours or not.
#include <algorithm>
#include <array>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/invariants/judge.h"
#include "scenarios/invariants/wind_down.h"
#include "scenarios/statements/statements.h"

namespace weft::scenarios {
namespace {

// An SM that does not report its state by itself is asked for it this often.
constexpr Duration kAskingInterval = std::chrono::milliseconds(50);
// Such an SM is a process, which takes time between one SMP and the next. Its sweep is taken to be
// over when it has awaited none for this long.
constexpr Duration kQuietTime = std::chrono::milliseconds(100);
// Our SM begins a sweep that it knows to be needed within this time.
constexpr Duration kTimeBetweenSweeps = std::chrono::milliseconds(20);

// What a line needs beyond its condition, and beyond the end of the present sweep.
struct Calm {
  std::vector<fabric::PortRef> trap_sources;  // The ports whose traps matter to the condition.
  Duration quiet_time{};                      // For so long, no master has awaited an SMP.
};

// As AwaitCondition, but on fresh answers from the SMs that have to be asked.
absl::Status AwaitSms(Run& run, const Window& window, absl::string_view wanted,
                      absl::FunctionRef<bool()> holds, absl::FunctionRef<std::string()> actual,
                      bool depends_on_time = false) {
  run.sm_directory().ForgetAnswers();
  sim::EventQueue& queue = run.world().queue();
  sim::EventQueue::Ticket next = 0;
  std::function<void()> ask = [&] {
    // A process may start its SM at any time, and only a paced run has processes.
    if (AskSilentSms(run) || run.is_paced() || depends_on_time)
      next = queue.After(kAskingInterval, [&] { ask(); });
  };
  ask();
  absl::Status status = AwaitCondition(run, window, wanted, holds, actual);
  queue.Cancel(next);
  return status;
}

absl::string_view StateAt(const SmDirectory& sms, const Place& place) {
  for (const fabric::PortRef port : sms.ports()) {
    if (!place.Includes(port)) continue;
    const std::optional<mad::SmState> state = sms.Find(port)->state;
    return state ? SmStateName(*state) : "silent";
  }
  return "STOPPED";
}

Step ReadExpectSm(Arguments& arguments) {
  static constexpr std::array<absl::string_view, 5> kStates = {"DISCOVERING", "STANDBY", "MASTER",
                                                               "STOPPED", "NOT_ACTIVE"};
  const Argument on = arguments.Required("on");
  const Place place = on.EndPlace();
  const absl::string_view state = kStates[arguments.Required("state").Choice(kStates)];
  const Window window = ReadWindow(arguments);
  const std::string wanted = absl::StrCat("the SM on ", Printable(on.Text()), " to be ", state);
  return [=](Run& run) {
    const SmDirectory& sms = run.sm_directory();
    if (state == "STOPPED" && StateAt(sms, place) == state && !run.is_paced() &&
        !sms.HasEverRunOn(place.node)) {
      return Failure(absl::StrCat("expected ", wanted, "; none has ever run there"));
    }
    return AwaitSms(
        run, window, wanted, [&] { return StateAt(sms, place) == state; },
        [&] { return absl::StrCat("it is ", StateAt(sms, place)); });
  };
}

// Waits for a condition on the whole subnet. It looks only when no master is in the middle of a
// sweep, and then only if something has changed, since each look walks every route.
class SubnetWatch {
 public:
  SubnetWatch(Run& run, std::function<std::string()> find_problem, Calm calm)
      : run_(run),
        find_problem_(std::move(find_problem)),
        calm_(std::move(calm)),
        quiet_since_(run.now()) {}

  bool Holds() {
    if (IsSweeping()) return false;
    const fabric::Fabric& fabric = run_.world().fabric();
    // The repression of a trap changes neither revision.
    const auto traps = static_cast<uint64_t>(std::ranges::count_if(
        calm_.trap_sources, [&](fabric::PortRef port) { return fabric.awaits_repress(port); }));
    const Seen seen(fabric.revision(), run_.sm_directory().revision(), traps);
    if (std::exchange(seen_, seen) != seen) problem_ = find_problem_();
    return problem_.empty();
  }

  std::string Problem() const {
    std::string text = find_problem_();
    if (text.empty()) text = "its master is still sweeping";
    for (const fabric::PortRef port : run_.sm_directory().ports()) {
      absl::StrAppend(&text, "\n  the SM on ", run_.world().names().PortName(port), " is ",
                      StateAt(run_.sm_directory(), {port.node, port.port}));
      const auto ours = run_.sms().all().find(port);
      if (ours == run_.sms().all().end() || ours->second->summary().problem.empty()) continue;
      absl::StrAppend(&text, ": ", Printable(ours->second->summary().problem));
    }
    return text;
  }

 private:
  using Seen = std::tuple<uint64_t, uint64_t, uint64_t>;

  bool IsSweeping() {
    World& world = run_.world();
    Duration quiet_time = calm_.quiet_time;
    for (const auto& [port, claim] : world.fabric().sm_claims()) {
      const SmRecord& sm = *run_.sm_directory().Find(port);
      if (!sm.state) return true;
      if (!sm.is(mad::SmState::kMaster)) continue;
      if (!sm.reports_changes) quiet_time = kQuietTime;
      if (!world.host(port.node)->awaits_smp(port.port)) continue;
      quiet_since_ = run_.now();
      return true;
    }
    // What is due in this very instant may be the next part of a sweep.
    return run_.now() - quiet_since_ < quiet_time || world.queue().NextTime() == run_.now();
  }

  Run& run_;
  const std::function<std::string()> find_problem_;
  const Calm calm_;
  Time quiet_since_;
  std::optional<Seen> seen_;
  std::string problem_;
};

absl::Status AwaitSubnet(Run& run, const Window& window, absl::string_view wanted,
                         std::function<std::string()> find_problem, Calm calm = {}) {
  const bool depends_on_time = calm.quiet_time > Duration();
  SubnetWatch watch(run, std::move(find_problem), std::move(calm));
  return AwaitSms(
      run, window, wanted, [&] { return watch.Holds(); }, [&] { return watch.Problem(); },
      depends_on_time);
}

Step ReadExpectSubnetUp(Arguments& arguments) {
  return [window = ReadWindow(arguments)](Run& run) {
    return AwaitSubnet(run, window, "the subnet to be up",
                       [&] { return WhySubnetIsNotUp(run.judge().evidence(), run.silenced()); });
  };
}

std::string WhyNotConverged(Judge& judge) {
  const Convergence::Result result = judge.ExamineConvergence();
  for (const Convergence::Finding& finding : result.findings) {
    if (finding.problem.empty()) continue;
    return absl::StrCat(finding.problem, " (rule ", finding.rule->name(), ")");
  }
  return result.converged.empty() ? "no SM has a subnet to manage" : "";
}

Step ReadExpectConverged(Arguments& arguments) {
  return [window = ReadWindow(arguments)](Run& run) {
    // A line that cannot wait that long asks about the present moment.
    const Duration quiet_time = window.within >= kAskingInterval ? kTimeBetweenSweeps : Duration();
    WEFT_RETURN_IF_ERROR(AwaitSubnet(run, window, "the fabric to converge",
                                     [&] { return WhyNotConverged(run.judge()); },
                                     {run.world().fabric().topology().EndPorts(), quiet_time}));
    run.judge().JudgeConvergence(run.judge().ExamineConvergence());
    return run.CheckInvariants();
  };
}

}  // namespace

std::vector<Verb> SubnetExpectations() {
  constexpr Verb::Kind kWait = Verb::Kind::kWait;
  return {{"expect sm", kWait, ReadExpectSm},
          {"expect subnet up", kWait, ReadExpectSubnetUp},
          {"expect converged", kWait, ReadExpectConverged}};
}

}  // namespace weft::scenarios
