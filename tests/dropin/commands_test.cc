// `weft exec`, `weft serve` and `weft console` as a shell sees them.
#include <gmock/gmock.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "tests/support/served_fabric.h"

namespace weft::test {
namespace {

using ::testing::HasSubstr;

std::vector<std::string> ExecScript(const std::string& script) {
  return {BuildPath("weft"), "exec", "--fabric", "star:hosts=3", "--sm", "--on",
          "host1",           "--",   "sh",       "-c",           script};
}

TEST(Exec, ReturnsItsCommandsStatusAndOutput) {
  const Finished echoed = RunProgram(ExecScript("cat; exit 42"), "typed\n");
  EXPECT_EQ(echoed.status, 42);
  EXPECT_EQ(echoed.out, "typed\n");
  EXPECT_EQ(RunProgram(ExecScript("kill -KILL $$")).status, 128 + SIGKILL);
  const std::string weft = BuildPath("weft");
  EXPECT_EQ(RunProgram({weft, "exec", "--fabric", "pair", "--", "/no/such/program"}).status, 127);
  const Finished misspelt =
      RunProgram({weft, "exec", "--fabric", "pair", "--on", "hots1", "--", "true"});
  EXPECT_EQ(misspelt.status, 2);
  EXPECT_THAT(misspelt.err, HasSubstr("did you mean 'host1'"));
}

TEST(Exec, PassesSignalsOnAndCleansUp) {
  BackgroundProcess exec(
      ExecScript("trap 'exit 7' TERM; printf %s \"$WEFT_SOCKET\"; echo ready >&2; while sleep "
                 "0.05; do :; done"));
  ASSERT_TRUE(exec.WaitForOutput("ready"));
  const std::filesystem::path socket = exec.out();
  EXPECT_TRUE(is_socket(socket));
  exec.Signal(SIGTERM);
  EXPECT_EQ(exec.Wait(), 7);
  EXPECT_FALSE(exists(socket.parent_path()));
}

TEST(Exec, AScriptPlacesProgramsAndPullsCables) {
  const Finished script = RunProgram(ExecScript(
      "ibstat -p; WEFT_NODE=host2 ibstat -p; " + BuildPath("weft") +
      " console link down host1:1; ibstat weft0 1 | grep State; WEFT_NODE=hots2 ibstat"));
  EXPECT_EQ(script.out, "0x0002c90300000009\n0x0002c9030000000d\nState: Down\n");
  EXPECT_THAT(script.err, HasSubstr("did you mean 'host2'"));
}

// Its joins and leaves once looked to the rules like one step, which broke them for good.
TEST(Exec, InvariantsEndAfterEachStep) {
  const TempDir folder;
  const Finished script = RunProgram(ExecScript("cd " + folder.path() +
                                                " && osmtest -f m -l osmtest.log >/dev/null; weft "
                                                "console sleep 1ms && weft console sleep 1ms"));
  EXPECT_EQ(script.status, 0) << script.err;
  EXPECT_THAT(script.err, testing::Not(HasSubstr("invariant")));
  EXPECT_THAT(ReadFile(folder.Path("osmtest.log")), HasSubstr("osmt_run_mcast_flow"));
}

TEST(Serve, ReportsMistakesAndGoesOn) {
  ServedFabric fabric({"--fabric", "pair", "--sm"});
  fabric.server().Write("listen s on=host1 servce=1\nexpect mad REQ within=1ms\n" +
                        std::string(100'000, 'x') +
                        "\nlisten s on=host1 service=1\nconnect c on=host0 to=host1 service=1\n"
                        "expect event c ESTABLISHED\nquit\n");
  EXPECT_EQ(fabric.server().Wait(), 0);
  EXPECT_THAT(fabric.server().err(),
              testing::AllOf(HasSubstr("console:1: "), HasSubstr("console:2: expected"),
                             HasSubstr("console:3: the line is too long")));
  EXPECT_THAT(fabric.server().out(), testing::EndsWith("quit.\nok\nok\nok\n"));
}

TEST(Serve, AWaitFollowsTheWallClockWhileClientsAreServed) {
  ServedFabric fabric({"--fabric", "pair"});
  const auto start = std::chrono::steady_clock::now();
  EXPECT_TRUE(fabric.Console("sleep 400ms"));
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(400));

  fabric.server().Write("mark\nexpect mad SubnGet.NodeDescription within=10min\nsleep 100min\n");
  ASSERT_TRUE(fabric.server().WaitForOutput("ok\n"));
  EXPECT_THAT(fabric.Ask({"smpquery", "-D", "nodedesc", "0,1"}), HasSubstr("host1"));
  EXPECT_TRUE(fabric.server().WaitForOutput("ok\n", 2));
}

std::set<std::string> UmadSymbols(const std::string& library) {
  std::set<std::string> symbols;
  const Finished listing = RunProgram({"nm", "-D", "--defined-only", "-j", library});
  for (const absl::string_view name : absl::StrSplit(listing.out, '\n', absl::SkipEmpty())) {
    symbols.emplace(name);
  }
  std::erase_if(symbols, [](const std::string& name) { return absl::StartsWith(name, "IBUMAD"); });
  return symbols;
}

TEST(DropIn, ExportsWhatTheSystemsLibraryAndNewerOnesDo) {
  std::set<std::string> theirs = UmadSymbols(WEFT_SYSTEM_LIBIBUMAD);
  EXPECT_THAT(theirs, testing::Contains("umad_send@@IBUMAD_1.0"));
  theirs.insert({"umad_open_smi_port@@IBUMAD_1.3", "umad_get_smi_gsi_pairs@@IBUMAD_1.4",
                 "umad_get_smi_gsi_pair_by_ca_name@@IBUMAD_1.4"});
  EXPECT_EQ(UmadSymbols(BuildPath("lib/weft/libibumad.so.3")), theirs);
}

}  // namespace
}  // namespace weft::test
