// Stock OpenSM and our SM on one fabric.
#include <gmock/gmock.h>

#include "absl/strings/match.h"
#include "tests/support/served_fabric.h"

namespace weft::test {
namespace {

TEST(OpenSmElection, MastershipPassesBothWays) {
  ServedFabric fabric({"--fabric", "ring:switches=2,hosts=2"});
  // As a host sees it, by way of the SM LID in its port.
  const auto master_has = [&](const char* priority) {
    return Eventually([&] {
      return absl::StrContains(fabric.Run({"sminfo"}, "host3").out,
                               std::string(priority) + " state 3 SMINFO_MASTER");
    });
  };
  ASSERT_TRUE(fabric.Console("sm start on=host1 priority=3 poll=1s"));
  ASSERT_TRUE(fabric.Console("expect subnet up"));

  std::unique_ptr<BackgroundProcess> opensm;
  for (const bool crashes : {true, false}) {
    opensm = fabric.StartOpenSm({"-p", "5"});
    ASSERT_TRUE(fabric.Console("expect sm on=host1 state=STANDBY within=60s"))
        << fabric.OpenSmLog();
    ASSERT_TRUE(master_has("priority 5")) << fabric.OpenSmLog();
    if (!crashes) break;
    opensm.reset();
    ASSERT_TRUE(master_has("priority 3"));
  }

  ASSERT_TRUE(fabric.Console("sm start on=host2 priority=9"));
  ASSERT_TRUE(fabric.Console("expect sm on=host2 state=MASTER within=60s")) << fabric.OpenSmLog();
  ASSERT_TRUE(master_has("priority 9")) << fabric.OpenSmLog();
  EXPECT_TRUE(fabric.Console("expect subnet up"));
  EXPECT_THAT(fabric.Ask({"sminfo", "-D", "0"}),
              testing::HasSubstr("priority 5 state 2 SMINFO_STANDBY"));
  // That is how OpenSM refuses a Set of SMInfo, such as our ACKNOWLEDGE.
  EXPECT_THAT(fabric.OpenSmLog(), testing::Not(testing::HasSubstr("ERR 2F0")));
}

TEST(OpenSmElection, OurMasterGivesWayToAnOpenSmThatIgnoresItsKey) {
  ServedFabric fabric({"--fabric", "star:hosts=3"});
  ASSERT_TRUE(fabric.Console("sm start on=host1 priority=9 sm_key=0x5ec sweep=1s"));
  ASSERT_TRUE(fabric.Console("expect subnet up"));
  const auto opensm = fabric.StartOpenSm();
  ASSERT_TRUE(fabric.Console("expect sm on=host1 state=STANDBY within=60s")) << fabric.OpenSmLog();
  EXPECT_TRUE(Eventually([&] {
    return absl::StrContains(fabric.Run({"sminfo"}, "host2").out, "priority 0 state 3");
  })) << fabric.OpenSmLog();
}

}  // namespace
}  // namespace weft::test
