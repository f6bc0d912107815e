// What ibv_modify_qp accepts for RC, UC and UD queue pairs.
#pragma once

#include <infiniband/verbs.h>

#include "absl/status/statusor.h"
#include "mad/ids.h"
#include "mad/support/time.h"
#include "mad/verbs.h"

namespace weft::hca_model {

// The state that `change` leads to. INVALID_ARGUMENT if there is no such transition, or if the
// mask lacks an attribute that it requires or has one that it does not allow.
absl::StatusOr<ibv_qp_state> CheckTransition(ibv_qp_type type, ibv_qp_state from,
                                             const mad::QpChange& change);

// INVALID_ARGUMENT if an attribute in the mask is out of range for this adapter.
absl::Status CheckValues(const mad::QpChange& change, PortNumber port_count,
                         const mad::AdapterLimits& limits);

// Copies what the mask names, but for the state. REARM arms a QP that has an alternate path at
// once, and MIGRATED moves an armed one to it.
void ApplyChange(const mad::QpChange& change, ibv_qp_attr& attributes);

void TakeAlternatePath(ibv_qp_attr& attributes);

// How long an RNR NAK with this five-bit timer asks the requester to wait.
Duration RnrDelay(uint8_t rnr_timer);

}  // namespace weft::hca_model
