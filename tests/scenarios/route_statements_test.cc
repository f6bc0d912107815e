#include <gmock/gmock.h>

#include "tests/scenarios/replay_text.h"

namespace weft::scenarios {
namespace {

// Lines 1 to 4.
std::string RingRoutedBy(const std::string& engine) {
  return "fabric ring switches=6\nsm start on=host0 routing=" + engine +
         "\nexpect subnet up\nsleep 1s\n";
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
           // Old and new entries point at each other, but only until the sweep is done.
           {RingRoutedBy("minhop") + "watch routes credit_loops=any\nlink down switch0:2\nsleep 1s",
            "the watch of line 5 expected no forwarding loop"},
           // The engine's promise holds only if the switches keep its lanes apart.
           {"fabric ring switches=6\nrewrite SubnSet.SLtoVLMappingTable count=all set.byte.64=0\n"
            "sm start on=host0 routing=dfsssp\nexpect subnet up",
            "dfsssp promises no credit loop, but there is one: lane 0"}}) {
    EXPECT_THAT(FailureOfText(text), testing::HasSubstr(cause)) << text;
  }
}

}  // namespace
}  // namespace weft::scenarios
