// Work requests and their completions, as the adapter sees them.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "hca_model/memory/scatter_list.h"
#include "mad/address.h"
#include "mad/verbs.h"

namespace weft::hca_model {

struct SendWork {
  bool is_read() const { return opcode == IBV_WR_RDMA_READ; }
  bool is_atomic() const {
    return opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
  }
  // An ACK does not complete these, and the QP's depths bound them.
  bool awaits_data() const { return is_read() || is_atomic(); }
  // These send nothing.
  bool is_local() const { return opcode == IBV_WR_BIND_MW || opcode == IBV_WR_LOCAL_INV; }

  uint64_t id = 0;
  ibv_wr_opcode opcode = IBV_WR_SEND;
  unsigned flags = 0;  // Of ibv_send_flags.
  // What was wrong with it when it was posted. It completes with this, in its turn.
  ibv_wc_status defect = IBV_WC_SUCCESS;

  // Its bytes are those of `buffers`, or else inline in `payload`. With neither, their values do
  // not matter. A read with no buffers hands its bytes over in its completion.
  uint32_t length = 0;
  ScatterList buffers;
  std::shared_ptr<const std::vector<uint8_t>> payload;

  std::optional<mad::RemoteMemory> remote;  // See mad::SendRequest.
  std::optional<mad::Address> to;           // For UD.
  uint32_t immediate = 0;                   // In host order.
  uint32_t key_to_invalidate = 0;
  uint64_t compare = 0;
  uint64_t swap_or_add = 0;
  WindowBinding binding;
};

struct ReceiveWork {
  uint64_t id = 0;
  uint64_t length = 0;
  // Without them, the bytes are handed over in the completion, and a datagram needs no room for a
  // GRH.
  std::optional<ScatterList> buffers;
};

struct WorkCompletion : mad::Completion {
  Qpn qpn;
  bool solicited = false;
  std::optional<uint32_t> immediate;  // In host order.
  std::optional<uint32_t> invalidated_key;
};

}  // namespace weft::hca_model
