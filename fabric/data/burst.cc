#include "fabric/data/burst.h"

#include <array>

#include "mad/describe.h"

namespace weft::fabric {
namespace {

constexpr uint64_t kVariantCrcBytes = 2;

// LRH, GRH, BTH and ICRC: what every packet of a burst has.
uint64_t CommonHeaderBytes(const Burst& burst) { return 8 + (burst.grh ? 40 : 0) + 12 + 4; }

// The extended headers of a message's first packet.
uint64_t OpeningHeaderBytes(const Burst& burst) {
  constexpr auto kBytesByKind = std::to_array<uint8_t>({0, 16, 16, 4, 4, 8, 28, 28, 12});
  return burst.offset == 0 ? kBytesByKind[static_cast<size_t>(burst.kind)] : 0;
}

}  // namespace

uint64_t Burst::CountedBytes(uint32_t count) const {
  if (count == 0) return 0;
  const uint64_t padded_payload = (uint64_t{PayloadOf(count)} + 3) / 4 * 4;
  const bool has_closing_header =
      (immediate || key_to_invalidate) && ends_message() && count == packets();
  return OpeningHeaderBytes(*this) + count * CommonHeaderBytes(*this) + padded_payload +
         (has_closing_header ? 4 : 0);
}

uint64_t Burst::WireBytes(uint32_t count) const {
  return CountedBytes(count) + count * kVariantCrcBytes;
}

uint32_t Burst::PacketsWithin(uint64_t wire_bytes) const {
  if (wire_bytes >= WireBytes(packets())) return packets();
  const uint64_t past_opening = wire_bytes - std::min(wire_bytes, OpeningHeaderBytes(*this));
  const uint64_t whole = past_opening / (CommonHeaderBytes(*this) + mtu + kVariantCrcBytes);
  return static_cast<uint32_t>(std::min<uint64_t>(whole, packets() - 1));
}

mad::DataPackets Burst::summary() const {
  constexpr auto kNames = std::to_array<const char*>(
      {"send", "RDMA write", "RDMA read", "read response", "ACK", "datagram", "compare and swap",
       "fetch and add", "atomic response"});
  return {syndrome == Syndrome::kAck ? kNames[static_cast<size_t>(kind)] : "NAK",
          sender.qpn,
          destination_qp,
          destination_lid,
          psn,
          length};
}

std::string Burst::text() const { return mad::Describe(summary()); }

}  // namespace weft::fabric
