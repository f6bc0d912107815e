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
      if (PartitionOf(last[i]) == 0 && !HoldsPartitionOf(held, removed[i])) last[i] = removed[i];
    }
  }
  last.resize(std::min(capacity, last.size() + wanted.size()));

  std::vector<PKey> table = LayOutKeys(last, wanted, capacity, first_is_fixed);
  for (size_t i = 0; i < std::min(table.size(), last.size()); ++i) {
    if (table[i] != PKey()) last[i] = PKey();
  }
  while (!last.empty() && PartitionOf(last.back()) == 0) last.pop_back();
  if (!last.empty()) removed_.emplace(port, std::move(last));
  return table;
}

}  // namespace weft::sm
