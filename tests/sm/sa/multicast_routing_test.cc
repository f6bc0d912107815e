// Joins and leaves on a simulated fabric, judged by where the modelled switches send a packet.
#include <gmock/gmock.h>

#include <map>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "fabric/multicast.h"
#include "sim/random.h"
#include "tests/sm/sa/sa_fixture.h"
#include "tests/sm/testbed.h"
#include "tests/support/status.h"

namespace weft::sm::sa {
namespace {

using mad::kMcMemberRecord;
using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr char kMaskWrite[] = "SubnSet.MulticastForwardingTable";

void BringUpFromHost0(Testbed& bed) {
  bed.Start("host0");
  bed.Run(seconds(1));
}

fabric::PortRef EndPortOf(Testbed& bed, const std::string& node) {
  return bed.fabric().topology().DefaultPort(bed.Id(node));
}

void ChangeMembership(Testbed& bed, mad::Method method, const std::string& node, const Gid& mgid,
                      uint8_t join_state) {
  const auto wanted = Wanted<mad::McMemberRecord>()
                          .With(kMcMemberRecord.mgid, mgid)
                          .With(kMcMemberRecord.port_gid, bed.PortOf(node).gid())
                          .With(kMcMemberRecord.q_key, QKey(0x0b1b))
                          .With(kMcMemberRecord.p_key, kDefaultPKey)
                          .With(kMcMemberRecord.sl, 0)
                          .With(kMcMemberRecord.flow_label, 0)
                          .With(kMcMemberRecord.tclass, 0)
                          .With(kMcMemberRecord.join_state, join_state);
  ASSERT_OK(bed.fabric().Transmit(EndPortOf(bed, node), wanted.As(method),
                                  {.lid = bed.PortOf(node).sm_lid()}));
  bed.Run(milliseconds(20));
}

// Also expects that the packet meets no loop.
std::multiset<NodeId> ReachedFrom(Testbed& bed, const std::string& sender,
                                  Lid mlid = kFirstMulticastLid) {
  const auto reach = fabric::TraceMulticast(bed.fabric(), EndPortOf(bed, sender), mlid);
  EXPECT_FALSE(reach.loops);
  std::multiset<NodeId> nodes;
  for (const auto& arrival : reach.arrivals) nodes.insert(arrival.port.node);
  return nodes;
}

TEST(MulticastRouting, EachMemberReachesEachReceiverOnce) {
  sim::Random random(7);
  for (const char* generator : {"fattree:radix=4", "torus:dims=4x4", "star:hosts=40"}) {
    Testbed bed(generator);
    BringUpFromHost0(bed);
    // A full member that stays keeps the others in. It is a switch, which receives on port 0.
    const std::string anchor =
        bed.fabric().topology().node(bed.PortOf("host0").peer->node).description;
    std::map<std::string, uint8_t> join_states = {{anchor, 1}};
    ChangeMembership(bed, mad::Method::kSet, anchor, kBroadcastMgid, 1);
    for (int round = 0; round < 40; ++round) {
      const std::string node = absl::StrCat("host", random.Below(16));
      if (const auto member = join_states.extract(node)) {
        ChangeMembership(bed, mad::Method::kDelete, node, kBroadcastMgid, member.mapped());
      } else {
        join_states[node] = 1U << random.Below(4);
        ChangeMembership(bed, mad::Method::kSet, node, kBroadcastMgid, join_states[node]);
      }
      for (const auto& [sender, unused] : join_states) {
        std::multiset<NodeId> receivers;
        for (const auto& [member, state] : join_states) {
          if (member != sender && state <= 2) receivers.insert(bed.Id(member));
        }
        ASSERT_EQ(ReachedFrom(bed, sender), receivers) << generator << " round " << round;
      }
    }
  }
}

TEST(MulticastRouting, AJoinWritesOnlyTheBlockThatChanges) {
  Testbed bed("star:hosts=40");
  BringUpFromHost0(bed);
  ChangeMembership(bed, mad::Method::kSet, "host1", kBroadcastMgid, 1);
  bed.ClearHistory();
  ChangeMembership(bed, mad::Method::kSet, "host35", kBroadcastMgid, 1);
  ChangeMembership(bed, mad::Method::kSet, "host35", kBroadcastMgid, 2);
  ChangeMembership(bed, mad::Method::kSet, "host36", kBroadcastMgid, 4);
  EXPECT_EQ(bed.CountSent(kMaskWrite), 1);
  EXPECT_EQ(bed.CountSent(kMaskWrite, "mad.attribute_modifier", 0x2000'0000), 1);
  EXPECT_THAT(ReachedFrom(bed, "host36"), testing::ElementsAre(bed.Id("host1"), bed.Id("host35")));
}

TEST(MulticastRouting, OldAndNewTreesNeverCloseALoop) {
  Testbed bed("ring:switches=6");
  BringUpFromHost0(bed);
  for (int i = 0; i < 6; ++i)
    ChangeMembership(bed, mad::Method::kSet, absl::StrCat("host", i), kBroadcastMgid, 1);
  for (int i = 0; i < 12; ++i) {
    const fabric::PortRef cable{bed.Id(absl::StrCat("switch", i / 2)), 2};
    i % 2 == 0 ? bed.fabric().LinkDown(cable) : bed.fabric().LinkUp(cable);
    const Time end = bed.queue().now() + milliseconds(500);
    while (bed.queue().RunNext(end)) ReachedFrom(bed, "host0");
    EXPECT_EQ(ReachedFrom(bed, "host0").size(), 5) << i;
  }
}

TEST(MulticastRouting, ANewMasterCutsOffGroupsThatItNeverKnew) {
  constexpr Lid kLastMlid(0xc028);
  Testbed bed("star:hosts=3");
  BringUpFromHost0(bed);
  for (uint64_t i = 1; i <= 40; ++i) {
    ChangeMembership(bed, mad::Method::kSet, "host1", {0xff15'0000'0000'0000, Guid(i)}, 1);
  }
  EXPECT_THAT(ReachedFrom(bed, "host2", kLastMlid), testing::ElementsAre(bed.Id("host1")));
  bed.Kill("host0");
  bed.Start("host2");
  bed.Run(seconds(1));
  EXPECT_THAT(ReachedFrom(bed, "host2", Lid(0xc001)), testing::IsEmpty());
  EXPECT_THAT(ReachedFrom(bed, "host2", kLastMlid), testing::IsEmpty());
}

TEST(MulticastRouting, TablesWithALoopAreToldApart) {
  Testbed bed("ring:switches=3");
  BringUpFromHost0(bed);
  mad::MulticastForwardingTable flood;
  flood.bytes[1] = 0x0e;
  for (const char* node : {"switch0", "switch1", "switch2"}) {
    const mad::Mad set = mad::MakeMad(mad::MgmtClass::kSubnLidRouted, mad::Method::kSet,
                                      mad::MulticastForwardingTable::kId)
                             .set_payload(flood);
    ASSERT_OK(bed.fabric().Transmit(EndPortOf(bed, "host1"), set,
                                    mad::SmiAddress(bed.PortOf(node).lid())));
  }
  bed.Run(milliseconds(1));
  EXPECT_TRUE(
      fabric::TraceMulticast(bed.fabric(), EndPortOf(bed, "host1"), kFirstMulticastLid).loops);
}

}  // namespace
}  // namespace weft::sm::sa
