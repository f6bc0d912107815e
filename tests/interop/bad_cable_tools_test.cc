// The stock tools find a cable that corrupts packets, one that is slow, and one that is busy.
#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "tests/support/served_fabric.h"

namespace weft::test {
namespace {

// The SM runs on host0. In the star, hostN hangs on port N + 1 of the switch.
class BadCableTools : public testing::Test {
 protected:
  void Do(const std::vector<std::string>& lines) {
    for (const std::string& line : lines) ASSERT_TRUE(fabric_.Console(line)) << line;
  }
  // Runs a shell command, in which $hub is the switch's LID.
  Finished Run(const std::string& command) { return fabric_.Run({"sh", "-c", kFindHub + command}); }
  void ExpectOutput(const std::string& command, const std::vector<std::string>& parts) {
    const std::string output = fabric_.Ask({"sh", "-c", kFindHub + command});
    for (const std::string& part : parts) EXPECT_THAT(output, testing::HasSubstr(part)) << command;
  }

  static constexpr const char* kFindHub =
      "hub=$(smpquery -D portinfo 0,1 0 | sed -n 's/^Lid:\\.*//p'); ";
  ServedFabric fabric_{{"--fabric", "star:hosts=3,rate=4xEDR", "--sm"}};
};

TEST_F(BadCableTools, IbqueryerrorsAndPerfqueryNameThePortThatReceivesErrors) {
  EXPECT_EQ(Run("ibqueryerrors").status, 0);
  Do({"rc a on=host2", "rc b on=host1 to=a sl=5", "drop data link=host1:1",
      "post b bytes=40960 as=w", "expect completion w"});
  const Finished errors = Run("ibqueryerrors --report-port");
  EXPECT_EQ(errors.status, 1);
  for (const char* part : {"port 2: [SymbolErrorCounter == 10", "[PortRcvErrors == 10",
                           "[LocalLinkIntegrityErrors == 1", "\"host1\"", "1 ports have errors"}) {
    EXPECT_THAT(errors.out, testing::HasSubstr(part));
  }
  for (const char* command : {"perfquery $hub 2", "perfquery -x $hub 2"}) {
    ExpectOutput(command, {"SymbolErrorCounter:10\n", "LinkErrorRecoveryCounter:1\n",
                           "PortRcvErrors:10\n", "LocalLinkIntegrityErrors:1\n"});
  }
  ExpectOutput("perfquery -E -r $hub 2", {"PortLocalPhysicalErrors:10\n"});
  ExpectOutput("perfquery -E $hub 2", {"PortLocalPhysicalErrors:0\n"});
  ExpectOutput("perfquery -T -r $hub 2", {"ErrorDetectionCounterLane0:10\n"});
  ExpectOutput("perfquery -T $hub 2", {"ErrorDetectionCounterLane0:0\n"});
  // Ten packets of 4,096 bytes with 24 of headers, and a RETH in the first.
  ExpectOutput("perfquery -S $hub 2", {"RcvDataSL5:10304\n"});
  ExpectOutput("perfquery -X $hub 3", {"XmtDataSL5:10304\n", "XmtDataSL4:0\n"});
  Run("ibqueryerrors --clear-errors");
  EXPECT_EQ(Run("ibqueryerrors").status, 0);

  Do({"sm kill on=host0", "link down host2:1", "post b bytes=8 as=x",
      "expect completion x status=RETRY_EXC_ERR"});
  ExpectOutput("perfquery -D $hub 3", {"PortInactiveDiscards:8\n"});
}

TEST_F(BadCableTools, PerfqueryShowsAndClearsTheWaitBeforeASlowLink) {
  Do({"link up host2:1 rate=1xSDR", "expect subnet up", "rc a on=host2", "rc b on=host0 to=a",
      "post b bytes=4096 as=w", "expect completion w"});
  ExpectOutput("iblinkinfo", {"1X           2.5 Gbps Active", "Could be 4X"});
  // The packet's 4,138 bytes take as many ticks at 1xSDR, and a fiftieth of that at 4xEDR.
  ExpectOutput("perfquery", {"PortXmitWait:4055\n"});
  ExpectOutput("perfquery --vlxmitcounters", {"PortVLXmitWait0:4055\n"});
  ExpectOutput("perfquery -x -r", {"PortXmitWait:4055\n"});
  ExpectOutput("perfquery", {"PortXmitWait:0\n"});
}

TEST_F(BadCableTools, IbportstateRetrainsALinkAtAnotherRate) {
  const auto has_rate = [&](const char* rate) {
    return Eventually([&] {
      const std::string status = fabric_.Ask({"ibstat"}, "host1");
      return absl::StrContains(status, "State:Active") && absl::StrContains(status, rate);
    });
  };
  ExpectOutput("ibportstate $hub 2 width 1 speed 3 espeed 30", {"After PortInfo set"});
  EXPECT_TRUE(has_rate("Rate:100\n"));
  ExpectOutput("ibportstate $hub 2 reset", {"After PortInfo set"});
  EXPECT_TRUE(has_rate("Rate:5\n"));
  // The SM has enabled all widths and speeds again.
  ExpectOutput("ibportstate $hub 2 reset", {"After PortInfo set"});
  EXPECT_TRUE(has_rate("Rate:100\n"));
}

}  // namespace
}  // namespace weft::test
