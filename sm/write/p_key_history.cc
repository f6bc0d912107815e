#include "sm/write/p_key_history.h"

#include <algorithm>
#include <utility>

#include "sm/plan/partition_map.h"

namespace weft::sm {
namespace {

bool HoldsPartitionOf(absl::Span<const PKey> table, PKey key) {
  return std::ranges::count(table, PartitionOf(key), PartitionOf) > 0;
}

}  // namespace

std::vector<PKey> PKeyHistory::LayOut(Guid port, absl::Span<const PKey> held,
                                      std::vector<PKey> wanted, size_t capacity) {
  const bool first_is_fixed = !wanted.empty() && PartitionOf(wanted.front()) != kDefaultPartition;
  if (wanted.size() > capacity) {
    std::stable_partition(wanted.begin() + 1, wanted.end(), [&](PKey key) {
      return PartitionOf(key) == kDefaultPartition || HoldsPartitionOf(held, key);
    });
  }

  // The last key that each index has held, with room after them for all that are new.
  std::vector<PKey> last(held.begin(), held.end());
  if (const auto entry = removed_.extract(port)) {
    const std::vector<PKey>& removed = entry.mapped();
    last.resize(std::max(last.size(), removed.size()));
    for (size_t i = 0; i < removed.size(); ++i) {
      if (PartitionOf(last[i]) == 0) last[i] = removed[i];
    }
  }
  last.resize(std::min(capacity, last.size() + wanted.size()));

  // A partition's only key stays at its index, and must not be drawn to the one that its second key
  // had. No other key may take that one either, so it stands under a partition that is not wanted.
  std::vector<PKey> claims = last;
  PKey unwanted(1);
  while (HoldsPartitionOf(wanted, unwanted)) unwanted = PKey(unwanted.value() + 1);
  for (size_t i = 0; i < last.size(); ++i) {
    const bool is_held = i < held.size() && PartitionOf(held[i]) != 0;
    if (!is_held && PartitionOf(last[i]) != 0 && HoldsPartitionOf(held, last[i]) &&
        std::ranges::count(wanted, PartitionOf(last[i]), PartitionOf) == 1) {
      claims[i] = unwanted;
    }
  }

  std::vector<PKey> table = LayOutKeys(claims, wanted, capacity, first_is_fixed);
  for (size_t i = 0; i < std::min(table.size(), last.size()); ++i) {
    // The Set that brings a key back may be lost, so its index is kept until the port holds it.
    const bool is_held = i < held.size() && PartitionOf(held[i]) != 0;
    if (table[i] != PKey() && is_held) last[i] = PKey();
  }
  while (!last.empty() && PartitionOf(last.back()) == 0) last.pop_back();
  if (!last.empty()) removed_.emplace(port, std::move(last));
  return table;
}

}  // namespace weft::sm
