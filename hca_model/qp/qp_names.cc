#include "hca_model/qp/qp_names.h"

#include <array>

namespace weft::hca_model {

absl::Span<const absl::string_view> QpStateNames() {
  static constexpr auto kNames =
      std::to_array<absl::string_view>({"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"});
  static_assert(kNames.size() == IBV_QPS_ERR + 1);
  return kNames;
}

absl::Span<const absl::string_view> QpEventNames() {
  static constexpr auto kNames =
      std::to_array<absl::string_view>({"CQ_ERR", "QP_FATAL", "QP_REQ_ERR", "QP_ACCESS_ERR",
                                        "COMM_EST", "SQ_DRAINED", "PATH_MIG", "PATH_MIG_ERR"});
  static_assert(kNames.size() == IBV_EVENT_PATH_MIG_ERR + 1);
  return kNames;
}

absl::Span<const absl::string_view> CompletionStatusNames() {
  static constexpr auto kNames = std::to_array<absl::string_view>({"SUCCESS",
                                                                   "LOC_LEN_ERR",
                                                                   "LOC_QP_OP_ERR",
                                                                   "LOC_EEC_OP_ERR",
                                                                   "LOC_PROT_ERR",
                                                                   "WR_FLUSH_ERR",
                                                                   "MW_BIND_ERR",
                                                                   "BAD_RESP_ERR",
                                                                   "LOC_ACCESS_ERR",
                                                                   "REM_INV_REQ_ERR",
                                                                   "REM_ACCESS_ERR",
                                                                   "REM_OP_ERR",
                                                                   "RETRY_EXC_ERR",
                                                                   "RNR_RETRY_EXC_ERR",
                                                                   "LOC_RDD_VIOL_ERR",
                                                                   "REM_INV_RD_REQ_ERR",
                                                                   "REM_ABORT_ERR",
                                                                   "INV_EECN_ERR",
                                                                   "INV_EEC_STATE_ERR",
                                                                   "FATAL_ERR",
                                                                   "RESP_TIMEOUT_ERR",
                                                                   "GENERAL_ERR",
                                                                   "TM_ERR",
                                                                   "TM_RNDV_INCOMPLETE"});
  static_assert(kNames.size() == IBV_WC_TM_RNDV_INCOMPLETE + 1);
  return kNames;
}

absl::string_view QpStateName(ibv_qp_state state) {
  return static_cast<size_t>(state) < QpStateNames().size() ? QpStateNames()[state] : "UNKNOWN";
}

absl::string_view CompletionKind(ibv_wc_opcode opcode) {
  switch (opcode) {
    case IBV_WC_RDMA_WRITE:
      return "RDMA_WRITE_COMPLETE";
    case IBV_WC_RDMA_READ:
      return "RDMA_READ_COMPLETE";
    case IBV_WC_RECV:
      return "RECV_COMPLETE";
    default:
      return "SEND_COMPLETE";
  }
}

}  // namespace weft::hca_model
