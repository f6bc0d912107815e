// The Communication Manager of one adapter.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "cm/id.h"
#include "cm/protocol.h"
#include "mad/env.h"
#include "mad/transport.h"
#include "mad/verbs.h"

namespace weft::cm {

// When the peer's comm ID and QPN may be used again.
enum class TimewaitKeys : uint8_t {
  kRelease,  // On entering timewait, as in Linux.
  kKeep,     // When timewait ends.
};

struct Options {
  uint8_t retries = 15;           // At most 15. A passive side takes the REQ's.
  uint8_t response_timeout = 20;  // An exponent for IbTimeout. A passive side takes the REQ's.
  TimewaitKeys timewait_keys = TimewaitKeys::kRelease;
  // If set, a repeated REQ, REP or LAP that the application has yet to answer gets an MRA with
  // this service timeout. Linux's rdma_cm uses 24.
  std::optional<uint8_t> mra_on_duplicate;
};

// What Linux keeps for each port, in cm_tx_msgs, cm_tx_retries, cm_rx_msgs and cm_rx_duplicates.
struct Counters {
  struct PerMessage {
    uint64_t sent = 0;  // Retries included.
    uint64_t retried = 0;
    uint64_t received = 0;  // Duplicates included.
    uint64_t duplicates = 0;
  };

  PerMessage& of(Message message) { return messages[static_cast<size_t>(message)]; }
  const PerMessage& of(Message message) const { return messages[static_cast<size_t>(message)]; }
  Counters& operator+=(const Counters& other);

  std::array<PerMessage, kMessageCount> messages;
  uint64_t dropped = 0;  // Received MADs that changed nothing and got no answer.
};

// What a manager holds. All is zero once every ID is destroyed and every timewait has ended.
struct Census {
  size_t ids = 0;
  size_t timewait_records = 0;
  size_t table_entries = 0;  // Listeners, peers, remote comm IDs and QPNs, and SIDR requests.

  friend bool operator==(const Census&, const Census&) = default;
};

// Its Ids must be deleted before it is. Deleting it sends nothing and cancels its timers.
//
// It records a StateChanged for each transition. An ID is born in IDLE, or by a request in REQ_RCVD
// or SIDR_REQ_RCVD, and Destroy() takes it from any state straight to DESTROYED. The trigger is a
// message, "timeout", "timewait", "removal", or a call: "create", "listen", "connect", "accept",
// "reject", "mra", "confirm", "disconnect", "lap", "apr", "sidr", "notify" or "destroy".
class ConnectionManager {
 public:
  // `ports` are those of one adapter, at least one; they and `env` must outlive the manager.
  // Another `class_version` lets two Weft CMs talk beside a kernel's, which owns version 2.
  static absl::StatusOr<std::unique_ptr<ConnectionManager>> Create(
      mad::Env& env, absl::Span<mad::Transport* const> ports, const mad::AdapterLimits& limits,
      uint8_t class_version = mad::ClassVersion(mad::MgmtClass::kCm));
  virtual ~ConnectionManager() = default;

  // `observer` must outlive the Id.
  virtual std::unique_ptr<Id> CreateId(Id::Observer& observer) = 0;

  virtual const Options& options() const = 0;
  // Takes effect from the next REQ or timewait. INVALID_ARGUMENT if a value is too wide.
  virtual absl::Status SetOptions(const Options& options) = 0;

  // The error that SendReq would give for these paths.
  virtual absl::Status CheckPaths(const mad::PathRecord& path,
                                  const std::optional<mad::PathRecord>& alternate) const = 0;

  // Cancels every timer, frees every record and makes each ID idle, with kDeviceRemoval. Nothing
  // is sent or received from then on. A port's PortChange::kRemoved does the same.
  virtual void RemoveDevice() = 0;
  virtual bool removed() const = 0;

  // Summed over the ports.
  virtual Counters counters() const = 0;
  // All zero if there is no such port.
  virtual Counters port_counters(PortNumber number) const = 0;
  virtual Census census() const = 0;
  // Whether an ID with that local comm ID exists.
  virtual bool Holds(CommId id) const = 0;
};

}  // namespace weft::cm
