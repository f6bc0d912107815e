// A node's Env on the simulated clock.
#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "fabric/fabric.h"
#include "hca_model/backlog.h"
#include "mad/env.h"

namespace weft::hca_model {

class HostEnv final : public mad::Env {
 public:
  // Both must outlive it.
  HostEnv(fabric::Fabric& fabric, NodeId node, Backlog& backlog)
      : fabric_(fabric), node_(node), boot_count_(fabric.boot_count(node)), backlog_(backlog) {}
  HostEnv(const HostEnv&) = delete;
  HostEnv& operator=(const HostEnv&) = delete;
  ~HostEnv() override;

  Time Now() const override { return fabric_.queue().now(); }
  uint64_t Seed(absl::string_view purpose) const override;
  void Emit(mad::EventBody body) override { fabric_.Emit(node_, std::move(body)); }

  size_t live_timers() const { return timers_.size(); }

 private:
  // It is live until its callback begins, which a pause puts off.
  struct LiveTimer {
    absl::string_view name;
    Callback callback;
    sim::EventQueue::Ticket ticket = 0;
  };

  uint64_t StartTimer(absl::string_view name, Time due, Callback callback) override;
  bool IsTimerPending(uint64_t id) const override { return timers_.contains(id); }
  void CancelTimer(uint64_t id) override;
  void Fire(uint64_t id);

  fabric::Fabric& fabric_;
  const NodeId node_;
  const uint32_t boot_count_;
  Backlog& backlog_;
  absl::flat_hash_map<uint64_t, LiveTimer> timers_;
  uint64_t last_timer_id_ = 0;
};

}  // namespace weft::hca_model
