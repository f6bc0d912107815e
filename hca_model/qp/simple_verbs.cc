#include "hca_model/qp/simple_verbs.h"

#include <algorithm>
#include <list>
#include <utility>

#include "hca_model/qp/qp.h"
#include "hca_model/qp/qp_names.h"
#include "mad/send_request.h"
#include "mad/support/status_macros.h"

namespace weft::hca_model {
namespace {

// The key table keeps every access within the bytes.
class OwnBytes final : public AddressSpace {
 public:
  explicit OwnBytes(uint32_t length) : bytes_(length) {}

  absl::Span<uint8_t> all() { return absl::MakeSpan(bytes_); }

  bool Read(uint64_t address, absl::Span<uint8_t> bytes) override {
    std::copy_n(bytes_.data() + address, bytes.size(), bytes.data());
    return true;
  }
  void Write(uint64_t address, absl::Span<const uint8_t> bytes) override {
    std::ranges::copy(bytes, bytes_.data() + address);
  }

 private:
  std::vector<uint8_t> bytes_;
};

class SimpleRegion final : public mad::MemoryRegion {
 public:
  static constexpr uint64_t kAddress = uint64_t{1} << 32;

  SimpleRegion(KeyTable& keys, uint32_t key, std::shared_ptr<OwnBytes> bytes)
      : keys_(keys), key_(key), bytes_(std::move(bytes)) {}
  SimpleRegion(const SimpleRegion&) = delete;
  SimpleRegion& operator=(const SimpleRegion&) = delete;
  ~SimpleRegion() override { keys_.Free(key_).IgnoreError(); }  // It has no windows.

  mad::RemoteMemory start() const override { return {kAddress, key_}; }
  absl::Span<uint8_t> bytes() override { return bytes_->all(); }

 private:
  KeyTable& keys_;
  const uint32_t key_;
  const std::shared_ptr<OwnBytes> bytes_;
};

}  // namespace

class SimpleVerbs::SimpleQp final : public mad::QueuePair,
                                    private Qp::Owner,
                                    private CompletionQueue,
                                    private ReceiveQueue {
 public:
  SimpleQp(SimpleVerbs& verbs, const mad::QpOptions& options, Qpn number)
      : ReceiveQueue(verbs.domain_),
        verbs_(verbs),
        send_queue_depth_(options.send_queue_depth),
        receive_queue_depth_(options.receive_queue_depth),
        qp_(verbs.adapter_,
            {options.type, verbs.domain_, *this, *this, *this, *this, /*shares_receives=*/false,
             /*signals_all=*/true},
            number) {}

  Qpn number() const override { return qp_.number(); }
  ibv_qp_state state() const override { return qp_.state(); }
  fabric::Stamp born() const { return qp_.incarnation().born; }
  absl::Status Modify(const mad::QpChange& change) override { return qp_.Modify(change); }

  absl::Status PostSend(mad::SendRequest request) override {
    WEFT_RETURN_IF_ERROR(qp_.PrepareToSend());
    WEFT_RETURN_IF_ERROR(mad::CheckSendRequest(qp_.type(), request));
    if (sends_undelivered_ >= send_queue_depth_) {
      return absl::ResourceExhaustedError("the send queue is full");
    }
    ++sends_undelivered_;
    SendWork work{.id = request.id,
                  .opcode = request.opcode,
                  .length = request.length,
                  .remote = request.remote,
                  .to = request.to};
    if (!request.payload.empty()) {
      work.payload = std::make_shared<const std::vector<uint8_t>>(std::move(request.payload));
    }
    qp_.PostSend(std::move(work));
    return absl::OkStatus();
  }

  absl::Status PostReceive(const mad::ReceiveRequest& request) override {
    if (state() == IBV_QPS_RESET) {
      return absl::FailedPreconditionError("a QP in RESET takes no receives");
    }
    if (receives_undelivered_ >= receive_queue_depth_) {
      return absl::ResourceExhaustedError("the receive queue is full");
    }
    ++receives_undelivered_;
    receives_.push_back(request);
    qp_.OnReceivesPosted();
    return absl::OkStatus();
  }

  absl::Status AttachMulticast(const Gid& mgid, Lid mlid) override {
    return qp_.AttachMulticast(mgid, mlid);
  }
  absl::Status DetachMulticast(const Gid& mgid, Lid mlid) override {
    return qp_.DetachMulticast(mgid, mlid);
  }

  void set_completion_handler(CompletionHandler handler) override {
    on_completion_ = handler ? std::make_shared<CompletionHandler>(std::move(handler)) : nullptr;
  }
  void set_event_handler(EventHandler handler) override {
    on_event_ = handler ? std::make_shared<EventHandler>(std::move(handler)) : nullptr;
  }

  // Each runs a handler, so the QP may be gone afterwards.
  void Deliver(const mad::Completion& completion) {
    --(completion.opcode == IBV_WC_RECV ? receives_undelivered_ : sends_undelivered_);
    Record(CompletionKind(completion.opcode), completion.status);
    if (const std::shared_ptr handler = on_completion_) (*handler)(completion);
  }
  void Deliver(ibv_event_type event) {
    Record(QpEventNames()[event], 0);
    if (const std::shared_ptr handler = on_event_) (*handler)(event);
  }

 private:
  void Record(absl::string_view kind, int64_t code) const {
    const Adapter& adapter = verbs_.adapter_;
    adapter.fabric().Emit(adapter.node(),
                          mad::Raised{mad::Subject::kQp, number().value(), kind, code});
  }

  void OnEvent(ibv_event_type event) override { verbs_.Notify(*this, event); }
  // This lets a failed expectation say that a retry is not yet due.
  void OnAwaitingAck(uint32_t missed) override {
    const uint32_t limit = qp_.attributes().retry_cnt + 1;
    const uint32_t attempts_left = limit - std::min(missed, limit - 1);
    const Duration timeout = IbTimeout(qp_.attributes().timeout);
    verbs_.adapter_.fabric().Emit(
        verbs_.adapter_.node(),
        mad::Waiting{.subject = mad::Subject::kQp,
                     .number = number().value(),
                     .outcome = "give up",
                     .left = attempts_left * timeout,
                     .attempts = "ACKs",
                     .missed = missed,
                     .limit = limit,
                     .next_attempt = attempts_left > 1 ? timeout : Duration()});
  }
  void OnState(ibv_qp_state state) override {
    if (state == IBV_QPS_RESET) sends_undelivered_ = receives_undelivered_ = 0;
  }

  bool Store(WorkCompletion completion) override {
    // A program's QP may write with immediate data, which this interface shows as a receive.
    if (completion.opcode == IBV_WC_RECV_RDMA_WITH_IMM) completion.opcode = IBV_WC_RECV;
    verbs_.Notify(*this, static_cast<mad::Completion&&>(completion));
    return true;
  }

  uint32_t posted() const override { return receives_.size(); }
  ReceiveWork Pop() override {
    const mad::ReceiveRequest request = receives_.front();
    receives_.pop_front();
    return {request.id, request.length};
  }

  SimpleVerbs& verbs_;
  const uint32_t send_queue_depth_;
  const uint32_t receive_queue_depth_;
  uint32_t sends_undelivered_ = 0;
  uint32_t receives_undelivered_ = 0;
  // Unlike a deque, it allocates nothing for the many QPs that never carry data.
  std::list<mad::ReceiveRequest> receives_;
  // Shared with a call in progress, which may destroy the QP.
  std::shared_ptr<CompletionHandler> on_completion_;
  std::shared_ptr<EventHandler> on_event_;
  Qp qp_;
};

absl::StatusOr<std::unique_ptr<mad::QueuePair>> SimpleVerbs::CreateQp(
    const mad::QpOptions& options) {
  if (options.type != IBV_QPT_RC && options.type != IBV_QPT_UD) {
    return absl::UnimplementedError("this interface has only RC and UD queue pairs");
  }
  WEFT_ASSIGN_OR_RETURN(const Qpn number, adapter_.TakeNumber(options.number));
  return std::make_unique<SimpleQp>(*this, options, number);
}

absl::StatusOr<std::unique_ptr<mad::MemoryRegion>> SimpleVerbs::RegisterMemory(uint32_t length) {
  if (length == 0) return absl::InvalidArgumentError("a memory region has at least one byte");
  auto bytes = std::make_shared<OwnBytes>(length);
  WEFT_ASSIGN_OR_RETURN(
      const uint32_t key,
      adapter_.keys().Register(
          {.domain = domain_,
           .space = bytes,
           .iova = SimpleRegion::kAddress,
           .length = length,
           .access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ}));
  return std::make_unique<SimpleRegion>(adapter_.keys(), key, std::move(bytes));
}

void SimpleVerbs::Notify(SimpleQp& qp, Notice notice) {
  notices_.push_back(
      {&qp, qp.number(), qp.born(), adapter_.fabric().queue().cause(), std::move(notice)});
  if (notices_.size() > 1) return;
  notice_step_ = adapter_.After({}, [this] { backlog_.RunOrHold([this] { DeliverNotices(); }); });
}

void SimpleVerbs::DeliverNotices() {
  for (const PendingNotice& pending : std::exchange(notices_, {})) {
    if (adapter_.BirthOf(pending.number) != pending.born) continue;
    adapter_.fabric().queue().set_cause(pending.cause);
    std::visit([&](const auto& notice) { pending.qp->Deliver(notice); }, pending.notice);
  }
}

}  // namespace weft::hca_model
