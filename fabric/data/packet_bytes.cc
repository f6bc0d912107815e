#include "fabric/data/packet_bytes.h"

#include <algorithm>
#include <iterator>

namespace weft::fabric {
namespace {

using Bytes = std::vector<uint8_t>;

constexpr uint32_t kLrhSize = 8;
constexpr uint32_t kInvariantCrcSize = 4;
constexpr uint32_t kVariantCrcSize = 2;
constexpr uint32_t kLow24Bits = 0xff'ffff;

// Appends the low `size` bytes of `value`, in network order.
void Put(Bytes& bytes, uint64_t value, int size) {
  for (int shift = 8 * (size - 1); shift >= 0; shift -= 8) {
    bytes.push_back(static_cast<uint8_t>(value >> shift));
  }
}

// One packet of a burst.
struct Slice {
  // It keeps at most `most` bytes of the payload.
  Slice(const Burst& burst, uint32_t place, uint32_t most = UINT32_MAX)
      : index(place),
        offset(burst.offset + burst.PayloadOf(index)),
        payload(burst.PayloadOf(index + 1) - burst.PayloadOf(index)),
        is_first(offset == 0),
        is_last(offset + payload == burst.message_length) {
    payload = std::min(payload, most);
  }

  uint32_t padding() const { return -payload % 4; }

  uint32_t index;
  uint32_t offset;
  uint32_t payload;
  bool is_first;
  bool is_last;
};

// The low five bits of the BTH's opcode.
uint8_t OperationOf(const Burst& burst, const Slice& slice) {
  // Sends and writes each have: first, middle, last, last with immediate data, only, only with it.
  const int place = !slice.is_last ? (slice.is_first ? 0 : 1)
                                   : (slice.is_first ? 4 : 2) + (burst.immediate ? 1 : 0);
  switch (burst.kind) {
    case Burst::Kind::kSend:
    case Burst::Kind::kDatagram:
      if (slice.is_last && burst.key_to_invalidate) return slice.is_first ? 0x17 : 0x16;
      return place;
    case Burst::Kind::kWrite:
      return 0x06 + place;
    case Burst::Kind::kReadRequest:
      return 0x0c;
    case Burst::Kind::kReadResponse:
      return 0x0d + std::min(place, 3);
    case Burst::Kind::kAck:
      return 0x11;
    case Burst::Kind::kAtomicResponse:
      return 0x12;
    case Burst::Kind::kCompareSwap:
      return 0x13;
    case Burst::Kind::kFetchAdd:
      break;
  }
  return 0x14;
}

// The model counts no messages, and gives no credits.
void PutAeth(Bytes& bytes, const Burst& burst) {
  constexpr uint8_t kAckWithNoCredits = 0x1f;
  constexpr uint8_t kRnrNak = 0x20;
  constexpr uint8_t kNak = 0x60;
  const int nak_code =
      static_cast<int>(burst.syndrome) - static_cast<int>(Burst::Syndrome::kOutOfSequence);
  Put(bytes,
      burst.syndrome == Burst::Syndrome::kAck        ? kAckWithNoCredits
      : burst.syndrome == Burst::Syndrome::kNotReady ? kRnrNak | burst.rnr_timer
                                                     : kNak | nak_code,
      1);
  Put(bytes, 0, 3);
}

void PutExtendedHeaders(Bytes& bytes, const Burst& burst, const Slice& slice) {
  const mad::RemoteMemory remote = burst.remote.value_or(mad::RemoteMemory());
  switch (burst.kind) {
    case Burst::Kind::kSend:
      break;
    case Burst::Kind::kDatagram:
      Put(bytes, burst.q_key.value(), 4);
      Put(bytes, burst.sender.qpn.value(), 4);
      break;
    case Burst::Kind::kWrite:
    case Burst::Kind::kReadRequest:
      if (!slice.is_first) break;
      Put(bytes, remote.address, 8);
      Put(bytes, remote.r_key, 4);
      Put(bytes, burst.message_length, 4);
      break;
    case Burst::Kind::kCompareSwap:
    case Burst::Kind::kFetchAdd:
      Put(bytes, remote.address, 8);
      Put(bytes, remote.r_key, 4);
      Put(bytes, burst.operand, 8);
      Put(bytes, burst.compare, 8);
      break;
    case Burst::Kind::kReadResponse:
    case Burst::Kind::kAck:
    case Burst::Kind::kAtomicResponse:
      if (slice.is_first || slice.is_last) PutAeth(bytes, burst);
      if (burst.kind == Burst::Kind::kAtomicResponse) Put(bytes, burst.operand, 8);
      break;
  }
  if (slice.is_last && burst.immediate) Put(bytes, *burst.immediate, 4);
  if (slice.is_last && burst.key_to_invalidate) Put(bytes, *burst.key_to_invalidate, 4);
}

// The BTH, and the headers that follow it.
Bytes TransportHeaders(const Burst& burst, const Slice& slice) {
  const uint8_t service = burst.kind == Burst::Kind::kDatagram ? 0x60 : burst.reliable ? 0 : 0x20;
  // A burst's ACK holds the next PSN that is expected, and a real one the last that was taken.
  const bool is_plain_ack =
      burst.kind == Burst::Kind::kAck && burst.syndrome == Burst::Syndrome::kAck;
  const bool wants_ack =
      burst.reliable && !burst.is_response() && slice.index + 1 == burst.packets();
  Bytes bytes;
  Put(bytes, service | OperationOf(burst, slice), 1);
  Put(bytes,
      (burst.solicited && slice.is_last ? 0x80 : 0) | (burst.migrated ? 0x40 : 0) |
          slice.padding() << 4,
      1);
  Put(bytes, burst.p_key.value(), 2);
  Put(bytes, burst.destination_qp.value() & kLow24Bits, 4);
  Put(bytes, wants_ack ? 0x80 : 0, 1);
  Put(bytes, burst.psn.value() + slice.index - (is_plain_ack ? 1 : 0), 3);
  PutExtendedHeaders(bytes, burst, slice);
  return bytes;
}

// From the BTH to the ICRC.
uint32_t TransportLength(const Burst& burst, const Slice& slice) {
  return TransportHeaders(burst, slice).size() + slice.payload + slice.padding() +
         kInvariantCrcSize;
}

// From the LRH to the ICRC.
uint32_t CountedLength(const Burst& burst, const Slice& slice) {
  return kLrhSize + (burst.grh ? kGrhSize : 0) + TransportLength(burst, slice);
}

Bytes GlobalHeader(const Burst& burst, const Slice& slice) {
  constexpr uint32_t kVersion = 6;
  constexpr uint8_t kNextIsBth = 0x1b;
  const mad::Grh grh = burst.grh.value_or(mad::Grh());
  Bytes bytes;
  Put(bytes, kVersion << 28 | grh.traffic_class << 20 | (grh.flow_label & 0xf'ffff), 4);
  Put(bytes, TransportLength(burst, slice), 2);
  Put(bytes, kNextIsBth, 1);
  Put(bytes, grh.hop_limit, 1);
  for (const Gid& gid : {burst.source_gid, grh.gid}) {
    Put(bytes, gid.prefix, 8);
    Put(bytes, gid.guid.value(), 8);
  }
  return bytes;
}

Bytes PacketOf(const Burst& burst, const Slice& slice) {
  constexpr uint8_t kNextIsBth = 2;
  constexpr uint8_t kNextIsGrh = 3;
  const uint32_t counted = CountedLength(burst, slice);
  Bytes bytes;
  Put(bytes, 0, 1);  // The virtual lane changes from link to link.
  Put(bytes, burst.sl << 4 | (burst.grh ? kNextIsGrh : kNextIsBth), 1);
  Put(bytes, burst.destination_lid.value(), 2);
  Put(bytes, counted / 4, 2);
  Put(bytes, burst.source_lid.value(), 2);
  if (burst.grh) std::ranges::copy(GlobalHeader(burst, slice), std::back_inserter(bytes));
  std::ranges::copy(TransportHeaders(burst, slice), std::back_inserter(bytes));
  if (burst.message) {
    std::copy_n(burst.message->data() + slice.offset, slice.payload, std::back_inserter(bytes));
  }
  bytes.resize(counted + kVariantCrcSize);
  return bytes;
}

}  // namespace

std::vector<uint8_t> GrhOf(const Burst& burst, uint32_t index) {
  return GlobalHeader(burst, Slice(burst, index));
}

void CapturePackets(const Burst& burst, uint32_t count, NodeId sender, Time time,
                    absl::Span<mad::PacketSink* const> sinks) {
  if (sinks.empty()) return;
  for (uint32_t index = 0; index < count; ++index) {
    if (index == kCapturedAtEachEnd) index = std::max(index, count - kCapturedAtEachEnd);
    const mad::DataPacket packet{time, sender,
                                 PacketOf(burst, Slice(burst, index, kCapturedPayload)),
                                 CountedLength(burst, Slice(burst, index)) + kVariantCrcSize};
    for (mad::PacketSink* sink : sinks) sink->OnPacket(packet);
  }
}

}  // namespace weft::fabric
