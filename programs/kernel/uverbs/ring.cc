#include "programs/kernel/uverbs/ring.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

#include "programs/preload/protocol.h"

namespace weft::programs {
namespace {

// Linux allows a process 65,530 mappings, and the server needs some for itself.
constexpr size_t kMostRings = 60'000;
// A multiple of every page size.
constexpr uint64_t kRingAlignment = 65536;

uint32_t LoadIndex(uint32_t& index) { return std::atomic_ref(index).load(); }
void StoreIndex(uint32_t& index, uint32_t value) { std::atomic_ref(index).store(value); }

}  // namespace

Ring::~Ring() {
  munmap(header_, place_.size);
  fallocate(file_.file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
            static_cast<off_t>(place_.offset), place_.size);
  --file_.mapped_rings_;
}

char* Ring::At(uint32_t index) const {
  return reinterpret_cast<char*>(header_ + 1) + size_t{index & mask_} * entry_size_;
}

uint32_t Ring::unconsumed() const { return (next_ - LoadIndex(header_->consumer_index)) & mask_; }

bool Ring::Push(absl::string_view entry) {
  if (unconsumed() == capacity()) return false;
  entry.copy(At(next_), entry_size_);
  StoreIndex(header_->producer_index, ++next_ & mask_);
  return true;
}

uint32_t Ring::unread() const {
  return std::min((LoadIndex(header_->producer_index) - next_) & mask_, capacity() - held_);
}

std::string Ring::Read() {
  ++held_;
  return {At(next_++), entry_size_};
}

void Ring::Release(uint32_t count) {
  held_ -= count;
  StoreIndex(header_->consumer_index, (next_ - held_) & mask_);
}

void Ring::Clear() {
  next_ = LoadIndex(header_->producer_index);
  Release(held_);
}

void Ring::MoveUnconsumedTo(Ring& other) const {
  for (uint32_t index = next_ - unconsumed(); index != next_; ++index) {
    other.Push({At(index), entry_size_});
  }
}

void Ring::MoveUnreadTo(Ring& other) {
  for (uint32_t left = unread(); left > 0; --left) other.Push(Read());
  other.next_ = 0;
}

std::unique_ptr<RingFile> RingFile::Create(size_t& mapped_rings, umad::Descriptor& theirs) {
  umad::Descriptor file(memfd_create("weft-uverbs", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  // A file that could shrink would let a program fault our mappings. At the last offset, every
  // `write` fails, and that is how the preloaded library learns of a command.
  if (!file.is_open() || ftruncate(file.get(), dropin::kQpFlagsSize) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) != 0 ||
      fchmod(file.get(), dropin::kDeviceFileMode) != 0 ||
      lseek(file.get(), INT64_MAX, SEEK_SET) < 0) {
    return nullptr;
  }
  theirs = umad::Descriptor(fcntl(file.get(), F_DUPFD_CLOEXEC, 0));
  if (!theirs.is_open()) return nullptr;
  return std::unique_ptr<RingFile>(new RingFile(mapped_rings, std::move(file)));
}

RingFile::RingFile(size_t& mapped_rings, umad::Descriptor file)
    : mapped_rings_(mapped_rings), file_(std::move(file)), end_(dropin::kQpFlagsSize) {}

std::unique_ptr<Ring> RingFile::NewRing(uint32_t count, uint32_t size) {
  const uint32_t places = std::bit_ceil(std::max(count, 1U) + 1);  // One always stays empty.
  const uint32_t entry_size = std::bit_ceil(size);
  const uint64_t needed = sizeof(rxe_queue_buf) + uint64_t{places} * entry_size;
  const uint64_t bytes = (needed + kRingAlignment - 1) / kRingAlignment * kRingAlignment;
  if (mapped_rings_ == kMostRings ||
      ftruncate(file_.get(), static_cast<off_t>(end_ + bytes)) != 0) {
    return nullptr;
  }
  const mminfo place{.offset = std::exchange(end_, end_ + bytes),
                     .size = static_cast<uint32_t>(bytes)};
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(),
                      static_cast<off_t>(place.offset));
  if (memory == MAP_FAILED) return nullptr;
  ++mapped_rings_;
  auto* header = static_cast<rxe_queue_buf*>(memory);
  header->log2_elem_size = std::countr_zero(entry_size);
  header->index_mask = places - 1;
  return std::unique_ptr<Ring>(new Ring(*this, place, header, places - 1, entry_size));
}

void RingFile::ShowState(uint32_t handle, uint8_t state) const {
  SetFlag(handle, offsetof(dropin::QpFlags, state), state);
}

void RingFile::ClearDoorbell(uint32_t handle) const {
  SetFlag(handle, offsetof(dropin::QpFlags, is_rung), 0);
}

// If there is no memory for the flags they read as zeros, and the program waits for each doorbell.
void RingFile::SetFlag(uint32_t handle, size_t offset, uint8_t value) const {
  std::ignore = pwrite(file_.get(), &value, sizeof(value),
                       static_cast<off_t>(handle * sizeof(dropin::QpFlags) + offset));
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

}  // namespace weft::programs
