#include "scenarios/explore/schedules.h"

#include <utility>

#include "absl/strings/match.h"

namespace weft::scenarios {
namespace {

// A MAD's drop, duplicate and delay are listed together, and a schedule takes only one of them.
// Returns the index of the first deviation that can be combined with the one at `index`.
size_t EndOfAlternatives(const std::vector<std::string>& listed, size_t index) {
  while (absl::StartsWith(listed[index], "drop") || absl::StartsWith(listed[index], "duplicate")) {
    ++index;
  }
  return index + 1;
}

}  // namespace

ScheduleBatch ScheduleBatch::Undisturbed() {
  ScheduleBatch batch;
  batch.size_ = 1;
  return batch;
}

void ScheduleBatch::AddChildrenOf(const Schedule& parent, std::vector<std::string> listed) {
  if (parent.ChildCount(listed.size()) == 0) return;
  listed.erase(listed.begin(), listed.begin() + static_cast<ptrdiff_t>(parent.next_deviation));
  size_ += listed.size();
  families_.emplace(size_ - 1, Family{parent, std::move(listed)});
}

Schedule ScheduleBatch::operator[](uint64_t index) const {
  if (families_.empty()) return {};
  const auto& [last, family] = *families_.lower_bound(index);
  const size_t child = family.choices.size() - 1 - (last - index);
  Schedule schedule = family.parent;
  schedule.deviations.push_back(family.choices[child]);
  schedule.next_deviation += EndOfAlternatives(family.choices, child);
  return schedule;
}

std::vector<double> EstimateSchedules(const std::vector<std::string>& listed, int most) {
  std::vector<double> counts(most + 1);
  counts[0] = 1;
  for (size_t start = 0, end = 0; start < listed.size(); start = end) {
    end = EndOfAlternatives(listed, start);
    for (int depth = most; depth > 0; --depth) {
      counts[depth] += counts[depth - 1] * static_cast<double>(end - start);
    }
  }
  return counts;
}

}  // namespace weft::scenarios
