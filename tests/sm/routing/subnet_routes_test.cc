// The tables that the SM leaves in the modelled switches, through failures and changes of master.
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "fabric/checks/route_check.h"
#include "fabric/checks/shift_bandwidth.h"
#include "fabric/topology/load.h"
#include "sm/plan/multicast_trees.h"
#include "tests/sm/testbed.h"
#include "tests/support/status.h"

namespace weft::sm {
namespace {

using fabric::Topology;
using std::chrono::seconds;
using ::testing::IsEmpty;

// Long enough for a timed sweep, since the traps about a dead switch may all be routed through it.
constexpr seconds kUntilRepaired(12);

// Two levels, with one cable from each leaf to each spine. Leaves have their hosts from port 1 on,
// and their cables from port 11 on. Each spine has an adapter on port 20 if `with_adapters` is set.
Topology LeavesAndSpines(int leaves, int hosts, int spines, bool with_adapters = false) {
  Topology topology;
  const auto add = [&](mad::NodeType type, const std::string& name) {
    const bool is_switch = type == mad::NodeType::kSwitch;
    fabric::NodeSpec node{.type = type,
                          .guid = Guid(0x100 * (topology.nodes().size() + 1)),
                          .description = name,
                          .ports = std::vector<fabric::PortSpec>(is_switch ? 21 : 2)};
    node.ports[is_switch ? 0 : 1].guid = Guid(node.guid.value() + (is_switch ? 0 : 1));
    return topology.Add(std::move(node));
  };
  const auto at = [](NodeId node, int port) {
    return fabric::PortRef{node, static_cast<PortNumber>(port)};
  };
  std::vector<NodeId> tops;
  tops.reserve(spines);
  for (int spine = 0; spine < spines; ++spine) {
    tops.push_back(add(mad::NodeType::kSwitch, absl::StrCat("spine", spine)));
    if (!with_adapters) continue;
    topology.Connect(at(tops.back(), 20),
                     at(add(mad::NodeType::kCa, absl::StrCat("sharp", spine)), 1));
  }
  for (int leaf = 0; leaf < leaves; ++leaf) {
    const NodeId node = add(mad::NodeType::kSwitch, absl::StrCat("leaf", leaf));
    for (int spine = 0; spine < spines; ++spine)
      topology.Connect(at(node, 11 + spine), at(tops[spine], 1 + leaf));
    for (int host = 0; host < hosts; ++host) {
      topology.Connect(at(node, 1 + host),
                       at(add(mad::NodeType::kCa, absl::StrCat("host", leaf * hosts + host)), 1));
    }
  }
  return topology;
}

std::vector<Topology> SmallShapes() {
  std::vector<Topology> shapes = {LeavesAndSpines(4, 1, 2, /*with_adapters=*/true)};
  for (const char* generator :
       {"fattree:radix=4", "ring:switches=5,hosts=2", "torus:dims=3x4", "dragonfly:groups=3"}) {
    shapes.push_back(*fabric::LoadFabric(generator));
  }
  return shapes;
}

// By switch and then by end port, so that LIDs do not matter: the port that leads there.
std::vector<PortNumber> RoutesOf(Testbed& bed) {
  const std::vector<fabric::PortRef> ends = bed.fabric().topology().EndPorts();
  std::vector<PortNumber> routes;
  for (const fabric::PortRef from : ends) {
    if (from.port != 0) continue;
    for (const fabric::PortRef to : ends) {
      routes.push_back(
          bed.fabric().forwarding_tables().OutputPort(from.node, bed.fabric().port(to).lid()));
    }
  }
  return routes;
}

// The trees of eight groups, each of all the hosts that the SM knows.
fabric::MulticastTables TreesOf(Testbed& bed, const SubnetManager& sm) {
  const Subnet& subnet = *sm.subnet();
  GroupMembers group;
  for (const PortRef end : subnet.EndPorts()) {
    if (end.port != 0) group.members.push_back({subnet.port(end).guid});
  }
  fabric::MulticastTables tables;
  MulticastTrees trees(subnet);
  for (int number = 0; number < 8; ++number) {
    group.mlid = Lid(kFirstMulticastLid.value() + number);
    for (const PortRef exit : trees.ExitsOf(group)) {
      std::vector<PortNumber>& ports =
          tables[group.mlid][bed.Id(subnet.node(exit.node).description)];
      ports.insert(std::ranges::upper_bound(ports, exit.port), exit.port);
    }
  }
  return tables;
}

double BandwidthOf(Testbed& bed) {
  return fabric::MeasureShiftBandwidth(bed.fabric().Snapshot(), bed.fabric().forwarding_tables())
      .share;
}

// How many hosts a switch reaches through `port`.
int HostsBehind(Testbed& bed, absl::string_view node, PortNumber port) {
  return std::ranges::count_if(bed.fabric().topology().EndPorts(), [&](fabric::PortRef end) {
    const Lid lid = bed.fabric().port(end).lid();
    return end.port != 0 && bed.fabric().forwarding_tables().OutputPort(bed.Id(node), lid) == port;
  });
}

TEST(SubnetRoutes, AnyLossIsRepairedWithNoCreditLoopAndUndoneWhenItEnds) {
  for (const Topology& shape : SmallShapes()) {
    Testbed bed(shape);
    const SubnetManager& sm = bed.Start("host0");
    bed.Run(seconds(1));
    const std::vector<PortNumber> first = RoutesOf(bed);
    const fabric::MulticastTables first_trees = TreesOf(bed, sm);
    const auto expect_no_credit_loop = [&] {
      const fabric::RouteCheckOptions options{.management_routes_hold_credits = true,
                                              .multicast = TreesOf(bed, sm)};
      EXPECT_THAT(CheckRoutes(bed.fabric().Snapshot(), bed.fabric().forwarding_tables(), options)
                      .credit_loops,
                  IsEmpty());
    };
    expect_no_credit_loop();
    // Port 0 stands for the whole switch.
    for (const fabric::PortRef end : shape.EndPorts()) {
      for (PortNumber port = 0; end.port == 0 && port <= shape.node(end.node).port_count();
           ++port) {
        const fabric::PortRef lost{end.node, port};
        const std::optional<fabric::PortRef> peer = shape.port(lost).peer;
        if (port != 0 && (!peer || (shape.node(peer->node).is_switch() && peer < lost))) continue;
        SCOPED_TRACE(fabric::NodeNames(shape).PortName(lost));
        port == 0 ? bed.fabric().PowerOff(end.node) : bed.fabric().LinkDown(lost);
        bed.Run(kUntilRepaired);
        expect_no_credit_loop();
        port == 0 ? bed.fabric().PowerOn(end.node) : bed.fabric().LinkUp(lost);
        bed.Run(kUntilRepaired);
        ASSERT_EQ(RoutesOf(bed), first);
        ASSERT_EQ(TreesOf(bed, sm), first_trees);
      }
    }
  }
}

TEST(SubnetRoutes, RoutesAndTreesDoNotDependOnWhereTheSmSits) {
  for (const Topology& shape : SmallShapes()) {
    for (const char* engine : {"auto", "dfsssp", "minhop"}) {
      Testbed near(shape);
      Testbed far(shape);
      const SubnetManager& near_sm = near.Start("host0", {.routing = engine});
      const SubnetManager& far_sm = far.Start("host3", {.routing = engine});
      near.Run(seconds(1));
      far.Run(seconds(1));
      EXPECT_EQ(RoutesOf(near), RoutesOf(far)) << engine;
      EXPECT_EQ(TreesOf(near, near_sm), TreesOf(far, far_sm)) << engine;
    }
  }
}

TEST(SubnetRoutes, AHandoverChangesNoEntryWhereverTheSmsSit) {
  const struct {
    Topology fabric;
    const char* engine;
    const char* first;
    const char* next;
    const char* damaged;  // The switch that has lost the cable at `port` before, if any.
    PortNumber port;
  } cases[] = {
      {*fabric::LoadFabric("fattree:radix=4"), "auto", "host0", "core3", nullptr, 0},
      {*fabric::LoadFabric("dragonfly:groups=3"), "dfsssp", "switch4", "host1", nullptr, 0},
      {*fabric::LoadFabric("fattree:radix=6"), "auto", "host0", "host13", "leaf0-2", 4},
      {*fabric::LoadFabric("fattree:radix=4"), "minhop", "host9", "host2", "core0", 1},
      {*fabric::LoadFabric("torus:dims=4x4"), "auto", "host0", "host13", "switch7", 4},
      {LeavesAndSpines(4, 1, 2, /*with_adapters=*/true), "auto", "host3", "sharp1", "leaf0", 1},
  };
  for (const auto& [topology, engine, first, next, damaged, port] : cases) {
    Testbed bed(topology);
    bed.Start(first, {.routing = engine});
    bed.Run(seconds(1));
    if (damaged != nullptr) bed.fabric().LinkDown({bed.Id(damaged), port});
    bed.Run(kUntilRepaired);
    const std::vector<PortNumber> before = RoutesOf(bed);
    const SubnetManager& master = bed.Start(next, {.priority = 9, .routing = engine});
    bed.Run(kUntilRepaired);
    ASSERT_EQ(master.state(), State::kMaster);
    EXPECT_EQ(RoutesOf(bed), before) << engine << " from " << first << " to " << next;
  }
}

TEST(SubnetRoutes, ANewMasterUsesACableThatReturnedWhileThereWasNone) {
  Testbed bed("fattree:radix=4");
  bed.Start("host0");
  bed.Run(seconds(1));
  const std::vector<PortNumber> first = RoutesOf(bed);
  const fabric::PortRef cable{bed.Id("core1"), 3};
  bed.fabric().LinkDown(cable);
  bed.Run(kUntilRepaired);
  bed.Kill("host0");
  bed.fabric().LinkUp(cable);
  bed.Start("host9");
  bed.Run(kUntilRepaired);
  EXPECT_EQ(RoutesOf(bed), first);
}

TEST(SubnetRoutes, HostsThatBootLateGetFullBandwidth) {
  Testbed bed("fattree:radix=6");
  const std::vector<std::string> late = {"host17", "host4", "host3", "host40"};
  for (const std::string& host : late) bed.fabric().PowerOff(bed.Id(host));
  bed.Start("host0");
  for (const std::string& host : late) {
    bed.Run(seconds(1));
    bed.fabric().PowerOn(bed.Id(host));
  }
  bed.Run(seconds(1));
  EXPECT_EQ(BandwidthOf(bed), 1.0);
}

TEST(SubnetRoutes, AHostThatComesOrGoesMovesNoOtherRoute) {
  for (const char* generator : {"fattree:radix=4", "torus:dims=6x6"}) {
    Testbed bed(generator);
    bed.Start("host9");
    bed.Run(seconds(1));
    const std::vector<PortNumber> first = RoutesOf(bed);
    const size_t ends = bed.fabric().topology().EndPorts().size();
    // Once host1 is gone for good, the entries for its LID are the only ones that may differ.
    const auto count_changes = [&] {
      const std::vector<PortNumber> now = RoutesOf(bed);
      std::set<size_t> destinations;
      for (size_t i = 0; i < now.size(); ++i) {
        if (now[i] != first[i]) destinations.insert(i % ends);
      }
      return destinations.size();
    };
    bed.fabric().PowerOff(bed.Id("host1"));
    bed.Run(seconds(1));
    EXPECT_EQ(count_changes(), 1) << generator;
    bed.fabric().PowerOff(bed.Id("host0"));
    bed.Run(seconds(1));
    EXPECT_EQ(count_changes(), 2) << generator;
    bed.fabric().PowerOn(bed.Id("host0"));
    bed.Run(seconds(1));
    EXPECT_EQ(count_changes(), 1) << generator;
  }
}

TEST(SubnetRoutes, CablesCarryLoadInProportionToTheirRates) {
  for (const char* engine : {"auto", "dfsssp", "minhop"}) {
    // Of the six hosts on the other leaf, how many are reached over the slow cable.
    for (const auto& [rate, hosts] :
         {std::pair("1xSDR", 0), std::pair("4xDDR", 2), std::pair("4xQDR", 3)}) {
      SCOPED_TRACE(absl::StrCat(engine, " with ", rate));
      Topology topology = LeavesAndSpines(2, 6, 2);
      const fabric::PortRef slow{*fabric::NodeNames(topology).Find("leaf0"), 11};
      const fabric::PortRef far = *topology.port(slow).peer;
      topology.Disconnect(slow);
      topology.Connect(slow, far, *mad::LinkRate::Parse(rate));
      Testbed bed(topology);
      const SubnetManager& sm = bed.Start("host0", {.routing = engine});
      bed.Run(seconds(1));
      EXPECT_EQ(HostsBehind(bed, "leaf0", 11), hosts);
      // minhop looks no further than a switch's own cables.
      if (absl::string_view(engine) != "minhop") {
        EXPECT_EQ(HostsBehind(bed, "leaf1", 11), hosts);
      }
      if (hosts != 0) continue;
      for (const auto& [mlid, tree] : TreesOf(bed, sm)) {
        EXPECT_THAT(tree.at(slow.node), testing::Not(testing::Contains(11)));
      }
    }
  }
}

TEST(SubnetRoutes, OnlyComputeNodesAreBalanced) {
  // Each leaf has two uplinks. Its compute nodes are on ports 1 and 3, and would else share one.
  const Topology topology = LeavesAndSpines(3, 4, 2);
  for (const bool names_them : {false, true}) {
    Testbed bed(topology);
    Options options;
    for (int host = 0; names_them && host < 12; host += 2) {
      options.compute_node_guids.push_back(bed.PortOf(absl::StrCat("host", host)).guid);
    }
    bed.Start("host1", options);
    bed.Run(seconds(1));
    EXPECT_TRUE(bed.IsUp("host1"));
    const auto exit_to = [&](const char* host) {
      return bed.fabric().forwarding_tables().OutputPort(bed.Id("leaf0"), bed.PortOf(host).lid());
    };
    EXPECT_EQ(exit_to("host4") != exit_to("host6"), names_them);
  }
}

TEST(SubnetRoutes, GroupsSpreadOverTheTopOfAFatTree) {
  Testbed bed("fattree:radix=8");
  const SubnetManager& sm = bed.Start("host0");
  bed.Run(seconds(1));
  std::set<NodeId> used;
  for (const auto& [mlid, tree] : TreesOf(bed, sm)) {
    EXPECT_EQ(tree.size(), 32 + 8 + 1) << "each leaf, a spine in each pod, and one core";
    for (const auto& [node, ports] : tree) {
      if (bed.fabric().topology().node(node).description.starts_with("core")) used.insert(node);
    }
  }
  EXPECT_GE(used.size(), 4);
}

}  // namespace
}  // namespace weft::sm
