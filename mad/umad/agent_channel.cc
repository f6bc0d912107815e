#include "mad/umad/agent_channel.h"

#include <algorithm>
#include <utility>

#include "mad/support/status_macros.h"

namespace weft::umad {
namespace {

// How long after its time a timeout is left to the device, which knows whether a response is in.
constexpr Duration kTimeoutGrace = std::chrono::milliseconds(100);

// The kernel keeps a TID busy until the adapter has completed its send, a moment after the send has
// ended for us. A CM's MRA and REP share a TID, and can be closer together than that.
constexpr size_t kRecentSends = 64;
constexpr size_t kMaxHeldSends = 4096;
constexpr int kHoldAttempts = 8;
constexpr Duration kFirstHold = std::chrono::milliseconds(1);  // Doubles with each attempt.

}  // namespace

PKey PKeyAt(const mad::PortStatus& status, uint16_t index) {
  return index < status.p_keys.size() ? status.p_keys[index] : kDefaultPKey;
}

AgentChannel::AgentChannel(Context& context, AgentId agent, mad::Registration registration,
                           mad::Receiver& receiver)
    : context_(context),
      agent_(agent),
      registration_(std::move(registration)),
      receiver_(receiver) {
  context_.channels[agent_] = this;
}

AgentChannel::~AgentChannel() {
  // Their senders were told that they had gone.
  for (const HeldSend& send : held_) Transmit(send.mad, send.to, Duration()).IgnoreError();
  context_.channels.erase(agent_);
  context_.device.Unregister(agent_);
}

AgentChannel::Key AgentChannel::KeyOf(const mad::Mad& sent) {
  return sent.is_response() ? Key(sent.mgmt_class(), true, sent.tid().value()) : RequestKeyOf(sent);
}

AgentChannel::Key AgentChannel::RequestKeyOf(const mad::Mad& mad) {
  return {mad.mgmt_class(), false, mad.tid().value() & UINT32_MAX};
}

absl::Status AgentChannel::Send(const mad::Mad& mad, const mad::Address& to, Duration timeout) {
  if (context_.status.is_ethernet && !to.grh) {
    return absl::InvalidArgumentError("an address on a RoCE port needs a GID");
  }
  if (IsBusy(mad, to.lid)) return absl::AlreadyExistsError("a send with this TID is pending");
  WEFT_RETURN_IF_ERROR(TransmitOrHold(mad, to, timeout));
  if (timeout > Duration()) Await(mad, to.lid, timeout);
  return absl::OkStatus();
}

bool AgentChannel::IsBusy(const mad::Mad& mad, Lid to) const {
  // The segments and ACKs of one RMPP transfer all carry its TID.
  if (mad.is_rmpp()) return false;
  const auto [first, last] = pending_.equal_range(KeyOf(mad));
  return std::any_of(first, last,
                     [&](const auto& send) { return !mad.is_response() || send.second.to == to; });
}

absl::Status AgentChannel::TransmitOrHold(const mad::Mad& mad, const mad::Address& to,
                                          Duration timeout) {
  if (held_.empty()) {
    absl::Status status = Transmit(mad, to, timeout);
    if (!MayBeFinishing(mad, status)) return status;
    hold_timer_ = context_.loop.After("", kFirstHold, [this] { TransmitHeld(); });
  }
  if (held_.size() == kMaxHeldSends) return absl::ResourceExhaustedError("the send queue is full");
  held_.push_back({mad, to, timeout});
  return absl::OkStatus();
}

absl::Status AgentChannel::Transmit(const mad::Mad& mad, const mad::Address& to, Duration timeout) {
  WEFT_RETURN_IF_ERROR(context_.device.Send(agent_, mad, to, timeout));
  if (recent_.size() == kRecentSends) recent_.pop_front();
  recent_.push_back(KeyOf(mad));
  const mad::PortStatus& port = context_.status;
  context_.loop.Emit(mad::MadSent{.mad = mad::Mad(mad).Set(mad::kHeader.tid, WireTid(mad)),
                                  .to = to,
                                  .port = port.number,
                                  .source_lid = Lid(port.lid.value() | to.path_bits),
                                  .p_key = PKeyAt(port, to.p_key_index)});
  return absl::OkStatus();
}

bool AgentChannel::MayBeFinishing(const mad::Mad& mad, const absl::Status& refusal) const {
  return absl::IsInvalidArgument(refusal) &&
         std::ranges::find(recent_, KeyOf(mad)) != recent_.end();
}

void AgentChannel::TransmitHeld() {
  for (; !held_.empty(); held_.pop_front()) {
    HeldSend& send = held_.front();
    const absl::Status status = Transmit(send.mad, send.to, send.timeout);
    if (MayBeFinishing(send.mad, status) && ++send.attempts < kHoldAttempts) {
      hold_timer_ =
          context_.loop.After("", kFirstHold * (1 << send.attempts), [this] { TransmitHeld(); });
      return;
    }
    // To its sender this is a loss on the wire.
    if (!status.ok())
      context_.loop.Log(mad::Severity::kWarning, "umad", std::string(status.message()));
  }
}

void AgentChannel::Await(const mad::Mad& mad, Lid to, Duration timeout) {
  const auto send = pending_.emplace(KeyOf(mad), PendingSend{to});
  send->second.backstop = context_.loop.After("", timeout + kTimeoutGrace, [this, send, mad] {
    pending_.erase(send);
    receiver_.OnTimeout(WireTid(mad));
  });
}

void AgentChannel::OnMad(const mad::Mad& mad, const mad::Address& from) {
  if (mad.is_response()) {
    if (EndSend(RequestKeyOf(mad))) {
      tid_high_half_ = mad.tid().value() >> 32;
    } else if (!mad.is_rmpp()) {
      return;
    }
  }
  receiver_.OnMad(mad, from);
}

void AgentChannel::OnTimeout(const mad::Mad& sent) {
  if (!EndSend(KeyOf(sent))) return;
  if (!sent.is_response()) tid_high_half_ = sent.tid().value() >> 32;
  receiver_.OnTimeout(sent.tid());
}

bool AgentChannel::EndSend(const Key& key) {
  const auto oldest = pending_.lower_bound(key);
  if (oldest == pending_.end() || oldest->first != key) return false;
  pending_.erase(oldest);
  return true;
}

Tid AgentChannel::WireTid(const mad::Mad& mad) const {
  if (mad.is_response() || !tid_high_half_) return mad.tid();
  return Tid(uint64_t{*tid_high_half_} << 32 | (mad.tid().value() & UINT32_MAX));
}

}  // namespace weft::umad
