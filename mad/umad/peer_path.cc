#include "mad/umad/peer_path.h"

#include <bit>

#include "absl/strings/str_cat.h"
#include "mad/support/text.h"
#include "mad/wire/ip_addressing.h"

namespace weft::umad {
namespace {

// What Linux's rdma_cm puts into its own RoCE paths.
constexpr uint8_t kRocePacketLifeTime = 16;
constexpr uint8_t kRoceHopLimit = 64;

int SharedPrefixBits(const Gid& a, const Gid& b) {
  if (a.prefix != b.prefix) return std::countl_zero(a.prefix ^ b.prefix);
  return 64 + std::countl_zero(a.guid.value() ^ b.guid.value());
}

absl::StatusOr<Gid> SourceGid(const mad::PortStatus& port, const Gid& peer,
                              std::optional<uint8_t> index) {
  std::optional<Gid> best;
  for (size_t i = 0; i < port.gids.size(); ++i) {
    const Gid& gid = port.gids[i];
    if ((index && i != *index) || gid == Gid() || mad::IsIpv4(gid) != mad::IsIpv4(peer)) continue;
    if (!best || SharedPrefixBits(gid, peer) > SharedPrefixBits(*best, peer)) best = gid;
  }
  if (best) return *best;
  const char* family = mad::IsIpv4(peer) ? "IPv4" : "IPv6";
  if (index) {
    return absl::InvalidArgumentError(
        absl::StrCat("GID ", *index, " of the port is not an ", family, " address"));
  }
  return absl::FailedPreconditionError(
      absl::StrCat("the port has no ", family, " GID; give its network interface such an address"));
}

}  // namespace

absl::StatusOr<PeerAddress> ParsePeerAddress(absl::string_view text) {
  const std::optional<uint64_t> number = ParseNumber(text);
  if (number && *number <= UINT16_MAX && IsUnicast(Lid(*number))) return Lid(*number);
  const std::optional<Gid> gid = mad::ParseIpAddress(text);
  if (gid && *gid != Gid() && !IsMulticast(*gid)) return *gid;
  return absl::InvalidArgumentError(
      absl::StrCat("'", Printable(text), "' is not a unicast LID, GID or IP address"));
}

absl::StatusOr<mad::PathRecord> RocePath(const mad::PortStatus& port, const PeerAddress& peer,
                                         std::optional<uint8_t> gid_index, uint8_t mtu) {
  using mad::kPathRecord;
  const auto* gid = std::get_if<Gid>(&peer);
  if (gid == nullptr) {
    return absl::InvalidArgumentError("RoCE has no LIDs; name the peer by its IP address");
  }
  const absl::StatusOr<Gid> source = SourceGid(port, *gid, gid_index);
  if (!source.ok()) return source.status();
  return mad::PathRecord()
      .Set(kPathRecord.sgid, *source)
      .Set(kPathRecord.dgid, *gid)
      .Set(kPathRecord.hop_limit, kRoceHopLimit)
      .Set(kPathRecord.reversible, true)
      .Set(kPathRecord.p_key, kDefaultPKey)
      .Set(kPathRecord.mtu, mtu)
      .Set(kPathRecord.packet_life_time, kRocePacketLifeTime);
}

absl::StatusOr<mad::Address> AddressOn(const mad::PortStatus& port, const mad::PathRecord& path) {
  using mad::kPathRecord;
  const std::optional<uint8_t> gid_index = port.FindGid(path.Get(kPathRecord.sgid));
  const std::optional<uint16_t> p_key_index = port.FindPKey(path.Get(kPathRecord.p_key));
  if (!gid_index || !p_key_index) {
    return absl::FailedPreconditionError("the port lacks the GID or the P_Key of the path");
  }
  mad::Address to{.lid = path.Get(kPathRecord.dlid),
                  .sl = path.Get(kPathRecord.sl),
                  .p_key_index = *p_key_index};
  if (const uint8_t hop_limit = path.Get(kPathRecord.hop_limit); hop_limit > 1) {
    to.grh = mad::Grh{path.Get(kPathRecord.dgid), *gid_index, hop_limit};
  }
  return to;
}

}  // namespace weft::umad
