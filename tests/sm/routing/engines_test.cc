// The engines' tables, judged by fabric/checks/, which shares no code with them.
#include <set>

#include "absl/strings/str_cat.h"
#include "fabric/checks/route_check.h"
#include "fabric/topology/dump.h"
#include "fabric/topology/load.h"
#include "sim/random.h"
#include "sm/routing/added_engines.h"
#include "sm/routing/engine.h"
#include "tests/support/files.h"
#include "tests/support/status.h"

namespace weft::sm::routing {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;

// A topology, with the tables that it was last given.
class RoutedFabric {
 public:
  explicit RoutedFabric(absl::string_view generator, uint8_t lmc = 0)
      : RoutedFabric(*fabric::LoadFabric(generator), lmc) {}

  RoutedFabric(fabric::Topology topology, uint8_t lmc)
      : topology_(std::move(topology)), tables_(topology_.nodes().size()) {
    for (const fabric::PortRef end : topology_.EndPorts()) {
      topology_.SetLid(end, Lid(top_lid_ + 1), end.port == 0 ? 0 : lmc);
      top_lid_ += 1 << lmc;
      if (end.port != 0) continue;
      indices_[end.node] = switches_.size();
      switches_.push_back(end.node);
    }
  }

  fabric::Topology& topology() { return topology_; }
  const fabric::ForwardingTables& tables() const { return tables_; }
  const std::vector<NodeId>& switches() const { return switches_; }
  const Routes& routes() const { return routes_; }
  fabric::PortRef Port(absl::string_view node, PortNumber port) const {
    return {*fabric::NodeNames(topology_).Find(node), port};
  }

  absl::Status Route(absl::string_view engines, Graph graph = {.lanes = 8},
                     const Settings& settings = {}) {
    graph.top_lid = Lid(top_lid_);
    for (const NodeId node : switches_) graph.switches.push_back(Describe(node));
    WEFT_ASSIGN_OR_RETURN(const auto engine, MakeEngine(engines, settings));
    WEFT_ASSIGN_OR_RETURN(routes_, engine->Route(graph));
    for (size_t i = 0; i < switches_.size(); ++i) tables_[switches_[i]] = routes_.tables[i];
    return absl::OkStatus();
  }

  fabric::RouteReport Check() const {
    fabric::RouteCheckOptions options{.management_routes_hold_credits = true};
    std::map<Lid, size_t> owners;
    for (const fabric::PortRef end : topology_.EndPorts()) {
      owners[topology_.port(end).lid] = SwitchOf(end);
    }
    if (routes_.lanes > 1) {
      options.lane_of = [&](fabric::PortRef source, Lid lid) {
        return routes_.pair_lanes[SwitchOf(source)][std::prev(owners.upper_bound(lid))->second];
      };
    }
    AddRandomTrees(options);
    return fabric::CheckRoutes(topology_, tables_, options);
  }

  void ExpectSound() const {
    const fabric::RouteReport report = Check();
    EXPECT_THAT(report.host_pairs.examples, IsEmpty());
    EXPECT_THAT(report.switch_pairs.examples, IsEmpty());
    if (routes_.deadlock_free) {
      EXPECT_THAT(routes_.multicast_uplinks, testing::SizeIs(routes_.lanes));
      EXPECT_THAT(report.credit_loops, IsEmpty());
    }
  }

 private:
  // Spanning trees on each lane, of all the kinds that the engine's promise covers.
  void AddRandomTrees(fabric::RouteCheckOptions& options) const {
    sim::Random random(1, "trees");
    for (size_t group = 0; group < 4 * routes_.multicast_uplinks.size(); ++group) {
      const Lid mlid(kFirstMulticastLid.value() + group);
      const Uplinks& uplinks = routes_.multicast_uplinks[group / 4];
      options.group_lanes[mlid] = group / 4;
      EXPECT_EQ(std::ranges::count(uplinks, 0U, &std::vector<PortNumber>::size), 1) << "roots";
      for (size_t at = 0; at < uplinks.size(); ++at) {
        if (uplinks[at].empty()) continue;
        const fabric::PortRef up{switches_[at], uplinks[at][random.Below(uplinks[at].size())]};
        for (const fabric::PortRef end : {up, *topology_.port(up).peer}) {
          options.multicast[mlid][end.node].push_back(end.port);
        }
      }
    }
  }

  size_t SwitchOf(fabric::PortRef end) const {
    return indices_.at(end.port == 0 ? end.node : topology_.port(end).peer->node);
  }

  Switch Describe(NodeId node) const {
    const fabric::NodeSpec& spec = topology_.node(node);
    Switch result{.guid = spec.guid, .previous_table = tables_[node]};
    for (PortNumber port = 0; port <= spec.port_count(); ++port) {
      const auto far = port == 0 ? fabric::PortRef{node, 0} : spec.ports[port].peer;
      if (!far) continue;
      if (port != 0 && indices_.contains(far->node)) {
        result.links.push_back({port, indices_.at(far->node), far->port});
        continue;
      }
      const fabric::PortSpec& end = topology_.port(*far);
      for (int offset = 0; offset < 1 << end.lmc; ++offset) {
        result.destinations.push_back({Lid(end.lid.value() + offset), port, end.guid});
      }
    }
    return result;
  }

  fabric::Topology topology_;
  fabric::ForwardingTables tables_;
  std::vector<NodeId> switches_;
  std::map<NodeId, SwitchIndex> indices_;
  int top_lid_ = 0;
  Routes routes_;
};

// A random spanning tree, more cables (parallel ones too), and hosts on some switches. With
// `bipartite`, every cable joins an odd and an even switch and only the even have hosts, which
// makes a wild kind of fat tree. `spare` gets one end of each cable that is not in the spanning
// tree.
fabric::Topology RandomFabric(sim::Random& random, bool bipartite,
                              std::vector<fabric::PortRef>& spare) {
  fabric::Topology topology;
  std::vector<PortNumber> used;
  const auto add = [&](mad::NodeType type, size_t ports) {
    used.push_back(0);
    return topology
        .Add({.type = type,
              .guid = Guid(random.Next()),
              .ports = std::vector<fabric::PortSpec>(ports + 1)})
        .value();
  };
  const auto join = [&](uint32_t a, uint32_t b) {
    const fabric::PortRef end{NodeId(a), ++used[a]};
    topology.Connect(end, {NodeId(b), ++used[b]});
    return end;
  };
  const auto may_join = [&](uint32_t a, uint32_t b) {
    return bipartite ? (a + b) % 2 == 1 : a != b;
  };
  const uint32_t count = 1 + random.Below(18);
  for (uint32_t at = 0; at < count; ++at) {
    add(mad::NodeType::kSwitch, 64);
    if (at == 0) continue;
    const uint32_t parent = random.Below(at);
    join(at, may_join(at, parent) ? parent : parent + 1);
  }
  for (uint64_t extra = random.Below(2 * count); extra > 0; --extra) {
    const uint32_t a = random.Below(count);
    const uint32_t b = random.Below(count);
    if (may_join(a, b)) spare.push_back(join(a, b));
  }
  for (uint32_t at = 0; at < count; at += bipartite ? 2 : 1) {
    for (uint64_t hosts = random.Below(3); hosts > 0; --hosts) join(at, add(mad::NodeType::kCa, 1));
  }
  return topology;
}

TEST(EnginesTest, ConnectRandomGraphsWithNoCreditLoopAlsoAfterChanges) {
  std::set<std::string> chosen;
  for (uint64_t seed = 0; seed < 90 && !HasFailure(); ++seed) {
    for (const absl::string_view engine : {"auto", "updn", "dfsssp", "dor", "minhop"}) {
      SCOPED_TRACE(absl::StrCat(engine, " with seed ", seed));
      sim::Random random(seed, "routing");
      std::vector<fabric::PortRef> spare;
      RoutedFabric net(RandomFabric(random, seed % 2 == 0, spare), seed % 5 == 0);
      const int lanes = seed % 3 == 0 ? 1 : 8;
      const auto route = [&](bool has_new_cables) {
        ASSERT_OK(net.Route(engine, {.lanes = lanes, .has_new_cables = has_new_cables}));
        EXPECT_EQ(net.routes().deadlock_free, engine != "minhop");
        EXPECT_LE(net.routes().lanes, engine == "auto" ? 1 : lanes);
        net.ExpectSound();
      };
      route(false);
      if (engine == "auto") {
        chosen.insert(net.routes().engine);
        const auto before = net.routes().tables;
        route(false);
        EXPECT_EQ(net.routes().tables, before) << "nothing has changed";
      }
      if (spare.empty()) continue;
      const fabric::PortRef far = *net.topology().port(spare[0]).peer;
      net.topology().Disconnect(spare[0]);
      route(false);
      net.topology().Connect(spare[0], far);
      route(true);
    }
  }
  EXPECT_THAT(chosen, testing::ElementsAre("ftree", "updn"));
}

TEST(EnginesTest, RouteTheStandardShapes) {
  const struct {
    const char* fabric;
    const char* asked;
    const char* used;
    int lanes;
    uint64_t max_link_load;  // The least that any routes can have, where it is not 0.
  } cases[] = {
      {"fattree:radix=4", "auto", "ftree", 1, 14},   {"fattree:radix=8", "auto", "ftree", 1, 124},
      {"fattree:radix=6", "updn", "updn", 1, 51},    {"fattree:radix=6", "dfsssp", "dfsssp", 1, 51},
      {"star:hosts=3", "ftree", "ftree", 1, 0},      {"ring:switches=7", "ftree", "updn", 1, 0},
      {"ring:switches=7", "dfsssp", "dfsssp", 2, 0}, {"torus:dims=3x3", "dor", "dor", 1, 0},
      {"dragonfly:groups=5", "auto", "updn", 1, 0},  {"torus:dims=2x2x2x2", "dor", "dor", 1, 0},
  };
  for (const auto& expected : cases) {
    SCOPED_TRACE(absl::StrCat(expected.asked, " on ", expected.fabric));
    RoutedFabric net(expected.fabric);
    ASSERT_OK(net.Route(expected.asked));
    EXPECT_EQ(net.routes().engine, expected.used);
    EXPECT_EQ(net.routes().lanes, expected.lanes);
    EXPECT_TRUE(net.routes().deadlock_free);
    net.ExpectSound();
    if (expected.max_link_load == 0) continue;
    EXPECT_EQ(net.Check().max_link_load, expected.max_link_load);
  }
}

TEST(EnginesTest, ALargeMeshIsSoundAndBalancedAndItsRepairSmall) {
  RoutedFabric net("torus:dims=8x8x8");
  ASSERT_OK(net.Route("auto"));
  net.ExpectSound();
  // Trunks and a full search under each ranking give 941.
  EXPECT_LE(net.Check().max_link_load, 950U);

  const auto before = net.routes().tables;
  net.topology().Disconnect(net.Port("switch300", 2));
  ASSERT_OK(net.Route("auto"));
  net.ExpectSound();
  size_t changed = 0;
  for (size_t at = 0; at < before.size(); ++at) {
    for (size_t lid = 0; lid < before[at].size(); ++lid) {
      changed += before[at][lid] != net.routes().tables[at][lid] ? 1 : 0;
    }
  }
  EXPECT_LT(changed, before.size() * before[0].size() / 20);
}

TEST(EnginesTest, EightLanesDoForAnEvenTorusAndItsTrees) {
  RoutedFabric net("torus:dims=8x8");
  ASSERT_OK(net.Route("dor,no_fallback"));
  net.ExpectSound();
}

TEST(EnginesTest, ALostCableMovesOnlyTheRoutesThatItBroke) {
  RoutedFabric net("fattree:radix=8");
  ASSERT_OK(net.Route("auto"));
  const fabric::ForwardingTables before = net.tables();
  const fabric::PortRef near = net.Port("leaf3-1", 6);
  const fabric::PortRef far = *net.topology().port(near).peer;
  const auto crossed_it = [&](NodeId at, Lid lid) {
    for (; net.topology().node(at).is_switch();) {
      const fabric::PortRef exit{at, before.OutputPort(at, lid)};
      if (exit == near || exit == far) return true;
      at = net.topology().port(exit).peer->node;
    }
    return false;
  };
  net.topology().Disconnect(near);
  ASSERT_OK(net.Route("auto"));
  net.ExpectSound();
  for (const fabric::PortRef host : net.topology().EndPorts()) {
    const Lid lid = net.topology().port(host).lid;
    for (const NodeId at : net.switches()) {
      if (host.port == 0 || net.tables().OutputPort(at, lid) == before.OutputPort(at, lid))
        continue;
      EXPECT_TRUE(crossed_it(at, lid))
          << net.topology().node(at).description << ", LID " << lid.value();
    }
  }
  // 496 routes, four from each switch to each host, now share three cables.
  EXPECT_EQ(net.Check().max_link_load, 168U);

  net.topology().Connect(near, far);
  ASSERT_OK(net.Route("auto", {.has_new_cables = true}));
  EXPECT_EQ(net.tables()[near.node], before[near.node]);
  EXPECT_EQ(net.Check().max_link_load, 124U);
}

TEST(EnginesTest, EachLidOfAPortTakesAnotherPath) {
  for (const absl::string_view engine : {"auto", "minhop"}) {
    RoutedFabric net("fattree:radix=8", /*lmc=*/2);
    ASSERT_OK(net.Route(engine));
    net.ExpectSound();
    for (const char* host : {"host4", "host77", "host127"}) {
      const Lid base = net.topology().port(net.Port(host, 1)).lid;
      std::set<int> exits;
      for (int offset = 0; offset < 4; ++offset) {
        exits.insert(
            net.tables().OutputPort(net.Port("leaf0-0", 0).node, Lid(base.value() + offset)));
      }
      EXPECT_THAT(exits, testing::ElementsAre(5, 6, 7, 8)) << engine << " to " << host;
    }
  }
}

TEST(EnginesTest, RootGuidsMakeATreeOfAnyGraph) {
  RoutedFabric net("ring:switches=6");
  const Guid root = net.topology().node(net.switches()[2]).guid;
  ASSERT_OK(net.Route("ftree,no_fallback", {}, {.root_guids = {root}}));
  net.ExpectSound();
  EXPECT_THAT(net.Route("updn,no_fallback", {}, {.root_guids = {Guid(1)}}),
              test::FailsWith(absl::StatusCode::kFailedPrecondition, "root GUIDs"));
}

TEST(EnginesTest, TheFileEngineFollowsPortsToTheirNewLids) {
  const test::TempDir dir;
  RoutedFabric dumped("fattree:radix=4");
  ASSERT_OK(dumped.Route("auto"));
  ASSERT_OK(fabric::DumpFabric(dumped.topology(), dumped.tables(), dir.path()));
  const Settings settings{.lfts_file = dir.Path("lfts.dump")};

  RoutedFabric renumbered("fattree:radix=4");
  const fabric::PortRef a = renumbered.Port("host0", 1);
  const fabric::PortRef b = renumbered.Port("host9", 1);
  renumbered.topology().SetLid(a, dumped.topology().port(b).lid, 0);
  renumbered.topology().SetLid(b, dumped.topology().port(a).lid, 0);
  ASSERT_OK(renumbered.Route("file", {}, settings));
  EXPECT_EQ(renumbered.routes().engine, "file");
  renumbered.ExpectSound();
  EXPECT_EQ(renumbered.Check().max_link_load, 14U);

  EXPECT_THAT(RoutedFabric("fattree:radix=6").Route("file,no_fallback", {}, settings),
              test::FailsWith(absl::StatusCode::kFailedPrecondition, "no table for switch"));
}

TEST(EnginesTest, AListKnowsOnlyTheEnginesThatItIsGiven) {
  const std::unique_ptr<Engine> own = *MakeEngine("minhop");
  const absl::StatusOr<Handle> added = AddEngine("own", *own);
  ASSERT_OK(added);
  EXPECT_OK(MakeEngine("own"));
  EXPECT_THAT(MakeEngineList("own", {}),
              test::FailsWith(absl::StatusCode::kInvalidArgument, "unknown"));
  EXPECT_OK(MakeEngineList("own", {.added = AddedEngines()}));
  for (const char* taken : {"own", "FTREE", "no_fallback"}) {
    EXPECT_THAT(AddEngine(taken, *own), test::FailsWith(absl::StatusCode::kAlreadyExists, "taken"));
  }
}

TEST(EnginesTest, AListSaysWhyItsFirstEnginesDidNotRoute) {
  RoutedFabric net("ring:switches=6");
  ASSERT_OK(net.Route("ftree, dor,minhop", {.lanes = 1}));
  EXPECT_EQ(net.routes().engine, "minhop");
  EXPECT_THAT(net.routes().reason, testing::AllOf(HasSubstr("ftree cannot route: not a fat tree"),
                                                  HasSubstr("dor cannot route")));
  EXPECT_THAT(net.Check().credit_loops, testing::SizeIs(1));
  for (const auto& [list, cause] :
       std::map<std::string, std::string>{{"minhpo", "did you mean 'minhop'?"},
                                          {"no_fallback", "no routing engine"},
                                          {"file", "lfts_file"}}) {
    EXPECT_THAT(MakeEngine(list), test::FailsWith(absl::StatusCode::kInvalidArgument, cause));
  }
}

}  // namespace
}  // namespace weft::sm::routing
