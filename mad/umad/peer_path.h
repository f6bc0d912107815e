// The way from a real port to a peer that a user has named.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "mad/transport.h"
#include "mad/wire/sa_records.h"

namespace weft::umad {

using PeerAddress = std::variant<Lid, Gid>;

// A unicast LID, a GID, or an IP address, which on RoCE is a GID.
absl::StatusOr<PeerAddress> ParsePeerAddress(absl::string_view text);

// RoCE has no SA, so the path is ours to make. It leaves from the GID at `gid_index`; by default
// from the one that shares the longest prefix with the peer's. `mtu` is an ibv_mtu.
absl::StatusOr<mad::PathRecord> RocePath(const mad::PortStatus& port, const PeerAddress& peer,
                                         std::optional<uint8_t> gid_index, uint8_t mtu);

// Where MADs go on `path`, which must start at `port`.
absl::StatusOr<mad::Address> AddressOn(const mad::PortStatus& port, const mad::PathRecord& path);

}  // namespace weft::umad
