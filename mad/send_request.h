// What every backend of Verbs refuses to send.
#pragma once

#include "absl/status/status.h"
#include "mad/verbs.h"

namespace weft::mad {

// INVALID_ARGUMENT unless a QP of that type could carry it out.
absl::Status CheckSendRequest(ibv_qp_type type, const SendRequest& request);

}  // namespace weft::mad
