// Scenarios on a port whose wire is the test. tests/interop/guest/ runs them against Linux.
#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "cm/protocol.h"
#include "mad/umad/made_up_verbs.h"
#include "mad/umad/peer_path.h"
#include "mad/wire/cm_messages.h"
#include "mad/wire/ip_addressing.h"
#include "scenarios/hardware/replay.h"
#include "tests/scenarios/replay_text.h"
#include "tests/support/fake_transport.h"

namespace weft::scenarios {
namespace {

using testing::HasSubstr;

// Lines 4 and 5.
constexpr const char* kClientAndServer =
    "listen server on=host2 service=0x51\nconnect client on=host1 to=host2 service=0x51\n";

TEST(Roles, RefuseWhatHardwareCannotDoOrCheck) {
  const std::pair<const char*, const char*> cases[] = {
      {"link down host1:1", "'link down host1:1' needs the simulator"},
      {"reboot host2", "needs the simulator"},
      {"expect sm on=host0 state=MASTER", "needs the simulator"},
      {"pause host1", "needs the simulator"},
      {"expect event server CONNECT_REQUEST", "the peer's IDs cannot be seen"},
      {"expect state server.0 ESTABLISHED", "the peer's IDs cannot be seen"},
      {"expect no stale for=1s", "the peer's CM cannot be seen"},
      {"expect no mad SubnGet.PortInfo for=1s", "only CM messages"},
      {"expect no mad *.* for=1s", "only CM messages"},
      {"expect no mad REQ from=host0 for=1s", "nothing plays host0"},
      {"expect no mad REQ from=host2 to=host2 for=1s", "between this port and the peer"},
      {"drop REP from=host2", "needs from= to be this port's node"},
      {"drop RTU", "needs from= to be this port's node"},
      {"send REP from=host2 to=host1", "needs from= to be this port's node"},
      {"script host2", "only the node that this port plays"},
      {"disconnect server fails=FAILED_PRECONDITION", "fails= cannot be checked"},
      {"expect mad REP local_comm_id=$server.comm_id", "known only to the peer"},
      {"expect mad REP local_ca_guid=$host2.guid", "known only to the peer"},
      {"connect again on=host1 to=host2 service=1 qpn=0x80", "chooses its own QPNs"},
      {"connect again on=host1 to=host2 service=1 alt_to=host2", "one path to the peer"},
      {"connect all on=host1 to=* service=1", "'*' stands for more hosts"},
  };
  for (const auto& [line, cause] : cases) {
    const absl::StatusOr<Plan> plan = PlanOfText(absl::StrCat(kStarIsUp, kClientAndServer, line));
    ASSERT_TRUE(plan.ok()) << plan.status();
    const absl::Status refusal = Roles::Assign(*plan, {.local = "host1"}).status();
    EXPECT_TRUE(absl::IsInvalidArgument(refusal)) << line;
    EXPECT_THAT(std::string(refusal.message()),
                testing::AllOf(testing::StartsWith("t.weft:6: "), HasSubstr(cause)));
  }
}

class OnHardware : public testing::Test {
 protected:
  static mad::PortStatus RocePort() {
    mad::PortStatus port = test::ActivePort(Lid(2));
    port.lid = Lid();
    port.is_ethernet = true;
    port.gids = {Ip("fe80::1"), Ip("198.51.100.1"), Ip("192.0.2.1")};
    return port;
  }

  static Gid Ip(const char* text) { return *mad::ParseIpAddress(text); }

  // Each REQ that leaves gets a REJ from `source`.
  void RejectFrom(const char* source) {
    wire_.OnSend([this, source](const test::SentMad& sent) {
      const mad::Mad rej = mad::MakeMad(mad::MgmtClass::kCm, mad::Method::kSend, UMAD_CM_ATTR_REJ)
                               .Set(mad::kRej.remote_comm_id, sent.mad.Get(mad::kReq.local_comm_id))
                               .Set(mad::kRej.reason, 28);
      answer_ = loop_.After("", {}, [=, this] { wire_.Deliver(rej, {.grh = {{Ip(source)}}}); });
    });
  }

  std::string FailureOf(const std::string& lines) {
    const Plan plan = PlanOfText(kStarIsUp + lines).value();
    const RealPort real{
        .loop = loop_,
        .transport = wire_,
        .verbs = verbs_,
        .path = umad::RocePath(wire_.port(), Ip("192.0.2.2"), std::nullopt, IBV_MTU_1024).value(),
        .local_ip = Ip("192.0.2.1"),
        .peer_ip = Ip("192.0.2.2"),
        .interrupted = [this] { return interrupted_; }};
    const auto note = [this](const std::string& text) { notes_.push_back(text); };
    return ReplayOnHardware(plan, Roles::Assign(plan, {}).value(), real, {}, note).value().failure;
  }

  umad::EventLoop loop_;
  test::FakeTransport wire_{loop_, RocePort()};
  umad::MadeUpVerbs verbs_{1};
  mad::Timer answer_;
  std::vector<std::string> notes_;
  bool interrupted_ = false;
};

TEST_F(OnHardware, ThePeersMadsReachTheHistoryAndTheCm) {
  RejectFrom("192.0.2.2");
  EXPECT_EQ(FailureOf(absl::StrCat(kClientAndServer, "expect mad REJ from=host2 to=host1\n",
                                   "expect event client REJECTED reason=28")),
            "");
  EXPECT_THAT(notes_, testing::ElementsAre(HasSubstr("t.weft:2: left to the subnet: sm start"),
                                           HasSubstr("t.weft:3: checked only as far as"),
                                           HasSubstr("t.weft:4: left to the peer: listen")));
}

TEST_F(OnHardware, AThirdMachineIsNotTakenForThePeer) {
  RejectFrom("192.0.2.3");
  EXPECT_THAT(FailureOf(absl::StrCat(kClientAndServer, "expect mad REJ within=20ms")),
              HasSubstr("t.weft:6: expected REJ within 20ms; none came"));
}

TEST_F(OnHardware, FaultsActOnTheWireAndByTheWallClock) {
  const Time start = loop_.Now();
  EXPECT_EQ(FailureOf("drop RTU from=host1\nduplicate DREQ from=host1\n"
                      "rewrite DREQ from=host1 set.remote_qpn=7\ndelay DREQ from=host1 by=30ms\n"
                      "send RTU from=host1 to=host2\nsend DREQ from=host1 to=host2\nsleep 30ms"),
            "");
  ASSERT_EQ(wire_.sent().size(), 2U);
  for (const test::SentMad& sent : wire_.sent()) {
    EXPECT_EQ(sent.mad.Get(mad::kDreq.remote_qpn), Qpn(7));
    EXPECT_GE(sent.time - start, std::chrono::milliseconds(30));
  }
}

TEST_F(OnHardware, SendUsesTheRealAddressesAndRdmaCmsHeader) {
  EXPECT_EQ(FailureOf("send REQ from=host1 to=host2 service_id=0x01061144 local_comm_id=0x1234"),
            "");
  ASSERT_EQ(wire_.sent().size(), 1U);
  const auto& [req, to, timeout, time] = wire_.sent()[0];
  EXPECT_EQ(to.grh, (mad::Grh{.gid = Ip("192.0.2.2"), .gid_index = 2, .hop_limit = 64}));
  EXPECT_EQ(req.Get(mad::kReq.local_ca_guid), wire_.port().node_guid);
  EXPECT_EQ(req.Get(mad::kReq.primary_local_port_gid), Ip("192.0.2.1"));
  EXPECT_EQ(req.Get(mad::kReq.primary_remote_port_gid), Ip("192.0.2.2"));
  EXPECT_THAT(
      req.Get(mad::kReq.private_data).first(36),
      testing::ElementsAreArray({0, 0x40, 0x92, 0x34,                                        //
                                 0, 0,    0,    0,    0, 0, 0, 0, 0, 0, 0, 0, 192, 0, 2, 1,  //
                                 0, 0,    0,    0,    0, 0, 0, 0, 0, 0, 0, 0, 192, 0, 2, 2}));
}

TEST_F(OnHardware, AnInterruptedRunFailsAndWithdrawsItsRequest) {
  interrupted_ = true;
  EXPECT_EQ(FailureOf(absl::StrCat(kClientAndServer, "sleep 1min")), "t.weft:6: interrupted");
  ASSERT_EQ(wire_.sent().size(), 2U);
  EXPECT_EQ(cm::MessageOf(wire_.sent()[1].mad), cm::Message::kRej);
}

TEST_F(OnHardware, TheSubnetIsNotUpWhileThePortIsDown) {
  wire_.mutable_port().state = mad::PortState::kDown;
  EXPECT_THAT(FailureOf(kClientAndServer), HasSubstr("t.weft:3: expected the subnet to be up"));
}

}  // namespace
}  // namespace weft::scenarios
