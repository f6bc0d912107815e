#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <functional>
#include <optional>

#include "absl/strings/str_cat.h"
#include "scenarios/invariants/judge.h"
#include "scenarios/runner/run.h"
#include "sim/random.h"
#include "tests/scenarios/replay_text.h"

namespace weft::scenarios {
namespace {

// Lines 1 to 4.
std::string RingRoutedBy(const std::string& engine) {
  return "fabric ring switches=6\nsm start on=host0 routing=" + engine +
         "\nexpect subnet up\nsleep 1s\n";
}

constexpr char kForgeFlood[] =
    "rewrite SubnSet.MulticastForwardingTable count=all set.byte.65=14\n";

std::string JoinAll(const std::string& mgid, int sl) {
  std::string lines;
  for (int host = 0; host < 6; ++host)
    absl::StrAppend(&lines, "join host", host, " mgid=", mgid, " sl=", sl, "\n");
  return lines + "sleep 1s\n";
}

TEST(RouteVerbs, GroupsOnAnySlCloseNoCreditLoop) {
  for (const char* engine : {"auto", "dfsssp", "dor"}) {
    std::string text = RingRoutedBy(engine);
    for (int sl = 0; sl < 15; ++sl) text += JoinAll(absl::StrCat("ff15::", sl + 1), sl);
    EXPECT_EQ(FailureOfText(text + "expect routes\nlink down switch2:2\nsleep 11s\nexpect routes"),
              "")
        << engine;
  }
}

TEST(RouteVerbs, PassOnWhatIsSo) {
  for (const std::string& text : {
           RingRoutedBy("auto") + "expect routes engine=updn",
           RingRoutedBy("dfsssp") + "expect routes",
           RingRoutedBy("minhop") + "expect routes credit_loops=some",
           RingRoutedBy("auto") +
               "watch routes unreachable=none\nunwatch routes\nlink down switch2:2",
       }) {
    EXPECT_EQ(FailureOfText(text), "") << text;
  }
}

TEST(RouteVerbs, SayWhatIsWrong) {
  for (const auto& [text, cause] : std::map<std::string, std::string>{
           {RingRoutedBy("minhop") + "expect routes", "expected no credit loop; lane 0: switch"},
           {RingRoutedBy("auto") + "expect routes credit_loops=some", "there is none"},
           {RingRoutedBy("auto") + "expect routes engine=ftree", "they are by 'updn'"},
           {RingRoutedBy("auto") + "expect routes max_link_load=2", "at most 2 routes on a link"},
           {RingRoutedBy("auto") + "link down switch2:2\nexpect routes", "which has no link"},
           {RingRoutedBy("auto") + "expect routes unreachable=some",
            "some unreachable pair; there is none"},
           {RingRoutedBy("auto") + "expect routes forwarding_loops=some",
            "some forwarding loop; there is none"},
           {RingRoutedBy("auto") +
                "watch routes max_link_load=9\nlink down switch2:2\nwatch routes unreachable=none",
            "the watch of line 7 expected no unreachable pair"},
           {"fabric ring switches=6\nexpect routes", "has no LID"},
           {"fabric ring switches=6\nexpect routes engine=updn", "no SM is master"},
           {"fabric pair\nlink down host0:1\nexpect routes", "no cabled adapter is up"},
           // The tables are right, but the cable carries no data until the SM has activated it.
           {RingRoutedBy("auto") + "link down host2:1\nlink up host2:1\nexpect routes "
                                   "unreachable=some\nsleep 1s\nexpect routes unreachable=some",
            ":9: expected some unreachable"},
           {"fabric ring switches=3\ndrop SubnSet.PortInfo count=all port_state=4\nsm start "
            "on=host0\nsleep 5s\nexpect routes",
            "whose link is not Active"},
           {RingRoutedBy("auto") +
                "expect routes unreachable=any forwarding_loops=any credit_loops=any",
            "cannot fail"},
           {RingRoutedBy("auto") + "watch routes forwarding_loops=any credit_loops=any",
            "cannot fail"},
           // Each switch floods the group to both of its neighbours.
           {RingRoutedBy("auto") + kForgeFlood + JoinAll("ff15::1", 0) + "expect routes",
            "expected no forwarding loop; MLID 0xc0"},
           {RingRoutedBy("auto") + kForgeFlood + JoinAll("ff15::1", 0) +
                "expect routes forwarding_loops=some",
            "switch0:2 (with MLID 0xc000)"},
           // Old and new entries point at each other, but only until the sweep is done.
           {RingRoutedBy("minhop") + "watch routes credit_loops=any\nlink down switch0:2\nsleep 1s",
            "the watch of line 5 expected no forwarding loop"},
           // One block with a wrong entry, in a fabric that is otherwise as it was.
           {RingRoutedBy("auto") + "watch routes unreachable=none\nsend "
                                   "SubnSet.LinearForwardingTable from=host0 to=switch0\nsleep 1s",
            "the watch of line 5 expected no unreachable pair"},
           // The engine's promise holds only if the switches keep its lanes apart.
           {"fabric ring switches=6\nrewrite SubnSet.SLtoVLMappingTable count=all set.byte.64=0\n"
            "sm start on=host0 routing=dfsssp\nexpect subnet up",
            "dfsssp promises no credit loop, but there is one: lane 0"}}) {
    EXPECT_THAT(FailureOfText(text), testing::HasSubstr(cause)) << text;
  }
}

// When a check of all routes after every change of the fabric first has such a finding.
std::optional<Time> FirstFinding(const std::string& text,
                                 const std::function<bool(const fabric::RouteReport&)>& is_found) {
  std::optional<Time> first;
  scenarios::Run* watched = nullptr;
  uint64_t judged = 0;
  const auto check = [&] {
    const uint64_t revision = watched->world().fabric().revision();
    if (std::exchange(judged, revision) != revision && !first &&
        std::ranges::any_of(watched->judge().sm_claims().CheckAllRoutes(), is_found)) {
      first = watched->now();
    }
    return absl::OkStatus();
  };
  Replay(*PlanOfText(text),
         {.before_first_line = [&](Run& run) { (watched = &run)->set_watch(check); }});
  return first;
}

TEST(RouteVerbs, AWatchFailsAtTheFirstChangeThatBreaksItsDemands) {
  using Report = const fabric::RouteReport&;
  const std::vector<std::pair<std::string, bool (*)(Report)>> watches = {
      {"", [](Report r) { return !r.forwarding_loops.empty() || !r.credit_loops.empty(); }},
      {"credit_loops=any", [](Report r) { return !r.forwarding_loops.empty(); }},
      {"credit_loops=any forwarding_loops=any max_link_load=4",
       [](Report r) { return r.max_link_load > 4; }}};
  int failures = 0;
  constexpr int kSeeds = 36;
  for (int seed = 0; seed < kSeeds; ++seed) {
    sim::Random random(seed);
    const std::string fabric = "fabric ring switches=5\n";
    const auto& [demands, is_found] = watches[seed % 3];
    const std::string cable = absl::StrCat("switch", random.Below(5), ":2\n");
    const std::string lines = absl::StrCat(
        "sm start on=host0 lmc=", seed % 2 * 4,
        " routing=", std::array{"updn", "minhop", "dfsssp"}[seed / 3 % 3], "\nsleep 1s\n",
        std::array<std::string, 4>{"",
                                   absl::StrCat("link down ", cable, "sleep 1s\nlink up ", cable),
                                   "reboot switch3\n", "recable switch2:1 " + cable}[seed / 9],
        "sleep 1s\n");
    SCOPED_TRACE(absl::StrCat(demands, "\n", lines));
    const std::optional<Time> first = FirstFinding(fabric + lines, is_found);
    const std::string failure =
        FailureOfText(absl::StrCat(fabric, "watch routes ", demands, "\n", lines));
    if (first) {
      ++failures;
      EXPECT_THAT(failure, testing::HasSubstr("at " + FormatTime(*first) + ", the watch"));
    } else {
      EXPECT_EQ(failure, "");
    }
  }
  EXPECT_GT(failures, kSeeds / 4);
  EXPECT_LT(failures, kSeeds * 3 / 4);
}

}  // namespace
}  // namespace weft::scenarios
