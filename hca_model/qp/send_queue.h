// The sending half of a QP, which RC and UD carry out differently.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "fabric/data/burst.h"
#include "mad/verbs.h"

namespace weft::hca_model {

// Requests complete in the order in which they were posted. None is begun outside RTS.
class SendQueue {
 public:
  virtual ~SendQueue() = default;

  virtual void Post(mad::SendRequest request) = 0;
  // The QP is back in RTS.
  virtual void Resume() = 0;
  // Stops sending, and completes all that is posted with WR_FLUSH_ERR.
  virtual void Flush() = 0;
  // Whether every request that was begun is complete.
  virtual bool drained() const = 0;

  // Only a connection has these.
  virtual void OnResponse(const fabric::Burst& /*burst*/) {}
  virtual void OnMigrated() {}
};

inline mad::Completion CompletionOf(const mad::SendRequest& request, ibv_wc_status status) {
  mad::Completion completion{.id = request.id, .status = status};
  if (request.opcode == IBV_WR_RDMA_WRITE) completion.opcode = IBV_WC_RDMA_WRITE;
  if (request.opcode == IBV_WR_RDMA_READ) completion.opcode = IBV_WC_RDMA_READ;
  if (status == IBV_WC_SUCCESS) completion.length = request.length;
  return completion;
}

// Moves the payload to where bursts can share it. Null if there is none.
inline std::shared_ptr<const std::vector<uint8_t>> TakePayload(mad::SendRequest& request) {
  if (request.payload.empty()) return nullptr;
  return std::make_shared<const std::vector<uint8_t>>(std::exchange(request.payload, {}));
}

}  // namespace weft::hca_model
