#include "sim/agenda.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace weft::sim {
namespace {

constexpr size_t kSmallBucket = 32;  // It goes into the heap whole.
constexpr size_t kSmallHeap = 256;
constexpr size_t kKeptCapacity = 4096;

}  // namespace

void Agenda::AddLater(uint64_t now, uint64_t time, uint64_t value) {
  // A look at a distant first entry takes the horizon there, and then all that is new is near.
  if (horizon_ > now && near_.size() > kSmallHeap + far_size_) {
    horizon_ = now;
    for (const Entry& entry : TakeAll()) Place(entry);
  }
  // For a few entries a plain heap is the faster.
  if (far_size_ == 0 && near_.size() < kSmallHeap) horizon_ = std::max(horizon_, time);
  Place({time, next_sequence_++, value});
}

Agenda::Entry Agenda::TakeFirst() {
  const Entry& first = First();
  const Entry taken = first;
  Remove(first);
  return taken;
}

void Agenda::RemoveNearest() {
  std::pop_heap(near_.begin(), near_.end(), Later());
  near_.pop_back();
}

void Agenda::RemoveIf(absl::FunctionRef<bool(const Entry&)> unwanted) {
  const size_t end = std::exchange(soon_end_, soon_begin_);
  for (size_t place = soon_begin_; place != end; ++place) {
    if (!unwanted(soon(place))) soon(soon_end_++) = soon(place);
  }
  std::erase_if(near_, unwanted);
  std::make_heap(near_.begin(), near_.end(), Later());
  if (far_size_ == 0) return;
  for (std::vector<Entry>& bucket : far_) {
    if (!bucket.empty()) far_size_ -= std::erase_if(bucket, unwanted);
  }
}

void Agenda::Place(const Entry& entry) {
  if (entry.time <= horizon_) {
    near_.push_back(entry);
    std::push_heap(near_.begin(), near_.end(), Later());
  } else {
    far_[std::bit_width(entry.time ^ horizon_) - 1].push_back(entry);
    ++far_size_;
  }
}

// The horizon moves within the bucket's range, so the later buckets stay as they are and this
// one's entries all go to earlier ones.
void Agenda::SplitNearestBucket() {
  std::vector<Entry>& bucket =
      *std::ranges::find_if(far_, [](const std::vector<Entry>& one) { return !one.empty(); });
  const auto [first, last] = std::ranges::minmax(bucket, {}, &Entry::time);
  horizon_ = bucket.size() <= kSmallBucket ? last.time : first.time;
  far_size_ -= bucket.size();
  for (const Entry& entry : bucket) Place(entry);
  bucket.clear();
  if (bucket.capacity() > kKeptCapacity) bucket.shrink_to_fit();
}

std::vector<Agenda::Entry> Agenda::TakeAll() {
  std::vector<Entry> all = std::exchange(near_, {});
  for (std::vector<Entry>& bucket : far_) {
    all.insert(all.end(), bucket.begin(), bucket.end());
    bucket.clear();
  }
  far_size_ = 0;
  return all;
}

}  // namespace weft::sim
