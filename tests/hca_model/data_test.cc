#include <gmock/gmock.h>

#include <algorithm>

#include "fabric/data/data_plane.h"
#include "hca_model/host.h"
#include "hca_model/qp/qp_rules.h"
#include "sim/random.h"
#include "tests/fabric/rig.h"

namespace weft::test {
namespace {

using absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

constexpr uint8_t kAckTimeout = 8;  // 1.05 ms.

// A QP, and all that it has told its application.
struct End {
  explicit End(hca_model::Host& host, const mad::QpOptions& options = {})
      : qp(host.verbs().CreateQp(options).value()) {
    qp->set_completion_handler([this](const mad::Completion& one) { done.push_back(one); });
    qp->set_event_handler([this](ibv_event_type event) { events.push_back(event); });
  }

  void MoveTo(ibv_qp_state state, int mask = 0) {
    attributes.qp_state = state;
    EXPECT_OK(qp->Modify({attributes, IBV_QP_STATE | mask}));
  }

  void Connect(Lid lid, Qpn qpn) {
    attributes.ah_attr = {.dlid = lid.value(), .port_num = 1};
    attributes.dest_qp_num = qpn.value();
    MoveTo(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    MoveTo(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                            IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    MoveTo(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT |
                            IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT);
  }

  void OpenForDatagrams() {
    MoveTo(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
    MoveTo(IBV_QPS_RTR);
    MoveTo(IBV_QPS_RTS, IBV_QP_SQ_PSN);
  }

  std::vector<ibv_wc_status> statuses() const {
    std::vector<ibv_wc_status> all(done.size());
    std::transform(done.begin(), done.end(), all.begin(), [](auto& one) { return one.status; });
    return all;
  }

  // Its PSNs wrap after 16 packets.
  ibv_qp_attr attributes{.path_mtu = IBV_MTU_1024,
                         .rq_psn = 0xff'fff0,
                         .sq_psn = 0xff'fff0,
                         .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
                         .max_rd_atomic = 2,
                         .max_dest_rd_atomic = 2,
                         .min_rnr_timer = 14,
                         .port_num = 1,
                         .timeout = kAckTimeout,
                         .retry_cnt = 7,
                         .rnr_retry = 7};
  std::vector<mad::Completion> done;
  std::vector<ibv_event_type> events;
  std::unique_ptr<mad::QueuePair> qp;
};

struct DataRig : Rig {
  explicit DataRig(uint64_t seed = 1) : Rig(seed) { BringUp(); }

  void Connect() {
    client.Connect(kHost1Lid, server.qp->number());
    server.Connect(kHost0Lid, client.qp->number());
  }

  // Cuts the flows on it wherever they are.
  void FlapLinkBetweenSwitches() {
    fabric.LinkDown({kLeft, 3});
    fabric.LinkUp({kLeft, 3});
    for (const auto state : {mad::PortState::kArmed, mad::PortState::kActive}) {
      for (const Path& path : {Path{1}, Path{1, 3}}) {
        mad::PortInfo info = fabric.port({kLeft, 3}).info;
        info.Set(mad::kPortInfo.port_state, state)
            .Set(mad::kPortInfo.port_physical_state, mad::PhysicalState::kNoChange);
        EXPECT_OK(fabric.Transmit({kHost0, 1}, SetSmp(path, 3, info), mad::kDirectedAddress));
        Advance(20us);
      }
    }
    EXPECT_EQ(fabric.port({kRight, 3}).state(), mad::PortState::kActive);
  }

  hca_model::Host host0{fabric, kHost0};
  hca_model::Host host1{fabric, kHost1};
  End client{host0};
  End server{host1};
};

std::vector<uint8_t> RandomBytes(sim::Random& random, size_t count) {
  std::vector<uint8_t> bytes(count);
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random.Next());
  return bytes;
}

class DataTest : public ::testing::Test, public DataRig {};

// Each round writes a block, reads it back and sends a message, all posted at once.
TEST(RcPropertyTest, EveryMessageArrivesOnceAndInOrderWhateverBefallsItsPackets) {
  constexpr uint32_t kRounds = 6;
  constexpr uint32_t kBlock = 20'000;
  for (uint64_t seed = 1; seed <= 40; ++seed) {
    SCOPED_TRACE(seed);
    DataRig rig(seed);
    rig.Connect();
    using Fault = fabric::Fault;
    for (const auto target : {Fault::Target::kData, Fault::Target::kAck}) {
      for (const auto kind :
           {Fault::Kind::kDropped, Fault::Kind::kDuplicated, Fault::Kind::kDelayed}) {
        rig.fabric.AddFault(
            {.kind = kind,
             .target = target,
             .count = 2,
             .chance_per_million = 150'000,
             .delay = kind == Fault::Kind::kDelayed ? static_cast<int>(seed) * 40us : 0us});
      }
    }
    const auto memory = rig.host1.verbs().RegisterMemory(kRounds * kBlock).value();
    sim::Random random(seed);
    std::vector<std::vector<uint8_t>> blocks;
    for (uint32_t round = 0; round < kRounds; ++round) {
      const auto length = static_cast<uint32_t>(random.Between(0, kBlock));
      const std::vector<uint8_t>& block = blocks.emplace_back(RandomBytes(random, length));
      mad::RemoteMemory remote = memory->start();
      remote.address += uint64_t{round} * kBlock;
      EXPECT_OK(rig.client.qp->PostSend({round, IBV_WR_RDMA_WRITE, length, block, remote}));
      EXPECT_OK(rig.client.qp->PostSend({round, IBV_WR_RDMA_READ, length, {}, remote}));
      EXPECT_OK(rig.client.qp->PostSend({round, IBV_WR_SEND, length, block}));
    }
    rig.Advance(Duration(random.Below(30'000)));
    rig.FlapLinkBetweenSwitches();
    for (uint32_t round = 0; round <= kRounds; ++round) {
      EXPECT_OK(rig.server.qp->PostReceive({round, kBlock}));
      rig.Advance(Duration(random.Below(2'000'000)));
    }
    rig.Advance(1s);

    ASSERT_EQ(rig.client.statuses(), std::vector(size_t{3} * kRounds, IBV_WC_SUCCESS));
    ASSERT_EQ(rig.server.statuses(), std::vector(kRounds, IBV_WC_SUCCESS));
    for (size_t round = 0; round < kRounds; ++round) {
      EXPECT_TRUE(rig.client.done[3 * round + 1].payload == blocks[round]) << "read " << round;
      EXPECT_TRUE(rig.server.done[round].payload == blocks[round]) << "send " << round;
    }
    EXPECT_THAT(rig.server.events, ElementsAre(IBV_EVENT_COMM_EST));
    EXPECT_THAT(rig.fabric.data_plane().late_data(), IsEmpty());
    EXPECT_EQ(rig.queue.pending(), 0);
  }
}

TEST_F(DataTest, AMessageMayTakeFarLongerThanTheAckTimeout) {
  client.attributes.retry_cnt = 0;
  Connect();
  EXPECT_OK(client.qp->PostSend({.length = 100'000'000}));
  EXPECT_OK(client.qp->PostSend({.opcode = IBV_WR_RDMA_READ, .length = 100'000'000}));
  Advance(1s);
  EXPECT_THAT(client.statuses(), ElementsAre(IBV_WC_SUCCESS, IBV_WC_SUCCESS));
}

TEST_F(DataTest, WhenARouteGoesAndComesBackOnlyTheRestIsSent) {
  Connect();
  EXPECT_OK(client.qp->PostSend({.length = 40'960'000}));
  SetRoute({1}, kHost1Lid, fabric::kNoRoute);
  SetRoute({1}, kHost1Lid, 3);
  Advance(1s);
  EXPECT_THAT(client.statuses(), ElementsAre(IBV_WC_SUCCESS));
  // 40,000 packets, and a few that are SMPs or ask how far the responder has come.
  const uint64_t received = fabric.port({kHost1, 1}).counters.Get(fabric::Counter::kRcvPackets);
  EXPECT_GE(received, 40'000);
  EXPECT_LE(received, 40'010);
}

TEST_F(DataTest, APortThatBeginsToEnforcePartitionsCutsAFlow) {
  Connect();
  EXPECT_EQ(StatusOf(SetSmp({1}, 3 << 16, mad::PKeyTable())), 0);
  EXPECT_OK(client.qp->PostSend({.length = 400'000'000}));
  EXPECT_EQ(SetPort({1}, 3, mad::kPortInfo.partition_enforcement_outbound, true), 0);
  Advance(1s);
  EXPECT_THAT(client.statuses(), ElementsAre(IBV_WC_RETRY_EXC_ERR));
}

TEST_F(DataTest, RetriesEndAtTheTimeThatTheFormulaGives) {
  client.attributes.retry_cnt = 3;
  Connect();
  fabric.LinkDown({kHost1, 1});
  EXPECT_OK(client.qp->PostSend({.length = 1}));
  EXPECT_OK(client.qp->PostSend({.length = 1}));
  Advance(4 * IbTimeout(kAckTimeout) - 1ns);
  EXPECT_THAT(client.done, IsEmpty());
  Advance(1ns);
  EXPECT_THAT(client.statuses(), ElementsAre(IBV_WC_RETRY_EXC_ERR, IBV_WC_WR_FLUSH_ERR));
}

TEST_F(DataTest, RnrRetriesAreCountedAndTimedByTheResponder) {
  client.attributes.rnr_retry = 2;
  Connect();
  EXPECT_OK(client.qp->PostSend({.opcode = IBV_WR_SEND, .length = 1}));
  Advance(2 * 1280us);
  EXPECT_THAT(client.done, IsEmpty());
  Advance(10us);
  EXPECT_THAT(client.statuses(), ElementsAre(IBV_WC_RNR_RETRY_EXC_ERR));
}

TEST(RnrTimerTest, DecodesItsFiveBits) {
  for (const auto& [code, delay] : {std::pair(0, 655'360us),
                                    {1, 10us},
                                    {2, 20us},
                                    {3, 30us},
                                    {5, 60us},
                                    {12, 640us},
                                    {31, 491'520us}}) {
    EXPECT_EQ(hca_model::RnrDelay(code), delay) << code;
  }
}

TEST(RcAccessTest, AViolationEndsBothQps) {
  struct Case {
    ibv_wr_opcode opcode;
    unsigned flags;
    uint64_t offset;
    uint32_t key_change;
  };
  constexpr unsigned kBoth = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
  for (const Case& one :
       {Case{IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_READ, 0, 0},
        Case{IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_WRITE, 0, 0}, Case{IBV_WR_RDMA_WRITE, kBoth, 1, 0},
        Case{IBV_WR_RDMA_READ, kBoth, UINT64_MAX, 0}, Case{IBV_WR_RDMA_WRITE, kBoth, 0, 1}}) {
    DataRig rig;
    rig.server.attributes.qp_access_flags = one.flags;
    rig.Connect();
    const auto memory = rig.host1.verbs().RegisterMemory(8).value();
    const mad::RemoteMemory remote{memory->start().address + one.offset,
                                   memory->start().r_key + one.key_change};
    EXPECT_OK(rig.client.qp->PostSend({.opcode = one.opcode, .length = 8, .remote = remote}));
    rig.Advance();
    EXPECT_THAT(rig.client.statuses(), ElementsAre(IBV_WC_REM_ACCESS_ERR));
    EXPECT_THAT(rig.server.events, ElementsAre(IBV_EVENT_COMM_EST, IBV_EVENT_QP_ACCESS_ERR));
    EXPECT_EQ(rig.server.qp->state(), IBV_QPS_ERR);
  }
}

TEST_F(DataTest, AWrongPKeyIsCountedAndNeverAnswered) {
  client.attributes.pkey_index = 1;
  client.attributes.retry_cnt = 1;
  Connect();
  EXPECT_OK(client.qp->PostSend({.length = 1}));
  Advance(1s);
  EXPECT_THAT(client.statuses(), ElementsAre(IBV_WC_RETRY_EXC_ERR));
  EXPECT_EQ(fabric.port({kHost1, 1}).info.Get(mad::kPortInfo.p_key_violations), 2);
}

TEST_F(DataTest, SqdFinishesWhatWasBegunAndHoldsTheRest) {
  Connect();
  for (int i = 0; i < 2; ++i) EXPECT_OK(client.qp->PostSend({.length = 10'000}));
  client.attributes.en_sqd_async_notify = 1;
  client.MoveTo(IBV_QPS_SQD, IBV_QP_EN_SQD_ASYNC_NOTIFY);
  Advance(1s);
  EXPECT_EQ(client.done.size(), 1);
  EXPECT_THAT(client.events, ElementsAre(IBV_EVENT_SQ_DRAINED));
  client.MoveTo(IBV_QPS_RTS);
  Advance();
  EXPECT_THAT(client.statuses(), ElementsAre(IBV_WC_SUCCESS, IBV_WC_SUCCESS));
}

TEST_F(DataTest, RefusesWhatItsStateTypeOrDepthDoesNotAllow) {
  End shallow(host0, {.send_queue_depth = 1, .receive_queue_depth = 1});
  mad::QueuePair& qp = *shallow.qp;
  EXPECT_THAT(qp.PostSend({}), FailsWith(StatusCode::kFailedPrecondition, "RESET"));
  EXPECT_THAT(qp.PostReceive({}), FailsWith(StatusCode::kFailedPrecondition, "RESET"));
  shallow.Connect(kHost1Lid, server.qp->number());
  for (const mad::SendRequest& wrong :
       std::vector<mad::SendRequest>{{.opcode = IBV_WR_ATOMIC_CMP_AND_SWP},
                                     {.length = mad::kLongestMessage + 1},
                                     {.length = 2, .payload = {1}},
                                     {.to = mad::Address()}}) {
    EXPECT_EQ(qp.PostSend(wrong).code(), StatusCode::kInvalidArgument);
  }
  EXPECT_OK(qp.PostSend({}));
  EXPECT_OK(qp.PostReceive({}));
  EXPECT_THAT(qp.PostSend({}), FailsWith(StatusCode::kResourceExhausted, "send queue"));
  EXPECT_THAT(qp.PostReceive({}), FailsWith(StatusCode::kResourceExhausted, "receive queue"));
}

TEST_F(DataTest, APausedHostCarriesDataAndAHandlerMayDestroyItsQp) {
  Connect();
  int calls = 0;
  client.qp->set_completion_handler([&](const mad::Completion&) {
    client.qp.reset();
    ++calls;
  });
  for (const uint32_t length : {1U, 1U, mad::kLongestMessage}) {
    EXPECT_OK(client.qp->PostSend({.length = length}));
  }
  host0.Pause();
  host1.Pause();
  Advance();
  EXPECT_EQ(calls, 0);
  host0.Resume();
  EXPECT_EQ(calls, 1);
  Advance();
  EXPECT_EQ(queue.pending(), 0);
}

TEST_F(DataTest, MulticastReachesTheAttachedQpsThatTheTablesLeadTo) {
  const Gid mgid{0xff12'401b'ffff'0000, Guid(1)};
  for (const Path& path : {Path{1}, Path{1, 3}}) {
    mad::MulticastForwardingTable block;
    block.bytes[1] = 0b1010;  // Ports 1 and 3, so not host2.
    EXPECT_EQ(StatusOf(SetSmp(path, 0, block)), 0);
  }
  hca_model::Host host2(fabric, kHost2);
  const mad::QpOptions ud{.type = IBV_QPT_UD};
  End sender(host0, ud);
  End member(host1, ud);
  End detached(host1, ud);
  End unreached(host2, ud);
  for (End* end : {&sender, &member, &detached, &unreached}) {
    end->OpenForDatagrams();
    EXPECT_OK(end->qp->AttachMulticast(mgid, kFirstMulticastLid));
    for (int i = 0; i < 2; ++i) EXPECT_OK(end->qp->PostReceive({.length = 8}));
  }
  EXPECT_OK(detached.qp->DetachMulticast(mgid, kFirstMulticastLid));
  const mad::Address group{
      .lid = kFirstMulticastLid, .qpn = mad::kMulticastQpn, .grh = mad::Grh{mgid}};
  EXPECT_OK(
      sender.qp->PostSend({.opcode = IBV_WR_SEND, .length = 2, .payload = {4, 2}, .to = group}));
  Advance();

  ASSERT_EQ(member.done.size(), 1);
  EXPECT_THAT(member.done[0].payload, ElementsAre(4, 2));
  const mad::Address from = member.done[0].from.value_or(mad::Address());
  EXPECT_EQ(from.lid, kHost0Lid);
  EXPECT_EQ(from.qpn, sender.qp->number());
  EXPECT_EQ(sender.done.size(), 2);  // Its send, and its own copy.
  EXPECT_THAT(detached.done, IsEmpty());
  EXPECT_THAT(unreached.done, IsEmpty());
  EXPECT_EQ(fabric.port({kRight, 3}).counters.Get(fabric::Counter::kMulticastRcvPackets), 1);
}

}  // namespace
}  // namespace weft::test
