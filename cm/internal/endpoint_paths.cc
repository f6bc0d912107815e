// An Endpoint's calls that need a path, and the SA queries behind them.
#include <cerrno>
#include <utility>

#include "absl/strings/str_format.h"
#include "cm/internal/managed_endpoint.h"
#include "cm/internal/route.h"
#include "mad/support/status_macros.h"

namespace weft::cm {
namespace {

int PathErrno(const absl::Status& status) {
  if (absl::IsDeadlineExceeded(status)) return ETIMEDOUT;
  if (absl::IsNotFound(status)) return EHOSTUNREACH;
  if (absl::IsUnavailable(status)) return ENETDOWN;
  if (absl::IsAlreadyExists(status)) return EADDRINUSE;
  if (absl::IsResourceExhausted(status)) return ENOMEM;
  return EINVAL;
}

bool IsKnown(const Destination& to) { return std::holds_alternative<mad::PathRecord>(to); }

bool LacksAlternate(const ConnectOptions& options) {
  return options.alternate_path && !IsKnown(options.alternate_path->destination);
}

// These two need the paths to be known.
const mad::PathRecord& PrimaryOf(const ConnectOptions& options) {
  return std::get<mad::PathRecord>(options.destination);
}

std::optional<mad::PathRecord> AlternateOf(const ConnectOptions& options) {
  if (!options.alternate_path) return std::nullopt;
  return std::get<mad::PathRecord>(options.alternate_path->destination);
}

// `path` with the SL and MTU that the application has chosen.
absl::StatusOr<mad::PathRecord> AsChosen(mad::PathRecord path, const ConnectOptions& options) {
  if (options.sl) path.Set(mad::kPathRecord.sl, *options.sl);
  if (!options.mtu) return path;
  if (const uint8_t own = path.Get(mad::kPathRecord.mtu); *options.mtu > own) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the path's MTU is %d, less than %d", 128U << own, 128U << *options.mtu));
  }
  return path.Set(mad::kPathRecord.mtu, static_cast<uint8_t>(*options.mtu));
}

}  // namespace

absl::Status ManagedEndpoint::Connect(const ConnectOptions& options) {
  WEFT_RETURN_IF_ERROR(Require("connect", state() == State::kIdle));
  WEFT_RETURN_IF_ERROR(CheckConnectOptions(options));
  if (IsKnown(options.destination) && !LacksAlternate(options)) {
    return ConnectOverKnownPaths(options);
  }
  WEFT_RETURN_IF_ERROR(CheckQueryPorts(options));
  if (!options.datagram) {
    WEFT_RETURN_IF_ERROR(ProvideQp(IBV_QPT_RC, options.qpn, options.starting_psn));
  }
  return BeginQuery(options);
}

absl::Status ManagedEndpoint::ProposeAlternatePath(const AlternatePath& path,
                                                   mad::ByteSpan private_data) {
  WEFT_RETURN_IF_ERROR(Require("propose a path", state() == State::kEstablished));
  if (id_->lap_state() != LapState::kUninit && id_->lap_state() != LapState::kIdle) {
    return absl::FailedPreconditionError("an alternate path is being negotiated");
  }
  WEFT_RETURN_IF_ERROR(CheckPrivateData(Message::kLap, private_data));
  return BeginQuery({.destination = path.destination,
                     .private_data = private_data,
                     .port = path.port,
                     .p_key = id_->p_key()});
}

absl::Status ManagedEndpoint::CheckConnectOptions(const ConnectOptions& options) const {
  constexpr uint8_t kMaxSl = 15;
  WEFT_RETURN_IF_ERROR(
      CheckPrivateData(options.datagram ? Message::kSidrReq : Message::kReq, options.private_data));
  if (options.datagram && (options.alternate_path || options.peer_to_peer)) {
    return absl::InvalidArgumentError("SIDR has no alternate path and no peer-to-peer mode");
  }
  if (options.datagram && (options.qp != QpChoices() || options.retry_count != kMaxQpRetries)) {
    return absl::InvalidArgumentError("SIDR makes no QP, so it takes no QP attributes");
  }
  if (options.mtu && !IsValidMtu(*options.mtu)) return absl::InvalidArgumentError("no such MTU");
  WEFT_RETURN_IF_ERROR(CheckAtMost("sl", options.sl.value_or(0), kMaxSl));
  WEFT_RETURN_IF_ERROR(CheckAtMost("retry_count", options.retry_count, kMaxQpRetries));
  return CheckChoices(options.qp);
}

absl::Status ManagedEndpoint::ConnectOverKnownPaths(const ConnectOptions& options) {
  WEFT_RETURN_IF_ERROR(host_.manager().CheckPaths(PrimaryOf(options), AlternateOf(options)));
  if (options.datagram) return SendRequest(options);
  const bool had_qp = qp_ != nullptr;
  WEFT_RETURN_IF_ERROR(ProvideQp(IBV_QPT_RC, options.qpn, options.starting_psn));
  absl::Status sent = SendRequest(options);
  if (!sent.ok() && !had_qp) qp_.reset();
  return sent;
}

absl::Status ManagedEndpoint::CheckQueryPorts(const ConnectOptions& options) {
  if (!IsKnown(options.destination))
    WEFT_RETURN_IF_ERROR(host_.PortForQuery(options.port).status());
  if (!LacksAlternate(options)) return absl::OkStatus();
  return host_.PortForQuery(options.alternate_path->port).status();
}

absl::Status ManagedEndpoint::BeginQuery(const ConnectOptions& options) {
  auto query = std::make_unique<PathQuery>();
  query->is_lap = state() == State::kEstablished;
  query->private_data.assign(options.private_data.begin(), options.private_data.end());
  query->options = options;
  query->options.private_data = query->private_data;
  return Proceed(std::move(query));
}

// Asks for the next path that is lacking, or sends the message that waited for them.
absl::Status ManagedEndpoint::Proceed(std::unique_ptr<PathQuery> query) {
  const ConnectOptions& options = query->options;
  const bool is_lap = query->is_lap;
  AlternatePath wanted{options.destination, options.port};
  std::optional<PKey> p_key = options.p_key;
  if (IsKnown(options.destination)) {
    if (is_lap) return id_->SendLap(PrimaryOf(options), options.private_data);
    if (!LacksAlternate(options)) return SendRequest(options);
    wanted = *options.alternate_path;
    p_key = PrimaryOf(options).Get(mad::kPathRecord.p_key);
  }
  WEFT_ASSIGN_OR_RETURN(EndpointHost::SaPort* const port, host_.PortForQuery(wanted.port));
  query->request = EndpointHost::QueryPath(
      *port, wanted.destination, is_lap ? std::nullopt : std::optional(options.service), p_key,
      [this](const absl::StatusOr<mad::PathRecord>& path) { OnPath(path); });
  query_ = std::move(query);
  return absl::OkStatus();
}

void ManagedEndpoint::OnPath(const absl::StatusOr<mad::PathRecord>& path) {
  std::unique_ptr<PathQuery> query = std::move(query_);
  absl::Status status = path.status();
  if (status.ok()) {
    ConnectOptions& options = query->options;
    (IsKnown(options.destination) ? options.alternate_path->destination : options.destination) =
        *path;
    status = Proceed(std::move(query));
  }
  if (!status.ok()) RaisePathError(status);
}

absl::Status ManagedEndpoint::SendRequest(const ConnectOptions& options) {
  const mad::ByteSpan data = options.private_data;
  WEFT_ASSIGN_OR_RETURN(const mad::PathRecord path, AsChosen(PrimaryOf(options), options));
  if (options.datagram) return id_->SendSidrReq(options.service, path, data);
  std::optional<mad::PathRecord> alternate = AlternateOf(options);
  if (alternate) {
    WEFT_ASSIGN_OR_RETURN(alternate, AsChosen(*alternate, options));
  }
  ApplyChoices(options.qp, {});
  qp_params_.retry_count = options.retry_count;
  WEFT_RETURN_IF_ERROR(id_->SendReq({.service = options.service,
                                     .path = path,
                                     .alternate_path = alternate,
                                     .qp = qp_params_,
                                     .private_data = data,
                                     .peer_to_peer = options.peer_to_peer}));
  peer_attempt_.reset();
  if (options.peer_to_peer) {
    peer_attempt_ = std::make_unique<PeerAttempt>();
    peer_attempt_->private_data.assign(data.begin(), data.end());
    peer_attempt_->qp = options.qp;
  }
  // The REQ has left. If this fails, Confirm tries again and reports it.
  LogIfFailed("initialise its QP", AdvanceQp(IBV_QPS_INIT));
  return absl::OkStatus();
}

void ManagedEndpoint::RaisePathError(const absl::Status& cause) {
  LogIfFailed("use a path", cause);
  Raise({.kind = EventKind::kPathError, .code = -PathErrno(cause)});
}

}  // namespace weft::cm
