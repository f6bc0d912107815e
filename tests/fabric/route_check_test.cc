#include "fabric/checks/route_check.h"

#include <map>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "fabric/checks/fabric_changes.h"
#include "fabric/checks/port_check.h"
#include "fabric/checks/shift_bandwidth.h"
#include "fabric/checks/single_points.h"
#include "fabric/topology/dump.h"
#include "fabric/topology/load.h"
#include "tests/support/files.h"
#include "tests/support/process.h"
#include "tests/support/status.h"

namespace weft::fabric {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// A generated fabric with LIDs in the order of its end ports, and shortest routes to them.
struct RoutedFabric {
  explicit RoutedFabric(absl::string_view fabric, uint8_t lmc = 0)
      : topology(LoadFabric(fabric).value()), tables(topology.nodes().size()) {
    int lid = 1 << lmc;
    for (const PortRef end : topology.EndPorts()) {
      topology.SetLid(end, Lid(lid), lmc);
      for (int path = 0; path < 1 << lmc; ++path) Route(end, lid++);
    }
  }

  void Route(PortRef end, size_t lid) {
    std::vector<PortRef> queue = {topology.port(end).peer.value_or(end)};
    for (size_t head = 0; head < queue.size(); ++head) {
      const PortRef out = queue[head];
      if (!topology.node(out.node).is_switch() || tables[out.node].size() > lid) continue;
      tables[out.node].resize(lid, kNoRoute);
      tables[out.node].push_back(out.port);
      for (const PortSpec& port : topology.node(out.node).ports) {
        if (port.peer) queue.push_back(*port.peer);
      }
    }
  }

  NodeId Node(absl::string_view name) const { return NodeNames(topology).Find(name).value(); }
  RouteReport Check(const RouteCheckOptions& options = {}) const {
    return CheckRoutes(topology, tables, options);
  }

  Topology topology;
  ForwardingTables tables;
};

TEST(RouteCheckTest, SoundTablesHaveNoFindings) {
  const RouteReport report = RoutedFabric("ring:switches=3,hosts=2", 1).Check();
  EXPECT_TRUE(report.all_reachable());
  EXPECT_EQ(report.host_pairs.pairs, 6 * 5);
  EXPECT_EQ(report.switch_pairs.pairs, 9 * 8 - 6 * 5);
  EXPECT_THAT(report.forwarding_loops, IsEmpty());
  EXPECT_THAT(report.credit_loops, IsEmpty());
  EXPECT_EQ(report.max_link_load, 4);
  EXPECT_EQ(report.max_hops, 3);
}

TEST(RouteCheckTest, SaysWhereThePacketForAnyLidOfARangeEnds) {
  for (const auto& [port, cause] : std::vector<std::pair<PortNumber, std::string>>{
           {kNoRoute, "switch0 has no route for it"},
           {0, "switch0 takes it for its own"},
           {1, "switch0:1 delivers it to host0:1"},
           {9, "switch0 sends it to port 9, which it does not have"},
       }) {
    RoutedFabric star("star:hosts=2", 1);
    star.tables[star.Node("switch0")][5] = port;
    const RouteReport report = star.Check();
    EXPECT_EQ(report.host_pairs.unreachable_pairs, 1);
    EXPECT_THAT(report.host_pairs.examples,
                ElementsAre("host0:1 cannot reach host1:1 (LID 5): " + cause));
    EXPECT_THAT(report.switch_pairs.examples,
                ElementsAre("switch0:0 cannot reach host1:1 (LID 5): " + cause));
  }
}

TEST(RouteCheckTest, EntriesAboveTheTopRouteNothing) {
  RoutedFabric star("star:hosts=2");
  star.tables.SetTop(star.Node("switch0"), Lid(2));
  const RouteReport report = star.Check();
  EXPECT_EQ(report.host_pairs.unreachable_pairs, 0);
  EXPECT_EQ(report.switch_pairs.unreachable_pairs, 2);
}

TEST(RouteCheckTest, JudgesOnlyThePortsAskedFor) {
  RoutedFabric star("star:hosts=3");
  star.topology.Disconnect({NodeId(2), 1});
  const RouteReport report = star.Check({.end_ports = {{{NodeId(0), 1}, {NodeId(2), 1}}}});
  EXPECT_EQ(report.switch_pairs.pairs, 0);
  EXPECT_THAT(
      report.host_pairs.examples,
      ElementsAre(
          "host2:1 cannot reach host0:1 (LID 1): it leaves by host2:1, which has no link",
          "host0:1 cannot reach host2:1 (LID 3): it leaves by switch0:3, which has no link"));
}

TEST(RouteCheckTest, BackToBackHostsNeedLids) {
  RoutedFabric pair("pair");
  EXPECT_TRUE(pair.Check().all_reachable());
  EXPECT_EQ(pair.Check().max_hops, 1);
  pair.topology.SetLid({NodeId(1), 1}, Lid(), 0);
  EXPECT_THAT(pair.Check().host_pairs.examples,
              ElementsAre("host1:1 cannot reach host0:1: host1:1 has no LID",
                          "host0:1 cannot reach host1:1: host1:1 has no LID"));
}

TEST(RouteCheckTest, SpellsOutAForwardingLoop) {
  RoutedFabric ring("ring:switches=3");
  ring.tables[ring.Node("switch1")][1] = 2;
  ring.tables[ring.Node("switch2")][1] = 3;
  const RouteReport report = ring.Check();
  EXPECT_EQ(report.host_pairs.unreachable_pairs, 2);
  EXPECT_THAT(report.forwarding_loops,
              ElementsAre("LID 1 (host0:1) circles: switch1:2 > switch2:3 > switch1:2"));
}

TEST(RouteCheckTest, FindsCreditLoopsByLane) {
  const RoutedFabric ring("ring:switches=5");
  const std::string cycle = "switch0:2 > switch1:2 > switch2:2 > switch3:2 > switch4:2 > switch0:2";
  EXPECT_THAT(ring.Check().credit_loops, ElementsAre("lane 0: " + cycle));
  EXPECT_THAT(ring.Check({.lane_of = [](PortRef, Lid) { return 3; }}).credit_loops,
              ElementsAre("lane 3: " + cycle));
  const auto host0_apart = [](PortRef source, Lid) { return source.node == NodeId(0) ? 1 : 0; };
  EXPECT_THAT(ring.Check({.lane_of = host0_apart}).credit_loops, IsEmpty());
}

// On a ring of three, port 2 leads to the next switch and port 3 to the one before. No unicast
// route makes a turn, and a tree with `middle` between the other two makes one in each direction.
std::map<NodeId, std::vector<PortNumber>> TreeThrough(const RoutedFabric& ring, int middle) {
  const auto at = [&](int step) {
    return ring.Node(absl::StrFormat("switch%d", (middle + step) % 3));
  };
  return {{at(0), {1, 2, 3}}, {at(1), {1, 3}}, {at(2), {1, 2}}};
}

TEST(RouteCheckTest, TreesThatAreSoundAloneCloseACreditLoopTogether) {
  const RoutedFabric ring("ring:switches=3");
  RouteCheckOptions options{.multicast = {{Lid(0xc000), TreeThrough(ring, 0)},
                                          {Lid(0xc001), TreeThrough(ring, 1)},
                                          {Lid(0xc002), TreeThrough(ring, 1)}}};
  EXPECT_TRUE(ring.Check(options).is_sound());
  options.multicast[Lid(0xc003)] = TreeThrough(ring, 2);
  const RouteReport report = ring.Check(options);
  EXPECT_THAT(report.forwarding_loops, IsEmpty());
  EXPECT_THAT(report.credit_loops,
              ElementsAre("lane 0: switch0:2 > switch1:2 > switch2:2 > switch0:2 "
                          "(with MLID 0xc000, MLID 0xc001, MLID 0xc003)"));
  options.group_lanes[Lid(0xc003)] = 1;
  EXPECT_TRUE(ring.Check(options).is_sound());
}

TEST(RouteCheckTest, FindsAGroupThatCircles) {
  const RoutedFabric ring("ring:switches=3");
  RouteCheckOptions options;
  for (const char* name : {"switch0", "switch1", "switch2"})
    options.multicast[Lid(0xc005)][ring.Node(name)] = {2};
  EXPECT_THAT(ring.Check(options).forwarding_loops,
              ElementsAre("MLID 0xc005 circles: switch0:2 > switch1:2 > switch2:2 > switch0:2"));
}

TEST(RouteCheckTest, FindsALidThatTwoPortsHold) {
  RoutedFabric pair("pair");
  const PortRef second{pair.Node("host1"), 1};
  EXPECT_TRUE(pair.Check().is_sound());
  pair.topology.SetLid(second, Lid(1), 0);
  EXPECT_FALSE(pair.Check().is_sound());
  EXPECT_THAT(pair.Check().duplicate_lids, ElementsAre("host0:1 and host1:1 both hold LID 1"));

  RoutedFabric ranges("pair", /*lmc=*/2);
  ranges.topology.SetLid(second, Lid(7), 0);
  EXPECT_THAT(ranges.Check().duplicate_lids, ElementsAre("host0:1 and host1:1 both hold LID 7"));
}

void Retrain(Topology& topology, PortRef end, absl::string_view rate) {
  const PortRef far = *topology.port(end).peer;
  topology.Disconnect(end);
  topology.Connect(end, far, *mad::LinkRate::Parse(rate));
}

TEST(RouteCheckTest, NamesTheCablesThatAreSlowerThanTheirLike) {
  RoutedFabric ring("ring:switches=3,hosts=3,rate=4xEDR");
  // Hosts that are all slower than the trunks are a design, and no fault.
  for (const PortNumber port : {1, 2, 3})
    Retrain(ring.topology, {ring.Node("switch0"), port}, "4xFDR");
  EXPECT_THAT(FindSlowLinks(ring.topology), IsEmpty());
  Retrain(ring.topology, {ring.Node("switch0"), 1}, "4xQDR");
  Retrain(ring.topology, {ring.Node("switch1"), 4}, "1xSDR");
  const std::vector<SlowLink> slow = FindSlowLinks(ring.topology);
  ASSERT_EQ(slow.size(), 2);
  EXPECT_EQ(slow[0].text, "switch1:4 to switch2:5 runs at 1xSDR, beside cables at 4xEDR");
  EXPECT_EQ(slow[1].text, "host0:1 to switch0:1 runs at 4xQDR, beside cables at 4xFDR");
}

// The hosts outside the largest part of `start`'s, once `lost` is gone, by a plain search.
uint64_t HostsCutOffBy(Topology topology, PortRef lost) {
  const auto part_around = [&](NodeId start) {
    std::set<NodeId> part = {start};
    for (size_t size = 0; std::exchange(size, part.size()) != part.size();) {
      for (const PortRef end : EachCableEnd(topology)) {
        const NodeId far = topology.port(end).peer->node;
        if (part.contains(end.node) || part.contains(far)) part.insert({end.node, far});
      }
    }
    return part;
  };
  const std::set<NodeId> before = part_around(lost.node);
  for (PortNumber port = 1; port <= topology.node(lost.node).port_count(); ++port) {
    if (lost.port == 0 || port == lost.port) topology.Disconnect({lost.node, port});
  }
  uint64_t hosts = 0;
  uint64_t largest = 0;
  for (const PortRef end : topology.EndPorts()) {
    if (end.port == 0 || !before.contains(end.node)) continue;
    ++hosts;
    const auto is_host = [&](NodeId node) { return !topology.node(node).is_switch(); };
    largest = std::max<uint64_t>(largest, std::ranges::count_if(part_around(end.node), is_host));
  }
  return hosts - largest;
}

TEST(RouteCheckTest, SinglePointsOfFailureAreThoseThatAPlainSearchFinds) {
  size_t found = 0;
  for (uint32_t seed = 0; seed < 12; ++seed) {
    std::mt19937 random(seed);
    // Its rings of two switches have parallel cables.
    Topology topology = *LoadFabric("torus:dims=2x4");
    for (const PortRef end : EachCableEnd(topology)) {
      if (random() % 5 < 2) topology.Disconnect(end);
    }
    std::map<PortRef, uint64_t> expected;
    for (const PortRef end : topology.EndPorts()) {
      if (end.port == 0) expected[end] = HostsCutOffBy(topology, end);
    }
    for (const PortRef end : EachCableEnd(topology)) {
      const bool joins_switches = topology.node(end.node).is_switch() &&
                                  topology.node(topology.port(end).peer->node).is_switch();
      if (joins_switches) expected[end] = HostsCutOffBy(topology, end);
    }
    std::erase_if(expected, [](const auto& entry) { return entry.second == 0; });
    std::map<PortRef, uint64_t> actual;
    for (const auto& [place, hosts] : FindSinglePointsOfFailure(topology)) {
      actual[std::min(place, topology.port(place).peer.value_or(place))] = hosts;
    }
    EXPECT_TRUE(actual == expected) << "seed " << seed;
    found += actual.size();
  }
  EXPECT_GT(found, 12);
}

TEST(RouteCheckTest, ShiftBandwidthIsTheMeanShareOfALink) {
  // Two switches with two hosts each, whose routes all take one cable. Only in the shift by two do
  // flows share it, two in each direction.
  const RoutedFabric ring("ring:switches=2,hosts=2");
  const ShiftBandwidth bandwidth = MeasureShiftBandwidth(ring.topology, ring.tables);
  EXPECT_DOUBLE_EQ(bandwidth.share, (1 + 0.5 + 1) / 3);
  EXPECT_FALSE(bandwidth.is_sampled);
}

TEST(RouteCheckTest, ListsWhatChangedBetweenTwoStates) {
  const RoutedFabric before("ring:switches=3,hosts=2");
  RoutedFabric after = before;
  EXPECT_EQ(CompareFabrics(before.topology, after.topology), FabricChanges());
  after.tables[after.Node("switch0")][after.topology.port({after.Node("host2"), 1}).lid.value()] =
      4;
  const Rerouting rerouting = FindRerouting(before.topology, before.tables, after.topology,
                                            after.tables, NodeNames(after.topology));
  EXPECT_EQ(rerouting.pairs, 2);
  std::string affected;
  for (const auto& [port, pairs] : rerouting.most_affected) {
    affected += absl::StrFormat("%s=%d ", port, pairs);
  }
  EXPECT_EQ(affected, "host2:1=2 host0:1=1 host1:1=1 ");

  Retrain(after.topology, {after.Node("switch0"), 3}, "1xSDR");
  after.topology.SetGuid(after.Node("host5"), Guid(0x5000));
  after.topology.SetLid({after.Node("host0"), 1}, Lid(99), 0);
  const FabricChanges changes = CompareFabrics(before.topology, after.topology);
  EXPECT_THAT(changes.nodes_removed, ElementsAre("host5"));
  EXPECT_THAT(changes.nodes_added, ElementsAre("host5"));
  EXPECT_THAT(changes.cables_removed, ElementsAre("host5:1 to switch2:2"));
  EXPECT_THAT(changes.cables_added, ElementsAre("host5:1 to switch2:2"));
  EXPECT_THAT(changes.rates_changed, ElementsAre("switch0:3 to switch1:4: 4xQDR, now 1xSDR"));
  EXPECT_THAT(changes.lids_changed, ElementsAre("host0:1: 1, now 99"));
}

TEST(RouteCheckTest, TablesAreDumpedAsDumpFtsPrintsThem) {
  const RoutedFabric star("star:hosts=1", 1);
  const test::TempDir dir;
  ASSERT_OK(DumpFabric(star.topology, star.tables, dir.Path("new/folder")));
  EXPECT_EQ(test::ReadFile(dir.Path("new/folder/lfts.dump")),
            "Unicast lids [0x0-0x5] of switch Lid 4 guid 0x0002c90200000008 (switch0):\n"
            "  Lid  Out   Destination\n"
            "       Port     Info \n"
            "0x0002 001 : (Channel Adapter portguid 0x0002c90300000005: 'host0')\n"
            "0x0003 001 : (path #2 out of 2: portguid 0x0002c90300000005)\n"
            "0x0004 000 : (Switch portguid 0x0002c90200000008: 'switch0')\n"
            "0x0005 000 : (path #2 out of 2: portguid 0x0002c90200000008)\n"
            "4 valid lids dumped \n");
}

TEST(RouteCheckTest, AgreesWithTheIndependentJudgeOnDamagedTables) {
  WEFT_SKIP_WITHOUT_SHARED_DATA();
  std::mt19937 random(1);
  const test::TempDir dir;
  for (const char* name : {"fattree:radix=4", "torus:dims=3x5,hosts=2", "dragonfly:groups=4",
                           "star:hosts=3,ports=2"}) {
    RoutedFabric fabric(name);
    for (const int damage : {0, 10, 200}) {
      for (int entry = 0; entry < damage; ++entry) {
        std::vector<PortNumber>& table =
            fabric.tables[NodeId(random() % fabric.topology.nodes().size())];
        const PortNumber port = random() % 8;
        if (!table.empty()) table[random() % table.size()] = port;
      }
      ASSERT_OK(DumpFabric(fabric.topology, fabric.tables, dir.path()));
      const RouteReport report = fabric.Check();
      const test::Finished judge = test::RunProgram(
          {test::SharedPath("tools/check_routes"), dir.Path("fabric.topo"), dir.Path("lfts.dump")});
      EXPECT_THAT(judge.out, testing::HasSubstr(absl::StrFormat(
                                 R"("unreachable_pairs": %d, "max_link_load": %d, )"
                                 R"("max_hops": %d, "credit_loop": %s})",
                                 report.host_pairs.unreachable_pairs, report.max_link_load,
                                 report.max_hops, report.credit_loops.empty() ? "false" : "true")))
          << name << " with " << damage << " entries changed: " << judge.err;
    }
  }
}

}  // namespace
}  // namespace weft::fabric
