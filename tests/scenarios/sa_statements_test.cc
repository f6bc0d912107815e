// `expect multicast` fails when its claim is false, and so do the rules about groups.
#include <gmock/gmock.h>

#include <string>
#include <utility>
#include <vector>

#include "tests/scenarios/replay_text.h"

namespace weft::scenarios {
namespace {

using testing::HasSubstr;

// On four hosts, of which host1 and host2 are in the group ff15::1, with the MLID 0xc001.
std::string FailureWithGroup(const std::string& lines) {
  return FailureOfText(
      "fabric star hosts=4\nsm start on=host0\nexpect subnet up\n"
      "join host1 mgid=ff15::1\njoin host2 mgid=ff15::1\n"
      "expect multicast from=host1 mgid=ff15::1 reaches=host2\n" +
      lines);
}

TEST(ExpectMulticast, FailsInEachForm) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"from=host1 mgid=ff15::1 reaches=none", "it reaches host2"},
      {"from=host1 mgid=ff15::1 reaches=host3", "it reaches host2"},
      {"from=host1 mgid=ff15::1 reaches=host2,host3", "it reaches host2"},
      {"from=host1 mgid=ff15::1 reaches=host2,host2", "it reaches host2"},
      {"from=host1 mgid=ff15::1 reaches=host2 after=1s", "it was so after"},
      {"from=host1 mgid=ff15::2 reaches=none", "no 'join' has told the sender"},
      {"from=host1 mlid=0xc001 reaches=none within=0s", "it reaches host2"},
      {"from=host1 mlid=0xc002 reaches=host2", "it reaches none"},
      {"from=host1 mlid=0 reaches=none", "mlid= must be from 0xc000"},
      {"from=host1 mlid=7 reaches=none", "mlid= must be from 0xc000"},
  };
  for (const auto& [claim, failure] : cases) {
    EXPECT_THAT(FailureWithGroup("expect multicast " + claim), HasSubstr(failure)) << claim;
  }
}

TEST(ExpectMulticast, IsNotSatisfiedByTheTablesFromBeforeAJoinOrLeave) {
  const std::string as_before = "expect multicast from=host1 mgid=ff15::1 reaches=host2\n";
  EXPECT_THAT(FailureWithGroup("join host3 mgid=ff15::1\n" + as_before),
              HasSubstr("it reaches host2,host3"));
  EXPECT_THAT(FailureWithGroup("leave host2 mgid=ff15::1\n" + as_before),
              HasSubstr("it reaches none"));
  EXPECT_THAT(
      FailureWithGroup("drop SubnAdmSet.MCMemberRecord\njoin host3 mgid=ff15::1\n" + as_before),
      HasSubstr("it reaches host2,host3"));
  EXPECT_EQ(FailureWithGroup("join host3 mgid=ff15::1 q_key=1\n" + as_before), "");
}

TEST(ExpectMulticast, IsNotSatisfiedByAnotherGroupThatHasTakenTheMlid) {
  const std::string reused =
      "leave host1 mgid=ff15::1\nleave host2 mgid=ff15::1\nsleep 1ms\n"
      "join host1 mgid=ff15::2\njoin host2 mgid=ff15::2\n"
      "expect multicast from=host1 mlid=0xc001 reaches=host2\n"
      "expect multicast from=host1 mgid=ff15::1 reaches=";
  EXPECT_THAT(FailureWithGroup(reused + "host2"), HasSubstr("the group has ended"));
  EXPECT_EQ(FailureWithGroup(reused + "none"), "");
}

TEST(Leave, RightAfterAJoinIsNotUndoneByReregistration) {
  EXPECT_EQ(FailureWithGroup("join host3 mgid=ff15::1\nleave host3 mgid=ff15::1\nsleep 1s\n"
                             "sm stop on=host0\nsm start on=host0\nsleep 2s\n"
                             "expect multicast from=host1 mgid=ff15::1 reaches=host2\n"),
            "");
}

TEST(GroupRules, AForgedTableThatMissesAMemberBreaksOne) {
  EXPECT_THAT(FailureWithGroup("send SubnSet.MulticastForwardingTable from=host3 to=switch0\n"
                               "sleep 1ms\nexpect converged within=0s\n"),
              HasSubstr("a multicast from host1:1 to ff15::1 does not reach its member host2"));
}

TEST(GroupRules, AMemberThatTheSmHasLostIsNoFinding) {
  EXPECT_EQ(FailureWithGroup("join host3 mgid=ff15::3\nsleep 1ms\n"
                             "join host1 mgid=ff15::3 join_state=2\n"
                             "join host2 mgid=ff15::3 join_state=2\nsleep 1ms\n"
                             "poweroff host3\nsleep 1s\njoin host1 mgid=ff15::3\n"
                             "expect multicast from=host1 mgid=ff15::3 reaches=none\n"),
            "");
}

}  // namespace
}  // namespace weft::scenarios
