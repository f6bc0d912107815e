// The rules and the expectations about SMs judge stock OpenSM as they judge our SM.
#include <gmock/gmock.h>

#include "tests/support/served_fabric.h"

namespace weft::test {
namespace {

// What the console says once switch0 has been told to forget the routes to all but LID 1.
std::string VerdictOnAForgedEntry(const ServedFabric& fabric) {
  EXPECT_TRUE(fabric.Console("expect sm on=host0 state=MASTER within=60s"));
  EXPECT_TRUE(fabric.Console("expect subnet up within=60s"));
  EXPECT_TRUE(fabric.Console("expect converged"));
  EXPECT_FALSE(fabric.Console("expect sm on=host0 state=STANDBY within=200ms"));
  EXPECT_TRUE(fabric.Console(
      "send SubnSet.LinearForwardingTable from=host1 to=switch0 port_block=hex:ff01ffffff"));
  EXPECT_TRUE(fabric.Console("sleep 10ms"));
  EXPECT_FALSE(fabric.Console("expect subnet up within=300ms"));
  return fabric.Console("expect converged within=300ms").message();
}

TEST(OutsideRules, AForgedEntryBreaksTheSameRuleUnderEitherSm) {
  const ServedFabric ours({"--fabric", "star:hosts=3"});
  ASSERT_TRUE(ours.Console("sm start on=host0 sweep=10min"));
  EXPECT_THAT(VerdictOnAForgedEntry(ours), testing::HasSubstr("(rule subnet_routes)"));

  const ServedFabric theirs({"--fabric", "star:hosts=3"});
  EXPECT_FALSE(theirs.Console("expect subnet up within=100ms"));
  auto opensm = theirs.StartOpenSm({"--sweep", "600"});
  EXPECT_THAT(VerdictOnAForgedEntry(theirs), testing::HasSubstr("(rule subnet_routes)"));
  opensm.reset();
  EXPECT_TRUE(theirs.Console("expect sm on=host0 state=STOPPED within=60s"));
}

TEST(OutsideRules, StockOpenSmIsSeenToGoFromMasterToStandby) {
  const ServedFabric fabric({"--fabric", "star:hosts=3"});
  const auto opensm = fabric.StartOpenSm({"-p", "1"});
  ASSERT_TRUE(fabric.Console("expect subnet up within=60s")) << fabric.OpenSmLog();
  ASSERT_TRUE(fabric.Console("sm start on=host1 priority=9 poll=1s"));
  EXPECT_TRUE(fabric.Console("expect sm on=host0 state=STANDBY within=60s")) << fabric.OpenSmLog();
  EXPECT_TRUE(fabric.Console("expect converged within=60s"));
}

TEST(OutsideRules, StockOpenSmsFatTreeNeedsNoRoutesBetweenSwitches) {
  const ServedFabric fabric({"--fabric", "fattree:radix=4"});
  const auto opensm = fabric.StartOpenSm({"-R", "ftree"});
  EXPECT_TRUE(fabric.Console("expect subnet up within=60s")) << fabric.OpenSmLog();
  EXPECT_TRUE(fabric.Console("expect converged within=60s"));
}

}  // namespace
}  // namespace weft::test
