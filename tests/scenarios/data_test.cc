// Rates are in simulated time, so they are the same on every machine.
#include <gmock/gmock.h>

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "scenarios/language/scenario.pb.h"
#include "scenarios/language/scope.h"
#include "scenarios/runner/run.h"
#include "tests/scenarios/replay_text.h"
#include "tests/support/files.h"

namespace weft::scenarios {
namespace {

using ::testing::HasSubstr;
using ::testing::MatchesRegex;

constexpr const char* kConnected = R"(listen s on=host0 service=1
connect c on=* to=host0 service=1
expect state c.* ESTABLISHED within=1s
)";

// Gigabits a second after line encoding, as the InfiniBand Trade Association gives them.
TEST(DataRateTest, NFlowsThroughOneLinkEachGetAnNthOfItsDataRate) {
  constexpr double kBytes = 1e9;
  for (const auto& [rate, gigabits] : {std::pair("1xSDR", 2.0),
                                       {"4xSDR", 8},
                                       {"4xDDR", 16},
                                       {"4xQDR", 32},
                                       {"4xFDR10", 40},
                                       {"4xFDR", 54.54},
                                       {"4xEDR", 100},
                                       {"2xHDR", 100},
                                       {"4xHDR", 200},
                                       {"4xNDR", 400},
                                       {"4xXDR", 800},
                                       {"12xXDR", 2400}}) {
    for (const int flows : {1, 3, 7}) {
      const double nanoseconds = flows * kBytes * 8 / gigabits;
      EXPECT_EQ(FailureOfText(absl::StrFormat(
                    "fabric star hosts=%d rate=%s\nsm start on=host0\nexpect subnet up\n%s"
                    "post c.* bytes=%.0f as=w\nexpect completion w after=%.0fns within=%.0fns\n",
                    flows + 1, rate, kConnected, kBytes, nanoseconds, nanoseconds * 1.02)),
                "")
          << rate << " with " << flows;
    }
  }
}

// Sixteen hosts on a fat tree, all connected to each other, and routed by ftree.
class ShiftTest : public ::testing::Test {
 protected:
  static constexpr int kHosts = 16;
  static constexpr uint32_t kBytes = 4'000'000;  // A millisecond at 4xQDR.

  void SetUp() override {
    for (const proto::Statement& statement : plan_.scenario->statements()) {
      if (!Plan::Runs(statement)) continue;
      ASSERT_EQ(RunStatement(statement, scope_, run_), absl::OkStatus());
    }
  }

  fabric::Fabric& fabric() { return run_.world().fabric(); }

  // Makes each leaf and spine send all that goes upwards by its first port that does.
  void SpoilTables() {
    for (uint32_t id = kHosts; id < plan_.topology.nodes().size(); ++id) {
      if (plan_.topology.node(NodeId(id)).description.starts_with("core")) continue;
      mad::LinearForwardingTable block;
      for (size_t lid = 0; lid < block.bytes.size(); ++lid) {
        const PortNumber port = fabric().forwarding_tables().OutputPort(NodeId(id), Lid(lid));
        block.bytes[lid] = port == 4 ? 3 : port;
      }
      const mad::Mad set =
          mad::MakeDirectedSmp(mad::Method::kSet, mad::LinearForwardingTable::kId, 0, {})
              .set_payload(block);
      ASSERT_TRUE(fabric().Transmit({NodeId(id), 0}, set, mad::kDirectedAddress).ok());
    }
    ASSERT_TRUE(run_.Sleep(std::chrono::milliseconds(1)).ok());
  }

  // The sum, over all shifts, of the flows on the busiest link.
  int PredictedMilliseconds() {
    int sum = 0;
    for (int shift = 1; shift < kHosts; ++shift) {
      std::map<fabric::PortRef, int> loads;
      int most = 0;
      for (int host = 0; host < kHosts; ++host) {
        const Lid lid = fabric().port({NodeId((host + shift) % kHosts), 1}).lid();
        fabric::PortRef out{NodeId(host), 1};
        do {
          most = std::max(most, ++loads[out]);
          out.node = plan_.topology.port(out).peer.value().node;
          out.port = fabric().forwarding_tables().OutputPort(out.node, lid);
        } while (plan_.topology.node(out.node).is_switch());
      }
      sum += most;
    }
    return sum;
  }

  double MeasuredMilliseconds() {
    const Time start = run_.now();
    const std::vector<Application*> clients = scope_.Select("c.*")->Expand();
    for (int shift = 1; shift < kHosts; ++shift) {
      const std::shared_ptr<Batch> batch = run_.traffic().NewBatch("shift");
      for (int host = 0; host < kHosts; ++host) {
        const int to = (host + shift) % kHosts;
        Application& client = *clients[host * (kHosts - 1) + (to < host ? to : to - 1)];
        EXPECT_TRUE(run_.traffic().PostSend(client, batch, {}, kBytes).ok());
      }
      const auto all_done = [&] { return batch->results.size() == kHosts; };
      EXPECT_TRUE(run_.Await(run_.now() + std::chrono::seconds(1), all_done).value());
    }
    return std::chrono::duration<double, std::milli>(run_.now() - start).count();
  }

  const Plan plan_ = PlanOfText(R"(fabric fattree radix=4
sm start on=host0 routing=ftree
expect subnet up
listen s on=* service=1
connect c on=* to=* service=1
expect state c.* ESTABLISHED within=1s
sm kill on=host0
)")
                         .value();
  scenarios::Run run_{plan_.topology, fabric::NodeNames(plan_.topology), 1, plan_.interests, {}};
  Scope scope_{plan_.topology, run_.world().names(), &run_};
};

TEST_F(ShiftTest, FtreeBeatsAPoorTableByTheFactorThatLinkLoadPredicts) {
  EXPECT_EQ(PredictedMilliseconds(), kHosts - 1);
  const double good = MeasuredMilliseconds();
  SpoilTables();
  const double predicted = PredictedMilliseconds() / double{kHosts - 1};
  const double measured = MeasuredMilliseconds() / good;
  EXPECT_GT(predicted, 3);
  EXPECT_NEAR(measured, predicted, predicted * 0.02);
  RecordProperty("predicted", absl::StrCat(predicted));
  RecordProperty("measured", absl::StrCat(measured));
}

// Its flows share a link at a rate that is no whole number, and one is cut.
TEST(ManyWorldsTest, TheLastWorldInAProcessHasTheDigestOfTheFirst) {
#ifdef WEFT_SLOW_BUILD
  constexpr int kWorlds = 100;
#else
  constexpr int kWorlds = 10'000;
#endif
  const Plan plan = PlanOfText(R"(fabric star hosts=3 rate=4xFDR
sm start on=host0
expect subnet up
listen s on=host0 service=1
connect c on=* to=host0 service=1 count=2
expect state c.* ESTABLISHED within=1s
sm stop on=host0
post c.0 bytes=7000003 as=first
sleep 333333ns
post c.* bytes=1000001 count=2
post c.3 bytes=100000000 as=cut
expect completion first
link down host2:1
expect completion cut status=RETRY_EXC_ERR within=20s
)")
                        .value();
  const Outcome first = Replay(plan);
  ASSERT_EQ(first.failure, "");
  for (int world = 2; world <= kWorlds; ++world) {
    ASSERT_EQ(Replay(plan).digest, first.digest) << "world " << world;
  }
}

TEST(RunningFlowTest, IsCutAtOnceByEachKindOfChangeOnItsPath) {
  for (const auto& [set, reason] : {
           std::pair("SwitchInfo to=switch0 linear_fdb_top=1", "no route"),
           {"LinearForwardingTable to=switch0", "wrong LID"},
           {"SLtoVLMappingTable to=switch0 mad.attribute_modifier=0x0203 "
            "sl_to_vl=hex:ffffffffffffffff",
            "its SL maps to no data VL"},
           {"SLtoVLMappingTable to=host1 sl_to_vl=hex:ffffffffffffffff",
            "its SL maps to no data VL"},
           {"PortInfo to=host2 lid=77 master_sm_lid=1 neighbor_mtu=5", "wrong LID"},
       }) {
    EXPECT_EQ(
        FailureOfText(absl::StrCat(
            kStarIsUp,
            "rc a on=host2\nrc b on=host1 to=a\npost b bytes=1000000000\nsleep 1ms\nsend SubnSet.",
            set, " from=host0\nexpect log contains=\"lost: ", reason, "\" within=1ms\n")),
        "")
        << set;
  }
}

TEST(LateDataTest, BreaksTheInvariantUnlessExpectedAndNamesBothIncarnations) {
  const std::string text =
      test::ReadFile(test::SourcePath("scenarios/library/data/late-packet-inside-timewait.weft"));
  for (const char* instead : {"#", "expect late data new_peer from=new #"}) {
    EXPECT_THAT(
        FailureOfText(absl::StrReplaceAll(text, {{"expect late data", instead}})),
        MatchesRegex(".*invariant broken: new_peer .QP 0x40 of host2, created at [0-9.]+s. took "
                     "data of an earlier connection, which old .QP 0x40 of host1, created at .*"));
  }
}

TEST(DataStatementsTest, SayWhatIsWrong) {
  for (const auto& [lines, failure] : {
           std::pair("post c.0", "refused: t.weft:7: 'post' needs bytes="),
           {"post c.0 op=read data=\"x\"", "data= is the whole message of an op=send"},
           {"post c.0 bytes=1 as=work\nexpect completion wrok", "did you mean"},
           {"post c.0 bytes=1 as=w\nexpect completion w status=NO", "'NO' is no value of status="},
           {"post s bytes=1", "FAILED_PRECONDITION: it has no QP"},
           {"post c.0 bytes=1 count=1025", "RESOURCE_EXHAUSTED: the send queue is full"},
           {"post c.0 bytes=1 to=s.0", "INVALID_ARGUMENT"},
           {"post c.0 bytes=1 as=w\nexpect completion w after=1ms", "that of c.0 came after"},
           {"post c.0 bytes=1 as=w\nexpect completion w bytes=2", "and has 1 bytes"},
           {"post c.0 bytes=1 as=w\nexpect completion w status=WR_FLUSH_ERR", "has status SUCCESS"},
           {"post c.0 bytes=1 as=w\nexpect no completion w for=1s", "one came at"},
           {"post c.0 bytes=1 as=w\nexpect count completion w is=1", "the count is 0"},
           {"drop data from=host2\npost c.* bytes=1 as=w\nexpect completion w within=1s",
            "1 of 2 came"},
           {"drop ack from=host1\npost c.0 bytes=1\nsleep 1s", "this fault never fired"},
           {"rewrite data", "can only be dropped, delayed or duplicated"},
           {"expect late data c.0 within=1s", "none was taken"},
           {"expect qp c.0 state=ERR", "c.0's QP is in RTS"},
           {"expect qp c.0 port=2", "c.0's QP is on port 1"},
           {"expect qp c.0 event=PATH_MIG", "has not raised PATH_MIG"},
           {"expect port host1:1 state=DOWN", "state is ACTIVE"},
           {"expect port switch0:1 lmc=3", "lmc is 0"},
           {"expect port switch0:1 link_downed_counter=1..", "link_downed_counter is 0"},
           {"expect port switch0:1 port_xmit_data=2..1", "takes a number or LOW..HIGH"},
           {"expect port switch0:1 mad.status=0", "a port has no field"},
       }) {
    EXPECT_THAT(FailureOfText(absl::StrCat(kStarIsUp, kConnected, lines, "\n")),
                HasSubstr(failure));
  }
}

TEST(DataStatementsTest, LeaveNothingBehindWhateverEndsATransfer) {
  for (const char* lines :
       {"post c.0 bytes=8000000000 as=w\nexpect completion w bytes=8000000000 after=2s "
        "within=2.04s",
        "post c.* bytes=1000000000000", "post c.0 op=send bytes=1",
        "post c.* bytes=1000000000\nsleep 1ms\nreboot host1\ndestroy c.1",
        "post c.* op=read bytes=1000000000 as=r\nsleep 1ms\npoweroff host0\nexpect completion r "
        "status=RETRY_EXC_ERR within=18s",
        "delay data by=600min\npost c.0 bytes=1",
        "connect self on=host0 to=host0 service=1\nexpect event self ESTABLISHED\npost self "
        "bytes=4000000 as=w\nexpect completion w after=1ms within=1.02ms"}) {
    EXPECT_EQ(FailureOfText(absl::StrCat(kStarIsUp, kConnected, lines, "\n")), "") << lines;
  }
}

}  // namespace
}  // namespace weft::scenarios
