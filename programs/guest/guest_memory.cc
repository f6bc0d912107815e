#include "programs/guest/guest_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "programs/guest/driver/frames.h"

namespace weft::programs {

std::shared_ptr<GuestMemory> GuestMemory::Map(int file) {
  const int seals = fcntl(file, F_GET_SEALS);
  struct stat status {};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(file, &status) != 0) return nullptr;
  const auto size = static_cast<size_t>(status.st_size);
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (start == MAP_FAILED) return nullptr;
  return std::shared_ptr<GuestMemory>(new GuestMemory({static_cast<uint8_t*>(start), size}));
}

GuestMemory::~GuestMemory() { munmap(bytes_.data(), bytes_.size()); }

bool GuestMemory::Read(uint64_t address, absl::Span<uint8_t> bytes) {
  if (!Holds(address, bytes.size())) return false;
  std::copy_n(bytes_.data() + address, bytes.size(), bytes.data());
  return true;
}

void GuestMemory::Write(uint64_t address, absl::Span<const uint8_t> bytes) {
  if (Holds(address, bytes.size())) std::ranges::copy(bytes, bytes_.data() + address);
}

template <typename Byte, typename Copy>
bool GuestPages::ForEachPage(uint64_t address, absl::Span<Byte> bytes, const Copy& copy) const {
  while (!bytes.empty()) {
    const uint64_t index = address / WEFT_PAGE_SIZE;
    const uint64_t offset = address % WEFT_PAGE_SIZE;
    const absl::Span<Byte> part = bytes.subspan(0, WEFT_PAGE_SIZE - offset);
    if (index >= page_numbers_.size() ||
        !copy(uint64_t{page_numbers_[index]} * WEFT_PAGE_SIZE + offset, part)) {
      return false;
    }
    address += part.size();
    bytes.remove_prefix(part.size());
  }
  return true;
}

bool GuestPages::Read(uint64_t address, absl::Span<uint8_t> bytes) {
  return ForEachPage(address, bytes, [this](uint64_t physical, absl::Span<uint8_t> part) {
    return memory_->Read(physical, part);
  });
}

void GuestPages::Write(uint64_t address, absl::Span<const uint8_t> bytes) {
  ForEachPage(address, bytes, [this](uint64_t physical, absl::Span<const uint8_t> part) {
    memory_->Write(physical, part);
    return true;
  });
}

}  // namespace weft::programs
