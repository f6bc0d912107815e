// What the model does with each message for an ID.
#include <algorithm>
#include <array>

#include "mad/wire/cm_messages.h"
#include "scenarios/invariants/outside/cm/model.h"

namespace weft::scenarios {

mad::MadField<mad::ByteSpan> CmModel::PrivateDataField(Message message) {
  static constexpr std::array kFields = {
      mad::kReq.private_data,  mad::kMra.private_data,     mad::kRej.private_data,
      mad::kRep.private_data,  mad::kRtu.private_data,     mad::kDreq.private_data,
      mad::kDrep.private_data, mad::kSidrReq.private_data, mad::kSidrRep.private_data,
      mad::kLap.private_data,  mad::kApr.private_data};
  return kFields[static_cast<size_t>(message)];
}

mad::Mad CmModel::Make(Message message, uint32_t tid, CommId local, CommId remote,
                       mad::ByteSpan data) {
  return mad::Mad()
      .Set(mad::kHeader.base_version, 1)
      .Set(mad::kHeader.mgmt_class, mad::MgmtClass::kCm)
      .Set(mad::kHeader.class_version, 2)
      .Set(mad::kHeader.method, mad::Method::kSend)
      .Set(mad::kHeader.attribute_id, cm::AttributeOf(message))
      .Set(mad::kHeader.tid, Tid(tid))
      .Set(mad::kRep.local_comm_id, local)
      .Set(mad::kRep.remote_comm_id, remote)
      .Set(PrivateDataField(message), data);
}

CmModel::Owed& CmModel::OweMra(const Id& id, uint32_t tid, const Way& way, uint8_t timeout,
                               mad::ByteSpan data) {
  return Owe(Make(Message::kMra, tid, id.number, id.remote, data)
                 .Set(mad::kMra.message_mraed, id.Unanswered())
                 .Set(mad::kMra.service_timeout, timeout),
             way);
}

CmModel::Owed& CmModel::OweDreq(const Id& id, mad::ByteSpan data) {
  Owed& owed = Owe(Make(Message::kDreq, id, data).Set(mad::kDreq.remote_qpn, id.terms.peer.qpn),
                   id.terms.primary);
  owed.has_any_tid = true;
  return owed;
}

void CmModel::EnterMraSent(Id& id, uint8_t timeout, mad::ByteSpan data) {
  id.service_timeout = timeout;
  id.mra_data.assign(data.begin(), data.end());
  if (id.state == State::kEstablished) {
    id.lap_state = LapState::kMraLapSent;
  } else {
    Enter(id, id.state == State::kReqRcvd ? State::kMraReqSent : State::kMraRepSent);
  }
}

void CmModel::Establish(Id& id, const mad::Mad& rtu) {
  Enter(id, State::kEstablished);
  Raise(id, {EventKind::kEstablished, 0, id.peer_req.value_or(rtu)});
}

void CmModel::CountDuplicate(const Arrival& in, bool is_duplicate) {
  if (is_duplicate) ++counters_[in.back.port].of(in.message).duplicates;
}

void CmModel::OnMad(PortNumber port, const mad::Mad& mad, const mad::Address& from) {
  if (!Follows()) return;
  CatchUp();
  // As in Linux, an RMPP segment finds its agent by the TID alone, whatever its class has become.
  if (mad.mgmt_class() == mad::MgmtClass::kSubnAdm || (mad.is_response() && mad.is_rmpp())) {
    return OnAnswer(port, mad);
  }
  CheckDelivery(port, mad, from);
  if (mad.Get(mad::kHeader.base_version) != 1 || mad.Get(mad::kHeader.class_version) != 2) return;
  cm::Counters& counters = counters_[port];
  const size_t kind = static_cast<uint16_t>(mad.attribute_id() - UMAD_CM_ATTR_REQ);
  const bool is_known = kind < cm::kMessageCount && mad.method() == mad::Method::kSend;
  if (is_known) ++counters.messages[kind].received;
  Way back{port, from};
  back.to.q_key = kGsiQKey;
  if (is_known && !from.grh && fabric().port({node_, port}).capabilities.requires_grh) {
    const Arrival in{mad, static_cast<Message>(kind), back};
    if (in.message == Message::kReq) {
      back.to.grh = {mad.Get(mad::kReq.primary_local_port_gid)};
    } else if (const Id* id = in.message != Message::kSidrReq ? Addressee(in) : nullptr) {
      if (id->state != State::kDestroyed) back.to.grh = id->terms.primary.to.grh;
    }
  }
  if (!is_known || !IsUnicast(from.lid) || !Receive({mad, static_cast<Message>(kind), back})) {
    ++counters.dropped;
  }
}

CmModel::Id* CmModel::Addressee(const Arrival& in) {
  const CommId sender = in.mad.Get(mad::kRep.local_comm_id);
  const bool is_rej = in.message == Message::kRej;
  if (in.message == Message::kSidrRep) return Find(in.mad.Get(mad::kSidrRep.request_id));
  if (is_rej && in.mad.Get(mad::kRej.reason) == 4) {
    return HolderOf(Guid(mad::ReadBits(in.mad.bytes.data(), mad::kRej.ari.bit_offset, 64)), sender);
  }
  Id* id = Find(in.mad.Get(mad::kRep.remote_comm_id));
  if (id == nullptr) return nullptr;
  const bool answers_req =
      (in.message == Message::kRep && id->remote == CommId(0)) ||
      (is_rej && in.mad.Get(mad::kRej.message_rejected) == 0) ||
      (in.message == Message::kMra && in.mad.Get(mad::kMra.message_mraed) == 0);
  return answers_req || id->remote == sender ? id : nullptr;
}

bool CmModel::Receive(const Arrival& in) {
  if (in.message == Message::kReq) return ReceiveReq(in);
  if (in.message == Message::kSidrReq) return ReceiveSidrReq(in);
  Id* found = Addressee(in);
  if (found == nullptr || found->state == State::kDestroyed) {
    if (in.message != Message::kDreq) return false;
    CountDuplicate(in);
    Owe(Make(Message::kDrep, TidOf(in.mad), in.mad.Get(mad::kDreq.remote_comm_id),
             in.mad.Get(mad::kDreq.local_comm_id)),
        in.back);
    return true;
  }
  Id& id = *found;
  switch (in.message) {
    case Message::kRep:
      return ReceiveRep(id, in);
    case Message::kMra:
      return ReceiveMra(id, in);
    case Message::kRej:
      return ReceiveRej(id, in);
    case Message::kDreq:
      return ReceiveDreq(id, in);
    case Message::kLap:
      return ReceiveLap(id, in);
    case Message::kRtu: {
      const bool is_awaited = id.IsIn({State::kRepSent, State::kMraRepRcvd});
      is_awaited ? Establish(id, in.mad) : CountDuplicate(in);
      return is_awaited;
    }
    case Message::kDrep:
      if (id.state != State::kDreqSent) return false;
      Enter(id, State::kTimewait);
      RaiseEnd(id, {EventKind::kDisconnected, 0, in.mad});
      return true;
    case Message::kApr: {
      if (!id.IsIn({LapState::kLapSent, LapState::kMraLapRcvd})) return false;
      const uint8_t status = in.mad.Get(mad::kApr.ap_status);
      id.lap_state = LapState::kIdle;
      id.repeated.reset();
      if (status == 0) {
        id.terms.alternate = id.proposed;
        id.qp_due = Id::QpDue::kArmed;
      }
      Raise(id, {EventKind::kAltPathResponse, status, in.mad});
      return true;
    }
    default: {
      if (id.state != State::kSidrReqSent) return false;
      const uint8_t status = in.mad.Get(mad::kSidrRep.status);
      Enter(id, State::kIdle);
      Raise(id, {status == 0 ? EventKind::kEstablished : EventKind::kUnreachable, status, in.mad});
      return true;
    }
  }
}

// Of a REQ, REP or LAP that the application has yet to answer.
bool CmModel::ReceiveRepeat(Id& id, const Arrival& in) {
  if (id.IsIn({State::kMraReqSent, State::kMraRepSent}) || id.IsIn({LapState::kMraLapSent})) {
    OweMra(id, TidOf(in.mad), in.back, id.service_timeout, id.mra_data).is_repeat = true;
    return true;
  }
  if (!options_.mra_on_duplicate) return false;
  OweMra(id, TidOf(in.mad), in.back, *options_.mra_on_duplicate, {});
  EnterMraSent(id, *options_.mra_on_duplicate, {});
  return true;
}

bool CmModel::ReceiveRep(Id& id, const Arrival& in) {
  CountDuplicate(in, id.remote != CommId(0));
  if (id.IsIn({State::kRepRcvd, State::kMraRepSent})) return ReceiveRepeat(id, in);
  if (id.state == State::kEstablished) {
    Owe(Make(Message::kRtu, TidOf(in.mad), id.number, id.remote, id.rtu_data), in.back).is_repeat =
        true;
    return true;
  }
  const Guid ca = in.mad.Get(mad::kRep.local_ca_guid);
  const CommId remote = in.mad.Get(mad::kRep.local_comm_id);
  const bool is_of_earlier_attempt =
      TidOf(in.mad) != id.tid && std::ranges::count(id.attempts, TidOf(in.mad)) != 0;
  if (!id.IsIn({State::kReqSent, State::kMraReqRcvd}) || remote == CommId(0) ||
      is_of_earlier_attempt) {
    return false;
  }
  if (const Id* old = HolderOf(ca, remote)) {
    Diagnose(in, ca, *old, /*is_about_qpn=*/false);
    return false;
  }
  if (RefuseIfStale(in, ca)) return true;
  id.remote = remote;
  id.remote_ca = ca;
  id.terms.peer = QpTerms::Of(in.mad);
  const auto allow_for_peer = [&](Way& way) {
    way.ack_timeout = AckExponent(way.ack_timeout - 1, in.mad.Get(mad::kRep.target_ack_delay));
  };
  allow_for_peer(id.terms.primary);
  if (id.terms.alternate) allow_for_peer(*id.terms.alternate);
  Enter(id, State::kRepRcvd);
  Raise(id, {EventKind::kConnectResponse, 0, in.mad});
  return true;
}

bool CmModel::ReceiveMra(Id& id, const Arrival& in) {
  CountDuplicate(
      in, id.IsIn({State::kMraReqRcvd, State::kMraRepRcvd}) || id.IsIn({LapState::kMraLapRcvd}));
  const uint8_t answered = in.mad.Get(mad::kMra.message_mraed);
  if (answered == 0 && id.state == State::kReqSent) {
    Enter(id, State::kMraReqRcvd);
  } else if (answered == 1 && id.state == State::kRepSent) {
    Enter(id, State::kMraRepRcvd);
  } else if (answered == 2 && id.IsIn({LapState::kLapSent})) {
    id.lap_state = LapState::kMraLapRcvd;
  } else {
    return false;
  }
  id.repeated->wait =
      IbTimeout(in.mad.Get(mad::kMra.service_timeout)) + IbTimeout(id.terms.primary.ack_timeout);
  id.repeated->due = now() + id.repeated->wait;
  return true;
}

bool CmModel::ReceiveRej(Id& id, const Arrival& in) {
  const uint16_t reason = in.mad.Get(mad::kRej.reason);
  if (reason == 8 && id.peer_request) {
    id.was_refused_by_peer = true;
    return false;
  }
  const bool is_early = id.IsIn({State::kReqSent, State::kMraReqRcvd, State::kReqRcvd,
                                 State::kMraReqSent, State::kRepSent, State::kMraRepRcvd});
  if (!is_early && !id.IsIn({State::kRepRcvd, State::kMraRepSent, State::kDreqSent}) &&
      !id.IsIn({LapState::kUninit, LapState::kLapSent})) {
    return false;
  }
  Enter(id, is_early && reason != 10 ? State::kIdle : State::kTimewait);
  RaiseEnd(id, {EventKind::kRejected, reason, in.mad});
  return true;
}

bool CmModel::ReceiveDreq(Id& id, const Arrival& in) {
  CountDuplicate(in, id.state == State::kTimewait);
  if (in.mad.Get(mad::kDreq.remote_qpn) != id.terms.own.qpn) return false;
  if (id.state == State::kTimewait) {
    Owe(Make(Message::kDrep, TidOf(in.mad), id.number, id.remote, id.drep_data), in.back)
        .is_repeat = true;
    return true;
  }
  if (!id.IsIn({State::kRepSent, State::kMraRepRcvd, State::kEstablished, State::kDreqSent})) {
    return false;
  }
  id.tid = TidOf(in.mad);
  Enter(id, State::kDreqRcvd);
  RaiseEnd(id, {EventKind::kDisconnected, 0, in.mad});
  return true;
}

bool CmModel::ReceiveLap(Id& id, const Arrival& in) {
  if (id.IsIn({LapState::kLapRcvd, LapState::kMraLapSent})) {
    CountDuplicate(in);
    return ReceiveRepeat(id, in);
  }
  if (!id.IsIn({LapState::kUninit, LapState::kIdle})) return false;
  const std::optional<Way> way = FindWay(
      fabric(), node_, PathTerms::Read(in.mad, PathTerms::Place::kLap, in.back.to), id.terms.p_key);
  if (!way) return false;
  id.proposed = way;
  id.tid = TidOf(in.mad);
  id.lap_state = LapState::kLapRcvd;
  Raise(id, {EventKind::kAltPathRequest, 0, in.mad});
  return true;
}

}  // namespace weft::scenarios
