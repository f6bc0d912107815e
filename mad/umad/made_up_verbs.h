// Verbs for a port that has none: QPs with a number and a state, which let the CM shake hands and
// carry nothing.
#pragma once

#include <cstdint>
#include <memory>
#include <set>

#include "mad/verbs.h"

namespace weft::umad {

class MadeUpVerbs final : public mad::Verbs {
 public:
  // `seed` picks the first QPN, so that a restarted process does not look stale to its peers.
  explicit MadeUpVerbs(uint64_t seed) : next_(static_cast<uint32_t>(seed)) {}

  mad::AdapterLimits limits() const override { return {}; }
  absl::StatusOr<std::unique_ptr<mad::QueuePair>> CreateQp(const mad::QpOptions& options) override;
  absl::StatusOr<std::unique_ptr<mad::MemoryRegion>> RegisterMemory(uint32_t length) override;

 private:
  class Qp;

  uint32_t next_;
  std::set<Qpn> live_;
};

}  // namespace weft::umad
