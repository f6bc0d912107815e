// What programs use of the adapter, and mad::Verbs does not show.
#include <gmock/gmock.h>

#include <cstring>
#include <deque>

#include "hca_model/host.h"
#include "hca_model/qp/qp.h"
#include "tests/fabric/rig.h"

namespace weft::test {
namespace {

using hca_model::SendWork;
using ::testing::ElementsAre;
using Statuses = std::vector<ibv_wc_status>;

constexpr unsigned kAllAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC |
                                IBV_ACCESS_MW_BIND;
constexpr uint32_t kMemorySize = 4096;

struct PlainMemory final : hca_model::AddressSpace {
  bool Read(uint64_t address, absl::Span<uint8_t> to) override {
    std::memcpy(to.data(), &bytes.at(address), to.size());
    return true;
  }
  void Write(uint64_t address, absl::Span<const uint8_t> from) override {
    std::memcpy(&bytes.at(address), from.data(), from.size());
  }

  std::string bytes = std::string(kMemorySize, '\0');
};

// A program with one QP, one completion queue, and all its memory registered under `key`.
struct VerbsUser final : hca_model::Qp::Owner, hca_model::CompletionQueue, hca_model::ReceiveQueue {
  VerbsUser(hca_model::Host& host, ibv_qp_type type, bool shares_receives)
      : ReceiveQueue(host.adapter().keys().NewDomain()),
        keys(host.adapter().keys()),
        qp(host.adapter(), {type, domain(), *this, *this, *this, *this, shares_receives},
           *host.adapter().TakeNumber()) {}

  uint32_t Register(unsigned access, uint64_t length = kMemorySize) {
    return *keys.Register(
        {.domain = domain(), .space = memory, .length = length, .access = access});
  }

  void ConnectTo(Lid lid, Qpn peer) {
    const bool is_rc = qp.type() == IBV_QPT_RC;
    ibv_qp_attr attributes{.path_mtu = IBV_MTU_256,
                           .dest_qp_num = peer.value(),
                           .qp_access_flags = kAllAccess,
                           .ah_attr = {.dlid = lid.value(), .port_num = 1},
                           .max_rd_atomic = 4,
                           .max_dest_rd_atomic = 4,
                           .min_rnr_timer = 1,
                           .port_num = 1,
                           .timeout = 4,
                           .retry_cnt = 7};
    const auto move = [&](ibv_qp_state state, int mask, int only_for_rc) {
      attributes.qp_state = state;
      EXPECT_OK(qp.Modify({attributes, IBV_QP_STATE | mask | (is_rc ? only_for_rc : 0)}));
    };
    move(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS, 0);
    move(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
         IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    move(IBV_QPS_RTS, IBV_QP_SQ_PSN,
         IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT);
  }

  void Post(SendWork work, unsigned flags = IBV_SEND_SIGNALED) {
    work.flags = flags;
    work.length = hca_model::LengthOf(work.buffers);
    ASSERT_OK(qp.PrepareToSend());
    qp.PostSend(std::move(work));
  }
  void Receive(const hca_model::ScatterList& buffers) {
    receives.push_back({receives.size(), hca_model::LengthOf(buffers), buffers});
  }

  uint64_t WordAt(size_t address) const {
    uint64_t word = 0;
    std::memcpy(&word, &memory->bytes[address], sizeof(word));
    return word;
  }

  void OnEvent(ibv_event_type event) override {
    if (event != IBV_EVENT_COMM_EST) events.push_back(event);
  }
  void OnSendsRetired(uint32_t count) override { retired += count; }
  bool Store(hca_model::WorkCompletion completion) override {
    if (done.size() == room) return false;
    statuses.push_back(completion.status);
    done.push_back(std::move(completion));
    return true;
  }
  void OnNotify() override { ++notices; }
  void OnOverrun() override { events.push_back(IBV_EVENT_CQ_ERR); }
  uint32_t posted() const override { return receives.size(); }
  hca_model::ReceiveWork Pop() override {
    hca_model::ReceiveWork oldest = std::move(receives.front());
    receives.pop_front();
    return oldest;
  }
  void OnLimitReached() override { events.push_back(IBV_EVENT_SRQ_LIMIT_REACHED); }

  hca_model::KeyTable& keys;
  std::shared_ptr<PlainMemory> memory = std::make_shared<PlainMemory>();
  uint32_t key = Register(kAllAccess);
  std::deque<hca_model::ReceiveWork> receives;
  size_t room = 100;
  std::vector<hca_model::WorkCompletion> done;
  Statuses statuses;
  std::vector<ibv_event_type> events;
  uint32_t retired = 0;
  int notices = 0;
  hca_model::Qp qp;
};

struct DeviceRig : Rig {
  explicit DeviceRig(ibv_qp_type type = IBV_QPT_RC, bool shares_receives = false)
      : a(host0, type, false), b(host1, type, shares_receives) {
    BringUp();
    a.ConnectTo(kHost1Lid, b.qp.number());
    b.ConnectTo(kHost0Lid, a.qp.number());
    a.memory->bytes.replace(0, 10, "0123456789");
  }

  // Of the first `length` bytes of `a`, with the start of `b` for its target.
  SendWork Work(ibv_wr_opcode opcode, uint32_t length = 8) const {
    return {
        .opcode = opcode, .buffers = {{0, length, a.key}}, .remote = mad::RemoteMemory{0, b.key}};
  }

  hca_model::Host host0{fabric, kHost0};
  hca_model::Host host1{fabric, kHost1};
  VerbsUser a;
  VerbsUser b;
};

class DeviceTest : public ::testing::Test, public DeviceRig {};

TEST_F(DeviceTest, ASendIsGatheredAndScatteredWithItsImmediateData) {
  b.Receive({{100, 3, b.key}, {0, 0, 0}, {200, 50, b.key}});
  a.Post(
      {.opcode = IBV_WR_SEND_WITH_IMM, .buffers = {{8, 2, a.key}, {0, 4, a.key}}, .immediate = 7});
  Advance();
  EXPECT_EQ(b.memory->bytes.substr(100, 4), std::string("890") + '\0');
  EXPECT_EQ(b.memory->bytes.substr(200, 4), std::string("123") + '\0');
  ASSERT_EQ(b.statuses, Statuses{IBV_WC_SUCCESS});
  EXPECT_EQ(b.done[0].length, 6);
  EXPECT_EQ(b.done[0].immediate, 7);
}

TEST_F(DeviceTest, UnsignalledSendsKeepTheirPlacesUntilALaterOneCompletes) {
  a.Post(Work(IBV_WR_RDMA_WRITE), 0);
  a.Post(Work(IBV_WR_RDMA_WRITE), 0);
  Advance();
  EXPECT_EQ(b.WordAt(0), a.WordAt(0));
  EXPECT_EQ(a.retired, 0);
  a.Post(Work(IBV_WR_RDMA_WRITE));
  Advance();
  EXPECT_EQ(a.statuses, Statuses{IBV_WC_SUCCESS});
  EXPECT_EQ(a.retired, 3);
}

TEST(DeviceFenceTest, OnlyAFencedSendWaitsForTheReadBeforeIt) {
  for (const unsigned fence : {0U, unsigned{IBV_SEND_FENCE}}) {
    DeviceRig rig;
    rig.b.memory->bytes.replace(0, 8, "fetched!");
    rig.b.Receive({{100, 8, rig.b.key}});
    rig.a.Post(rig.Work(IBV_WR_RDMA_READ));
    rig.a.Post(rig.Work(IBV_WR_SEND), fence);
    rig.Advance();
    EXPECT_EQ(rig.b.memory->bytes.substr(100, 8), fence != 0 ? "fetched!" : "01234567");
  }
}

TEST_F(DeviceTest, AnAtomicWhoseAnswerIsLostIsNotDoneAgain) {
  fabric.AddFault({.kind = fabric::Fault::Kind::kDropped,
                   .target = fabric::Fault::Target::kData,
                   .match = {.from = kHost1},
                   .count = 1});
  SendWork add = Work(IBV_WR_ATOMIC_FETCH_AND_ADD);
  add.swap_or_add = 5;
  SendWork swap = Work(IBV_WR_ATOMIC_CMP_AND_SWP);
  swap.compare = 5;
  swap.swap_or_add = 9;
  for (const SendWork& work : {add, swap, swap}) a.Post(work);
  Advance();
  EXPECT_EQ(All<mad::DataLost>().size(), 1);
  EXPECT_EQ(a.statuses, Statuses(3, IBV_WC_SUCCESS));
  EXPECT_EQ(b.WordAt(0), 9);
  EXPECT_EQ(a.WordAt(0), 9);
}

TEST(DeviceErrorTest, ABadRequestFailsAsTheSpecificationSaysAndTouchesNoMemory) {
  struct Case {
    const char* name;
    ibv_wr_opcode opcode;
    ibv_wc_status status;
    void (*spoil)(DeviceRig& rig, SendWork& work);
  };
  const std::vector<Case> cases = {
      {"no such L_Key", IBV_WR_RDMA_WRITE, IBV_WC_LOC_PROT_ERR,
       [](auto& /*rig*/, auto& work) { ++work.buffers[0].lkey; }},
      {"past its own region", IBV_WR_RDMA_WRITE, IBV_WC_LOC_PROT_ERR,
       [](auto& /*rig*/, auto& work) { work.buffers[0].addr = kMemorySize - 7; }},
      {"read into a region without local writes", IBV_WR_RDMA_READ, IBV_WC_LOC_PROT_ERR,
       [](auto& rig, auto& work) { work.buffers[0].lkey = rig.a.Register(0); }},
      {"R_Key of another domain", IBV_WR_RDMA_WRITE, IBV_WC_REM_ACCESS_ERR,
       [](auto& rig, auto& work) {
         work.remote->r_key =
             *rig.b.keys.Register({rig.b.keys.NewDomain(), rig.b.memory, 0, 0, 8, kAllAccess});
       }},
      {"R_Key that was freed", IBV_WR_RDMA_WRITE, IBV_WC_REM_ACCESS_ERR,
       [](auto& rig, auto& /*work*/) { EXPECT_OK(rig.b.keys.Free(rig.b.key)); }},
      {"one byte too many", IBV_WR_RDMA_WRITE, IBV_WC_REM_ACCESS_ERR,
       [](auto& rig, auto& work) { work.remote->r_key = rig.b.Register(kAllAccess, 7); }},
      {"address that wraps", IBV_WR_RDMA_READ, IBV_WC_REM_ACCESS_ERR,
       [](auto& /*rig*/, auto& work) { work.remote->address = UINT64_MAX - 3; }},
      {"write to a region for reading", IBV_WR_RDMA_WRITE, IBV_WC_REM_ACCESS_ERR,
       [](auto& rig, auto& work) { work.remote->r_key = rig.b.Register(IBV_ACCESS_REMOTE_READ); }},
      {"atomic without the right", IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WC_REM_ACCESS_ERR,
       [](auto& rig, auto& work) {
         work.remote->r_key = rig.b.Register(kAllAccess & ~IBV_ACCESS_REMOTE_ATOMIC);
       }},
      {"misaligned atomic", IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WC_REM_INV_REQ_ERR,
       [](auto& /*rig*/, auto& work) { work.remote->address = 4; }},
      {"receive that is too short", IBV_WR_SEND, IBV_WC_REM_INV_REQ_ERR,
       [](auto& rig, auto& /*work*/) {
         rig.b.Receive({{0, 7, rig.b.key}});
       }},
      {"receive with a bad key", IBV_WR_SEND, IBV_WC_REM_OP_ERR,
       [](auto& rig, auto& /*work*/) {
         rig.b.Receive({{0, 8, rig.b.key + 1}});
       }},
      {"no receive", IBV_WR_SEND, IBV_WC_RNR_RETRY_EXC_ERR, [](auto& /*rig*/, auto& /*work*/) {}},
  };
  for (const Case& one : cases) {
    SCOPED_TRACE(one.name);
    DeviceRig rig;
    SendWork work = rig.Work(one.opcode);
    work.swap_or_add = 1;
    one.spoil(rig, work);
    rig.a.Post(work, 0);
    rig.a.Post(rig.Work(IBV_WR_RDMA_READ), 0);
    rig.Advance();
    EXPECT_EQ(rig.a.statuses, (Statuses{one.status, IBV_WC_WR_FLUSH_ERR}));
    EXPECT_EQ(rig.a.qp.state(), IBV_QPS_ERR);
    EXPECT_TRUE(rig.b.memory->bytes == std::string(kMemorySize, '\0'));
    EXPECT_EQ(rig.a.memory->bytes.substr(0, 10), "0123456789");
  }
}

TEST_F(DeviceTest, AWindowOpensOnlyItsRangeAndOnlyUntilItIsInvalidated) {
  const uint32_t window = *b.keys.AllocateWindow(b.domain(), IBV_MW_TYPE_2);
  b.Post({.opcode = IBV_WR_BIND_MW,
          .binding = {window, window + 1, b.key, 64, 8, IBV_ACCESS_REMOTE_WRITE}});
  EXPECT_FALSE(b.keys.Free(b.key).ok());
  EXPECT_FALSE(b.keys.Find(window + 1, b.qp.key_user(), 65, 8, IBV_ACCESS_REMOTE_WRITE));
  SendWork write = Work(IBV_WR_RDMA_WRITE);
  write.remote = {64, window + 1};
  b.Receive({});
  a.Post(write);
  a.Post({.opcode = IBV_WR_SEND_WITH_INV, .key_to_invalidate = window + 1});
  a.Post(write);
  Advance();
  EXPECT_EQ(a.statuses, (Statuses{IBV_WC_SUCCESS, IBV_WC_SUCCESS, IBV_WC_REM_ACCESS_ERR}));
  EXPECT_EQ(b.WordAt(64), a.WordAt(0));
  EXPECT_OK(b.keys.Free(b.key));
}

TEST_F(DeviceTest, AQueueNotifiesOnceForEachArmingAndAnOverrunEndsItsQp) {
  b.room = 3;
  b.Arm(/*solicited_only=*/true);
  for (const unsigned flags :
       {0U, unsigned{IBV_SEND_SOLICITED}, unsigned{IBV_SEND_SOLICITED}, 0U}) {
    EXPECT_EQ(b.notices, b.done.size() < 2 ? 0 : 1);
    EXPECT_EQ(b.qp.state(), IBV_QPS_RTS);
    b.Receive({});
    a.Post({}, flags);
    Advance();
  }
  EXPECT_THAT(b.events, ElementsAre(IBV_EVENT_CQ_ERR, IBV_EVENT_QP_FATAL));
  EXPECT_EQ(b.qp.state(), IBV_QPS_ERR);
}

TEST(DeviceSrqTest, ItsLimitIsAnnouncedOnceAndAFailedQpLeavesItsRequests) {
  DeviceRig rig(IBV_QPT_RC, /*shares_receives=*/true);
  for (int count = 0; count < 4; ++count) rig.b.Receive({});
  rig.b.set_limit(3);
  for (const size_t announced : {0, 1, 1}) {
    rig.a.Post({});
    rig.Advance();
    EXPECT_EQ(rig.b.events.size(), announced);
  }
  rig.b.qp.Fail("test");
  EXPECT_THAT(rig.b.events,
              ElementsAre(IBV_EVENT_SRQ_LIMIT_REACHED, IBV_EVENT_QP_LAST_WQE_REACHED));
  EXPECT_EQ(rig.b.posted(), 1);
}

TEST(DeviceUcTest, ALostMessageCompletesAtItsSenderAndItsReceiveGoesToTheNext) {
  DeviceRig rig(IBV_QPT_UC);
  rig.fabric.AddFault(
      {.kind = fabric::Fault::Kind::kDropped, .target = fabric::Fault::Target::kData, .count = 1});
  rig.b.Receive({{0, 2000, rig.b.key}});
  rig.a.Post(rig.Work(IBV_WR_SEND, 1000));
  rig.a.Post(rig.Work(IBV_WR_SEND, 600));
  rig.a.Post(rig.Work(IBV_WR_RDMA_READ));
  rig.Advance();
  EXPECT_EQ(rig.a.statuses, (Statuses{IBV_WC_SUCCESS, IBV_WC_SUCCESS, IBV_WC_LOC_QP_OP_ERR}));
  EXPECT_EQ(rig.a.qp.state(), IBV_QPS_SQE);
  ASSERT_EQ(rig.b.statuses, Statuses{IBV_WC_SUCCESS});
  EXPECT_EQ(rig.b.done[0].length, 600);
}

}  // namespace
}  // namespace weft::test
