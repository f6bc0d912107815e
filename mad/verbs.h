// The queue pairs of one adapter: the HCA model in simulation, libibverbs on hardware.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "mad/ids.h"

namespace weft::mad {

// The arguments of ibv_modify_qp.
struct QpChange {
  ibv_qp_attr attributes{};
  int mask = 0;
};

// Destroying it destroys the QP and frees its number.
class QueuePair {
 public:
  virtual ~QueuePair() = default;

  virtual Qpn number() const = 0;
  virtual ibv_qp_state state() const = 0;

  // INVALID_ARGUMENT, and no change, where ibv_modify_qp gives EINVAL.
  virtual absl::Status Modify(const QpChange& change) = 0;
};

struct QpOptions {
  ibv_qp_type type = IBV_QPT_RC;
  // To stage a reused number. ALREADY_EXISTS if a live QP has it; UNIMPLEMENTED on an adapter that
  // does not let its caller choose.
  std::optional<Qpn> number;
};

struct AdapterLimits {
  uint8_t ack_delay = 15;  // As an exponent for IbTimeout.
  uint8_t max_responder_resources = 16;
  uint8_t max_initiator_depth = 16;
};

// Must outlive its QPs.
class Verbs {
 public:
  virtual ~Verbs() = default;

  virtual AdapterLimits limits() const = 0;
  virtual absl::StatusOr<std::unique_ptr<QueuePair>> CreateQp(const QpOptions& options) = 0;
};

}  // namespace weft::mad
