// Our side of libibumad on our own drop-in, which keeps every rule of the kernel's.
#include <gmock/gmock.h>

#include <csignal>

#include "tests/support/files.h"
#include "tests/support/process.h"
#include "tests/support/served_fabric.h"

namespace weft::test {
namespace {

TEST(UmadOnDropIn, TheTransportKeepsEveryRule) {
  const Finished contract = RunProgram(
      {BuildPath("weft"), "exec", "--fabric", "star:hosts=3", "--sm", "--on", "host1,host2", "--",
       "env", "WEFT_NEAR_CA=weft0", "WEFT_FAR_CA=weft1", BuildPath("umad_contract")});
  EXPECT_EQ(contract.status, 0) << contract.out << contract.err;
  EXPECT_THAT(contract.out, testing::ContainsRegex("PASSED  . [1-9][0-9] tests"));
}

TEST(UmadOnDropIn, ASecondSmOnOnePortIsExit3) {
  const Finished second =
      RunProgram({BuildPath("weft"), "exec", "--fabric", "pair", "--sm", "--on", "host0", "--",
                  BuildPath("weft"), "sm", "--backend", "umad", "--ca", "weft0", "--once"});
  EXPECT_EQ(second.status, 3);
  EXPECT_THAT(second.err, testing::HasSubstr("another subnet manager runs on weft0 port 1"));
}

TEST(UmadOnDropIn, ADeviceThatGoesAwayIsExit3) {
  ServedFabric fabric({"--fabric", "pair"});
  const auto sm = fabric.Start({BuildPath("weft"), "sm", "--backend", "umad", "--ca", "weft0"});
  ASSERT_TRUE(sm->WaitForOutput("subnet up"));
  fabric.server().Signal(SIGTERM);
  ASSERT_EQ(fabric.server().Wait(), 0);
  EXPECT_EQ(sm->Wait(), 3);
  EXPECT_THAT(sm->err(), testing::HasSubstr("weft0 port 1 was removed"));
}

}  // namespace
}  // namespace weft::test
