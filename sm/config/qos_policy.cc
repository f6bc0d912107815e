#include "sm/config/qos_policy.h"

#include <algorithm>
#include <iterator>

namespace weft::sm {

void NumberSet::Add(uint64_t first, uint64_t last) {
  auto range = last_by_first_.upper_bound(first);
  if (range != last_by_first_.begin() && std::prev(range)->second >= first) --range;
  while (range != last_by_first_.end() && range->first <= last) {
    first = std::min(first, range->first);
    last = std::max(last, range->second);
    range = last_by_first_.erase(range);
  }
  last_by_first_.emplace(first, last);
}

bool NumberSet::Contains(uint64_t number) const {
  const auto above = last_by_first_.upper_bound(number);
  return above != last_by_first_.begin() && std::prev(above)->second >= number;
}

}  // namespace weft::sm
