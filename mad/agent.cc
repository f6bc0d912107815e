#include "mad/agent.h"

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "mad/rmpp_receiver.h"
#include "mad/rmpp_sender.h"
#include "mad/support/status_macros.h"

namespace weft::mad {
namespace {

// The half of a TID that is ours to choose.
uint32_t CallNumber(Tid tid) { return static_cast<uint32_t>(tid.value()); }

class ChannelAgent final : public Agent, private Receiver {
 public:
  ChannelAgent(Env& env, RequestHandler on_request)
      : env_(env),
        on_request_(std::make_shared<RequestHandler>(std::move(on_request))),
        last_number_(static_cast<uint32_t>(env.Seed("mad agent"))) {}
  ChannelAgent(const ChannelAgent&) = delete;
  ChannelAgent& operator=(const ChannelAgent&) = delete;
  ~ChannelAgent() override;

  absl::Status Open(Transport& transport, const Registration& registration);

  Handle Call(const Mad& request, const Address& to, const RetryPolicy& policy,
              ResponseHandler done) override;
  absl::Status Send(const Mad& mad, const Address& to) override {
    return channel_->Send(mad, to, {});
  }
  absl::Status SendRmpp(const Mad& response, std::vector<uint8_t> data,
                        const Address& to) override {
    if (!response.is_response()) return absl::InvalidArgumentError("not a response");
    return sender_->Send(response, std::move(data), to);
  }
  size_t outstanding() const override;

 private:
  // Its Handle owns it, so that a call costs one allocation and either may outlive the other.
  struct PendingCall {
    ChannelAgent* agent;  // Null once the call has ended.
    Mad request;
    Address to;
    RetryPolicy policy;  // Its retries count down.
    ResponseHandler done;
    Timer timer;                      // Only where the Transport will give no timeout.
    std::optional<RmppKey> transfer;  // The response, if that has begun to come by RMPP.
  };
  struct EndAndDelete {
    void operator()(PendingCall* call) const {
      const std::unique_ptr<PendingCall> owned(call);
      if (call->agent != nullptr) call->agent->End(*call);
    }
  };

  void OnMad(const Mad& mad, const Address& from) override;
  void OnTimeout(Tid tid) override;
  void OnRmpp(const Mad& mad, const Address& from);
  void OnSegment(const Mad& segment, const Address& from, PendingCall* call);
  void OnTransferEnd(const RmppKey& key, const absl::StatusOr<Message>& result);
  void BreakTransfers(const RmppKey& key, uint8_t rmpp_status);
  void HandOver(const Message& request);

  PendingCall* FindCall(Tid tid) const;
  void Transmit(PendingCall& call);
  void Retry(PendingCall& call);
  void End(PendingCall& call);
  void Finish(PendingCall& call, const absl::StatusOr<Message>& result);

  Env& env_;
  std::shared_ptr<RequestHandler> on_request_;  // Shared, to survive destroying the Agent.
  std::unique_ptr<Channel> channel_;
  std::optional<RmppSender> sender_;
  std::optional<RmppReceiver> receiver_;
  absl::flat_hash_map<uint32_t, PendingCall*> calls_;
  // Only counts up, so the TID of a released call, which stays busy in the Transport, is left
  // alone.
  uint32_t last_number_;
};

ChannelAgent::~ChannelAgent() {
  for (const auto& [number, call] : calls_) {
    call->agent = nullptr;
    call->timer.Cancel();
  }
}

absl::Status ChannelAgent::Open(Transport& transport, const Registration& registration) {
  WEFT_ASSIGN_OR_RETURN(channel_, transport.Register(registration, *this));
  sender_.emplace(env_, *channel_);
  receiver_.emplace(env_, *channel_,
                    [this](const RmppKey& key, const absl::StatusOr<Message>& result) {
                      OnTransferEnd(key, result);
                    });
  return absl::OkStatus();
}

Handle ChannelAgent::Call(const Mad& request, const Address& to, const RetryPolicy& policy,
                          ResponseHandler done) {
  std::unique_ptr<PendingCall, EndAndDelete> call(
      new PendingCall{this, request, to, policy, std::move(done)});
  while (!calls_.try_emplace(++last_number_, call.get()).second) {
  }
  call->request.Set(kHeader.tid, Tid(last_number_));
  // To a Transport, no timeout means no response, and the call would never end.
  call->policy.timeout = std::max(policy.timeout, Duration(1));
  Transmit(*call);
  return Handle([call = std::move(call)] {});
}

size_t ChannelAgent::outstanding() const {
  size_t count = calls_.size() + sender_->transfers() + receiver_->transfers();
  // A call and the transfer that answers it are one.
  for (const auto& [number, call] : calls_) count -= call->transfer ? 1 : 0;
  return count;
}

void ChannelAgent::OnMad(const Mad& mad, const Address& from) {
  if (mad.is_rmpp()) {
    OnRmpp(mad, from);
  } else if (!mad.is_response()) {
    HandOver({mad, from});
  } else if (PendingCall* call = FindCall(mad.tid())) {
    Finish(*call, Message{mad, from});
  }
}

void ChannelAgent::OnTimeout(Tid tid) {
  PendingCall* call = FindCall(tid);
  if (call != nullptr && !call->transfer) Retry(*call);
}

void ChannelAgent::OnRmpp(const Mad& mad, const Address& from) {
  PendingCall* call = mad.is_response() ? FindCall(mad.tid()) : nullptr;
  if (call != nullptr && !call->transfer && !call->timer.pending()) {
    // The Transport may have taken this for the response, even if it is of no use to us.
    call->timer = env_.After("", call->policy.timeout, [this, call] { Retry(*call); });
  }
  if (const std::optional<RmppStatus> fault = FindRmppFault(mad)) {
    Send(MakeRmppRefusal(mad, *fault), from).IgnoreError();
    BreakTransfers(RmppKey(mad, from), static_cast<uint8_t>(*fault));
  } else if (mad.Get(kRmpp.type) == RmppType::kData) {
    OnSegment(mad, from, call);
  } else if (mad.Get(kRmpp.type) == RmppType::kAck) {
    sender_->OnAck(mad, from);
  } else {
    BreakTransfers(RmppKey(mad, from), mad.Get(kRmpp.status));
  }
}

void ChannelAgent::OnSegment(const Mad& segment, const Address& from, PendingCall* call) {
  if (segment.is_response() && receiver_->IsNew(segment, from)) {
    if (call == nullptr || call->transfer) {
      Send(MakeRmppRefusal(segment, RmppStatus::kResourcesExhausted), from).IgnoreError();
      return;
    }
    call->transfer.emplace(segment, from);
    call->timer.Cancel();
  }
  receiver_->OnSegment(segment, from);
}

void ChannelAgent::OnTransferEnd(const RmppKey& key, const absl::StatusOr<Message>& result) {
  PendingCall* call = FindCall(key.tid);
  if (call != nullptr && call->transfer == key) {
    Finish(*call, result);
  } else if (result.ok()) {
    HandOver(*result);
  }
}

void ChannelAgent::BreakTransfers(const RmppKey& key, uint8_t rmpp_status) {
  sender_->Forget(key);
  receiver_->Fail(key, rmpp_status);
}

void ChannelAgent::HandOver(const Message& request) {
  const std::shared_ptr<RequestHandler> handler = on_request_;
  if (*handler != nullptr) (*handler)(request);
}

ChannelAgent::PendingCall* ChannelAgent::FindCall(Tid tid) const {
  const auto found = calls_.find(CallNumber(tid));
  return found == calls_.end() ? nullptr : found->second;
}

void ChannelAgent::Transmit(PendingCall& call) {
  absl::Status status = channel_->Send(call.request, call.to, call.policy.timeout);
  if (status.ok()) return;
  call.timer =
      env_.After("", {}, [this, &call, error = std::move(status)] { Finish(call, error); });
}

void ChannelAgent::Retry(PendingCall& call) {
  call.timer.Cancel();
  if (call.policy.retries-- > 0) {
    Transmit(call);
  } else {
    Finish(call, absl::DeadlineExceededError("no response came"));
  }
}

void ChannelAgent::End(PendingCall& call) {
  call.agent = nullptr;
  call.timer.Cancel();
  calls_.erase(CallNumber(call.request.tid()));
  if (call.transfer) receiver_->Forget(*call.transfer);
}

void ChannelAgent::Finish(PendingCall& call, const absl::StatusOr<Message>& result) {
  End(call);
  // The callback may free both the call and the Agent.
  ResponseHandler done = std::move(call.done);
  done(result);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Agent>> Agent::Create(Env& env, Transport& transport,
                                                     const Registration& registration,
                                                     RequestHandler on_request) {
  auto agent = std::make_unique<ChannelAgent>(env, std::move(on_request));
  WEFT_RETURN_IF_ERROR(agent->Open(transport, registration));
  return agent;
}

}  // namespace weft::mad
