// What events and scenarios call the constants of libibverbs: their names without the prefix.
#pragma once

#include <infiniband/verbs.h>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace weft::hca_model {

// Each list is indexed by its enum.
absl::Span<const absl::string_view> QpStateNames();
absl::Span<const absl::string_view> QpEventNames();  // Up to PATH_MIG_ERR.
absl::Span<const absl::string_view> CompletionStatusNames();

// "RESET", "INIT", "RTR" and so on; "UNKNOWN" for what is no state.
absl::string_view QpStateName(ibv_qp_state state);

// The kind of the Raised event that records a completion: "RDMA_WRITE_COMPLETE".
absl::string_view CompletionKind(ibv_wc_opcode opcode);

}  // namespace weft::hca_model
