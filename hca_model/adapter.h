// The queue pairs of a simulated adapter: their numbers and their states.
#pragma once

#include <memory>

#include "hca_model/qpn_allocator.h"
#include "mad/env.h"
#include "mad/verbs.h"

namespace weft::hca_model {

class Adapter final : public mad::Verbs {
 public:
  // `env` must outlive it.
  Adapter(mad::Env& env, PortNumber port_count) : env_(env), port_count_(port_count) {}

  mad::AdapterLimits limits() const override { return {}; }
  // UNIMPLEMENTED for a type other than RC and UD.
  absl::StatusOr<std::unique_ptr<mad::QueuePair>> CreateQp(const mad::QpOptions& options) override;
  absl::StatusOr<std::unique_ptr<mad::MemoryRegion>> RegisterMemory(uint32_t) override {
    return absl::UnimplementedError("QPs carry no data");
  }

  void set_qpn_reuse(QpnReuse reuse) { numbers_.set_reuse(reuse); }
  size_t live_qps() const { return numbers_.live(); }

 private:
  class Qp;

  mad::Env& env_;
  const PortNumber port_count_;
  QpnAllocator numbers_;
};

}  // namespace weft::hca_model
