// What ibv_modify_qp accepts for RC and UD queue pairs.
#pragma once

#include <infiniband/verbs.h>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "mad/ids.h"
#include "mad/verbs.h"

namespace weft::hca_model {

// "RESET", "INIT", "RTR" and so on.
absl::string_view QpStateName(ibv_qp_state state);

// The state that `change` leads to. INVALID_ARGUMENT if there is no such transition, or if the
// mask lacks an attribute that it requires or has one that it does not allow.
absl::StatusOr<ibv_qp_state> CheckTransition(ibv_qp_type type, ibv_qp_state from,
                                             const mad::QpChange& change);

// INVALID_ARGUMENT if an attribute in the mask is out of range for this adapter.
absl::Status CheckValues(const mad::QpChange& change, PortNumber port_count,
                         const mad::AdapterLimits& limits);

}  // namespace weft::hca_model
