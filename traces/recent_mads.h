// The last MADs that were sent, so that a later event that refers to one can be read without it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "mad/events.h"

namespace weft::traces {

class RecentMads {
 public:
  // Part of the trace format: a reader must remember as many as the writer did.
  static constexpr size_t kCapacity = 1024;

  // Ignores a MAD whose ID is not above that of the last.
  void Add(mad::EventId id, const mad::Mad& mad) {
    if (id <= last_) return;
    last_ = id;
    if (ids_.size() < kCapacity) {
      mads_.reserve(kCapacity);
      ids_.push_back(id);
      mads_.push_back(mad);
      return;
    }
    ids_[oldest_] = id;
    mads_[oldest_] = mad;
    oldest_ = (oldest_ + 1) % kCapacity;
  }

  // Null if it is not among them. Valid until the next Add.
  const mad::Mad* Find(mad::EventId id) const {
    if (ids_.empty()) return nullptr;
    const auto wrap = ids_.begin() + static_cast<ptrdiff_t>(oldest_);
    const bool is_newer = oldest_ != 0 && id >= ids_.front();
    const auto end = is_newer ? wrap : ids_.end();
    const auto found = std::lower_bound(is_newer ? ids_.begin() : wrap, end, id);
    return found != end && *found == id ? &mads_[found - ids_.begin()] : nullptr;
  }

 private:
  // A ring, which starts at `oldest_`.
  std::vector<mad::EventId> ids_;
  std::vector<mad::Mad> mads_;
  size_t oldest_ = 0;
  mad::EventId last_;
};

}  // namespace weft::traces
