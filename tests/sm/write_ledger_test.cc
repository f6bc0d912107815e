// When may the SM believe what it read and wrote? Each test undoes some of it behind its back.
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "fabric/topology/load.h"
#include "sim/random.h"
#include "sm/config/partitions_conf.h"
#include "sm/subnet.h"
#include "tests/sm/testbed.h"

namespace weft::sm {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;
using ::testing::HasSubstr;

void RunUntilSent(Testbed& bed, absl::string_view type) {
  while (bed.CountSent(type) == 0) {
    ASSERT_TRUE(bed.queue().RunNext());
  }
}

fabric::Fault DelayOf(absl::string_view type, Duration delay) {
  fabric::Fault fault = Testbed::FaultOn(type);
  fault.kind = fabric::Fault::Kind::kDelayed;
  fault.delay = delay;
  return fault;
}

fabric::Fault NoTraps() {
  fabric::Fault fault = Testbed::FaultOn("SubnTrap.Notice");
  fault.count.reset();
  return fault;
}

// The switches have no SM to send a trap to, and their ports are in Init before and after.
TEST(WriteLedgerTest, TwoCablesSwappedAtAnyMomentOfTheFirstSweepAreFound) {
  constexpr absl::string_view kShape = "fattree:radix=4";
  Testbed undisturbed(kShape);
  const SubnetManager& model = undisturbed.Start("host0");
  uint64_t steps = 0;
  for (; !model.summary().subnet_up; ++steps) ASSERT_TRUE(undisturbed.queue().RunNext());

  for (uint64_t seed = 1; seed <= 40; ++seed) {
    sim::Random random(seed, "swap");
    Testbed bed(kShape);
    const auto draw_port = [&] {
      const fabric::Topology& topology = bed.fabric().topology();
      for (;;) {
        const NodeId node(random.Between(0, topology.nodes().size() - 1));
        const auto port = static_cast<PortNumber>(random.Between(1, 4));
        if (topology.node(node).is_switch()) return fabric::PortRef{node, port};
      }
    };
    const fabric::PortRef first = draw_port();
    const fabric::PortRef second = draw_port();
    const uint64_t moment = random.Between(0, steps);
    SCOPED_TRACE(testing::Message() << "seed " << seed << ", step " << moment);
    const SubnetManager& sm = bed.Start("host0");
    for (uint64_t step = 0; step < moment; ++step) bed.queue().RunNext();
    bed.fabric().Recable(first, second);
    bed.Run(9s);  // No light sweep has run yet.
    ASSERT_TRUE(bed.IsUp("host0"));
    ASSERT_TRUE(sm.summary().subnet_up) << sm.summary().problem;
  }
}

// At the first Set every cable has been read, and no switch can send a trap yet.
TEST(WriteLedgerTest, PortsOfLeavesAndCoresThatAreSwappedAtTheFirstSetAreFound) {
  std::vector<std::pair<std::string, PortNumber>> ports;
  for (int node = 0; node < 12; ++node) {
    const std::string name =
        node < 8 ? absl::StrCat("leaf", node / 2, "-", node % 2) : absl::StrCat("core", node - 8);
    for (PortNumber port = 1; port <= 4; ++port) ports.emplace_back(name, port);
  }
  // This takes every 29th of the 1,128 pairs.
  for (size_t first = 0, pair = 0; first < ports.size(); ++first) {
    for (size_t second = 0; second < first; ++second) {
      if (pair++ % 29 != 0) continue;
      SCOPED_TRACE(testing::PrintToString(std::pair(ports[first], ports[second])));
      Testbed bed("fattree:radix=4");
      bed.Start("host0");
      while (bed.CountSent("SubnSet.SwitchInfo") == 0) {
        bed.ClearHistory();
        ASSERT_TRUE(bed.queue().RunNext());
      }
      bed.fabric().Recable({bed.Id(ports[first].first), ports[first].second},
                           {bed.Id(ports[second].first), ports[second].second});
      bed.Run(9s);
      ASSERT_TRUE(bed.IsUp("host0"));
    }
  }
}

TEST(WriteLedgerTest, NoRouteIsWrittenForCablesThatMovedAfterTheyWereRead) {
  Testbed bed("ring:switches=4");
  const SubnetManager& sm = bed.Start("host0");
  while (sm.state() != State::kMaster) ASSERT_TRUE(bed.queue().RunNext());
  bed.fabric().Recable({bed.Id("switch2"), 1}, {bed.Id("switch3"), 1});
  bed.Run(50ms);
  EXPECT_THAT(sm.summary().problem, HasSubstr("has moved during the sweep"));
  EXPECT_EQ(bed.CountSent("SubnSet.LinearForwardingTable"), 0);
  bed.Run(100ms);
  EXPECT_TRUE(bed.IsUp("host0"));
}

TEST(WriteLedgerTest, ADeadSmsLateBlockIsFoundThoughTheSubnetLookedNew) {
  Testbed bed("star:hosts=2");
  bed.fabric().AddFault(DelayOf("SubnSet.LinearForwardingTable", 100ms));
  bed.Start("host0", {.lmc = 2});
  RunUntilSent(bed, "SubnSet.LinearForwardingTable");
  bed.Kill("host0");
  bed.Reboot("switch0");
  bed.Start("host0");
  bed.Run(1s);
  ASSERT_FALSE(bed.IsUp("host0"));
  bed.Run(10s);
  EXPECT_TRUE(bed.IsUp("host0"));
}

TEST(WriteLedgerTest, ALateSetThatClearsPortStateChangeHidesNoChange) {
  Testbed bed("ring:switches=3");
  bed.fabric().AddFault(NoTraps());
  fabric::Fault late = DelayOf("SubnSet.SwitchInfo", 3s);
  late.match.to = bed.Id("switch1");
  SubnetManager& sm = bed.Start("host0");
  bed.Run(1s);
  bed.fabric().AddFault(late);
  bed.Reboot("host1");
  sm.SweepNow();
  bed.Run(1s);
  ASSERT_TRUE(bed.IsUp("host0"));
  bed.Reboot("host1");
  bed.Run(10s);
  EXPECT_TRUE(bed.IsUp("host0"));
}

TEST(WriteLedgerTest, ALateSetDoesNotGiveARevokedKeyBackForGood) {
  std::vector<std::string> warnings;
  const auto options_with = [&](const std::string& rules) {
    return Options{.partitions =
                       ParsePartitionsConf(*TextFile::FromMemory("p", rules), warnings).value()};
  };
  Testbed bed("star:hosts=2");
  fabric::Fault late = DelayOf("SubnSet.P_KeyTable", 3s);
  late.match.to = bed.Id("host1");
  bed.fabric().AddFault(late);
  SubnetManager& sm = bed.Start("host0", options_with("A=0x10 : ALL=full;"));
  bed.Run(1s);
  ASSERT_TRUE(sm.Reload(options_with("A=0x10 : SELF=full;")).ok());
  bed.Run(1s);
  const auto holds_key = [&] {
    return std::ranges::count(bed.PortOf("host1").p_keys(), PKey(0x8010));
  };
  ASSERT_FALSE(holds_key());
  bed.Run(2s);
  ASSERT_TRUE(holds_key());
  bed.Run(20s);
  EXPECT_FALSE(holds_key());
  EXPECT_THAT(bed.log(), HasSubstr("its P_Key table has changed"));
}

// The sweep writes only the blocks that differ, and its Set of a new LinearFDBTop can hide a reset.
TEST(WriteLedgerTest, ASwitchThatIsResetAtAnyStepOfALaterSweepGetsItsTables) {
  for (int steps = 0;; steps += 2) {
    SCOPED_TRACE(steps);
    Testbed bed("ring:switches=2,hosts=2");
    bed.fabric().PowerOff(bed.Id("host1"));
    const SubnetManager& sm = bed.Start("host0", {.lmc = 6});
    bed.Run(1s);
    bed.fabric().PowerOn(bed.Id("host1"));
    for (int step = 0; step < steps; ++step) bed.queue().RunNext();
    if (sm.summary().hosts == 4) break;
    bed.Reboot("switch1");
    bed.Run(9s);
    ASSERT_TRUE(bed.IsUp("host0"));
  }
}

}  // namespace
}  // namespace weft::sm
