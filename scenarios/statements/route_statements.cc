// `expect routes`, `watch routes` and `unwatch routes`: the checks of `weft check`, inside a run.
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/invariants/judge.h"
#include "scenarios/statements/route_screen.h"
#include "scenarios/statements/statements.h"

namespace weft::scenarios {
namespace {

enum class Wanted : uint8_t { kNone, kSome, kAny };

struct RouteDemands {
  bool allow_anything() const {
    return unreachable == Wanted::kAny && forwarding_loops == Wanted::kAny &&
           credit_loops == Wanted::kAny && max_link_load == UINT64_MAX;
  }

  bool ask_for_a_finding() const {
    return unreachable == Wanted::kSome || forwarding_loops == Wanted::kSome ||
           credit_loops == Wanted::kSome;
  }

  Wanted unreachable;
  Wanted forwarding_loops;
  Wanted credit_loops;
  uint64_t max_link_load;
};

RouteDemands ReadRouteDemands(Arguments& arguments, Wanted unreachable) {
  const auto read = [&](const char* key, Wanted fallback) {
    const size_t choice =
        arguments.Option(key).Choice({"none", "some", "any"}, static_cast<size_t>(fallback));
    return static_cast<Wanted>(choice);
  };
  return {.unreachable = read("unreachable", unreachable),
          .forwarding_loops = read("forwarding_loops", Wanted::kNone),
          .credit_loops = read("credit_loops", Wanted::kNone),
          .max_link_load = arguments.Option("max_link_load").Number(64, UINT64_MAX)};
}

constexpr absl::string_view kCannotFail =
    "these demands allow any routes, so the line cannot fail; make one of them none or some";

// Returns "" if the routes are as demanded.
std::string UnmetDemand(Run& run, const RouteDemands& demands,
                        const std::vector<fabric::RouteReport>& reports) {
  struct Kind {
    absl::string_view name;
    Wanted wanted;
    std::vector<std::string> found;
  };
  Kind unreachable{"unreachable pair", demands.unreachable};
  Kind forwarding{"forwarding loop", demands.forwarding_loops};
  Kind credit{"credit loop", demands.credit_loops};
  const auto add = [](Kind& kind, const std::vector<std::string>& findings) {
    kind.found.insert(kind.found.end(), findings.begin(), findings.end());
  };
  if (reports.empty() && demands.unreachable == Wanted::kNone) {
    return "expected no unreachable pair; no switch and no cabled adapter is up";
  }
  for (const fabric::RouteReport& report : reports) {
    add(unreachable, report.duplicate_lids);
    add(unreachable, report.host_pairs.examples);
    add(unreachable, report.switch_pairs.examples);
    add(forwarding, report.forwarding_loops);
    add(credit, report.credit_loops);
    if (report.max_link_load <= demands.max_link_load) continue;
    return absl::StrCat("expected at most ", demands.max_link_load, " routes on a link; ",
                        run.world().names().PortName(*report.busiest_port), " has ",
                        report.max_link_load);
  }
  for (const Kind* kind : {&forwarding, &credit, &unreachable}) {
    if (kind->wanted == Wanted::kNone && !kind->found.empty()) {
      return absl::StrCat("expected no ", kind->name, "; ", kind->found.front());
    }
    if (kind->wanted == Wanted::kSome && kind->found.empty()) {
      return absl::StrCat("expected some ", kind->name, "; there is none");
    }
  }
  return "";
}

std::string UnmetDemand(Run& run, const RouteDemands& demands) {
  return UnmetDemand(run, demands, run.judge().sm_claims().CheckAllRoutes());
}

// Null for demands that it cannot screen.
std::shared_ptr<RouteScreen> ScreenFor(Run& run, const RouteDemands& demands) {
  if (demands.ask_for_a_finding()) return nullptr;
  const auto are_met = [&run, demands](const std::vector<fabric::RouteReport>& reports) {
    return UnmetDemand(run, demands, reports).empty();
  };
  return std::make_shared<RouteScreen>(
      run, RouteScreen::Demands{.are_met = are_met,
                                .concern_reachability = demands.unreachable == Wanted::kNone,
                                .concern_load = demands.max_link_load != UINT64_MAX});
}

// Returns "" if there is a master, and every master's routes are by `engine`.
std::string OtherEngine(Run& run, const std::string& engine) {
  std::string actual = "no SM is master";
  for (const auto& [port, sm] : run.sms().all()) {
    if (sm->state() != sm::State::kMaster) continue;
    const std::string used = sm->summary().routing;
    actual = used == engine ? "" : absl::StrCat("they are by '", used, "'");
    if (!actual.empty()) break;
  }
  return actual.empty() ? "" : absl::StrCat("expected routes by ", Printable(engine), "; ", actual);
}

Step ReadExpectRoutes(Arguments& arguments) {
  const RouteDemands demands = ReadRouteDemands(arguments, Wanted::kNone);
  std::optional<std::string> engine;
  if (const Argument name = arguments.Option("engine")) engine = name.Text();
  if (!engine && demands.allow_anything()) arguments.Fail(kCannotFail);
  return [demands, engine](Run& run) -> absl::Status {
    if (engine) {
      // An SM names its engine when its sweep ends, a little after the subnet is up.
      const auto named = [&] { return OtherEngine(run, *engine).empty(); };
      WEFT_RETURN_IF_ERROR(run.Await(run.now() + std::chrono::seconds(10), named).status());
      if (!named()) return Failure(OtherEngine(run, *engine));
    }
    const std::string problem = UnmetDemand(run, demands);
    return problem.empty() ? absl::OkStatus() : Failure(problem);
  };
}

Step ReadWatchRoutes(Arguments& arguments) {
  // Any failure leaves pairs unreachable until the SM has learnt of it.
  const RouteDemands demands = ReadRouteDemands(arguments, Wanted::kAny);
  if (demands.allow_anything()) arguments.Fail(kCannotFail);
  return [demands, line = arguments.line()](Run& run) {
    run.set_watch(nullptr);  // The last one's screen must go first.
    run.set_watch([&run, demands, line, screen = ScreenFor(run, demands),
                   judged = std::optional<uint64_t>()]() mutable {
      const uint64_t revision = run.world().fabric().revision();
      if (std::exchange(judged, revision) == revision) return absl::OkStatus();
      if (screen != nullptr && !screen->MayBeBroken()) return absl::OkStatus();
      const std::string problem = UnmetDemand(run, demands);
      if (problem.empty()) return absl::OkStatus();
      return Failure(
          absl::StrCat("at ", FormatTime(run.now()), ", the watch of line ", line, " ", problem));
    });
    return run.CheckInvariants();
  };
}

Step ReadUnwatchRoutes(Arguments&) {
  return [](Run& run) {
    run.set_watch(nullptr);
    return absl::OkStatus();
  };
}

}  // namespace

std::vector<Verb> RouteVerbs() {
  using enum Verb::Kind;
  return {{"expect routes", kWait, ReadExpectRoutes},
          {"watch routes", kAction, ReadWatchRoutes},
          {"unwatch routes", kAction, ReadUnwatchRoutes}};
}

}  // namespace weft::scenarios
