#include "scenarios/invariants/outside/sm/settled_subnet.h"

#include <algorithm>
#include <iterator>

namespace weft::scenarios::reference {

using fabric::PortRef;

std::optional<PortRef> SettledSubnet::FindLid(Lid lid) const {
  const auto above = by_lid.upper_bound(lid);
  if (above == by_lid.begin() || !port(std::prev(above)->second).Holds(lid)) return std::nullopt;
  return std::prev(above)->second;
}

std::optional<PortRef> SettledSubnet::FindGuid(Guid guid) const {
  const auto found = by_guid.find(guid);
  return found == by_guid.end() ? std::nullopt : std::optional(found->second);
}

bool SettledSubnet::IsLocal(const Gid& gid) const {
  return gid.prefix == settings().gid_prefix || gid.prefix == kDefaultGidPrefix;
}

std::optional<PortRef> SettledSubnet::FindGid(const Gid& gid) const {
  return IsLocal(gid) ? FindGuid(gid.guid) : std::nullopt;
}

bool SettledSubnet::IsMember(PortRef end, PKey key) const {
  return std::ranges::any_of(port(end).p_keys(),
                             [&](PKey own) { return PKeysMatch(own, AsFullMember(key)); });
}

bool SettledSubnet::CanTalk(PortRef a, PortRef b, PKey key) const {
  return PartitionOf(key) != 0 && std::ranges::any_of(port(a).p_keys(), [&](PKey own) {
           return PartitionOf(own) == PartitionOf(key) &&
                  std::ranges::any_of(port(b).p_keys(),
                                      [&](PKey other) { return PKeysMatch(own, other); });
         });
}

bool SettledSubnet::CanSee(PortRef viewer, PortRef end) const {
  return viewer == end || std::ranges::any_of(port(viewer).p_keys(),
                                              [&](PKey key) { return CanTalk(viewer, end, key); });
}

std::vector<PortRef> SettledSubnet::SeenBy(PortRef viewer) const {
  std::vector<PortRef> seen;
  for (const auto& [lid, end] : by_lid) {
    if (CanSee(viewer, end)) seen.push_back(end);
  }
  return seen;
}

}  // namespace weft::scenarios::reference
