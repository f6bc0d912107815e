#include "mad/rmpp_receiver.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace weft::mad {
namespace {

size_t TransferLimit(const Mad& first) {
  return first.is_response() ? RmppReceiver::kMaxResponseBytes : RmppReceiver::kMaxRequestBytes;
}

ByteSpan SegmentData(const Mad& segment) {
  const size_t padding =
      segment.Get(kRmpp.last) ? kRmppPayloadSize - segment.Get(kRmpp.payload_length) : 0;
  return {&segment.bytes[segment.payload_offset()], RmppDataSize(segment) - padding};
}

}  // namespace

bool RmppReceiver::IsNew(const Mad& segment, const Address& from) const {
  const RmppKey key(segment, from);
  return segment.Get(kRmpp.first) && !transfers_.contains(key) && !lingering_.contains(key);
}

void RmppReceiver::OnSegment(const Mad& segment, const Address& from) {
  const RmppKey key(segment, from);
  if (const auto open = transfers_.find(key); open != transfers_.end()) {
    Continue(open->second, segment);
  } else if (const auto ended = lingering_.find(key); ended != lingering_.end()) {
    channel_.Send(ended->second.ack, from, {}).IgnoreError();
  } else if (segment.Get(kRmpp.first)) {
    Begin(segment, from);
  }
}

void RmppReceiver::Fail(RmppKey key, uint8_t rmpp_status) {
  if (transfers_.erase(key) == 0) return;
  on_end_(key, absl::AbortedError(absl::StrCat("the RMPP transfer ended with status ",
                                               static_cast<int>(rmpp_status))));
}

void RmppReceiver::Begin(const Mad& segment, const Address& from) {
  const bool is_crowded = !segment.is_response() && transfers_.size() >= kMaxTransfers;
  Transfer& transfer = transfers_[RmppKey(segment, from)];
  transfer.message = {segment, from};
  if (is_crowded || segment.Get(kRmpp.payload_length) > TransferLimit(segment)) {
    Refuse(transfer, RmppStatus::kResourcesExhausted);
    return;
  }
  transfer.timer = env_.After("rmpp total", kTotalTimeout, [this, &transfer] {
    Refuse(transfer, RmppStatus::kTotalTimeTooLong);
  });
  Continue(transfer, segment);
}

void RmppReceiver::Continue(Transfer& transfer, const Mad& segment) {
  const uint32_t number = segment.Get(kRmpp.segment_number);
  if (number > transfer.window_last) return;
  if (number <= transfer.received) {
    Acknowledge(transfer);
    return;
  }
  transfer.early.emplace(number, segment);
  std::vector<uint8_t>& data = transfer.message.rmpp_data;
  while (const auto next = transfer.early.extract(transfer.received + 1)) {
    ++transfer.received;
    const ByteSpan part = SegmentData(next.mapped());
    if (data.size() + part.size() > TransferLimit(transfer.message.mad)) {
      Refuse(transfer, RmppStatus::kResourcesExhausted);
      return;
    }
    data.insert(data.end(), part.begin(), part.end());
    if (next.mapped().Get(kRmpp.last)) {
      Complete(transfer);
      return;
    }
  }
  if (transfer.received == transfer.window_last) {
    transfer.window_last += kWindow;
    Acknowledge(transfer);
  }
}

Mad RmppReceiver::Acknowledge(const Transfer& transfer) {
  Mad ack = MakeRmppReply(transfer.message.mad, RmppType::kAck);
  ack.Set(kRmpp.segment_number, transfer.received).Set(kRmpp.new_window_last, transfer.window_last);
  // An ACK that cannot be sent is as good as lost, and the sender's timer repairs that.
  channel_.Send(ack, transfer.message.from, {}).IgnoreError();
  return ack;
}

void RmppReceiver::Complete(Transfer& transfer) {
  const RmppKey key(transfer.message.mad, transfer.message.from);
  const Mad ack = Acknowledge(transfer);
  if (lingering_.size() < kMaxLingering) {
    lingering_[key] = {ack, env_.After("", kLinger, [this, key] { lingering_.erase(key); })};
  }
  const absl::StatusOr<Message> message = std::move(transfer.message);
  transfers_.erase(key);
  on_end_(key, message);
}

void RmppReceiver::Refuse(const Transfer& transfer, RmppStatus status) {
  const Message& message = transfer.message;
  channel_.Send(MakeRmppRefusal(message.mad, status), message.from, {}).IgnoreError();
  Fail(RmppKey(message.mad, message.from), static_cast<uint8_t>(status));
}

}  // namespace weft::mad
