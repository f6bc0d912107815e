// How rdma_cm carries IP addresses and ports in a REQ or SIDR_REQ. An IP address is held as a GID,
// an IPv4 one as ::ffff:a.b.c.d, which is also how RoCE writes it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "mad/ids.h"
#include "mad/wire/field.h"

namespace weft::mad {

// The start of the private data.
struct IpHeader : Wire<IpHeader, 36> {};
struct IpHeaderFields {
  template <typename T>
  using F = Field<IpHeader, T>;
  F<uint8_t> ip_version{"ip_version", Byte(1), Bits(4)};
  F<uint16_t> source_port{"source_port", Byte(2), Bits(16)};
  F<Gid> source{"source", Byte(4), Bits(128)};
  F<Gid> destination{"destination", Byte(20), Bits(128)};
};
inline constexpr IpHeaderFields kIpHeader;

constexpr bool IsIpv4(const Gid& address) {
  return address.prefix == 0 && address.guid.value() >> 32 == 0xffff;
}

// Of rdma_cm's TCP port space.
constexpr ServiceId IpService(uint16_t port) { return ServiceId(0x0106'0000 + port); }
// Whether it is in one of the port spaces whose requests carry an IpHeader.
constexpr bool IsIpService(ServiceId service) { return service.value() >> 24 == 1; }

std::optional<Gid> ParseIpAddress(absl::string_view text);
std::string FormatIpAddress(const Gid& address);

// The two addresses must be of one family.
IpHeader MakeIpHeader(const Gid& source, uint16_t source_port, const Gid& destination);

}  // namespace weft::mad
