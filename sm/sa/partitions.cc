#include "sm/sa/partitions.h"

#include <algorithm>

namespace weft::sm::sa {
namespace {

bool AnyKeyMatches(absl::Span<const PKey> keys, PKey key) {
  return std::ranges::any_of(keys, [key](PKey other) { return PKeysMatch(key, other); });
}

}  // namespace

bool Partitions::Includes(Guid port, PKey key) const {
  // A full member's key matches both kinds.
  return AnyKeyMatches(KeysOf(port), AsFullMember(key));
}

bool Partitions::CanTalk(Guid a, Guid b, PKey key) const {
  return std::ranges::any_of(KeysOf(a), [&](PKey own) {
    return PartitionOf(own) == PartitionOf(key) && AnyKeyMatches(KeysOf(b), own);
  });
}

std::optional<PKey> Partitions::CommonKey(Guid a, Guid b) const {
  for (const PKey own : KeysOf(a)) {
    if (AnyKeyMatches(KeysOf(b), own)) return own;
  }
  return std::nullopt;
}

absl::Span<const PKey> Partitions::KeysOf(Guid port) const {
  const auto found = keys_.find(port);
  if (found == keys_.end()) return {&kDefaultPKey, 1};
  return found->second;
}

}  // namespace weft::sm::sa
