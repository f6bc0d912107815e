// Connections as an application wants them. This is the level of Linux's rdma_cm: an Endpoint asks
// the SA for its path, owns its QP and takes it through its states.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "cm/connection_manager.h"
#include "cm/id.h"
#include "cm/protocol.h"
#include "mad/verbs.h"

namespace weft::cm {

class Endpoint;

enum class EventKind : uint8_t {
  kConnectRequest,   // A listener's only event but for kDeviceRemoval. Code: the new comm ID.
  kConnectResponse,  // Answer with Confirm or Reject.
  kEstablished,
  kRejected,      // Code: the reason.
  kUnreachable,   // Code: -ETIMEDOUT, or the status of a SIDR_REP.
  kDisconnected,  // Code: 0, or -ETIMEDOUT if no DREP came.
  kTimewaitExit,
  kPathError,        // Code: a negative errno.
  kAltPathRequest,   // Answer with AnswerAlternatePath.
  kAltPathResponse,  // Code: the status of the APR, or -ETIMEDOUT.
  kDeviceRemoval,
};
inline constexpr size_t kEventKindCount = static_cast<size_t>(EventKind::kDeviceRemoval) + 1;

// "CONNECT_REQUEST".
absl::string_view Name(EventKind kind);

struct Event {
  mad::ByteSpan private_data() const { return PrivateDataOf(message); }

  EventKind kind = EventKind::kEstablished;
  int64_t code = 0;
  mad::Mad message;  // The peer's message behind the event; all zero if there is none.
  // With kConnectRequest, the new endpoint. It starts with the listener's observer, and is
  // destroyed, which rejects the request, unless the observer takes it.
  std::unique_ptr<Endpoint> request;
};

struct ListenOptions {
  ServiceId service;
  uint64_t service_mask = ~uint64_t{0};
  // Bounds the requests that are undelivered or unanswered. One more is dropped, to come again.
  size_t backlog = 65536;
};

// The SA is asked for the path to a GID or LID. RoCE has no SA, and needs a ready path.
using Destination = std::variant<Gid, Lid, mad::PathRecord>;

struct AlternatePath {
  Destination destination;
  std::optional<PortNumber> port;  // To ask from; by default the first that is Active.
};

// What an application chooses for its RC QP, as with rdma_cm's rdma_conn_param. A value that is too
// wide for its field, or a depth above the adapter's limit, is INVALID_ARGUMENT.
struct QpChoices {
  friend bool operator==(const QpChoices&, const QpChoices&) = default;

  uint8_t rnr_retry = 7;  // How often the peer retries after our RNR NAK; 7 means without end.
  std::optional<uint8_t> ack_timeout;  // See QpParams.
  // How many RDMA reads we serve, and make, at a time. By default they are the adapter's limits,
  // and in a REP no more than the REQ calls for.
  std::optional<uint8_t> responder_resources;
  std::optional<uint8_t> initiator_depth;
  // These two are only announced to the peer.
  bool srq = false;
  bool flow_control = true;
};

struct ConnectOptions {
  Destination destination;
  ServiceId service;
  std::optional<Qpn> qpn;
  mad::ByteSpan private_data;
  std::optional<PortNumber> port;  // To ask from; by default the first that is Active.
  std::optional<PKey> p_key;       // To ask for; by default the SA chooses.
  std::optional<AlternatePath> alternate_path;
  std::optional<Psn> starting_psn;  // By default drawn from the seed.
  // Finds a UD service by SIDR instead. It makes no QP, and ends in kEstablished, whose message
  // names the service's QP, or in kUnreachable.
  bool datagram = false;
  // Both sides call Connect, neither listens, and one connection results; see ReqParams. The side
  // that turns passive accepts by itself, and its kEstablished carries the peer's REQ.
  bool peer_to_peer = false;
  QpChoices qp;
  uint8_t retry_count = 7;  // How often either QP retries after an ACK timeout.
  // These replace the values of both paths. An MTU above a path's own makes that path unusable.
  std::optional<uint8_t> sl;
  std::optional<ibv_mtu> mtu;
};

struct AcceptOptions {
  std::optional<Qpn> qpn;
  mad::ByteSpan private_data;
  std::optional<Psn> starting_psn;
  QpChoices qp;  // A SIDR request takes only the defaults.
};

// Errors are those of Id, and ALREADY_EXISTS for a QPN in use. A call that fails changes nothing.
//
// Deleting an Endpoint without Destroy() is a loss of power: the CM sends and records nothing.
class Endpoint {
 public:
  // Each event is recorded as Raised just before its callback. Callbacks never nest: what a call
  // inside one raises is delivered after it returns, in the same step. Outside one, Confirm, Notify
  // and ReleaseEvents deliver before they return. An observer may make any call, and delete any
  // Endpoint, but not the Host.
  class Observer {
   public:
    virtual ~Observer() = default;
    virtual void OnEvent(Endpoint& endpoint, Event& event) = 0;
  };

  virtual ~Endpoint() = default;

  // IDLE while the path is being queried.
  State state() const { return id().state(); }
  CommId local_comm_id() const { return id().local_comm_id(); }
  std::optional<PendingTimer> pending_timer() const { return id().pending_timer(); }
  virtual const Id& id() const = 0;
  // Whether a call has asked the SA for a path, and has no answer yet.
  virtual bool awaits_path() const = 0;

  // Null before Connect or Accept, and after Destroy. The QP goes to ERR when its connection or
  // attempt ends.
  virtual mad::QueuePair* qp() const = 0;
  virtual void set_observer(Observer& observer) = 0;

  virtual absl::Status Listen(const ListenOptions& options) = 0;

  // An endpoint that has a QP from an earlier attempt resets it and uses it again, unless `qpn`
  // names another. A path query that fails raises kPathError and leaves the endpoint idle.
  virtual absl::Status Connect(const ConnectOptions& options) = 0;

  // The QP is in RTS before the REP leaves. A SIDR request gets a UD QP and a SIDR_REP.
  virtual absl::Status Accept(const AcceptOptions& options) = 0;
  virtual absl::Status Reject(RejectReason reason, mad::ByteSpan private_data) = 0;
  virtual absl::Status Mra(uint8_t service_timeout, mad::ByteSpan private_data) = 0;
  absl::Status Mra(uint8_t service_timeout) { return Mra(service_timeout, {}); }
  // Takes the QP to RTS, sends the RTU and raises kEstablished.
  virtual absl::Status Confirm(mad::ByteSpan private_data) = 0;
  absl::Status Confirm() { return Confirm({}); }

  // The peer's DREQ needs no call: its DREP follows kDisconnected, even while events are held.
  virtual absl::Status Disconnect(mad::ByteSpan private_data) = 0;
  absl::Status Disconnect() { return Disconnect({}); }

  // LAP and APR. Each side loads a path that was agreed into its QP. A path query that fails raises
  // kPathError and leaves the connection as it was.
  virtual absl::Status ProposeAlternatePath(const AlternatePath& path,
                                            mad::ByteSpan private_data) = 0;
  virtual absl::Status AnswerAlternatePath(AprStatus status, mad::ByteSpan private_data) = 0;

  // The endpoint holds its QP's event handler, and makes this call on COMM_EST and PATH_MIG unless
  // it is told not to.
  virtual absl::Status Notify(QpEvent event) = 0;
  virtual void set_auto_notify(bool automatic) = 0;

  // Destroys the ID and the QP, and drops undelivered events, rejecting the requests among them.
  // Afterwards the state is DESTROYED and calls give FAILED_PRECONDITION.
  virtual void Destroy() = 0;

  // Stands for an application that is not reading its events. The protocol goes on meanwhile. A
  // new endpoint's events always wait behind its kConnectRequest.
  virtual void HoldEvents() = 0;
  virtual void ReleaseEvents() = 0;
};

// What the Endpoints of one adapter share: its CM, its SA clients and its verbs. Its Endpoints
// must be deleted before it is. Deleting it sends nothing.
class Host {
 public:
  // `env`, `ports` and `verbs` must outlive the Host.
  static absl::StatusOr<std::unique_ptr<Host>> Create(
      mad::Env& env, absl::Span<mad::Transport* const> ports, mad::Verbs& verbs,
      uint8_t class_version = mad::ClassVersion(mad::MgmtClass::kCm));
  virtual ~Host() = default;

  // `observer` must outlive the Endpoint.
  virtual std::unique_ptr<Endpoint> CreateEndpoint(Endpoint::Observer& observer) = 0;

  // For its options, counters and census.
  virtual ConnectionManager& manager() = 0;
};

}  // namespace weft::cm
