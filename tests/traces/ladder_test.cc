#include "traces/text/ladder.h"

#include <gmock/gmock.h>

#include <sstream>

#include "mad/wire/cm_messages.h"
#include "mad/wire/common_attributes.h"
#include "mad/wire/smp_attributes.h"
#include "traces/analysis/event_filter.h"
#include "traces/text/event_formatter.h"

namespace weft::traces {
namespace {

using mad::Subject;

mad::MadSent ToHost1(const mad::Mad& mad) { return {.mad = mad, .destination = NodeId(1)}; }

mad::MadSent RoutineSmp() {
  return ToHost1(MakeMad(mad::MgmtClass::kSubnLidRouted, mad::Method::kGet, mad::NodeInfo::kId));
}

mad::MadSent Rtu() {
  return ToHost1(MakeMad(mad::MgmtClass::kCm, mad::Method::kSend, UMAD_CM_ATTR_RTU)
                     .Set(mad::kRtu.local_comm_id, CommId(0x11))
                     .Set(mad::kRtu.remote_comm_id, CommId(0x22)));
}

class LadderTest : public testing::Test {
 protected:
  // An event on host0.
  mad::EventId At(int microseconds, const mad::EventBody& body) {
    const mad::EventId id(++count_);
    ladder_->OnEvent({id, {}, Time(std::chrono::microseconds(microseconds)), NodeId(0), body});
    return id;
  }

  std::string Text() {
    ladder_->Flush();
    return "\n" + out_.str();
  }

 private:
  std::ostringstream out_;
  std::unique_ptr<Ladder> ladder_ = Ladder::Create({"host0", "host1"}, out_);
  uint64_t count_ = 0;
};

TEST_F(LadderTest, ShowsMessagesAndCallsIdsByNamesThatComeLater) {
  At(1, mad::StatementRun{3, "connect client"});
  At(1, mad::StateChanged{Subject::kCmId, 0x11, "", "IDLE", "create"});
  At(1, mad::StateChanged{Subject::kQp, 0x40, "RESET", "INIT", "modify"});
  At(1, mad::StateChanged{Subject::kCmId, 0x11, "IDLE", "REQ_SENT", "connect"});
  At(1, mad::Named{Subject::kCmId, 0x11, "client"});
  At(1, mad::StatementRun{4, "expect mad RTU"});
  At(2, mad::TimerFired{"retry"});
  const mad::EventId sent = At(2, Rtu());
  At(3, mad::MadReceived{.mad = Rtu().mad, .sent = sent});
  At(3, mad::Raised{Subject::kCmId, 0x11, "REJECTED", 28});
  At(3, mad::Raised{Subject::kCmId, 0x12, "CONNECT_REQUEST", 0x11});
  At(4, mad::MadLost{sent, "link down"});
  EXPECT_EQ(Text(), R"(
  0.000001s  line 3         connect client
  0.000001s  host0          client: IDLE -> REQ_SENT (connect)
  0.000002s  host0 > host1  RTU local_comm_id=0x11 remote_comm_id=0x22
  0.000003s  host0          client: event REJECTED reason=28
  0.000003s  host0          ID 0x12: event CONNECT_REQUEST as=client
  0.000004s  host0          lost: the RTU (link down)
)");
}

TEST_F(LadderTest, FoldsEachStretchOfRoutineTraffic) {
  At(1, mad::StateChanged{Subject::kSweep, 1, "IDLE", "DISCOVER"});
  const mad::EventId sent = At(1, RoutineSmp());
  At(2, mad::MadLost{sent, "muted"});
  At(3, RoutineSmp());
  At(3, mad::Logged{mad::Severity::kDebug, "sm", "chatter"});
  At(6, mad::StateChanged{Subject::kPort, 1, "ARMED", "ACTIVE"});
  At(7, mad::Logged{mad::Severity::kWarning, "sm", "\x1b[2J is silent"});
  At(8, RoutineSmp());
  EXPECT_EQ(Text(), R"(
  0.000001s  ...            2 SMPs, 1 lost (muted), 1 port change in 5us
  0.000007s  host0          sm warning: \x1b[2J is silent
  0.000008s  ...            1 SMP
)");
}

TEST_F(LadderTest, ShowsTrapsAndFaultedSmps) {
  At(1, ToHost1(MakeMad(mad::MgmtClass::kSubnLidRouted, mad::Method::kTrap, mad::Notice::kId)));
  const mad::EventId sent = At(2, RoutineSmp());
  At(2, mad::MadFaulted{sent, mad::MadFaulted::Kind::kDelayed, std::chrono::microseconds(7)});
  At(9, mad::MadReceived{.mad = RoutineSmp().mad, .sent = sent});
  EXPECT_THAT(Text(), testing::MatchesRegex(R"(
  0.000001s  host0 > host1  SubnTrap.Notice.*
  0.000002s  host0 > host1  SubnGet.NodeInfo.*
  0.000002s  host0          fault: the SubnGet.NodeInfo is delayed by 7us
  0.000009s  host0          receives SubnGet.NodeInfo.*
)"));
}

TEST(EventFormatter, SaysWhichIdentifierCameBack) {
  EventFormatter formatter({"host0"});
  formatter.OnEvent({.node = NodeId(0), .body = mad::Named{Subject::kCmId, 0x11, "old"}});
  mad::StaleConnection stale{.message = "REQ",
                             .remote_ca_guid = Guid(0xabc),
                             .remote_comm_id = CommId(0x22),
                             .remote_qpn = Qpn(0x40),
                             .old_id = CommId(0x11),
                             .old_state = "TIMEWAIT",
                             .timewait_left = Duration(1'234'567'890)};
  EXPECT_EQ(formatter.Line({.node = NodeId(0), .body = stale}),
            "0.000000s host0 stale connection: the REQ brings back QPN 0x40 of CA "
            "0x0000000000000abc, which old still holds in TIMEWAIT, with 1.235s of timewait left");
  stale.identifier = mad::StaleConnection::Identifier::kCommId;
  EXPECT_THAT(formatter.Line({.body = stale}), testing::HasSubstr("brings back comm ID 0x22 of"));
}

TEST(EventFormatter, NamesEachEndAsWellAsItCan) {
  const EventFormatter formatter({"rack 1\x07"});
  EXPECT_EQ(formatter.Where({.node = NodeId(0), .body = Rtu()}), R"("rack 1\x07" > node1)");
  EXPECT_EQ(formatter.Where({.node = NodeId(5), .body = mad::MadSent{.to = {Lid(9)}}}),
            "node5 > LID 9");
}

TEST(EventFilter, ChoosesAMadThatCameFromARealPeerByItsType) {
  auto filter = EventFilter::Parse({.types = {"SubnGet.NodeInfo"}}, {"local"});
  ASSERT_TRUE(filter.ok());
  mad::MadReceived arrival{.mad = RoutineSmp().mad};
  EXPECT_TRUE(filter->Passes({.node = NodeId(0), .body = arrival}));
  arrival.mad = MakeMad(mad::MgmtClass::kSubnLidRouted, mad::Method::kGet, mad::PortInfo::kId);
  EXPECT_FALSE(filter->Passes({.node = NodeId(0), .body = arrival}));
}

}  // namespace
}  // namespace weft::traces
