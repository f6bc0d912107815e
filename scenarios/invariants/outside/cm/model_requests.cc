// The model's REQs, SIDR_REQs and LAPs, and the path queries that come before them.
#include <algorithm>
#include <cerrno>

#include "mad/wire/cm_messages.h"
#include "scenarios/invariants/outside/cm/model.h"

namespace weft::scenarios {
namespace {

constexpr Duration kPathTryLength = std::chrono::milliseconds(500);
constexpr Duration kPathQueryLength = 8 * kPathTryLength;

const mad::PathRecord* KnownPath(const cm::Destination& destination) {
  return std::get_if<mad::PathRecord>(&destination);
}

// False if the path is too narrow for the MTU that was chosen.
bool ApplyPathChoices(const cm::ConnectOptions& options, mad::PathRecord& path) {
  using mad::kPathRecord;
  const uint8_t own = path.Get(kPathRecord.mtu);
  const uint8_t mtu = options.mtu ? static_cast<uint8_t>(*options.mtu) : own;
  path.Set(kPathRecord.mtu, mtu).Set(kPathRecord.sl, options.sl.value_or(path.Get(kPathRecord.sl)));
  return mtu <= own && mtu >= IBV_MTU_256 && mtu <= IBV_MTU_4096;
}

// Until the REP brings the peer's ACK delay, T is L + 1.
std::optional<Way> WayOfRecord(const fabric::Fabric& fabric, NodeId node,
                               const mad::PathRecord& path) {
  PathTerms terms = PathTerms::Of(path);
  terms.ack_timeout = std::min(path.Get(mad::kPathRecord.packet_life_time) + 1, 31);
  return FindWay(fabric, node, terms, path.Get(mad::kPathRecord.p_key));
}

}  // namespace

// Both ports must be able to ask before either does.
void CmModel::CheckDestinations(const cm::ConnectOptions& options) {
  const auto check = [this](const cm::Destination& to, std::optional<PortNumber> port) {
    PortNumber found = 0;
    const mad::PathRecord* path = KnownPath(to);
    FailIf(true, path == nullptr ? FindPort(port, found) : Code::kOk);
    return path;
  };
  const mad::PathRecord* primary = check(options.destination, options.port);
  if (!options.alternate_path) return;
  const mad::PathRecord* alternate =
      check(options.alternate_path->destination, options.alternate_path->port);
  FailIf(primary != nullptr && alternate != nullptr &&
             primary->Get(mad::kPathRecord.mtu) != alternate->Get(mad::kPathRecord.mtu),
         Code::kInvalidArgument);
}

absl::StatusCode CmModel::Begin(Id& id, Request request) {
  cm::ConnectOptions& options = request.options;
  options.private_data = {};
  const bool makes_qp = !request.is_lap && !options.datagram;
  if (makes_qp && !options.qpn && QpOf(id) != nullptr && !id.has_datagram_qp) {
    options.qpn = id.endpoint->qp()->number();
  }
  id.request = std::move(request);
  const Code outcome = Proceed(id);
  if (outcome == Code::kOk && makes_qp) {
    id.has_datagram_qp = false;
    id.qp_due = Id::QpDue::kNothing;
  }
  return outcome;
}

absl::StatusCode CmModel::Proceed(Id& id) {
  Request request = *std::exchange(id.request, std::nullopt);
  const cm::ConnectOptions& options = request.options;
  const mad::PathRecord* primary = KnownPath(options.destination);
  Code outcome = Code::kOk;
  if (primary == nullptr) {
    outcome = Ask(request, {options.destination, options.port}, options.p_key);
  } else if (options.alternate_path && KnownPath(options.alternate_path->destination) == nullptr) {
    outcome = Ask(request, *options.alternate_path, primary->Get(mad::kPathRecord.p_key));
  } else {
    outcome = request.is_lap ? OweLap(id, request) : OweReq(id, request);
    if (outcome == Code::kOk && request.tid) {  // The call that asked for it has returned.
      owed_.back().on_refused = [this, &id](Code refusal) { FailPath(id, refusal); };
    }
    return outcome;
  }
  if (outcome == Code::kOk) id.request = std::move(request);
  return outcome;
}

absl::StatusCode CmModel::FindPort(std::optional<PortNumber> wanted, PortNumber& found) const {
  const int count = fabric().topology().node(node_).port_count();
  if (wanted && (*wanted < 1 || *wanted > count)) return Code::kInvalidArgument;
  for (int number = wanted.value_or(1); number <= wanted.value_or(count); ++number) {
    found = static_cast<PortNumber>(number);
    if (fabric().port({node_, found}).state() == mad::PortState::kActive) return Code::kOk;
  }
  return Code::kUnavailable;
}

absl::StatusCode CmModel::Ask(Request& request, const cm::AlternatePath& wanted,
                              std::optional<PKey> p_key) {
  using mad::kPathRecord;
  if (const Code code = FindPort(wanted.port, request.port); code != Code::kOk) return code;
  const fabric::Port& port = fabric().port({node_, request.port});
  mad::PathRecord record;
  uint64_t mask = 0;
  const auto name = [&](const auto& field, auto value) {
    record.Set(field, value);
    mask |= field.component;
  };
  name(kPathRecord.numb_path, uint8_t{1});
  name(kPathRecord.reversible, true);
  if (p_key) name(kPathRecord.p_key, *p_key);
  if (!request.is_lap) name(kPathRecord.service_id, request.options.service);
  if (const Gid* gid = std::get_if<Gid>(&wanted.destination)) {
    name(kPathRecord.sgid, port.gid());
    name(kPathRecord.dgid, *gid);
  } else {
    name(kPathRecord.slid, port.lid());
    name(kPathRecord.dlid, std::get<Lid>(wanted.destination));
  }
  request.question = mad::MakeMad(mad::MgmtClass::kSubnAdm, mad::Method::kGet, mad::PathRecord::kId)
                         .Set(mad::kSa.component_mask, mask)
                         .set_payload(record);
  request.began = request.last_try = now();
  request.tid.reset();
  request.turn = 0;
  return Code::kOk;
}

absl::StatusCode CmModel::OweReq(Id& id, const Request& request) {
  using mad::kPathRecord;
  const cm::ConnectOptions& options = request.options;
  mad::PathRecord path = *KnownPath(options.destination);
  if (!ApplyPathChoices(options, path)) return Code::kInvalidArgument;
  const std::optional<Way> primary = WayOfRecord(fabric(), node_, path);
  if (!primary) return Code::kInvalidArgument;
  mad::Mad req = ReqFor(id, request, path);
  std::optional<Way> alternate;
  if (options.alternate_path) {
    mad::PathRecord other = *KnownPath(options.alternate_path->destination);
    const bool fits = ApplyPathChoices(options, other) &&
                      other.Get(kPathRecord.mtu) == path.Get(kPathRecord.mtu) &&
                      other.Get(kPathRecord.p_key) == path.Get(kPathRecord.p_key);
    alternate = WayOfRecord(fabric(), node_, other);
    if (!fits || !alternate) return Code::kInvalidArgument;
    PathTerms::Of(other).Write(req, PathTerms::Place::kAlternate);
  }
  if (fabric().port({node_, primary->port}).state() != mad::PortState::kActive) {
    return Code::kUnavailable;
  }
  if (options.peer_to_peer &&
      AwaitingPeer(options.service, path.Get(kPathRecord.dgid)) != nullptr) {
    return Code::kAlreadyExists;
  }
  Owed& owed = Owe(req, *primary);
  owed.has_any_tid = true;
  owed.has_any_psn = !options.datagram && !options.starting_psn;
  owed.has_qpn_of = options.datagram ? nullptr : &id;
  owed.on_sent = [=, this, &id](const mad::Mad& sent) {
    Check(rules_.fields_, id.attempts.empty() || id.attempts.back() != TidOf(sent), &id,
          "connects again with the TID of its last attempt");
    id.tid = id.attempts.emplace_back(TidOf(sent));
    id.remote = CommId(0);
    id.rtu_data.clear();
    id.drep_data.clear();
    id.terms.primary = *primary;
    id.terms.alternate = alternate;
    id.response_wait = 2 * IbTimeout(path.Get(kPathRecord.packet_life_time)) +
                       IbTimeout(options_.response_timeout);
    id.retries = options_.retries;
    Enter(id, request.options.datagram ? State::kSidrReqSent : State::kReqSent);
    Repeat(id, sent);
    if (request.options.datagram) return;
    id.terms.NoteReq(sent);
    id.terms.own = QpTerms::Of(sent);
    id.terms.chosen_ack_timeout = request.options.qp.ack_timeout;
    id.qp_due = Id::QpDue::kInit;
    id.was_refused_by_peer = false;
    id.peer_req.reset();
    id.peer_request = request.options.peer_to_peer ? std::optional(request) : std::nullopt;
  };
  return Code::kOk;
}

mad::Mad CmModel::ReqFor(const Id& id, const Request& request, const mad::PathRecord& path) const {
  using mad::kReq;
  const cm::ConnectOptions& options = request.options;
  const PKey p_key = path.Get(mad::kPathRecord.p_key);
  if (options.datagram) {
    return Make(Message::kSidrReq, 0, id.number, CommId(0), request.private_data)
        .Set(mad::kSidrReq.partition_key, p_key)
        .Set(mad::kSidrReq.service_id, options.service);
  }
  const cm::QpChoices& qp = options.qp;
  mad::Mad req = Make(Message::kReq, 0, id.number, CommId(0), request.private_data);
  req.Set(kReq.service_id, options.service).Set(kReq.local_ca_guid, ca_guid());
  req.Set(kReq.partition_key, p_key);
  req.Set(kReq.path_packet_payload_mtu, path.Get(mad::kPathRecord.mtu));
  req.Set(kReq.local_cm_response_timeout, options_.response_timeout);
  req.Set(kReq.remote_cm_response_timeout, options_.response_timeout);
  req.Set(kReq.max_cm_retries, options_.retries);
  req.Set(kReq.local_qpn, options.qpn.value_or(Qpn(0)));
  req.Set(kReq.starting_psn, options.starting_psn.value_or(Psn(0)));
  req.Set(kReq.responder_resources, qp.responder_resources.value_or(kAdapterReadDepth));
  req.Set(kReq.initiator_depth, qp.initiator_depth.value_or(kAdapterReadDepth));
  req.Set(kReq.retry_count, options.retry_count).Set(kReq.rnr_retry_count, qp.rnr_retry);
  req.Set(kReq.srq, qp.srq).Set(kReq.end_to_end_flow_control, qp.flow_control);
  PathTerms terms = PathTerms::Of(path);
  if (qp.ack_timeout.value_or(0) != 0) terms.ack_timeout = *qp.ack_timeout;
  terms.Write(req, PathTerms::Place::kPrimary);
  return req;
}

absl::StatusCode CmModel::OweLap(Id& id, const Request& request) {
  if (!id.IsIn({LapState::kUninit, LapState::kIdle})) return Code::kFailedPrecondition;
  const mad::PathRecord& path = *KnownPath(request.options.destination);
  const PathTerms terms = PathTerms::Of(path);
  const std::optional<Way> way = FindWay(fabric(), node_, terms, path.Get(mad::kPathRecord.p_key));
  if (!way) return Code::kInvalidArgument;
  mad::Mad lap = Make(Message::kLap, id, request.private_data)
                     .Set(mad::kLap.remote_qpn, id.terms.peer.qpn)
                     .Set(mad::kLap.remote_cm_response_timeout, options_.response_timeout);
  terms.Write(lap, PathTerms::Place::kLap);
  Owed& owed = Owe(lap, id.terms.primary);
  owed.has_any_tid = true;
  owed.on_sent = [this, &id, way](const mad::Mad& sent) {
    id.proposed = way;
    id.lap_state = LapState::kLapSent;
    Repeat(id, sent);
  };
  return Code::kOk;
}

void CmModel::FailPath(Id& id, Code cause) {
  static constexpr std::pair<Code, int> kErrnos[] = {{Code::kDeadlineExceeded, ETIMEDOUT},
                                                     {Code::kNotFound, EHOSTUNREACH},
                                                     {Code::kUnavailable, ENETDOWN},
                                                     {Code::kAlreadyExists, EADDRINUSE},
                                                     {Code::kResourceExhausted, ENOMEM}};
  const auto* found = std::ranges::find(kErrnos, cause, &std::pair<Code, int>::first);
  id.request.reset();
  Raise(id, {EventKind::kPathError, found != std::end(kErrnos) ? -found->second : -EINVAL});
}

mad::Address CmModel::SaAddress(PortNumber port) const {
  const fabric::Port& own = fabric().port({node_, port});
  mad::Address sa{.lid = own.sm_lid(),
                  .sl = own.info.Get(mad::kPortInfo.master_sm_sl),
                  .p_key_index = PKeyIndexAt(own, kDefaultPKey).value_or(0)};
  if (own.capabilities.requires_grh) {
    sa.grh = mad::Grh{.gid = {own.gid().prefix, Guid(0x0200'0000'0000'0002)}};
  }
  return sa;
}

// A new TID belongs to a query that has none, or else follows the SM to another address. Queries
// that ask the same do that in the order of their last TIDs.
void CmModel::OnQuestion(PortNumber port, const mad::Mad& mad, const mad::Address& to, Code sent) {
  Id* asker = nullptr;
  const auto rank = [&](const Id& id) {
    const bool is_calling = !calls_.empty() && calls_.back().id == id.number;
    return std::tuple(id.request->tid != TidOf(mad), !is_calling, id.request->turn);
  };
  for (auto& [number, id] : ids_) {
    if (!id.request || id.request->port != port) continue;
    if (mad::Mad(id.request->question).Set(mad::kHeader.tid, mad.tid()) != mad) continue;
    const bool is_over = now() >= id.request->began + kPathQueryLength;
    if (is_over && id.request->tid != TidOf(mad)) continue;
    if (asker == nullptr || rank(id) < rank(*asker)) asker = &id;
  }
  if (!Check(rules_.queries_, asker != nullptr, nullptr,
             "asks the SA for a path that no ID needs")) {
    return;
  }
  Request& request = *asker->request;
  if (request.tid == TidOf(mad)) {
    const bool was_paused = resumed_ >= request.began;
    Check(rules_.queries_, IsDue(request.last_try + kPathTryLength), asker,
          "repeats a path query too soon or too late");
    Check(rules_.queries_, was_paused || now() < request.began + kPathQueryLength, asker,
          "repeats a path query too often");
    Check(rules_.queries_, was_paused || to.lid == SaAddress(port).lid, asker,
          "goes on asking an SM that is no longer its port's");
  } else {
    request.asked = SaAddress(port);
    request.tid = TidOf(mad);
    request.turn = ++last_turn_;
  }
  Check(rules_.queries_, to == request.asked, asker, "sends a path query elsewhere than to the SA");
  request.last_try = now();
  request.refusal = sent;
}

void CmModel::OnAnswer(PortNumber port, const mad::Mad& answer) {
  const auto asker = std::ranges::find_if(ids_, [&](const auto& entry) {
    const std::optional<Request>& request = entry.second.request;
    return request && request->port == port && request->tid == TidOf(answer);
  });
  // An answer that waited out a pause may find its query gone: if the SM has moved meanwhile, the
  // query is asked again, or given up if its time is over.
  const bool may_be_gone = asker != ids_.end() && resumed_ == now() &&
                           (asker->second.request->asked != SaAddress(port) ||
                            now() >= asker->second.request->began + kPathQueryLength);
  if (may_be_gone || answer.is_rmpp()) {
    is_following_ = false;
    return rules_.queries_.Excuse();
  }
  if (asker == ids_.end()) return;
  Id& id = asker->second;
  if (answer.status() != 0) {
    const bool is_unknown = answer.status() == mad::SaStatus(UMAD_SA_STATUS_NO_RECORDS);
    return FailPath(id, is_unknown ? Code::kNotFound : Code::kInvalidArgument);
  }
  cm::ConnectOptions& options = id.request->options;
  const bool is_primary = KnownPath(options.destination) == nullptr;
  (is_primary ? options.destination : options.alternate_path->destination) =
      answer.payload<mad::PathRecord>();
  if (const Code outcome = Proceed(id); outcome != Code::kOk) FailPath(id, outcome);
}

void CmModel::CatchUpWithQuery(Id& id) {
  const Request& request = *id.request;
  const bool was_paused = rules_.world_.paused(node_) || resumed_ >= request.began;
  const mad::Address sa = SaAddress(request.port);
  if (id.endpoint->awaits_path()) {
    if (was_paused || now() == request.began) return;
    Check(rules_.queries_, request.tid && now() <= request.last_try + kPathTryLength, &id,
          "waits for a path, and does not ask for it in time");
    return;
  }
  if (request.refusal != Code::kOk) return FailPath(id, request.refusal);
  const bool has_run_out = now() >= request.began + kPathQueryLength;
  Check(rules_.queries_, has_run_out || !IsUnicast(sa.lid) || (was_paused && !request.tid), &id,
        "gives up on a path before its last try is over");
  const bool is_plain = IsUnicast(sa.lid) ? request.tid.has_value() : !has_run_out;
  FailPath(id, IsUnicast(sa.lid) ? Code::kDeadlineExceeded : Code::kUnavailable);
  if (!is_plain) id.notices.back().code.reset();
}

}  // namespace weft::scenarios
