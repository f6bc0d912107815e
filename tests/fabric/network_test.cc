#include <gmock/gmock.h>

#include "tests/fabric/counts.h"
#include "tests/fabric/rig.h"

namespace weft::test {
namespace {

using mad::kPortInfo;
using mad::kSmp;
using mad::PortState;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

class NetworkTest : public ::testing::Test, public Rig {
 protected:
  // What becomes of a datagram from host0: "arrived" at host1, or why not.
  std::string FateOf(const mad::Address& to = {kHost1Lid}) {
    Ask(Datagram(), to);
    return All<mad::MadReceived>(kHost1).empty() ? Losses().at(0) : "arrived";
  }

  std::optional<NodeId> FirstDestination() { return All<mad::MadSent>().at(0).destination; }
};

TEST_F(NetworkTest, DirectedSmpRecordsItsReturnPathAndComesBackByIt) {
  const mad::Mad response = Ask(GetSmp<mad::NodeInfo>({1, 3, 1})).value_or(mad::Mad());
  EXPECT_EQ(response.payload<mad::NodeInfo>().Get(mad::kNodeInfo.port_guid), Guid(0x201));
  EXPECT_TRUE(response.Get(kSmp.returning));
  EXPECT_EQ(response.Get(kSmp.hop_pointer), 0);
  EXPECT_THAT(response.Get(kSmp.return_path).subspan(1, 4), ElementsAre(1, 3, 1, 0));
  EXPECT_EQ(All<mad::MadReceived>(kHost1).at(0).mad.Get(kSmp.hop_pointer), 4);
  EXPECT_EQ(All<mad::MadSent>(kHost0).at(0).destination, kHost1);
  EXPECT_EQ(All<mad::MadSent>(kHost1).at(0).destination, kHost0);
  EXPECT_EQ(fabric.mads_in_flight(), 0);
}

TEST_F(NetworkTest, EachEventFollowsFromTheLast) {
  Ask(GetSmp<mad::NodeInfo>({1}));
  ASSERT_THAT(events, SizeIs(5));  // Sent, received, sent, received, and no software to take it.
  for (size_t i = 1; i < events.size(); ++i) EXPECT_EQ(events[i].cause, events[i - 1].id);
}

TEST_F(NetworkTest, BadDirectedPathsAreRefusedOrLost) {
  EXPECT_THAT(fabric.Transmit({kHost0, 1}, GetSmp<mad::NodeInfo>({2}), mad::kDirectedAddress),
              FailsWith(absl::StatusCode::kInvalidArgument, "cannot start"));
  EXPECT_THAT(events, IsEmpty());
  for (const auto& [path, reason] : {std::pair<Path, const char*>{{1, 4}, "link down"},
                                     {{1, 5}, "no such port"},
                                     {{1, 0}, "bad directed route"},
                                     {{1, 2, 1}, "bad directed route"}}) {
    EXPECT_FALSE(Ask(GetSmp<mad::NodeInfo>(path)));
    EXPECT_THAT(Losses(), ElementsAre(reason));
    EXPECT_EQ(FirstDestination(), std::nullopt);
  }
}

TEST_F(NetworkTest, RoutesMayBeginAndEndByLid) {
  WriteRoutes();
  struct Case {
    Lid first;
    Path path;
    Lid last;
  };
  for (const Case& route : {Case{kRightLid, {1}, kPermissiveLid},
                            Case{kPermissiveLid, {1}, kHost1Lid}, Case{kLeftLid, {3}, kHost1Lid}}) {
    mad::Mad smp = GetSmp<mad::NodeInfo>(route.path).Set(kSmp.dr_dlid, route.last);
    if (route.first != kPermissiveLid) smp.Set(kSmp.dr_slid, kHost0Lid);
    const mad::Mad response = Ask(smp, mad::SmiAddress(route.first)).value_or(mad::Mad());
    EXPECT_EQ(response.payload<mad::NodeInfo>().Get(mad::kNodeInfo.node_guid), Guid(0x200));
    EXPECT_EQ(FirstDestination(), kHost1);
    EXPECT_EQ(All<mad::MadSent>(kHost1).at(0).destination, kHost0);
  }
}

TEST_F(NetworkTest, PacketsFollowTheTablesRightOrWrong) {
  BringUp();
  for (const auto& [port, fate] : {std::pair<PortNumber, const char*>{3, "forwarding loop"},
                                   {0, "wrong LID"},
                                   {4, "link down"},
                                   {200, "no such port"},
                                   {255, "no route"},
                                   {1, "arrived"}}) {
    SetRoute({1, 3}, kHost1Lid, port);
    EXPECT_EQ(FateOf(), fate);
    EXPECT_EQ(FirstDestination(), kHost1);
  }
  SetTop({1}, Lid(1));
  EXPECT_EQ(FateOf(), "no route");
}

TEST_F(NetworkTest, OnlySmpsPassBeforePortsAreActive) {
  WriteRoutes();
  const mad::Mad get =
      mad::MakeMad(mad::MgmtClass::kSubnLidRouted, mad::Method::kGet, mad::NodeInfo::kId);
  EXPECT_EQ(StatusOf(get, mad::SmiAddress(kHost1Lid)), 0);
  EXPECT_EQ(FateOf(), "port not active");
  MovePortsTo(PortState::kArmed);
  EXPECT_EQ(FateOf(), "port not active");
  // An Armed port receives, so only the ports that transmit must be Active.
  SetPort({}, 1, kPortInfo.port_state, PortState::kActive);
  SetPort({1}, 3, kPortInfo.port_state, PortState::kActive);
  SetPort({1, 3}, 1, kPortInfo.port_state, PortState::kActive);
  EXPECT_EQ(FateOf(), "arrived");
}

TEST_F(NetworkTest, CablesTakeTimeAndSerialise) {
  BringUp();
  const Time start = queue.now();
  ASSERT_OK(fabric.Transmit({kHost0, 1}, Datagram(), {kHost2Lid}));
  ASSERT_OK(fabric.Transmit({kHost0, 1}, Datagram(), {kHost2Lid}));
  Advance();
  std::vector<int64_t> arrivals;
  for (const mad::Event& event : events) {
    if (std::holds_alternative<mad::MadReceived>(event.body)) {
      arrivals.push_back((event.time - start).count());
    }
  }
  // 290 bytes at 32 Gbit/s take 72.5 ns. Two cables and a switch.
  EXPECT_THAT(arrivals, ElementsAre(2 * (73 + 25) + 100, 2 * (73 + 25) + 100 + 73));
}

TEST_F(NetworkTest, PulledCableLosesItsPacketAndComesBackInInit) {
  BringUp();
  const uint64_t revision = fabric.revision();
  ASSERT_OK(fabric.Transmit({kHost0, 1}, GetSmp<mad::NodeInfo>({1}), mad::kDirectedAddress));
  fabric.LinkDown({kHost0, 1});
  EXPECT_EQ(test::CableCount(fabric.Snapshot()), 3);
  fabric.LinkUp({kLeft, 1});
  Advance();
  EXPECT_THAT(Losses(), ElementsAre("link down"));
  EXPECT_EQ(fabric.port({kHost0, 1}).state(), PortState::kInit);
  EXPECT_EQ(fabric.port({kLeft, 1}).state(), PortState::kInit);
  EXPECT_EQ(fabric.Snapshot().port({kHost0, 1}).lid, kHost0Lid);
  EXPECT_NE(fabric.revision(), revision);
}

TEST_F(NetworkTest, RebootLosesStateButNotAPulledCable) {
  BringUp();
  fabric.LinkDown({kRight, 1});
  fabric.PowerOff(kRight);
  EXPECT_FALSE(fabric.port({kLeft, 3}).link_up());
  EXPECT_THAT(fabric.Transmit({kRight, 0}, Datagram(), {kHost0Lid}),
              FailsWith(absl::StatusCode::kFailedPrecondition, "powered off"));
  EXPECT_EQ(FateOf({kRightLid}), "link down");
  EXPECT_EQ(FirstDestination(), kRight);

  fabric.PowerOn(kRight);
  EXPECT_EQ(fabric.boot_count(kRight), 1);
  EXPECT_EQ(fabric.port({kRight, 0}).lid(), Lid());
  EXPECT_EQ(fabric.port({kRight, 3}).state(), PortState::kInit);
  EXPECT_EQ(fabric.port({kRight, 1}).state(), PortState::kDown);
  EXPECT_EQ(Get<mad::LinearForwardingTable>({1, 3}).bytes[1], fabric::kNoRoute);
  EXPECT_TRUE(Get<mad::SwitchInfo>({1, 3}).Get(mad::kSwitchInfo.port_state_change));
}

TEST_F(NetworkTest, MutedSwitchStillForwardsByLid) {
  BringUp();
  fabric.Mute(kRight);
  for (const Path& path : {Path{1, 3}, Path{1, 3, 1}}) {
    EXPECT_FALSE(Ask(GetSmp<mad::NodeInfo>(path)));
    EXPECT_THAT(Losses(), ElementsAre("SMA muted"));
  }
  EXPECT_EQ(FateOf(), "arrived");
  fabric.Heal();
  EXPECT_EQ(StatusOf(GetSmp<mad::NodeInfo>({1, 3, 1})), 0);
}

TEST_F(NetworkTest, Qp1ChecksItsKeys) {
  BringUp();
  EXPECT_EQ(FateOf({.lid = kHost1Lid, .q_key = QKey(1)}), "Q_Key violation");
  EXPECT_EQ(FateOf({.lid = kHost1Lid, .qpn = Qpn(0x40)}), "wrong QP");
  EXPECT_EQ(FateOf({.lid = kHost1Lid, .grh = mad::Grh{{1, Guid(2)}}}), "wrong GID");
  EXPECT_EQ(FateOf({.lid = kHost1Lid, .grh = mad::Grh{fabric.port({kHost1, 1}).gid()}}), "arrived");
  EXPECT_EQ(All<mad::MadReceived>().at(0).from.grh, mad::Grh{fabric.port({kHost0, 1}).gid()});

  // Both are limited members of partition 5. In partition 6, host0 is a full one.
  StatusOf(SetSmp({}, 0, mad::PKeyTable{{{0xff, 0xff, 0x00, 5, 0x80, 6}}}));
  StatusOf(SetSmp({1, 3, 1}, 0, mad::PKeyTable{{{0x00, 5, 0x00, 6}}}));
  EXPECT_EQ(FateOf({.lid = kHost1Lid, .p_key_index = 0}), "P_Key violation");
  EXPECT_EQ(FateOf({.lid = kHost1Lid, .p_key_index = 1}), "P_Key violation");
  EXPECT_EQ(FateOf({.lid = kHost1Lid, .p_key_index = 2}), "arrived");
  EXPECT_EQ(All<mad::MadReceived>().at(0).from.p_key_index, 1);
  const auto info = Get<mad::PortInfo>({1, 3, 1});
  EXPECT_EQ(info.Get(kPortInfo.p_key_violations), 2);
  EXPECT_EQ(info.Get(kPortInfo.q_key_violations), 1);

  SetPort({1}, 1, kPortInfo.partition_enforcement_inbound, true);
  EXPECT_EQ(FateOf({.lid = kHost1Lid, .p_key_index = 2}), "P_Key filtered");
}

TEST_F(NetworkTest, LmcGivesAPortSeveralLids) {
  BringUp();
  const Path host1 = {1, 3, 1};
  StatusOf(SetSmp(host1, 1, Unchanged(host1, 1).Set(kPortInfo.lid, Lid(32)).Set(kPortInfo.lmc, 2)));
  SetRoute({1}, Lid(35), 3);
  SetRoute({1, 3}, Lid(35), 1);
  const mad::Mad get = mad::MakeMad(mad::MgmtClass::kSubnAdm, mad::Method::kGet, 0x11);
  EXPECT_EQ(StatusOf(get, {Lid(35)}), UMAD_STATUS_ATTR_NOT_SUPPORTED);
  EXPECT_EQ(All<mad::MadReceived>(kHost0).at(0).from.lid, Lid(35));
}

TEST(LoopbackPlugTest, APacketThatLeavesByItComesBackInByIt) {
  struct Arrivals final : mad::EventSink {
    void OnEvent(const mad::Event& event) override {
      const auto* received = std::get_if<mad::MadReceived>(&event.body);
      if (received != nullptr && event.node == kHost0) mads.push_back(received->mad);
    }
    std::vector<mad::Mad> mads;
  } arrivals;
  fabric::Topology topology = TwoSwitches();
  topology.Connect({kLeft, 4}, {kLeft, 4});
  sim::EventQueue queue;
  fabric::Fabric fabric(queue, topology, 1);
  fabric.AddSink(arrivals);
  ASSERT_OK(fabric.Transmit({kHost0, 1}, GetSmp<mad::NodeInfo>({1, 4}), mad::kDirectedAddress));
  queue.RunUntil(Time(std::chrono::milliseconds(1)));
  ASSERT_THAT(arrivals.mads, SizeIs(1));
  const auto info = arrivals.mads[0].payload<mad::NodeInfo>();
  EXPECT_EQ(info.Get(mad::kNodeInfo.node_guid), topology.node(kLeft).guid);
  EXPECT_EQ(info.Get(mad::kNodeInfo.local_port_num), 4);
}

TEST(FabricLifetimeTest, LeavesNoStepInTheQueue) {
  sim::EventQueue queue;
  {
    fabric::Fabric fabric(queue, TwoSwitches(), 1);
    ASSERT_OK(fabric.Transmit({kHost0, 1}, GetSmp<mad::NodeInfo>({1}), mad::kDirectedAddress));
    EXPECT_EQ(queue.pending(), 1);
  }
  EXPECT_EQ(queue.pending(), 0);
}

}  // namespace
}  // namespace weft::test
