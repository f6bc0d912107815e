#include "mad/rmpp_sender.h"

#include <algorithm>
#include <utility>

namespace weft::mad {

uint32_t RmppSender::Transfer::segment_count() const {
  const size_t room = RmppDataSize(response);
  return std::max<uint32_t>(1, (data.size() + room - 1) / room);
}

Mad RmppSender::Transfer::Segment(uint32_t number) const {
  const size_t room = RmppDataSize(response);
  const size_t count = segment_count();
  const size_t padding = count * room - data.size();
  Mad segment = MakeRmpp(response, RmppType::kData);
  segment.Set(kRmpp.segment_number, number)
      .Set(kRmpp.first, number == 1)
      .Set(kRmpp.last, number == count);
  if (number == 1) segment.Set(kRmpp.payload_length, count * kRmppPayloadSize - padding);
  if (number == count) segment.Set(kRmpp.payload_length, kRmppPayloadSize - padding);
  std::ranges::copy(ByteSpan(data).subspan((number - 1) * room, room),
                    &segment.bytes[segment.payload_offset()]);
  return segment;
}

absl::Status RmppSender::Send(const Mad& response, std::vector<uint8_t> data, const Address& to) {
  if (!UsesRmpp(response.mgmt_class())) {
    return absl::InvalidArgumentError("this class does not use RMPP");
  }
  const RmppKey key(response, to);
  auto found = transfers_.find(key);
  // A repeated answer keeps the old data, part of which the asker may hold.
  if (found == transfers_.end() || found->second.response != response) {
    Forget(key);
    if (transfers_.size() == kMaxTransfers || data.size() > kMaxBytes - bytes_) {
      return absl::ResourceExhaustedError("too many RMPP transfers are under way");
    }
    bytes_ += data.size();
    found = transfers_.emplace(key, Transfer{response, std::move(data), to}).first;
  }

  Transfer& transfer = found->second;
  if (absl::Status status = channel_.Send(transfer.Segment(1), to, {}); !status.ok()) {
    Forget(key);
    return status;
  }
  transfer.sent = std::max(transfer.sent, 1U);
  // Once segments are acknowledged, repeated requests must not put off the resending of the rest.
  if (transfer.acknowledged == 0) AwaitAck(transfer);
  return absl::OkStatus();
}

void RmppSender::OnAck(const Mad& ack, const Address& from) {
  const RmppKey key(ack, from);
  const auto found = transfers_.find(key);
  if (found == transfers_.end()) return;
  Transfer& transfer = found->second;

  const uint32_t segment = ack.Get(kRmpp.segment_number);
  const uint32_t window_last = ack.Get(kRmpp.new_window_last);
  if (segment > std::min(transfer.window_last, transfer.segment_count())) {
    Abort(transfer, RmppStatus::kSegmentTooBig);
    return;
  }
  if (segment < transfer.acknowledged || window_last < transfer.window_last) return;  // Overtaken.
  if (segment == transfer.segment_count()) {
    Forget(key);
    return;
  }
  if (segment > transfer.acknowledged) {
    transfer.acknowledged = segment;
    transfer.retries_left = kRetries;
    AwaitAck(transfer);
  }
  transfer.window_last = window_last;
  FillWindow(transfer);
}

void RmppSender::Forget(const RmppKey& key) {
  const auto found = transfers_.find(key);
  if (found == transfers_.end()) return;
  bytes_ -= found->second.data.size();
  transfers_.erase(found);
}

void RmppSender::FillWindow(Transfer& transfer) {
  while (transfer.sent < std::min(transfer.window_last, transfer.segment_count())) {
    // A segment that cannot be sent is as good as lost, and the timer repairs that.
    channel_.Send(transfer.Segment(++transfer.sent), transfer.to, {}).IgnoreError();
  }
}

void RmppSender::AwaitAck(Transfer& transfer) {
  transfer.timer =
      env_.After("rmpp ack", kAckTimeout, [this, &transfer] { OnAckTimeout(transfer); });
}

void RmppSender::OnAckTimeout(Transfer& transfer) {
  if (transfer.retries_left-- == 0) {
    Abort(transfer, RmppStatus::kTooManyRetries);
    return;
  }
  // With the window closed, a duplicate draws the ACK that opens it.
  transfer.sent = std::min(transfer.acknowledged, transfer.window_last - 1);
  FillWindow(transfer);
  AwaitAck(transfer);
}

void RmppSender::Abort(const Transfer& transfer, RmppStatus status) {
  Mad abort = MakeRmpp(transfer.response, RmppType::kAbort);
  abort.Set(kRmpp.status, static_cast<uint8_t>(status));
  channel_.Send(abort, transfer.to, {}).IgnoreError();
  Forget(RmppKey(transfer.response, transfer.to));
}

}  // namespace weft::mad
