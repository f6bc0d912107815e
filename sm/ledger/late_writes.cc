#include "sm/ledger/late_writes.h"

#include <algorithm>

namespace weft::sm {

void LateWrites::Note(const Block& block, const mad::LinearForwardingTable& content, Time sent) {
  const bool was_repeated = now() - sent >= timeout_;
  const auto entry = was_repeated ? stragglers_.try_emplace(block, Straggler{content}).first
                                  : stragglers_.find(block);
  if (entry == stragglers_.end()) return;
  if (was_repeated) entry->second.given_up = now() + kLongestLateness;
  entry->second.is_outdated |= entry->second.content != content;
}

bool LateWrites::has_doubts() const {
  return std::ranges::any_of(stragglers_,
                             [](const auto& entry) { return entry.second.is_outdated; });
}

std::vector<LateWrites::Block> LateWrites::TakeDoubts() {
  std::vector<Block> doubts;
  for (auto entry = stragglers_.begin(); entry != stragglers_.end();) {
    if (entry->second.is_outdated) doubts.push_back(entry->first);
    entry = entry->second.given_up <= now() ? stragglers_.erase(entry) : std::next(entry);
  }
  return doubts;
}

}  // namespace weft::sm
