// InfiniBand's identifiers, each a type of its own. All hold host-order values.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"
#include "mad/support/strong_int.h"

namespace weft {

using Lid = StrongInt<struct LidTag, uint16_t, Radix::kDecimal>;
using Guid = StrongInt<struct GuidTag, uint64_t>;
using Qpn = StrongInt<struct QpnTag, uint32_t>;
using Psn = StrongInt<struct PsnTag, uint32_t>;
using QKey = StrongInt<struct QKeyTag, uint32_t>;
using PKey = StrongInt<struct PKeyTag, uint16_t>;
using MKey = StrongInt<struct MKeyTag, uint64_t>;
using Tid = StrongInt<struct TidTag, uint64_t>;
using CommId = StrongInt<struct CommIdTag, uint32_t>;
using ServiceId = StrongInt<struct ServiceIdTag, uint64_t>;

// A node's index in the run. It names nodes in events and never crosses the wire.
using NodeId = StrongInt<struct NodeIdTag, uint32_t, Radix::kDecimal>;

// Indexes tables of ports everywhere, so it stays a plain number. Port 0 is a switch's own.
using PortNumber = uint8_t;

inline constexpr Lid kLastUnicastLid{0xbfff};
inline constexpr Lid kFirstMulticastLid{0xc000};
inline constexpr Lid kPermissiveLid{0xffff};
inline constexpr Qpn kSmiQpn{0};
inline constexpr Qpn kGsiQpn{1};
inline constexpr QKey kGsiQKey{0x80010000};
inline constexpr PKey kDefaultPKey{0xffff};
inline constexpr uint64_t kDefaultGidPrefix = 0xfe80'0000'0000'0000;

constexpr bool IsUnicast(Lid lid) { return lid != Lid(0) && lid <= kLastUnicastLid; }
constexpr bool IsMulticast(Lid lid) { return lid >= kFirstMulticastLid && lid != kPermissiveLid; }

constexpr bool IsFullMember(PKey key) { return (key.value() & 0x8000) != 0; }
constexpr PKey AsFullMember(PKey key) { return PKey(key.value() | 0x8000); }
constexpr uint16_t PartitionOf(PKey key) { return key.value() & 0x7fff; }

// Whether holders of these keys may talk: one partition, and not both limited members.
constexpr bool PKeysMatch(PKey a, PKey b) {
  return PartitionOf(a) != 0 && PartitionOf(a) == PartitionOf(b) &&
         (IsFullMember(a) || IsFullMember(b));
}

struct Gid {
  uint64_t prefix = 0;
  Guid guid;

  friend constexpr std::strong_ordering operator<=>(const Gid&, const Gid&) = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Gid& gid) {
    return Hash::combine(std::move(hash), gid.prefix, gid.guid);
  }
};

constexpr bool IsMulticast(const Gid& gid) { return gid.prefix >> 56 == 0xff; }
// By IPoIB's signatures for IPv4 and IPv6.
constexpr bool IsIpGroup(const Gid& mgid) {
  const auto signature = static_cast<uint16_t>(mgid.prefix >> 32);
  return signature == 0x401b || signature == 0x601b;
}

// GIDs are written as IPv6 addresses.
std::optional<Gid> ParseGid(absl::string_view text);
std::string FormatGid(const Gid& gid);

// "0x0002c90300000004".
std::string FormatGuid(Guid guid);

}  // namespace weft
