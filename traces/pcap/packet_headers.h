// The headers around a MAD on the wire, and around a packet in a capture.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "mad/ids.h"
#include "mad/wire/field.h"

namespace weft::traces {

using mad::Bits;
using mad::Byte;

enum class LinkNextHeader : uint8_t { kBth = 2, kGrh = 3 };

struct Lrh : mad::Wire<Lrh, 8> {};
struct LrhFields {
  template <typename T>
  using F = mad::Field<Lrh, T>;
  F<uint8_t> vl{"vl", Byte(0), Bits(4)};
  F<uint8_t> sl{"sl", Byte(1), Bits(4)};
  F<LinkNextHeader> next_header{"next_header", Byte(1, 6), Bits(2)};
  F<Lid> dlid{"dlid", Byte(2), Bits(16)};
  F<uint16_t> packet_words{"packet_words", Byte(4, 5), Bits(11)};  // Up to the VCRC.
  F<Lid> slid{"slid", Byte(6), Bits(16)};
};
inline constexpr LrhFields kLrh;

// Also an IPv6 header.
struct GlobalHeader : mad::Wire<GlobalHeader, 40> {};
struct GlobalHeaderFields {
  template <typename T>
  using F = mad::Field<GlobalHeader, T>;
  F<uint8_t> version{"version", Byte(0), Bits(4)};
  F<uint8_t> traffic_class{"traffic_class", Byte(0, 4), Bits(8)};
  F<uint32_t> flow_label{"flow_label", Byte(1, 4), Bits(20)};
  F<uint16_t> payload_length{"payload_length", Byte(4), Bits(16)};  // Up to the VCRC.
  F<uint8_t> next_header{"next_header", Byte(6), Bits(8)};
  F<uint8_t> hop_limit{"hop_limit", Byte(7), Bits(8)};
  F<Gid> sgid{"sgid", Byte(8), Bits(128)};
  F<Gid> dgid{"dgid", Byte(24), Bits(128)};
};
inline constexpr GlobalHeaderFields kGlobalHeader;

struct Bth : mad::Wire<Bth, 12> {};
struct BthFields {
  template <typename T>
  using F = mad::Field<Bth, T>;
  F<uint8_t> opcode{"opcode", Byte(0), Bits(8)};
  F<PKey> p_key{"p_key", Byte(2), Bits(16)};
  F<uint8_t> congestion{"congestion", Byte(4), Bits(8)};  // FECN, BECN and six reserved bits.
  F<Qpn> destination_qpn{"destination_qpn", Byte(5), Bits(24)};
  F<Psn> psn{"psn", Byte(9), Bits(24)};
};
inline constexpr BthFields kBth;

struct Deth : mad::Wire<Deth, 8> {};
struct DethFields {
  template <typename T>
  using F = mad::Field<Deth, T>;
  F<QKey> q_key{"q_key", Byte(0), Bits(32)};
  F<Qpn> source_qpn{"source_qpn", Byte(5), Bits(24)};
};
inline constexpr DethFields kDeth;

struct Ipv4Header : mad::Wire<Ipv4Header, 20> {};
struct Ipv4HeaderFields {
  template <typename T>
  using F = mad::Field<Ipv4Header, T>;
  F<uint8_t> header_words{"header_words", Byte(0, 4), Bits(4)};
  F<uint8_t> type_of_service{"type_of_service", Byte(1), Bits(8)};
  F<uint16_t> fragment_offset{"fragment_offset", Byte(6, 3), Bits(13)};
  F<uint8_t> time_to_live{"time_to_live", Byte(8), Bits(8)};
  F<uint8_t> protocol{"protocol", Byte(9), Bits(8)};
  F<uint32_t> source{"source", Byte(12), Bits(32)};
  F<uint32_t> destination{"destination", Byte(16), Bits(32)};
};
inline constexpr Ipv4HeaderFields kIpv4Header;

// Endace's record header, in which ibdump wraps native packets.
struct ErfHeader : mad::Wire<ErfHeader, 16> {
  static constexpr uint8_t kInfiniBand = 21;
};
struct ErfHeaderFields {
  template <typename T>
  using F = mad::Field<ErfHeader, T>;
  // Seconds in 32.32 fixed point. Unlike the rest, it is little-endian.
  F<uint64_t> swapped_time{"swapped_time", Byte(0), Bits(64)};
  F<bool> has_extension{"has_extension", Byte(8), Bits(1)};
  F<uint8_t> type{"type", Byte(8, 1), Bits(7)};
  F<bool> varying_length{"varying_length", Byte(9, 5), Bits(1)};
  F<uint16_t> record_length{"record_length", Byte(10), Bits(16)};
  F<uint16_t> wire_length{"wire_length", Byte(14), Bits(16)};
};
inline constexpr ErfHeaderFields kErfHeader;

// Takes a `Header` off the front of `bytes`, if they are long enough.
template <typename Header>
std::optional<Header> Take(mad::ByteSpan& bytes) {
  if (bytes.size() < Header::kSize) return std::nullopt;
  Header header;
  std::copy_n(bytes.begin(), Header::kSize, header.bytes.begin());
  bytes.remove_prefix(Header::kSize);
  return header;
}

}  // namespace weft::traces
