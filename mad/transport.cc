#include "mad/transport.h"

#include <algorithm>

namespace weft::mad {

std::optional<uint8_t> PortStatus::FindGid(const Gid& gid) const {
  const auto found = std::find(gids.begin(), gids.end(), gid);
  if (gid == Gid{} || found == gids.end()) return std::nullopt;
  return static_cast<uint8_t>(found - gids.begin());
}

std::optional<uint16_t> PortStatus::FindPKey(PKey key) const {
  std::optional<uint16_t> limited;
  for (size_t index = 0; index < p_keys.size() && PartitionOf(key) != 0; ++index) {
    if (PartitionOf(p_keys[index]) != PartitionOf(key)) continue;
    if (IsFullMember(p_keys[index])) return index;
    if (!limited) limited = index;
  }
  return limited;
}

}  // namespace weft::mad
