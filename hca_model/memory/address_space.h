// Memory that can be registered with an adapter: a process's, or the model's own.
#pragma once

#include <cstdint>

#include "absl/types/span.h"

namespace weft::hca_model {

class AddressSpace {
 public:
  virtual ~AddressSpace() = default;

  // False if the bytes are no longer there.
  virtual bool Read(uint64_t address, absl::Span<uint8_t> bytes) = 0;
  // What is no longer there takes the bytes in silence, as a pinned page would.
  virtual void Write(uint64_t address, absl::Span<const uint8_t> bytes) = 0;
};

}  // namespace weft::hca_model
