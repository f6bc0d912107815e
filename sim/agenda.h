// The order of an EventQueue's steps: by time, then by arrival.
//
// A heap of the several hundred thousand steps of a connection storm misses the cache at every
// level. So only the nearest entries are in a heap. The rest lie unsorted in buckets that double in
// width, and a bucket is split when its turn comes (a radix heap).
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"

namespace weft::sim {

class Agenda {
 public:
  struct Entry {
    uint64_t time;
    uint64_t sequence;
    uint64_t value;
  };

  size_t size() const { return near_.size() + far_size_; }

  // `now` never decreases, and `time` is not before it.
  void Add(uint64_t now, uint64_t time, uint64_t value);
  // Both need an entry.
  const Entry& First();
  void RemoveFirst();
  // Puts back an entry that was removed. Its `sequence` decides ties.
  void Restore(const Entry& entry) { Place(entry); }
  void RemoveIf(absl::FunctionRef<bool(const Entry&)> unwanted);

 private:
  void Place(const Entry& entry);
  void SplitNearestBucket();
  std::vector<Entry> TakeAll();

  uint64_t next_sequence_ = 0;
  uint64_t horizon_ = 0;
  std::vector<Entry> near_;  // A heap of the entries up to the horizon.
  // The later ones, by the highest bit in which their time differs from the horizon.
  std::array<std::vector<Entry>, 64> far_;
  size_t far_size_ = 0;
};

}  // namespace weft::sim
