// The queues that QPs may share. Their rules are here; where their entries are kept is up to their
// owner, since a program keeps them in its own memory. No override may call into the adapter.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "hca_model/qp/work.h"

namespace weft::hca_model {

// It must outlive the QPs that use it.
class CompletionQueue {
 public:
  virtual ~CompletionQueue() = default;

  // Asks for one OnNotify, at the next completion, or the next that is solicited or has failed.
  void Arm(bool solicited_only) {
    if (armed_ != Armed::kForAny) armed_ = solicited_only ? Armed::kForSolicited : Armed::kForAny;
  }

  // False if the queue has overrun, now or before.
  bool Push(WorkCompletion completion) {
    if (overrun_) return false;
    const bool is_urgent = completion.solicited || completion.status != IBV_WC_SUCCESS;
    if (!Store(std::move(completion))) {
      overrun_ = true;
      OnOverrun();
      return false;
    }
    if (armed_ == Armed::kForAny || (armed_ == Armed::kForSolicited && is_urgent)) {
      armed_ = Armed::kNo;
      OnNotify();
    }
    return true;
  }

 private:
  enum class Armed : uint8_t { kNo, kForSolicited, kForAny };

  // False if there is no room.
  virtual bool Store(WorkCompletion completion) = 0;
  virtual void OnNotify() {}
  virtual void OnOverrun() {}

  Armed armed_ = Armed::kNo;
  bool overrun_ = false;
};

// A QP's own receive queue, or a shared one. It must outlive the QPs that use it.
class ReceiveQueue {
 public:
  explicit ReceiveQueue(ProtectionDomain domain) : domain_(domain) {}
  virtual ~ReceiveQueue() = default;

  // Of the buffers in its requests.
  ProtectionDomain domain() const { return domain_; }

  // Asks for one OnLimitReached, when a request is taken and leaves fewer than `limit`.
  void set_limit(uint32_t limit) { limit_ = limit; }
  uint32_t limit() const { return limit_; }

  // The oldest request, if there is one.
  std::optional<ReceiveWork> Take() {
    if (posted() == 0) return std::nullopt;
    ReceiveWork work = Pop();
    if (posted() < limit_) {
      limit_ = 0;
      OnLimitReached();
    }
    return work;
  }

  virtual uint32_t posted() const = 0;

 private:
  virtual ReceiveWork Pop() = 0;
  virtual void OnLimitReached() {}

  const ProtectionDomain domain_;
  uint32_t limit_ = 0;
};

}  // namespace weft::hca_model
