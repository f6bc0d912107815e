#include <string>

#include "fabric/topology/load.h"
#include "sim/random.h"
#include "sm/subnet.h"
#include "tests/fabric/counts.h"
#include "tests/sm/testbed.h"
#include "tests/support/status.h"

namespace weft::sm {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;
using ::testing::HasSubstr;

constexpr absl::string_view kTree = "fattree:radix=4";

// A copy of `original` in which `change` has been applied to each node.
template <typename Change>
fabric::Topology Rebuilt(const fabric::Topology& original, Change change) {
  fabric::Topology copy;
  for (fabric::NodeSpec node : original.nodes()) {
    for (fabric::PortSpec& port : node.ports) port.peer.reset();
    change(node);
    copy.Add(node);
  }
  for (const fabric::PortRef ref : original.EndPorts()) {
    for (PortNumber number = 1; number <= original.node(ref.node).port_count(); ++number) {
      const fabric::PortRef end{ref.node, number};
      const auto peer = original.port(end).peer;
      if (peer && !copy.port(end).peer) copy.Connect(end, *peer);
    }
  }
  return copy;
}

TEST(SweepTest, BringsUpEveryShapeAndThenWritesNothing) {
  const std::vector<std::pair<std::string, std::string>> cases = {{"pair", "host0"},
                                                                  {"star:hosts=3,ports=2", "host1"},
                                                                  {"star:hosts=254", "host253"},
                                                                  {"star:hosts=3", "switch0"},
                                                                  {"ring:switches=2", "host0"},
                                                                  {"torus:dims=3x3", "host4"},
                                                                  {"dragonfly:groups=3", "host0"},
                                                                  {"fattree:radix=6", "host0"}};
  for (const auto& [shape, node] : cases) {
    SCOPED_TRACE(shape);
    Testbed bed(shape);
    SubnetManager& sm = bed.Start(node);
    bed.Run(90ms);
    ASSERT_TRUE(bed.IsUp(node));
    const Summary summary = sm.summary();
    EXPECT_TRUE(summary.subnet_up && summary.settled) << summary.problem;
    EXPECT_EQ(summary.switches, bed.fabric().topology().switch_count());
    EXPECT_EQ(summary.hosts, test::HostCount(bed.fabric().topology()));
    EXPECT_EQ(summary.links, test::CableCount(bed.fabric().topology()));
    EXPECT_EQ(summary.requests, bed.CountSent("SubnGet.*") + bed.CountSent("SubnSet.*"));

    bed.ClearHistory();
    sm.SweepNow();
    bed.Run(25s);
    EXPECT_GT(bed.CountSent("SubnGet.NodeDescription"), 0);
    EXPECT_EQ(bed.CountSent("SubnSet.*"), 0);
  }
}

TEST(SweepTest, TakesParallelCablesAndACableWithinOneSwitch) {
  fabric::Topology topology =
      Rebuilt(*fabric::LoadFabric("ring:switches=2"), [](fabric::NodeSpec& node) {
        if (node.is_switch()) node.ports.resize(9);
      });
  const fabric::NodeNames names(topology);
  const NodeId first = *names.Find("switch0");
  topology.Connect({first, 6}, {*names.Find("switch1"), 7});
  topology.Connect({first, 7}, {first, 8});
  Testbed bed(topology);
  const SubnetManager& sm = bed.Start("host0");
  bed.Run(1s);
  EXPECT_TRUE(bed.IsUp("host0"));
  EXPECT_EQ(sm.summary().links, test::CableCount(topology));
}

TEST(SweepTest, ALoopbackPlugComesUpAndCarriesNoRoute) {
  fabric::Topology topology =
      Rebuilt(*fabric::LoadFabric("ring:switches=2"), [](fabric::NodeSpec& node) {
        if (node.is_switch()) node.ports.resize(9);
      });
  const fabric::PortRef plug{*fabric::NodeNames(topology).Find("switch1"), 8};
  topology.Connect(plug, plug);
  Testbed bed(topology);
  const SubnetManager& sm = bed.Start("host0");
  bed.Run(50ms);
  EXPECT_TRUE(bed.IsUp("host0"));
  EXPECT_TRUE(sm.summary().subnet_up) << sm.summary().problem;
  EXPECT_EQ(sm.summary().links, 5);
  EXPECT_EQ(bed.fabric().port(plug).state(), mad::PortState::kActive);
  EXPECT_EQ(std::ranges::count(bed.fabric().forwarding_tables()[plug.node], plug.port), 0);
}

TEST(SweepTest, ASubnetThatIsTooLongForDirectedRoutesIsNotUp) {
  // The SM reaches 62 switches each way round, and the hosts of all but the last of them.
  for (const auto& [switches, unreached] : {std::pair(123, 0), {124, 1}, {200, 4}}) {
    SCOPED_TRACE(switches);
    Testbed bed("ring:switches=" + std::to_string(switches));
    const SubnetManager& sm = bed.Start("host0");
    bed.Run(5s);
    const Summary summary = sm.summary();
    EXPECT_EQ(summary.unreached, unreached);
    EXPECT_EQ(summary.subnet_up, unreached == 0);
    EXPECT_EQ(absl::StrContains(summary.problem, "cannot reach beyond"), unreached != 0);
    // Trying again would be of no use.
    EXPECT_TRUE(summary.settled);
    EXPECT_EQ(bed.CountSent("SubnGet.NodeDescription"), summary.switches + summary.hosts);
  }
}

TEST(SweepTest, AnIdleSubnetCostsOneSmpForEachSwitchAndAShareOfTheReadingBack) {
  Testbed bed(kTree);
  bed.Start("host0");
  bed.Run(15s);
  bed.ClearHistory();
  constexpr size_t kSweeps = 18;
  bed.Run(kSweeps * 10s);
  // A round over 36 end ports and 40 blocks takes four light sweeps, and one over the 36 P_Key
  // tables takes eight. Two sweeps pass between rounds.
  EXPECT_EQ(bed.CountSent("SubnGet.SwitchInfo"), kSweeps * 20);
  EXPECT_EQ(bed.CountSent("SubnGet.PortInfo"), kSweeps + 3 * 36);
  EXPECT_EQ(bed.CountSent("SubnGet.LinearForwardingTable"), 3 * 20);
  EXPECT_EQ(bed.CountSent("SubnGet.MulticastForwardingTable"), 3 * 20);
  EXPECT_EQ(bed.CountSent("SubnGet.P_KeyTable"), 2 * 36 - 5);
  EXPECT_EQ(bed.CountSent("SubnGet.*"), kSweeps * 21 + 3 * 76 + 2 * 36 - 5);
  EXPECT_EQ(bed.CountSent("SubnSet.*"), 0);
  EXPECT_EQ(bed.log(), "");
}

TEST(SweepTest, ADryRunRoutesAndSendsNoSet) {
  Testbed bed(kTree);
  const SubnetManager& sm = bed.Start("host0", {.dry_run = true});
  bed.Run(30s);
  EXPECT_EQ(bed.CountSent("SubnSet.*"), 0);
  EXPECT_FALSE(bed.PortOf("host0").is_sm());
  EXPECT_EQ(sm.summary().routing, "ftree");
  EXPECT_EQ(sm.summary().problem, "");
  EXPECT_NE(sm.subnet()->node(1).Route(sm.subnet()->top_lid()), mad::kNoRoute);
}

TEST(SweepTest, KeepsValidLidsAndReplacesTheRest) {
  const std::map<std::string, uint16_t> held = {
      {"host0", 700}, {"host1", 9}, {"host2", 9}, {"host3", 0xc001}};
  Testbed bed(Rebuilt(*fabric::LoadFabric("star:hosts=4"), [&](fabric::NodeSpec& node) {
    if (!node.is_switch()) node.ports[1].lid = Lid(held.at(node.description));
  }));
  bed.Start("host0");
  bed.Run(1s);
  EXPECT_TRUE(bed.IsUp("host0"));
  EXPECT_EQ(bed.PortOf("host0").lid(), Lid(700));
  EXPECT_EQ(bed.PortOf("host1").lid(), Lid(9));
  EXPECT_THAT(bed.log(), HasSubstr("duplicate LID 9"));
}

TEST(SweepTest, AHostThatWasAwayGetsItsLidBackAndOnlyItsBlockIsWritten) {
  Testbed bed("star:hosts=200");
  bed.Start("host0");
  bed.Run(1s);
  const Lid lid = bed.PortOf("host70").lid();
  bed.ClearHistory();
  bed.fabric().PowerOff(bed.Id("host70"));
  bed.Run(1s);
  bed.fabric().PowerOn(bed.Id("host70"));
  bed.Run(1s);
  EXPECT_TRUE(bed.IsUp("host0"));
  EXPECT_EQ(bed.PortOf("host70").lid(), lid);
  EXPECT_EQ(bed.CountSent("SubnSet.LinearForwardingTable"), 2);
  EXPECT_EQ(bed.CountSent("SubnSet.PortInfo", "client_reregister", 1), 1);
}

TEST(SweepTest, NegotiatesMtuAndVlsForEachLink) {
  Testbed bed("star:hosts=3");
  for (const auto* field : {"mtu_cap", "vl_cap"}) {
    fabric::Fault small = Testbed::Lie("SubnGetResp.PortInfo", field, 2);
    small.match.from = bed.Id("host1");
    small.count.reset();
    bed.fabric().AddFault(small);
  }
  bed.Start("host0");
  bed.Run(1s);
  for (const fabric::PortRef end : {fabric::PortRef{bed.Id("host1"), 1}, {bed.Id("switch0"), 2}}) {
    EXPECT_EQ(bed.fabric().port(end).info.Get(mad::kPortInfo.neighbor_mtu), 2);
    EXPECT_EQ(bed.fabric().port(end).info.Get(mad::kPortInfo.operational_vls), 2);
  }
  const mad::PortInfo& other = bed.PortOf("host2").info;
  EXPECT_EQ(other.Get(mad::kPortInfo.neighbor_mtu), other.Get(mad::kPortInfo.mtu_cap));
}

TEST(SweepTest, ALightSweepFindsWhatLostTrapsDidNotTell) {
  Testbed bed(kTree);
  bed.Start("host0");
  bed.Run(1s);
  fabric::Fault no_traps = Testbed::FaultOn("SubnTrap.Notice");
  no_traps.count.reset();
  bed.fabric().AddFault(no_traps);
  bed.Reboot("host9");
  bed.Run(5s);
  EXPECT_FALSE(bed.IsUp("host0"));
  bed.Run(5s);
  EXPECT_TRUE(bed.IsUp("host0"));
}

TEST(SweepTest, WithNoSwitchThePortItselfTellsOfAChange) {
  Testbed bed("pair");
  bed.Start("host0");
  bed.Run(1s);
  bed.Reboot("host1");
  bed.Run(1s);
  EXPECT_TRUE(bed.IsUp("host0"));
}

TEST(SweepTest, ASilentHostIsNamedOnceAndComesUpWhenItAnswers) {
  Testbed bed("star:hosts=4");
  bed.fabric().Mute(bed.Id("host2"));
  const SubnetManager& sm = bed.Start("host0");
  bed.Run(60s);
  EXPECT_TRUE(bed.IsUp("host0", "host2"));
  EXPECT_TRUE(sm.summary().settled && !sm.summary().subnet_up);
  EXPECT_THAT(sm.summary().problem, HasSubstr("port 3 at path 0,1: no answer"));
  EXPECT_EQ(bed.log().find("s Get(NodeInfo)"), bed.log().rfind("s Get(NodeInfo)"));
  bed.fabric().Heal();
  bed.Run(12s);
  EXPECT_TRUE(bed.IsUp("host0"));
  EXPECT_TRUE(sm.summary().subnet_up);
}

TEST(SweepTest, OneUnansweredSmpDoesNotUnrouteALiveSubnet) {
  Testbed bed(kTree);
  SubnetManager& sm = bed.Start("host0");
  bed.Run(5s);
  bed.ClearHistory();
  fabric::Fault loss = Testbed::FaultOn("SubnGet.SwitchInfo");
  loss.count = 4;
  bed.fabric().AddFault(loss);
  sm.SweepNow();
  bed.Run(2s);
  EXPECT_THAT(bed.log(), HasSubstr("Get(SwitchInfo) of"));
  EXPECT_TRUE(sm.summary().subnet_up);
  EXPECT_EQ(bed.CountSent("SubnSet.*"), 0);
}

TEST(SweepTest, ASwitchThatDiesMidSweepCostsNoTimeoutForEachHostBehindIt) {
  Testbed bed("star:hosts=200");
  const SubnetManager& sm = bed.Start("host0");
  while (sm.subnet() == nullptr) ASSERT_TRUE(bed.queue().RunNext());
  bed.fabric().Mute(bed.Id("switch0"));
  bed.Run(3s);
  EXPECT_THAT(sm.summary().problem, HasSubstr("no answer"));
}

TEST(SweepTest, OneOfTwoNodesWithAGuidIsLeftOut) {
  const fabric::Topology star = *fabric::LoadFabric("star:hosts=4");
  Testbed bed(Rebuilt(star, [&](fabric::NodeSpec& node) {
    if (node.description != "host2") return;
    node.guid = star.node(NodeId(1)).guid;
    node.ports[1].guid = star.port({NodeId(1), 1}).guid;
  }));
  const SubnetManager& sm = bed.Start("host0");
  bed.Run(5s);
  EXPECT_TRUE(bed.IsUp("host0", "host2"));
  EXPECT_THAT(sm.summary().problem, HasSubstr("duplicate GUID"));
}

TEST(SweepTest, ALyingHostKeepsOnlyItselfDown) {
  const std::vector<fabric::Fault> lies = {
      Testbed::Lie("SubnGetResp.NodeInfo", "num_ports", 0),
      Testbed::Lie("SubnGetResp.NodeInfo", "num_ports", 255),
      Testbed::Lie("SubnGetResp.NodeInfo", "local_port_num", 0),
      Testbed::Lie("SubnGetResp.NodeInfo", "local_port_num", 9),
      Testbed::Lie("SubnGetResp.NodeInfo", "node_type", 2),
      Testbed::Lie("SubnGetResp.NodeInfo", "node_type", 7),
      Testbed::Lie("SubnGetResp.NodeInfo", "port_guid", 0),
      Testbed::Lie("SubnGetResp.PortInfo", "port_state", 1),
      Testbed::Lie("SubnGetResp.PortInfo", "port_state", 4),
      Testbed::Lie("SubnGetResp.PortInfo", "port_state", 9),
      Testbed::Lie("SubnGetResp.PortInfo", "lid", 0xc000),
      Testbed::Lie("SubnGetResp.PortInfo", "mad.attribute_modifier", 77)};
  for (fabric::Fault lie : lies) {
    SCOPED_TRACE(lie.rewrites[0].field.name + ("=" + lie.rewrites[0].text()));
    Testbed bed("star:hosts=4");
    lie.match.from = bed.Id("host2");
    lie.count.reset();
    bed.fabric().AddFault(lie);
    const SubnetManager& sm = bed.Start("host0");
    bed.Run(5s);
    EXPECT_TRUE(bed.IsUp("host0", "host2"));
    EXPECT_FALSE(sm.summary().subnet_up);
    bed.fabric().Heal();
    bed.Run(11s);
    EXPECT_TRUE(bed.IsUp("host0"));
  }
}

TEST(SweepTest, RecoversFromAnyOneSmpOrAnswerBeingLost) {
  for (const auto* type : {"SubnGet.*", "SubnSet.*", "SubnGetResp.*"}) {
    for (const uint64_t times : {1, 4}) {
      for (uint64_t skip = 0;; ++skip) {
        SCOPED_TRACE(testing::Message() << type << " skip=" << skip << " count=" << times);
        Testbed bed("ring:switches=2");
        fabric::Fault loss = Testbed::FaultOn(type);
        loss.skip = skip;
        loss.count = times;
        const fabric::FaultId fault = bed.fabric().AddFault(loss);
        bed.Start("host0", {.window = 1});  // So that four losses are all of one SMP.
        bed.Run(2s);
        if (bed.fabric().times_fired(fault) == 0) break;
        ASSERT_TRUE(bed.IsUp("host0"));
        // The retry of a Set that was taken is refused, which is no fault.
        ASSERT_TRUE(times > 1 || !absl::StrContains(bed.log(), "incomplete")) << bed.log();
      }
    }
  }
}

TEST(SweepTest, RecoversFromASwitchRebootAtAnyStep) {
  for (int steps = 0;; ++steps) {
    SCOPED_TRACE(steps);
    Testbed bed("ring:switches=2");
    const SubnetManager& sm = bed.Start("host0");
    for (int step = 0; step < steps; ++step) bed.queue().RunNext();
    if (sm.summary().subnet_up) break;
    bed.Reboot("switch1");
    bed.Run(15s);
    ASSERT_TRUE(bed.IsUp("host0"));
  }
}

TEST(SweepTest, ConvergesAfterRandomLossesAndCorruptAnswers) {
  for (uint64_t seed = 1; seed <= 40; ++seed) {
    SCOPED_TRACE(seed);
    Testbed bed("ring:switches=3,hosts=2", seed);
    sim::Random random(seed, "corruption");
    fabric::Fault loss = Testbed::FaultOn("*.*");
    loss.count.reset();
    loss.chance_per_million = 100'000;
    bed.fabric().AddFault(loss);
    for (const auto* type : {"SubnGetResp.NodeInfo", "SubnGetResp.PortInfo",
                             "SubnGetResp.SwitchInfo", "SubnGetResp.LinearForwardingTable"}) {
      for (int i = 0; i < 12; ++i) {
        const uint64_t byte =
            random.Between(0, 3) == 0 ? random.Between(0, 23) : random.Between(64, 107);
        const uint64_t value = random.Between(0, i % 2 == 0 ? 4 : 255);
        fabric::Fault lie = Testbed::Lie(type, "byte." + std::to_string(byte), value);
        lie.count.reset();
        lie.chance_per_million = 20'000;
        bed.fabric().AddFault(lie);
      }
    }
    SubnetManager& sm = bed.Start("host0");
    bed.Run(30s);
    bed.fabric().Heal();
    sm.SweepNow();  // Some lies cannot be told from the truth until they stop.
    bed.Run(30s);
    ASSERT_TRUE(bed.IsUp("host0"));
    ASSERT_TRUE(sm.summary().subnet_up) << sm.summary().problem;
  }
}

TEST(SweepTest, StopsOrCrashesCleanlyAtAnyStep) {
  for (const bool crashes : {false, true}) {
    bool was_up = false;
    for (int steps = 0; !was_up; ++steps) {
      SCOPED_TRACE(steps);
      Testbed bed("ring:switches=2");
      SubnetManager& sm = bed.Start("host0");
      for (int step = 0; step < steps; ++step) ASSERT_TRUE(bed.queue().RunNext());
      was_up = sm.summary().subnet_up;
      bed.ClearHistory();
      if (crashes) {
        bed.Kill("host0");
      } else {
        sm.Stop();
        sm.SweepNow();
        ASSERT_EQ(sm.state(), State::kStopped);
      }
      ASSERT_EQ(bed.HostOf("host0").resources(), hca_model::Resources());
      bed.Run(20s);
      ASSERT_EQ(bed.CountSent("SubnGet.*") + bed.CountSent("SubnSet.*"), 0);
      bed.Start("host0");
      bed.Run(1s);
      ASSERT_TRUE(bed.IsUp("host0"));
    }
  }
}

TEST(SweepTest, TheCallbackMayStopTheSm) {
  Testbed bed(kTree);
  hca_model::Host& host = bed.HostOf("host0");
  std::unique_ptr<SubnetManager> sm;
  const auto stop = [&](const Summary&) { sm->Stop(); };
  ASSERT_OK_AND_ASSIGN(sm, SubnetManager::Create(host.env(), host.transport(1), {}, stop));
  bed.Run(1s);
  EXPECT_TRUE(sm->summary().subnet_up);
  EXPECT_EQ(host.resources(), hca_model::Resources());
}

TEST(SweepTest, RefusesBadOptionsAndASecondSmOnAPort) {
  Testbed bed("pair");
  hca_model::Host& host = bed.HostOf("host0");
  EXPECT_THAT(SubnetManager::Create(host.env(), host.transport(1), {.priority = 16}),
              test::FailsWith(absl::StatusCode::kInvalidArgument, "from 0 to 15"));
  bed.Start("host0");
  EXPECT_THAT(SubnetManager::Create(host.env(), host.transport(1), {}),
              test::FailsWith(absl::StatusCode::kAlreadyExists, ""));
}

}  // namespace
}  // namespace weft::sm
