// Timers, stale connections, paths and listeners.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "tests/cm/rig.h"
#include "tests/support/status.h"

namespace weft::cm {
namespace {

using mad::kRej;
using mad::kReq;
using mad::StaleConnection;
using testing::ElementsAre;

TEST(Timers, AckTimeoutFollowsTheFormula) {
  EXPECT_EQ(AckTimeout(18, 15), 19);
  EXPECT_EQ(AckTimeout(14, 15), 16);
  EXPECT_EQ(AckTimeout(13, 15), 16);
  EXPECT_EQ(AckTimeout(15, 15), 17);
  EXPECT_EQ(AckTimeout(12, 15), 15);
  EXPECT_EQ(AckTimeout(63, 31), 31);
}

TEST(Timers, RetriesEndAtTheExactTime) {
  const Duration active = 2 * IbTimeout(18) + IbTimeout(20);
  const Duration after_mra = IbTimeout(24) + IbTimeout(19);
  const struct {
    std::string stage;
    Duration wait;
    std::string end;
  } cases[] = {{"REQ_SENT", active, "IDLE"},
               {"REP_SENT", IbTimeout(20), "IDLE"},
               {"MRA_REQ_RCVD", after_mra, "IDLE"},
               {"MRA_REP_RCVD", after_mra, "IDLE"},
               {"DREQ_SENT", active, "TIMEWAIT"},
               {"SIDR_REQ_SENT", active, "IDLE"},
               {"ESTABLISHED/LAP_SENT", active, "ESTABLISHED/IDLE"}};
  for (const auto& [stage, wait, end] : cases) {
    SCOPED_TRACE(stage);
    Rig rig;
    rig.Reach(stage);
    EXPECT_EQ(rig.id->pending_timer()->due, Time(wait));
    rig.env.Advance(16 * wait - Duration(1));
    EXPECT_EQ(rig.port.TakeSent().size(), 15);
    EXPECT_EQ(rig.stage(), stage);
    rig.env.Advance(Duration(1));
    EXPECT_EQ(rig.stage(), end);
    EXPECT_EQ(rig.TakeSent(), "");
    EXPECT_THAT(rig.events, ElementsAre(IdEvent::Kind::kTimedOut));
  }
}

TEST(Timers, SecondMraExtendsNothing) {
  Rig rig;
  rig.Reach("MRA_REQ_RCVD");
  const Time due = rig.id->pending_timer()->due;
  rig.env.Advance(std::chrono::seconds(1));
  rig.Deliver(rig.FromPeer(Message::kMra).Set(mad::kMra.message_mraed, 0));
  EXPECT_EQ(rig.id->pending_timer()->due, due);
  EXPECT_EQ(rig.manager->counters().of(Message::kMra).duplicates, 1);
}

TEST(Timers, TimewaitTakesTheAckDelayOfTheRep) {
  Rig rig;
  rig.Reach("REQ_SENT");
  rig.Deliver(rig.FromPeer(Message::kRep).Set(mad::kRep.target_ack_delay, 22));
  rig.Deliver(rig.FromPeer(Message::kRej));
  rig.env.Advance(IbTimeout(22) - Duration(1));
  EXPECT_EQ(rig.stage(), "TIMEWAIT");
  rig.env.Advance(Duration(1));
  EXPECT_EQ(rig.stage(), "IDLE");
  EXPECT_EQ(rig.events.back(), IdEvent::Kind::kTimewaitExit);
}

TEST(Duplicates, GetAnMraOnlyIfArmed) {
  Rig rig;
  ASSERT_OK(rig.manager->SetOptions({.mra_on_duplicate = 24}));
  rig.Reach("REP_RCVD");
  rig.Deliver(rig.FromPeer(Message::kRep));
  EXPECT_EQ(rig.stage(), "MRA_REP_SENT");
  EXPECT_EQ(rig.port.sent().at(0).mad.Get(mad::kMra.message_mraed), 1);
  EXPECT_EQ(rig.port.sent().at(0).mad.Get(mad::kMra.service_timeout), 24);
}

TEST(Duplicates, GetTheSamePrivateData) {
  Rig rig;
  rig.Reach("REP_RCVD");
  ASSERT_OK(rig.Call("rtu", {1, 2, 3}));
  rig.Deliver(rig.FromPeer(Message::kRep));
  EXPECT_EQ(PrivateDataOf(rig.port.sent().at(1).mad), PrivateDataOf(rig.port.sent().at(0).mad));
  const Counters::PerMessage rtu = rig.manager->counters().of(Message::kRtu);
  EXPECT_EQ(std::pair(rtu.sent, rtu.retried), std::pair(uint64_t{2}, uint64_t{1}));
}

TEST(Stale, ReqWithAHeldQpnIsRejectedBeforeAnyListenerIsSought) {
  Rig rig;
  rig.Reach("ESTABLISHED/UNINIT");
  rig.Deliver(rig.FromPeer(Message::kReq).Set(kReq.local_comm_id, CommId(9)));
  EXPECT_EQ(rig.TakeSent(), "REJ10 DREQ");
  EXPECT_EQ(rig.stage(), "DREQ_SENT");
  EXPECT_EQ(rig.manager->census(), (Census{.ids = 1, .table_entries = 2}));
  const StaleConnection stale = rig.env.EventsOf<StaleConnection>().at(0);
  EXPECT_EQ(stale.identifier, StaleConnection::Identifier::kQpn);
  EXPECT_EQ(stale.old_id, rig.id->local_comm_id());
  EXPECT_EQ(stale.old_state, "ESTABLISHED");
  EXPECT_EQ(stale.timewait_left, IbTimeout(19));
}

// Leaves the old ID in `others`, and a new one in REQ_SENT.
void StartSecondAttempt(Rig& rig) {
  rig.others.push_back(std::exchange(rig.id, rig.manager->CreateId(rig)));
  rig.Reach("REQ_SENT");
}

TEST(Stale, RepWithAHeldCommIdIsDroppedAndReported) {
  Rig rig;
  rig.Reach("ESTABLISHED/UNINIT");
  StartSecondAttempt(rig);
  rig.Deliver(rig.FromPeer(Message::kRep).Set(mad::kRep.local_qpn, Qpn(0x78)));
  EXPECT_EQ(rig.TakeSent(), "");
  EXPECT_EQ(rig.stage(), "REQ_SENT");
  EXPECT_EQ(rig.others[0]->state(), State::kEstablished);
  EXPECT_EQ(rig.env.EventsOf<StaleConnection>().at(0).identifier,
            StaleConnection::Identifier::kCommId);
}

TEST(Stale, KeptKeysOutliveTheirIdUntilTimewaitEnds) {
  Rig rig;
  ASSERT_OK(rig.manager->SetOptions({.timewait_keys = TimewaitKeys::kKeep}));
  rig.Reach("TIMEWAIT");
  rig.id->Destroy();
  StartSecondAttempt(rig);
  rig.env.Advance(std::chrono::seconds(1));
  const mad::Mad rep = rig.FromPeer(Message::kRep).Set(mad::kRep.local_comm_id, CommId(9));
  rig.Deliver(rep);
  EXPECT_EQ(rig.port.sent().at(0).mad.Get(kRej.message_rejected), 1);
  rig.Deliver(rig.FromPeer(Message::kReq));
  EXPECT_EQ(rig.TakeSent(), "REJ10 REJ10");
  EXPECT_TRUE(rig.events.empty());
  const Duration left = rig.env.EventsOf<StaleConnection>().at(0).timewait_left;
  EXPECT_EQ(left, IbTimeout(19) - std::chrono::seconds(1));
  rig.env.Advance(left);
  rig.Deliver(rep);
  EXPECT_EQ(rig.stage(), "REP_RCVD");
  EXPECT_EQ(rig.Drain(), Census{});
}

TEST(PeerToPeer, OnOneAdapterTheGreaterQpnStaysActive) {
  for (const auto& [qpn, stage] : {std::pair(0x3f, "REQ_SENT"), {0x41, "REQ_RCVD"}}) {
    Rig rig;
    ASSERT_OK(rig.id->SendReq({.service = kService,
                               .path = PathBetween(kOurLid, kPeerLid),
                               .qp = {.qpn = kOurQpn},
                               .peer_to_peer = true}));
    rig.Deliver(rig.FromPeer(Message::kReq)
                    .Set(kReq.local_ca_guid, rig.port.port().node_guid)
                    .Set(kReq.local_qpn, Qpn(qpn)));
    EXPECT_EQ(rig.stage(), stage);
    EXPECT_EQ(rig.TakeSent(), "REQ");
    EXPECT_EQ(rig.Drain(), Census{});
  }
}

TEST(Requests, ThatCannotBeUsedGetOneRejAtTheirSource) {
  Rig rig;
  rig.Reach("LISTEN");
  const auto req = [&rig] { return rig.FromPeer(Message::kReq); };
  const std::pair<mad::Mad, int> cases[] = {
      {req().Set(kReq.primary_remote_port_gid, Gid{1, Guid(1)}), 12},
      {req().Set(kReq.partition_key, PKey(0x8001)), 12},
      {req().Set(kReq.alternate_local_port_lid, Lid(7)), 18},
      {req().Set(kReq.transport_service_type, 3), 9},
      {req().Set(kReq.path_packet_payload_mtu, 6), 26}};
  for (const auto& [bad, reason] : cases) {
    SCOPED_TRACE(reason);
    rig.Deliver(bad, Lid(99));
    const std::vector<test::SentMad> sent = rig.port.TakeSent();
    ASSERT_EQ(sent.size(), 1);
    const mad::Mad& rej = sent[0].mad;
    EXPECT_EQ(sent[0].to.lid, Lid(99));
    EXPECT_EQ(rej.Get(kRej.reason), reason);
    EXPECT_EQ(rej.Get(kRej.local_comm_id), CommId(0));
    EXPECT_THAT(mad::ByteSpan(&rej.bytes[28], 4), ElementsAre(1, 2, 3, 4));
    if (reason != 12 && reason != 18) continue;
    EXPECT_EQ(rej.Get(kRej.reject_info_length), 16);
    EXPECT_EQ(mad::ReadGid(rej.Get(kRej.ari).data()), rig.port.port().gids[0]);
  }
  EXPECT_TRUE(rig.events.empty());
  EXPECT_EQ(rig.manager->census(), (Census{.ids = 1, .table_entries = 1}));
}

TEST(Requests, ThatAreMalformedOrHaveNoWayBackAreDropped) {
  Rig rig;
  rig.Reach("LISTEN");
  rig.Deliver(rig.FromPeer(Message::kReq).Set(kReq.local_comm_id, CommId(0)));
  rig.Deliver(rig.FromPeer(Message::kReq).Set(mad::kHeader.base_version, 2));
  rig.Deliver(rig.FromPeer(Message::kReq).Set(mad::kHeader.attribute_id, 0x1b));
  rig.Deliver(rig.FromPeer(Message::kReq), Lid(0));
  EXPECT_EQ(rig.TakeSent(), "");
  EXPECT_TRUE(rig.events.empty());
}

TEST(Listeners, MayNotOverlap) {
  Rig rig;
  const auto listen = [&rig](uint64_t service, uint64_t mask) {
    Id& id = *rig.others.emplace_back(rig.manager->CreateId(rig));
    return id.Listen({.service = ServiceId(service), .service_mask = mask}).code();
  };
  EXPECT_EQ(listen(0x50, ~uint64_t{0xf}), absl::StatusCode::kOk);
  EXPECT_EQ(listen(0x5f, ~uint64_t{0}), absl::StatusCode::kAlreadyExists);
  EXPECT_EQ(listen(0x00, ~uint64_t{0xff}), absl::StatusCode::kAlreadyExists);
  EXPECT_EQ(listen(0x60, ~uint64_t{0}), absl::StatusCode::kOk);
  rig.Deliver(rig.FromPeer(Message::kReq));
  EXPECT_EQ(rig.others.back()->state(), State::kReqRcvd);
}

TEST(Paths, MigrationMovesTheDreqToTheOtherPort) {
  Rig rig;
  rig.Reach("ESTABLISHED/IDLE");
  EXPECT_EQ(rig.id->QpChangeForAlternatePath()->attributes.alt_ah_attr.dlid, 13);
  ASSERT_OK(rig.Call("path_mig"));
  ASSERT_OK(rig.Call("dreq"));
  EXPECT_EQ(rig.TakeSent(), "");
  EXPECT_EQ(rig.second_port.sent().at(0).to.lid, Lid(13));
}

TEST(Paths, MustAgreeAndStartAtAnActivePort) {
  Rig rig;
  const mad::PathRecord path = PathBetween(kOurLid, kPeerLid);
  EXPECT_THAT(rig.manager->CheckPaths(path, mad::PathRecord(path).Set(mad::kPathRecord.mtu, 1)),
              test::FailsWith(absl::StatusCode::kInvalidArgument, "differ"));
  EXPECT_THAT(rig.manager->CheckPaths(PathBetween(Lid(9), kPeerLid), std::nullopt),
              test::FailsWith(absl::StatusCode::kInvalidArgument, "no local port"));
  rig.port.mutable_port().state = mad::PortState::kDown;
  EXPECT_EQ(rig.Call("req").code(), absl::StatusCode::kUnavailable);
}

TEST(Sends, ThatFindTheirTidBusyFollowInOrder) {
  Rig rig;
  rig.Reach("REP_RCVD");
  rig.port.FailSends(absl::AlreadyExistsError("busy"), 3);
  ASSERT_OK(rig.Call("rtu"));
  ASSERT_OK(rig.Call("dreq"));
  rig.env.Advance(std::chrono::milliseconds(1));
  EXPECT_EQ(rig.TakeSent(), "RTU DREQ");
}

TEST(Sends, DrepThatFailsIsRepairedByTheNextDreq) {
  Rig rig;
  rig.Reach("DREQ_RCVD");
  rig.port.FailSends(absl::InternalError("no memory"));
  ASSERT_OK(rig.Call("drep"));
  rig.Deliver(rig.FromPeer(Message::kDreq));
  EXPECT_EQ(rig.TakeSent(), "DREP");
}

TEST(CommIds, SkipZero) {
  struct UnluckyEnv : test::FakeEnv {
    uint64_t Seed(absl::string_view /*purpose*/) const override { return 0; }
  } env;
  Rig observer;
  test::FakeTransport port(env);
  const auto manager = ConnectionManager::Create(env, {&port}, {}).value();
  EXPECT_EQ(manager->CreateId(observer)->local_comm_id(), CommId(1));
  EXPECT_EQ(manager->CreateId(observer)->local_comm_id(), CommId(2));
}

TEST(ManagerOptions, MustFitTheirFields) {
  Rig rig;
  EXPECT_FALSE(rig.manager->SetOptions({.retries = 16}).ok());
  EXPECT_FALSE(rig.manager->SetOptions({.response_timeout = 32}).ok());
  EXPECT_EQ(rig.manager->options().retries, 15);
}

}  // namespace
}  // namespace weft::cm
