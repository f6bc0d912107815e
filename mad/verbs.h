// The queue pairs of one adapter: the HCA model in simulation, libibverbs on hardware.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mad/address.h"
#include "mad/ids.h"

namespace weft::mad {

// The arguments of ibv_modify_qp.
struct QpChange {
  ibv_qp_attr attributes{};
  int mask = 0;
};

inline constexpr Qpn kMulticastQpn{0xff'ffff};
inline constexpr uint32_t kLongestMessage = uint32_t{1} << 31;

// A place in the peer's registered memory.
struct RemoteMemory {
  uint64_t address = 0;
  uint32_t r_key = 0;
};

// Memory that the peers of all the adapter's QPs may read and write. It starts as zeros.
class MemoryRegion {
 public:
  virtual ~MemoryRegion() = default;

  virtual RemoteMemory start() const = 0;
  virtual absl::Span<uint8_t> bytes() = 0;
};

// Every request is signalled.
struct SendRequest {
  uint64_t id = 0;
  ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE;  // Or IBV_WR_SEND or IBV_WR_RDMA_READ.
  uint32_t length = 0;
  // All `length` bytes of a send or write, or none if their values do not matter.
  std::vector<uint8_t> payload;
  // For a write or read. Without it the peer is taken to allow the access and no bytes are kept,
  // which only a model can do: hardware gives UNIMPLEMENTED unless `length` is 0.
  std::optional<RemoteMemory> remote;
  // For UD, and required there. The P_Key index is the QP's, whatever this says. A multicast
  // address has the MLID, kMulticastQpn, and the MGID in its GRH.
  std::optional<Address> to;
};

struct ReceiveRequest {
  uint64_t id = 0;
  uint32_t length = 0;  // Room for the payload; a UD receive's GRH is extra.
};

// As with ibv_wc, but `opcode` is valid whatever the status.
struct Completion {
  uint64_t id = 0;
  ibv_wc_status status = IBV_WC_SUCCESS;
  ibv_wc_opcode opcode = IBV_WC_SEND;
  uint32_t length = 0;           // Of the payload, if the status is success.
  std::vector<uint8_t> payload;  // Received or read; may be empty if the source named no bytes.
  std::optional<Address> from;   // Of a UD receive.
};

// Destroying it destroys the QP and frees its number. What is posted then never completes.
class QueuePair {
 public:
  // Handlers run from the event loop, never inside a call, and may destroy the QP.
  using CompletionHandler = absl::AnyInvocable<void(const Completion&)>;
  using EventHandler = absl::AnyInvocable<void(ibv_event_type)>;

  virtual ~QueuePair() = default;

  virtual Qpn number() const = 0;
  virtual ibv_qp_state state() const = 0;

  // INVALID_ARGUMENT, and no change, where ibv_modify_qp gives EINVAL.
  virtual absl::Status Modify(const QpChange& change) = 0;

  // FAILED_PRECONDITION before RTS (a receive: in RESET), RESOURCE_EXHAUSTED if the queue is full,
  // INVALID_ARGUMENT for a request that this type of QP cannot carry out. In ERR a request is
  // taken, and flushed.
  virtual absl::Status PostSend(SendRequest request) = 0;
  virtual absl::Status PostReceive(const ReceiveRequest& request) = 0;

  // For UD. Joining the group at the SA is the caller's job.
  virtual absl::Status AttachMulticast(const Gid& mgid, Lid mlid) = 0;
  virtual absl::Status DetachMulticast(const Gid& mgid, Lid mlid) = 0;

  // Each replaces the one before. With no handler, what it would be given is dropped. The QP has a
  // completion queue of its own, with room for both its work queues.
  virtual void set_completion_handler(CompletionHandler handler) = 0;
  // IBV_EVENT_COMM_EST, IBV_EVENT_PATH_MIG, IBV_EVENT_QP_ACCESS_ERR and the QP's other events.
  virtual void set_event_handler(EventHandler handler) = 0;
};

struct QpOptions {
  ibv_qp_type type = IBV_QPT_RC;
  // To stage a reused number. ALREADY_EXISTS if a live QP has it; UNIMPLEMENTED on an adapter that
  // does not let its caller choose.
  std::optional<Qpn> number;
  // How many requests may be posted and not yet given to the completion handler.
  uint32_t send_queue_depth = 1024;
  uint32_t receive_queue_depth = 1024;
};

struct AdapterLimits {
  uint8_t ack_delay = 15;  // As an exponent for IbTimeout.
  uint8_t max_responder_resources = 16;
  uint8_t max_initiator_depth = 16;
};

// Must outlive its QPs and memory regions.
class Verbs {
 public:
  virtual ~Verbs() = default;

  virtual AdapterLimits limits() const = 0;
  virtual absl::StatusOr<std::unique_ptr<QueuePair>> CreateQp(const QpOptions& options) = 0;
  virtual absl::StatusOr<std::unique_ptr<MemoryRegion>> RegisterMemory(uint32_t length) = 0;
};

}  // namespace weft::mad
