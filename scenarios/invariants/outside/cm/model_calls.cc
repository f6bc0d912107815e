// When the model refuses a call, and what it does for one that it takes.
#include <algorithm>
#include <array>

#include "mad/wire/cm_messages.h"
#include "scenarios/invariants/outside/cm/model.h"
#include "scenarios/invariants/outside/qp/attributes.h"

namespace weft::scenarios {
namespace {

constexpr auto kCmCallNames =
    std::to_array({"listen", "connect", "accept", "reject", "mra", "confirm", "disconnect", "lap",
                   "apr", "notify", "set_auto_notify", "pause", "destroy"});

}  // namespace

void CmModel::BeforeCall(CommId number, const CmCall& call) {
  if (!Follows()) return;
  CatchUp();
  Id& id = *Find(number);
  Call& made = calls_.emplace_back(Call{.id = number, .kind = call.kind, .qp = QpOf(id)});
  if (made.qp != nullptr) made.qp_before = *made.qp;
  CheckArguments(id, call);
  // A QP must be ready before a message leaves, so it stays ready if the port refuses that.
  made.keeps_qp = !made.errors.empty() || made.qp == nullptr;
  if (made.errors.empty()) CarryOut(id, call);
}

void CmModel::AfterCall(const absl::Status& status) {
  if (!Follows()) return;
  const Call call = std::move(calls_.back());
  calls_.pop_back();
  Id& id = *Find(call.id);
  if (call.errors.empty() ? !status.ok() : std::ranges::count(call.errors, status.code()) == 0) {
    const Code wanted = call.errors.empty() ? Code::kOk : call.errors.front();
    return Break(rules_.calls_, &id,
                 absl::StrCat("answers '", kCmCallNames[static_cast<size_t>(call.kind)], "' with ",
                              absl::StatusCodeToString(status.code()), ", not ",
                              absl::StatusCodeToString(wanted)));
  }
  const ibv_qp_attr* qp = QpOf(id);
  Check(rules_.calls_,
        status.ok() || !call.keeps_qp ||
            (qp == call.qp && (qp == nullptr || FirstDifference(*qp, call.qp_before).empty())),
        &id, "refuses a call, and yet changes its QP");
  // An ID's other calls may be made from a callback, before its turn has come to stop its QP.
  if (status.ok() && calls_.empty() && !is_in_callback_) CheckQpDue(id);
}

void CmModel::FailIf(bool cause, Code code) {
  if (cause && code != Code::kOk) calls_.back().errors.push_back(code);
}

void CmModel::CheckArguments(const Id& id, const CmCall& call) {
  using Kind = CmCall::Kind;
  const auto require = [&](bool is_allowed, Message message) {
    const bool is_gone = is_removed_ && id.state != State::kDestroyed;
    FailIf(is_gone || !is_allowed, is_gone ? Code::kUnavailable : Code::kFailedPrecondition);
    FailIf(call.private_data.size() * 8 > PrivateDataField(message).bit_width,
           Code::kInvalidArgument);
  };
  const bool is_sidr = id.state == State::kSidrReqRcvd;
  const bool has_req = id.IsIn({State::kReqRcvd, State::kMraReqSent});
  const bool has_rep = id.IsIn({State::kRepRcvd, State::kMraRepSent});
  switch (call.kind) {
    case Kind::kListen:
      return require(id.state == State::kIdle && !id.request, Message::kReq);
    case Kind::kConnect: {
      const cm::ConnectOptions& options = *call.connect;
      require(id.state == State::kIdle && !id.request,
              options.datagram ? Message::kSidrReq : Message::kReq);
      CheckDestinations(options);
      const int mtu = options.mtu.value_or(IBV_MTU_256);
      FailIf(options.retry_count > 7 || options.sl.value_or(0) > 15 || mtu < IBV_MTU_256 ||
                 mtu > IBV_MTU_4096,
             Code::kInvalidArgument);
      FailIf(options.datagram &&
                 (options.alternate_path || options.peer_to_peer || options.retry_count != 7),
             Code::kInvalidArgument);
      CheckQpChoices(id, options.qp, options.datagram ? std::nullopt : options.qpn,
                     options.datagram);
      // A path that comes with the call may be found wanting before any of that.
      if (std::holds_alternative<mad::PathRecord>(options.destination)) {
        const bool fails = !calls_.back().errors.empty();
        FailIf(fails, Code::kInvalidArgument);
        FailIf(fails, Code::kUnavailable);
      }
      return;
    }
    case Kind::kAccept:
      require(is_sidr || has_req, is_sidr ? Message::kSidrRep : Message::kRep);
      return CheckQpChoices(id, call.accept->qp, call.accept->qpn, is_sidr);
    case Kind::kReject:
      return require(
          is_sidr || has_req || has_rep ||
              id.IsIn({State::kReqSent, State::kMraReqRcvd, State::kRepSent, State::kMraRepRcvd}),
          is_sidr ? Message::kSidrRep : Message::kRej);
    case Kind::kMra:
      FailIf(call.value > 31, Code::kInvalidArgument);
      return require(id.IsIn({State::kReqRcvd, State::kRepRcvd}) || id.IsIn({LapState::kLapRcvd}),
                     Message::kMra);
    case Kind::kConfirm:
      return require(has_rep && QpOf(id) != nullptr && QpOf(id)->qp_state <= IBV_QPS_RTS,
                     Message::kRtu);
    case Kind::kDisconnect:
      return require(id.IsIn({State::kEstablished, State::kDreqRcvd}),
                     id.state == State::kDreqRcvd ? Message::kDrep : Message::kDreq);
    case Kind::kLap:
      return require(id.IsIn({LapState::kUninit, LapState::kIdle}) && !id.request, Message::kLap);
    case Kind::kApr:
      return require(id.IsIn({LapState::kLapRcvd, LapState::kMraLapSent}), Message::kApr);
    case Kind::kNotify:
      return require(/*is_allowed=*/true, Message::kReq);
    default:
      return;
  }
}

void CmModel::CheckQpChoices(const Id& id, const cm::QpChoices& choices, std::optional<Qpn> qpn,
                             bool is_datagram) {
  FailIf(choices.rnr_retry > 7 || choices.ack_timeout.value_or(0) > 31 ||
             choices.responder_resources.value_or(0) > kAdapterReadDepth ||
             choices.initiator_depth.value_or(0) > kAdapterReadDepth ||
             (is_datagram && choices != cm::QpChoices()),
         Code::kInvalidArgument);
  if (!qpn) return;
  const ibv_qp_attr* holder = rules_.world_.booted_host(node_)->QueryQp(*qpn);
  const bool is_ours = holder == QpOf(id) && id.has_datagram_qp == is_datagram;
  FailIf(*qpn <= kGsiQpn || (holder != nullptr && !is_ours), Code::kAlreadyExists);
  FailIf(qpn->value() >> 24 != 0, Code::kInvalidArgument);
}

void CmModel::CarryOut(Id& id, const CmCall& call) {
  using Kind = CmCall::Kind;
  const mad::ByteSpan data = call.private_data;
  const auto value = static_cast<uint8_t>(call.value);
  switch (call.kind) {
    case Kind::kListen:
      return Listen(id, *call.listen);
    case Kind::kConnect:
      return FailIf(true, Begin(id, {*call.connect, {data.begin(), data.end()}}));
    case Kind::kLap:
      return FailIf(true, Begin(id, {{.destination = call.alternate->destination,
                                      .port = call.alternate->port,
                                      .p_key = id.terms.p_key},
                                     {data.begin(), data.end()},
                                     /*is_lap=*/true}));
    case Kind::kAccept:
      Accept(id, *call.accept);
      return;
    case Kind::kReject:
      Reject(id, call.value, data);
      return;
    case Kind::kMra:
      OweMra(id, id.tid, id.terms.primary, value, data).on_sent = [=, this, &id](const mad::Mad&) {
        EnterMraSent(id, value, data);
      };
      return;
    case Kind::kConfirm:
      return Confirm(id, data);
    case Kind::kDisconnect:
      if (id.state == State::kDreqRcvd) return AnswerDreq(id, data);
      OweDreq(id, data).on_sent = [this, &id](const mad::Mad& dreq) {
        Enter(id, State::kDreqSent);
        Repeat(id, dreq);
        id.request.reset();
        id.qp_due = Id::QpDue::kStopped;
      };
      return;
    case Kind::kApr:
      Owe(Make(Message::kApr, id, data).Set(mad::kApr.ap_status, value), id.terms.primary).on_sent =
          [value, &id](const mad::Mad&) {
            id.lap_state = LapState::kIdle;
            if (value != 0) return;
            id.terms.alternate = id.proposed;
            id.qp_due = Id::QpDue::kArmed;
          };
      return;
    case Kind::kNotify:
      return FailIf(true, Notify(id, static_cast<cm::QpEvent>(value)));
    case Kind::kAutoNotify:
      id.notifies = value != 0;
      return;
    case Kind::kHoldEvents:
      id.holds_events = value != 0;
      return;
    case Kind::kDestroy:
      return Destroy(id);
  }
}

void CmModel::Listen(Id& id, const cm::ListenOptions& options) {
  for (const auto& [number, other] : ids_) {
    const uint64_t differing = other.listen.service.value() ^ options.service.value();
    if (other.state == State::kListen &&
        (differing & other.listen.service_mask & options.service_mask) == 0) {
      return FailIf(true, Code::kAlreadyExists);
    }
  }
  id.listen = options;
  id.remote = CommId(0);
  Enter(id, State::kListen);
}

CmModel::Owed& CmModel::Accept(Id& id, const cm::AcceptOptions& options) {
  using mad::kRep;
  id.has_datagram_qp = id.state == State::kSidrReqRcvd;
  if (id.has_datagram_qp) {
    Owed& owed = Owe(Make(Message::kSidrRep, id.tid, id.remote, CommId(0), options.private_data)
                         .Set(mad::kSidrRep.service_id, id.service)
                         .Set(mad::kSidrRep.qpn, options.qpn.value_or(Qpn(0)))
                         .Set(mad::kSidrRep.q_key, QKey(0x0123'4567)),
                     id.terms.primary);
    owed.has_qpn_of = &id;
    owed.on_sent = [this, &id, psn = options.starting_psn](const mad::Mad& rep) {
      ibv_qp_attr wanted{.qp_state = IBV_QPS_RTS, .qkey = rep.Get(mad::kSidrRep.q_key).value()};
      wanted.sq_psn = psn ? psn->value() : QpOf(id)->sq_psn;
      wanted.port_num = id.terms.primary.port;
      wanted.pkey_index = id.terms.primary.to.p_key_index;
      CheckQp(id, wanted);
      Enter(id, State::kIdle);
    };
    return owed;
  }
  const cm::QpChoices& qp = options.qp;
  const QpTerms& peer = id.terms.peer;
  Owed& owed = Owe(
      Make(Message::kRep, id, options.private_data)
          .Set(kRep.local_ca_guid, ca_guid())
          .Set(kRep.local_qpn, options.qpn.value_or(Qpn(0)))
          .Set(kRep.starting_psn, options.starting_psn.value_or(Psn(0)))
          .Set(kRep.responder_resources,
               qp.responder_resources.value_or(std::min(peer.initiator_depth, kAdapterReadDepth)))
          .Set(kRep.initiator_depth,
               qp.initiator_depth.value_or(std::min(peer.responder_resources, kAdapterReadDepth)))
          .Set(kRep.target_ack_delay, kAdapterAckDelay)
          .Set(kRep.rnr_retry_count, qp.rnr_retry)
          .Set(kRep.srq, qp.srq)
          .Set(kRep.end_to_end_flow_control, qp.flow_control),
      id.terms.primary);
  owed.has_qpn_of = &id;
  owed.has_any_psn = !options.starting_psn;
  owed.on_sent = [this, &id, timeout = qp.ack_timeout](const mad::Mad& rep) {
    id.terms.own = QpTerms::Of(rep);
    id.terms.chosen_ack_timeout = timeout;
    CheckQp(id, id.terms.AtRts());
    Enter(id, State::kRepSent);
    Repeat(id, rep);
  };
  return owed;
}

CmModel::Owed& CmModel::Reject(Id& id, unsigned reason, mad::ByteSpan data) {
  mad::Mad refusal;
  if (id.state == State::kSidrReqRcvd) {
    refusal = Make(Message::kSidrRep, id.tid, id.remote, CommId(0), data)
                  .Set(mad::kSidrRep.service_id, id.service)
                  .Set(mad::kSidrRep.status, 2);
  } else {
    refusal = Make(Message::kRej, id, data)
                  .Set(mad::kRej.message_rejected, id.Unanswered())
                  .Set(mad::kRej.reason, static_cast<uint16_t>(reason));
    if (reason == 4) {
      refusal.Set(mad::kRej.reject_info_length, 8);
      mad::WriteBits(refusal.bytes.data(), mad::kRej.ari.bit_offset, 64, ca_guid().value());
    }
  }
  Owed& owed = Owe(refusal, id.terms.primary);
  owed.on_sent = [this, &id](const mad::Mad&) {
    Enter(id, id.IsIn({State::kRepSent, State::kMraRepRcvd}) ? State::kTimewait : State::kIdle);
    id.qp_due = Id::QpDue::kStopped;
  };
  return owed;
}

void CmModel::Confirm(Id& id, mad::ByteSpan data) {
  const bool is_set_up_now = QpOf(id)->qp_state <= IBV_QPS_INIT;
  Owe(Make(Message::kRtu, id, data), id.terms.primary).on_sent = [=, this, &id](const mad::Mad&) {
    if (is_set_up_now) CheckQp(id, id.terms.AtRts());
    id.rtu_data.assign(data.begin(), data.end());
    Enter(id, State::kEstablished);
    Raise(id, {EventKind::kEstablished});
  };
}

void CmModel::AnswerDreq(Id& id, mad::ByteSpan data) {
  Owe(Make(Message::kDrep, id, data), id.terms.primary);
  id.drep_data.assign(data.begin(), data.end());
  Enter(id, State::kTimewait);
}

absl::StatusCode CmModel::Notify(Id& id, cm::QpEvent event) {
  const bool awaits_rtu = id.IsIn({State::kRepSent, State::kMraRepRcvd});
  if (!awaits_rtu && id.state != State::kEstablished) return Code::kFailedPrecondition;
  if (event == cm::QpEvent::kCommEstablished) {
    if (!awaits_rtu) return Code::kAlreadyExists;
    Establish(id, mad::Mad());
    return Code::kOk;
  }
  if (!id.terms.alternate) return Code::kFailedPrecondition;
  id.terms.primary = *std::exchange(id.terms.alternate, std::nullopt);
  if (id.IsIn({LapState::kUninit})) id.lap_state = LapState::kIdle;
  return Code::kOk;
}

// A port that refuses the farewell changes nothing.
void CmModel::Destroy(Id& id) {
  if (id.IsIn({State::kReqSent, State::kMraReqRcvd})) {
    Reject(id, 4, {}).on_sent = nullptr;
  } else if (id.IsIn({State::kReqRcvd, State::kMraReqSent, State::kRepRcvd, State::kMraRepSent,
                      State::kRepSent, State::kMraRepRcvd, State::kSidrReqRcvd})) {
    Reject(id, 28, {}).on_sent = nullptr;
  } else if (id.state == State::kEstablished) {
    OweDreq(id, {});
  } else if (id.state == State::kDreqRcvd) {
    AnswerDreq(id, {});
  }
  if (id.IsIn({State::kRepSent, State::kMraRepRcvd, State::kEstablished, State::kDreqSent})) {
    BeginTimewait(id);
  }
  Enter(id, State::kDestroyed);
  id.request.reset();
  for (const Notice& notice : std::exchange(id.notices, {})) {
    if (notice.kind == EventKind::kConnectRequest) Destroy(*Find(CommId(*notice.code)));
  }
}

}  // namespace weft::scenarios
