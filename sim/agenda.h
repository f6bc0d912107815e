// The order of an EventQueue's steps: by time, then by arrival.
//
// A heap of the several hundred thousand steps of a connection storm misses the cache at every
// level. So only the nearest entries are in a heap. The rest lie unsorted in buckets that double in
// width, and a bucket is split when its turn comes (a radix heap).
//
// Most steps are the next hop of one of a few packets. Those go into a short sorted list, and so
// never pass the timeouts in the heap.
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

  size_t size() const { return soon_end_ - soon_begin_ + near_.size() + far_size_; }

  // `now` never decreases, and `time` is not before it.
  void Add(uint64_t now, uint64_t time, uint64_t value) {
    if (time - now >= kSoon || soon_end_ - soon_begin_ == kMostSoon)
      return AddLater(now, time, value);
    size_t place = soon_end_++;
    for (; place != soon_begin_ && soon(place - 1).time > time; --place)
      soon(place) = soon(place - 1);
    soon(place) = {time, next_sequence_++, value};
  }
  // Needs an entry.
  const Entry& First() {
    if (near_.empty() && far_size_ != 0) SplitNearestBucket();
    const bool is_soon =
        soon_begin_ != soon_end_ && (near_.empty() || Later()(near_.front(), soon(soon_begin_)));
    return is_soon ? soon(soon_begin_) : near_.front();
  }
  // `first` is what First has just returned.
  void Remove(const Entry& first) {
    if (&first == near_.data()) return RemoveNearest();
    ++soon_begin_;
  }
  Entry TakeFirst();
  // Puts back an entry that was removed. Its `sequence` decides ties.
  void Restore(const Entry& entry) { Place(entry); }
  void RemoveIf(absl::FunctionRef<bool(const Entry&)> unwanted);

 private:
  static constexpr uint64_t kSoon = 100'000;
  static constexpr size_t kMostSoon = 16;

  struct Later {
    bool operator()(const Entry& a, const Entry& b) const {
      return a.time != b.time ? a.time > b.time : a.sequence > b.sequence;
    }
  };

  Entry& soon(size_t place) { return soon_[place % kMostSoon]; }
  void AddLater(uint64_t now, uint64_t time, uint64_t value);
  void RemoveNearest();
  void Place(const Entry& entry);
  void SplitNearestBucket();
  std::vector<Entry> TakeAll();

  uint64_t next_sequence_ = 0;
  uint64_t horizon_ = 0;
  std::array<Entry, kMostSoon> soon_{};  // A ring, in order.
  size_t soon_begin_ = 0;
  size_t soon_end_ = 0;
  std::vector<Entry> near_;  // A heap of the entries up to the horizon.
  // The later ones, by the highest bit in which their time differs from the horizon.
  std::array<std::vector<Entry>, 64> far_;
  size_t far_size_ = 0;
};

}  // namespace weft::sim
