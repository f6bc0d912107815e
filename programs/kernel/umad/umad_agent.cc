#include "programs/kernel/umad/umad_agent.h"

#include <cerrno>
#include <string>

#include "programs/preload/protocol.h"

namespace weft::programs {
namespace {

constexpr size_t kCommonHeaderSize = sizeof(umad_hdr);

// The kernel sends with the Q_Key of its own QP, whatever the caller names.
mad::Address AddressFrom(const ib_mad_addr_t& given, const mad::Mad& mad) {
  mad::Address address{.lid = Lid(be16toh(given.lid)),
                       .qpn = Qpn(be32toh(given.qpn) & 0xffffff),
                       .q_key = mad.is_smp() ? QKey(0) : kGsiQKey,
                       .sl = static_cast<uint8_t>(given.sl & 0xf),
                       .p_key_index = given.pkey_index,
                       .path_bits = given.path_bits};
  if (given.grh_present != 0) {
    address.grh = {mad::ReadGid(given.gid), given.gid_index, given.hop_limit, given.traffic_class,
                   be32toh(given.flow_label) & 0xfffff};
  }
  return address;
}

// The kernel does not report the Q_Key.
ib_mad_addr_t AddressToShow(const mad::Address& from) {
  ib_mad_addr_t shown{};
  shown.qpn = htobe32(from.qpn.value());
  shown.lid = htobe16(from.lid.value());
  shown.sl = from.sl;
  shown.path_bits = from.path_bits;
  shown.pkey_index = from.p_key_index;
  if (!from.grh) return shown;
  shown.grh_present = 1;
  shown.gid_index = from.grh->gid_index;
  shown.hop_limit = from.grh->hop_limit;
  shown.traffic_class = from.grh->traffic_class;
  shown.flow_label = htobe32(from.grh->flow_label);
  mad::WriteGid(shown.gid, from.grh->gid);
  return shown;
}

bool KernelWouldRegister(const dropin::AgentSpec& spec) {
  const auto mgmt_class = static_cast<mad::MgmtClass>(spec.mgmt_class);
  const bool is_known = spec.mgmt_class <= UMAD_CLASS_VENDOR_RANGE2_END ||
                        mgmt_class == mad::MgmtClass::kSubnDirected;
  // Class 0 makes an agent that only sends, in any class.
  const bool may_use_rmpp = spec.mgmt_class == 0 || mad::UsesRmpp(mgmt_class);
  return is_known && spec.oui <= 0xffffff &&
         spec.rmpp_version <= (may_use_rmpp ? UMAD_RMPP_VERSION : 0);
}

// The sender knows a request by the TID that it was given, without the Transport's half.
mad::Mad WithOwnHalfOfTid(mad::Mad mad) {
  return mad.Set(mad::kHeader.tid, Tid(mad.tid().value() & UINT32_MAX));
}

}  // namespace

int UmadAgent::Register(mad::Transport& transport, const dropin::AgentSpec& spec) {
  if (!KernelWouldRegister(spec)) return EINVAL;
  mad::Registration registration{
      static_cast<mad::MgmtClass>(spec.mgmt_class), spec.class_version, {}, spec.oui};
  for (unsigned method = 0; method < UMAD_METHOD_RESP_MASK && spec.mgmt_class != 0; ++method) {
    if ((spec.methods[method / 64] >> method % 64 & 1) == 0) continue;
    registration.methods.push_back(static_cast<mad::Method>(method));
  }
  auto channel = transport.Register(registration, *this);
  if (!channel.ok()) return EINVAL;
  channel_ = *std::move(channel);
  if (spec.rmpp_version == 0 || spec.user_rmpp != 0) return 0;
  sender_.emplace(env_, *channel_);
  receiver_.emplace(env_, *channel_,
                    [this](const mad::RmppKey&, const absl::StatusOr<mad::Message>& message) {
                      if (message.ok()) OnMessage(*message);
                    });
  return 0;
}

int UmadAgent::Send(const ib_user_mad_t& header, absl::string_view bytes) {
  const auto given = StructAt<mad::Mad>(bytes);
  Outgoing outgoing{.message = {given, AddressFrom(header.addr, given)},
                    .given_address = header.addr,
                    .timeout = std::chrono::milliseconds(header.timeout_ms),
                    .retries_left = header.retries};
  mad::Mad& mad = outgoing.message.mad;
  if (IsTransfer(mad)) {
    if (bytes.size() < mad.payload_offset()) return EINVAL;
    outgoing.message.rmpp_data.assign(bytes.begin() + mad.payload_offset(), bytes.end());
    // Such a request is kept for its retries.
    if (!mad.is_response() && bytes.size() > mad::RmppReceiver::kMaxRequestBytes) return ENOMEM;
  } else if (bytes.size() < kCommonHeaderSize || bytes.size() > mad::Mad::kSize) {
    return EINVAL;
  }

  const Key key = KeyOf(mad);
  if (mad.is_response()) {
    outgoing.timeout = {};
  } else {
    mad = WithOwnHalfOfTid(mad);
    const bool is_own_segment = mad.is_rmpp() && !IsTransfer(mad);
    if (pending_.contains(key) && !is_own_segment) return EINVAL;
    // What has timed out and is unread counts too.
    if (pending_.size() == kMaxPendingSends || outbox_.backlog() > 2 * kMaxUnreadBytes) {
      return ENOMEM;
    }
  }
  if (const absl::Status sent = Transmit(outgoing); !sent.ok()) {
    return absl::IsResourceExhausted(sent) ? ENOMEM : EINVAL;
  }
  if (outgoing.timeout == Duration::zero()) return 0;
  pending_.insert_or_assign(key, std::move(outgoing));
  AwaitResponse(key);
  return 0;
}

absl::Status UmadAgent::Transmit(const Outgoing& outgoing) {
  const mad::Message& message = outgoing.message;
  if (IsTransfer(message.mad)) return sender_->Send(message.mad, message.rmpp_data, message.from);
  return channel_->Send(message.mad, message.from, outgoing.timeout);
}

// The Transport's timeout will not do: any RMPP packet with the TID cancels it.
void UmadAgent::AwaitResponse(const Key& key) {
  Outgoing& outgoing = pending_.at(key);
  outgoing.timer = env_.After("", outgoing.timeout, [this, key] { RetryOrReturn(key); });
}

void UmadAgent::RetryOrReturn(const Key& key) {
  Outgoing& outgoing = pending_.at(key);
  if (outgoing.retries_left > 0) {
    --outgoing.retries_left;
    Transmit(outgoing).IgnoreError();  // As good as lost.
    return AwaitResponse(key);
  }
  mad::Mad& request = outgoing.message.mad;
  if (sender_) sender_->Forget(mad::RmppKey(request, outgoing.message.from));
  request.Set(mad::kHeader.tid, Tid(tid_high_half_ << 32 | key.second));
  Deliver({.status = ETIMEDOUT, .addr = outgoing.given_address},
          {request.bytes.data(), kCommonHeaderSize});
  pending_.erase(key);
}

void UmadAgent::OnMad(const mad::Mad& mad, const mad::Address& from) {
  IsTransfer(mad) ? OnRmpp(mad, from) : OnMessage({mad, from});
}

void UmadAgent::OnRmpp(const mad::Mad& mad, const mad::Address& from) {
  const mad::RmppKey sent_as(mad.is_response() ? WithOwnHalfOfTid(mad) : mad, from);
  const std::optional<mad::RmppStatus> fault = mad::FindRmppFault(mad);
  const mad::RmppType type = mad.Get(mad::kRmpp.type);
  if (fault) {
    channel_->Send(mad::MakeRmppRefusal(mad, *fault), from, {}).IgnoreError();
  } else if (type == mad::RmppType::kData) {
    return receiver_->OnSegment(mad, from);
  } else if (type == mad::RmppType::kAck) {
    return OnAck(mad, sent_as, from);
  }
  sender_->Forget(sent_as);
  receiver_->Fail(mad::RmppKey(mad, from), mad.Get(mad::kRmpp.status));
}

void UmadAgent::OnAck(const mad::Mad& ack, const mad::RmppKey& key, const mad::Address& from) {
  const size_t transfers = sender_->transfers();
  sender_->OnAck(mad::Mad(ack).Set(mad::kHeader.tid, key.tid), from);
  const auto request = pending_.find(KeyOf(ack));
  if (!ack.is_response() || request == pending_.end() || sender_->transfers() == transfers) return;
  // The whole request has arrived, and an ACK of no segment turns the transfer round. Its timeout
  // lets the Transport take a response that does not come by RMPP.
  const mad::Mad turn =
      mad::MakeRmppReply(ack, mad::RmppType::kAck).Set(mad::kRmpp.new_window_last, 1);
  channel_->Send(turn, from, request->second.timeout).IgnoreError();
  AwaitResponse(request->first);
}

void UmadAgent::OnMessage(const mad::Message& message) {
  const mad::Mad& mad = message.mad;
  if (outbox_.backlog() > kMaxUnreadBytes) return;
  const bool is_own_segment = mad.is_rmpp() && !IsTransfer(mad);
  if (mad.is_response() && pending_.erase(KeyOf(mad)) == 0 && !is_own_segment) return;
  const size_t size = IsTransfer(mad) ? mad.payload_offset() : mad::Mad::kSize;
  Deliver({.addr = AddressToShow(message.from)}, {mad.bytes.data(), size}, message.rmpp_data);
}

void UmadAgent::Deliver(ib_user_mad_t header, mad::ByteSpan start, mad::ByteSpan rest) {
  header.agent_id = id_;
  header.length = sizeof(header) + start.size() + rest.size();
  std::string bytes(BytesOf(header));
  outbox_.Write(bytes.append(start.begin(), start.end()).append(rest.begin(), rest.end()));
}

}  // namespace weft::programs
