// The last MADs that were sent, so that a later event that refers to one can be read without it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>

#include "mad/events.h"

namespace weft::traces {

class RecentMads {
 public:
  // Part of the trace format: a reader must remember as many as the writer did.
  static constexpr size_t kCapacity = 1024;

  // Ignores a MAD whose ID is not above that of the last.
  void Add(mad::EventId id, const mad::Mad& mad) {
    if (!entries_.empty() && id <= entries_.back().id) return;
    if (entries_.size() == kCapacity) entries_.pop_front();
    entries_.push_back({id, mad});
  }

  // Null if it is not among them. Valid until the next Add.
  const mad::Mad* Find(mad::EventId id) const {
    const auto entry = std::partition_point(entries_.begin(), entries_.end(),
                                            [id](const Entry& other) { return other.id < id; });
    return entry != entries_.end() && entry->id == id ? &entry->mad : nullptr;
  }

 private:
  struct Entry {
    mad::EventId id;
    mad::Mad mad;
  };

  std::deque<Entry> entries_;
};

}  // namespace weft::traces
