// A guest's RAM, which qemu and the server share, as the adapter reads and writes it.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "hca_model/memory/address_space.h"

namespace weft::programs {

// Its addresses are the guest's physical ones.
class GuestMemory final : public hca_model::AddressSpace {
 public:
  // Null unless `file` is a memfd that is sealed against shrinking, which would crash the server.
  static std::shared_ptr<GuestMemory> Map(int file);
  GuestMemory(const GuestMemory&) = delete;
  GuestMemory& operator=(const GuestMemory&) = delete;
  ~GuestMemory() override;

  uint64_t size() const { return bytes_.size(); }
  bool Read(uint64_t address, absl::Span<uint8_t> bytes) override;
  void Write(uint64_t address, absl::Span<const uint8_t> bytes) override;

 private:
  explicit GuestMemory(absl::Span<uint8_t> bytes) : bytes_(bytes) {}

  bool Holds(uint64_t address, uint64_t length) const {
    return address <= size() && length <= size() - address;
  }

  const absl::Span<uint8_t> bytes_;
};

// Some pages of a guest, side by side from address 0.
class GuestPages final : public hca_model::AddressSpace {
 public:
  GuestPages(std::shared_ptr<GuestMemory> memory, std::vector<uint32_t> page_numbers)
      : memory_(std::move(memory)), page_numbers_(std::move(page_numbers)) {}

  bool Read(uint64_t address, absl::Span<uint8_t> bytes) override;
  void Write(uint64_t address, absl::Span<const uint8_t> bytes) override;

 private:
  template <typename Byte, typename Copy>
  bool ForEachPage(uint64_t address, absl::Span<Byte> bytes, const Copy& copy) const;

  const std::shared_ptr<GuestMemory> memory_;
  const std::vector<uint32_t> page_numbers_;
};

}  // namespace weft::programs
