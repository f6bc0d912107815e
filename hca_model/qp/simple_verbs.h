// mad::Verbs on the simulated adapter. All that it makes is in one protection domain, each QP has
// queues of its own, and completions reach a handler in a later step.
#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "hca_model/backlog.h"
#include "hca_model/qp/adapter.h"
#include "mad/verbs.h"

namespace weft::hca_model {

class SimpleVerbs final : public mad::Verbs {
 public:
  // Both must outlive it.
  SimpleVerbs(Adapter& adapter, Backlog& backlog)
      : adapter_(adapter), backlog_(backlog), domain_(adapter.keys().NewDomain()) {}

  mad::AdapterLimits limits() const override { return Adapter::kLimits; }
  // UNIMPLEMENTED for a type other than RC and UD.
  absl::StatusOr<std::unique_ptr<mad::QueuePair>> CreateQp(const mad::QpOptions& options) override;
  absl::StatusOr<std::unique_ptr<mad::MemoryRegion>> RegisterMemory(uint32_t length) override;

 private:
  class SimpleQp;

  // What a QP has for its application.
  using Notice = std::variant<mad::Completion, ibv_event_type>;

  struct PendingNotice {
    SimpleQp* qp;  // It is alive if the QP that has `number` was `born` then.
    Qpn number;
    fabric::Stamp born;
    uint64_t cause = 0;
    Notice notice;
  };

  // Gives it to `qp` in a later step, once software runs, unless `qp` is reset or gone by then.
  void Notify(SimpleQp& qp, Notice notice);
  void DeliverNotices();

  Adapter& adapter_;
  Backlog& backlog_;
  const ProtectionDomain domain_;
  std::vector<PendingNotice> notices_;  // The depths of the QPs' queues bound it.
  Handle notice_step_;
};

}  // namespace weft::hca_model
