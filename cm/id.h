// A communication identifier: one end of a connection, a listener or a SIDR query. This is the
// level of Linux's ib_cm, where the caller brings the path and the QP.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "cm/protocol.h"
#include "mad/ids.h"
#include "mad/support/time.h"
#include "mad/verbs.h"
#include "mad/wire/sa_records.h"

namespace weft::cm {

class Id;

struct IdEvent {
  enum class Kind : uint8_t {
    kReceived,           // `message` changed the ID's state.
    kTimedOut,           // `message`, which is ours, used up its retries.
    kEstablishedByData,  // After Notify(kCommEstablished).
    kTimewaitExit,
    kDeviceRemoval,
  };

  Kind kind = Kind::kReceived;
  mad::Mad message;
  // With a REQ or SIDR_REQ, the listener's new ID. It starts with the listener's observer, and is
  // destroyed, which rejects the request, unless the observer takes it. Null if a peer's REQ has
  // made this ID the passive side.
  std::unique_ptr<Id> request;
  // With a listener's REQ, its primary path from our end. It has no MTU.
  mad::PathRecord path;
};

struct ListenParams {
  ServiceId service;
  uint64_t service_mask = ~uint64_t{0};  // The bits of `service` that a request must share.
  // A request that finds this false is dropped and leaves no record. It must make no calls.
  absl::AnyInvocable<bool() const> has_room;
};

// What a REQ or REP says about its sender's QP.
struct QpParams {
  Qpn qpn;
  Psn starting_psn;
  uint8_t responder_resources = 0;
  uint8_t initiator_depth = 0;
  uint8_t retry_count = 7;      // The REQ's serves both sides.
  uint8_t rnr_retry_count = 7;  // How often the peer's QP retries after an RNR NAK of ours.
  bool srq = false;             // Whether the QP receives from a shared receive queue.
  bool flow_control = true;
  // The QP's ACK timeout, in place of the one that follows from the path. A REQ passes it on to the
  // peer unless it is 0, which means that the QP waits for ever.
  std::optional<uint8_t> ack_timeout;
};

struct ReqParams {
  ServiceId service;
  mad::PathRecord path;
  std::optional<mad::PathRecord> alternate_path;
  QpParams qp;
  mad::ByteSpan private_data;
  // The far port is expected to send us a REQ for the same service. The side with the greater CA
  // GUID, or else QPN, stays active; the other goes to REQ_RCVD. REJ 8 only means "not yet".
  // ALREADY_EXISTS if another ID awaits that peer.
  bool peer_to_peer = false;
};

struct SidrRepParams {
  SidrStatus status = SidrStatus::kSuccess;
  Qpn qpn;
  QKey q_key;
  mad::ByteSpan private_data;
};

// An asynchronous event of the QP that the CM must hear of.
enum class QpEvent : uint8_t { kCommEstablished, kPathMigrated };

struct PendingTimer {
  absl::string_view name;  // "retry" or "timewait".
  Time due;
};

// A call that fails changes nothing. FAILED_PRECONDITION is a wrong state, INVALID_ARGUMENT too
// much private data or an unusable path, UNAVAILABLE a port that is not Active or an adapter that
// was removed; any other error is the Transport's.
//
// Deleting an Id without Destroy() is a loss of power: nothing is sent and nothing is recorded.
class Id {
 public:
  // Events come after the state has settled, and never inside another event of the same manager.
  // An observer may make any call, and delete any Id, but not the manager.
  class Observer {
   public:
    virtual ~Observer() = default;
    virtual void OnEvent(Id& id, IdEvent& event) = 0;
  };

  virtual ~Id() = default;

  virtual State state() const = 0;
  virtual LapState lap_state() const = 0;
  virtual CommId local_comm_id() const = 0;
  virtual CommId remote_comm_id() const = 0;  // Zero until it is known.
  virtual PKey p_key() const = 0;             // Of the connection, from its REQ on.
  virtual std::optional<PendingTimer> pending_timer() const = 0;
  virtual void set_observer(Observer& observer) = 0;

  // ALREADY_EXISTS if a request could match both this and another listener.
  virtual absl::Status Listen(ListenParams params) = 0;

  virtual absl::Status SendReq(const ReqParams& params) = 0;
  // The read depths are sent as they are given, whatever the REQ asked for.
  virtual absl::Status SendRep(const QpParams& qp, mad::ByteSpan private_data) = 0;
  virtual absl::Status SendRtu(mad::ByteSpan private_data) = 0;
  virtual absl::Status SendRej(RejectReason reason, mad::ByteSpan private_data) = 0;
  virtual absl::Status SendMra(uint8_t service_timeout, mad::ByteSpan private_data) = 0;
  virtual absl::Status SendDreq(mad::ByteSpan private_data) = 0;
  virtual absl::Status SendDrep(mad::ByteSpan private_data) = 0;
  virtual absl::Status SendLap(const mad::PathRecord& path, mad::ByteSpan private_data) = 0;
  virtual absl::Status SendApr(AprStatus status, mad::ByteSpan private_data) = 0;
  virtual absl::Status SendSidrReq(ServiceId service, const mad::PathRecord& path,
                                   mad::ByteSpan private_data) = 0;
  virtual absl::Status SendSidrRep(const SidrRepParams& params) = 0;

  // kCommEstablished stands in for a late RTU; ALREADY_EXISTS once the ID is established.
  // kPathMigrated moves the CM's own messages to the alternate path, a pending LAP among them.
  virtual absl::Status Notify(QpEvent event) = 0;

  // Sends what the state calls for and waits for no answer. A timewait record outlives the ID.
  // Afterwards the state is DESTROYED and no event comes.
  virtual void Destroy() = 0;

  // How to take the connection's RC QP to `target`, which is INIT, RTR or RTS. The last two need
  // the peer's REQ or REP. The passive side asks before its REP, so it brings its own `qp`. In
  // SIDR_REQ_RCVD the changes are for a UD QP.
  virtual absl::StatusOr<mad::QpChange> QpChangeFor(ibv_qp_state target,
                                                    const QpParams& qp) const = 0;
  // How to load the alternate path into a QP that is in RTS, and arm it.
  virtual absl::StatusOr<mad::QpChange> QpChangeForAlternatePath() const = 0;
};

}  // namespace weft::cm
