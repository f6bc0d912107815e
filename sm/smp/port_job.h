// A Job that visits some of a picture's ports, one after another.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "sm/smp/smp_window.h"
#include "sm/smp/sweep_context.h"
#include "sm/subnet.h"

namespace weft::sm {

// The known ports that `wanted` accepts: those of switches first, and else in the order of nodes.
std::vector<PortRef> SelectPorts(const Subnet& subnet, absl::FunctionRef<bool(PortRef)> wanted);

// The ports that a writer of tables visits: those that carry data, and those that are about to.
enum class PortStage { kActive, kArmed };

// Those of the end ports and the linked ports that are at `stage`. A port 0 counts as Active.
std::vector<PortRef> SelectPorts(const Subnet& subnet, PortStage stage);

class PortJob : public Job {
 public:
  bool Advance() final {
    if (next_ == ports_.size()) return false;
    Visit(ports_[next_++]);
    return true;
  }

 protected:
  PortJob(const SweepContext& context, std::vector<PortRef> ports)
      : context_(context), ports_(std::move(ports)) {}

  // Sends at most one SMP.
  virtual void Visit(PortRef ref) = 0;

  const SweepContext& context() const { return context_; }
  Subnet& subnet() const { return context_.subnet; }

 private:
  const SweepContext context_;
  const std::vector<PortRef> ports_;
  size_t next_ = 0;
};

}  // namespace weft::sm
