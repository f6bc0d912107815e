// A client's memory, through the /proc/self/mem that it has opened and handed over. That needs no
// right to trace it, and reaches no other process.
#pragma once

#include <cstdint>
#include <utility>

#include "absl/strings/string_view.h"
#include "hca_model/memory/address_space.h"
#include "mad/umad/descriptor.h"
#include "programs/time/pacer.h"

namespace weft::programs {

class ProcessMemory final : public hca_model::AddressSpace {
 public:
  // Whether `descriptor` is a file of /proc. Any other could make the server wait.
  static bool Accepts(int descriptor);

  // `pacer`, if there is one, hears of the adapter's writes, and must outlive them.
  explicit ProcessMemory(umad::Descriptor file, Pacer* pacer = nullptr)
      : file_(std::move(file)), pacer_(pacer) {}

  bool Read(uint64_t address, absl::Span<uint8_t> bytes) override;
  void Write(uint64_t address, absl::Span<const uint8_t> bytes) override {
    CopyOut(address, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    if (pacer_ != nullptr) pacer_->OnMemoryWritten();
  }
  // False if some of the bytes found no memory.
  bool CopyOut(uint64_t address, absl::string_view bytes);

 private:
  const umad::Descriptor file_;
  Pacer* const pacer_;
};

}  // namespace weft::programs
