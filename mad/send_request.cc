#include "mad/send_request.h"

namespace weft::mad {

absl::Status CheckSendRequest(ibv_qp_type type, const SendRequest& request) {
  const bool is_rdma = request.opcode == IBV_WR_RDMA_WRITE || request.opcode == IBV_WR_RDMA_READ;
  if (request.opcode != IBV_WR_SEND && !(is_rdma && type == IBV_QPT_RC)) {
    return absl::InvalidArgumentError("an RC QP sends, writes and reads; a UD QP only sends");
  }
  if (request.to.has_value() != (type == IBV_QPT_UD)) {
    return absl::InvalidArgumentError("a request has an address if, and only if, its QP is UD");
  }
  if (request.length > kLongestMessage) {
    return absl::InvalidArgumentError("a message has at most 2^31 bytes");
  }
  if (!request.payload.empty() &&
      (request.payload.size() != request.length || request.opcode == IBV_WR_RDMA_READ)) {
    return absl::InvalidArgumentError("a payload is all the bytes of a send or a write");
  }
  return absl::OkStatus();
}

}  // namespace weft::mad
