#include "fabric/data/burst.h"

#include <array>

#include "absl/strings/str_format.h"

namespace weft::fabric {
namespace {

constexpr uint64_t kVariantCrcBytes = 2;

// LRH, GRH, BTH and ICRC: what every packet of a burst has.
uint64_t CommonHeaderBytes(const Burst& burst) { return 8 + (burst.grh ? 40 : 0) + 12 + 4; }

// The RETH, AETH or DETH of a message's first packet.
uint64_t OpeningHeaderBytes(const Burst& burst) {
  constexpr auto kBytesByKind = std::to_array<uint8_t>({0, 16, 16, 4, 4, 8});
  return burst.offset == 0 ? kBytesByKind[static_cast<size_t>(burst.kind)] : 0;
}

}  // namespace

uint64_t Burst::CountedBytes(uint32_t count) const {
  if (count == 0) return 0;
  const uint64_t padded_payload = (uint64_t{PayloadOf(count)} + 3) / 4 * 4;
  return OpeningHeaderBytes(*this) + count * CommonHeaderBytes(*this) + padded_payload;
}

uint64_t Burst::WireBytes(uint32_t count) const {
  return CountedBytes(count) + count * kVariantCrcBytes;
}

uint32_t Burst::PacketsWithin(uint64_t wire_bytes) const {
  if (wire_bytes >= WireBytes(packets())) return packets();
  const uint64_t past_opening = wire_bytes - std::min(wire_bytes, OpeningHeaderBytes(*this));
  return static_cast<uint32_t>(past_opening / (CommonHeaderBytes(*this) + mtu + kVariantCrcBytes));
}

std::string Burst::text() const {
  constexpr auto kNames = std::to_array<const char*>(
      {"send", "RDMA write", "RDMA read", "read response", "ACK", "datagram"});
  return absl::StrFormat("%s from QP %#x to QP %#x at LID %d (PSN %#x, %d bytes)",
                         syndrome == Syndrome::kAck ? kNames[static_cast<size_t>(kind)] : "NAK",
                         sender.qpn.value(), destination_qp.value(), destination_lid.value(),
                         psn.value(), length);
}

}  // namespace weft::fabric
