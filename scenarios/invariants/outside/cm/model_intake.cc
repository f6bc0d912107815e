// How the model checks a REQ or SIDR_REQ, and finds a stale connection.
#include <algorithm>

#include "mad/wire/cm_messages.h"
#include "scenarios/invariants/outside/cm/model.h"

namespace weft::scenarios {

CmModel::Id* CmModel::HolderOf(Guid ca, CommId remote) {
  for (auto& [number, id] : ids_) {
    if (id.remote_ca == ca && id.remote == remote) return &id;
  }
  return nullptr;
}

CmModel::Id* CmModel::ListenerFor(ServiceId service) {
  for (auto& [number, id] : ids_) {
    const uint64_t differing = id.listen.service.value() ^ service.value();
    if (id.state == State::kListen && (differing & id.listen.service_mask) == 0) return &id;
  }
  return nullptr;
}

CmModel::Id* CmModel::AwaitingPeer(ServiceId service, const Gid& gid) {
  for (auto& [number, id] : ids_) {
    if (id.state != State::kReqSent || !id.peer_request) continue;
    const mad::Mad& req = id.repeated->mad;
    if (req.Get(mad::kReq.service_id) == service &&
        req.Get(mad::kReq.primary_remote_port_gid) == gid) {
      return &id;
    }
  }
  return nullptr;
}

bool CmModel::HasRoom(const Id& listener) const {
  const size_t waiting = std::ranges::count_if(
      ids_, [&](const auto& entry) { return entry.second.backlog_of == listener.number; });
  return waiting < listener.listen.backlog;
}

bool CmModel::ReceiveReq(const Arrival& in) {
  const Guid ca = in.mad.Get(mad::kReq.local_ca_guid);
  const CommId remote = in.mad.Get(mad::kReq.local_comm_id);
  const ServiceId service = in.mad.Get(mad::kReq.service_id);
  if (remote == CommId(0)) return false;
  if (Id* old = HolderOf(ca, remote)) {
    CountDuplicate(in);
    if (old->timewait_end || old->terms.peer.qpn != in.mad.Get(mad::kReq.local_qpn)) {
      Diagnose(in, ca, *old, /*is_about_qpn=*/false);
    }
    if (!old->timewait_end) {
      return old->IsIn({State::kReqRcvd, State::kMraReqSent}) && ReceiveRepeat(*old, in);
    }
    Refuse(in, 10);
    return true;
  }
  if (RefuseIfStale(in, ca)) return true;
  Id* peer = AwaitingPeer(service, in.mad.Get(mad::kReq.primary_local_port_gid));
  if (peer != nullptr && (ca != ca_guid() || remote != peer->number))
    return ReceivePeerReq(*peer, in);

  const Id* listener = ListenerFor(service);
  if (listener == nullptr) {
    Refuse(in, 8);
    return true;
  }
  Id id{.state = State::kReqRcvd, .backlog_of = listener->number};
  if (!Admit(in, id)) return true;
  if (!HasRoom(*listener)) return false;
  unborn_.emplace(std::move(id), in.mad);
  return true;
}

bool CmModel::ReceiveSidrReq(const Arrival& in) {
  const CommId remote = in.mad.Get(mad::kSidrReq.request_id);
  const ServiceId service = in.mad.Get(mad::kSidrReq.service_id);
  for (const auto& [number, id] : ids_) {
    if (id.state == State::kSidrReqRcvd && id.remote == remote &&
        id.sidr_source == in.back.to.lid) {
      CountDuplicate(in);
      return false;
    }
  }
  const Id* listener = ListenerFor(service);
  if (listener == nullptr) {
    Owe(Make(Message::kSidrRep, TidOf(in.mad), remote, CommId(0))
            .Set(mad::kSidrRep.service_id, service)
            .Set(mad::kSidrRep.status, 1),
        in.back);
    return true;
  }
  if (!HasRoom(*listener)) return false;
  unborn_.emplace(Id{.state = State::kSidrReqRcvd,
                     .backlog_of = listener->number,
                     .remote = remote,
                     .sidr_source = in.back.to.lid,
                     .service = service,
                     .terms = {.primary = in.back},
                     .tid = TidOf(in.mad)},
                  in.mad);
  return true;
}

bool CmModel::ReceivePeerReq(Id& id, const Arrival& in) {
  if (std::pair(ca_guid(), id.terms.own.qpn) >
      std::pair(in.mad.Get(mad::kReq.local_ca_guid), in.mad.Get(mad::kReq.local_qpn))) {
    if (!std::exchange(id.was_refused_by_peer, false)) return false;
    Owe(id.repeated->mad, id.terms.primary).is_repeat = true;
    return true;
  }
  if (!Admit(in, id)) return true;
  Enter(id, State::kReqRcvd);
  id.peer_req = in.mad;
  id.qp_due = Id::QpDue::kNothing;
  Accept(id, {id.terms.own.qpn, id.peer_request->private_data, id.terms.own.starting_psn,
              id.peer_request->options.qp})
      .on_refused = [this, &id](Code refusal) {
    Reject(id, 28, {}).on_refused = [](Code) {};
    FailPath(id, refusal);
  };
  return true;
}

bool CmModel::Admit(const Arrival& in, Id& id) {
  using mad::kReq;
  const PKey p_key = in.mad.Get(kReq.partition_key);
  const auto way_in = [&](PathTerms::Place place) {
    return FindWay(fabric(), node_, PathTerms::Read(in.mad, place, in.back.to), p_key);
  };
  const bool has_alternate = in.mad.Get(kReq.alternate_local_port_lid) != Lid(0);
  const std::optional<Way> primary = way_in(PathTerms::Place::kPrimary);
  const std::optional<Way> alternate =
      has_alternate ? way_in(PathTerms::Place::kAlternate) : std::nullopt;
  const uint8_t mtu = in.mad.Get(kReq.path_packet_payload_mtu);
  if (!primary) {
    Refuse(in, 12, fabric().port({node_, in.back.port}).gid());
  } else if (has_alternate && !alternate) {
    Refuse(in, 18, in.mad.Get(kReq.primary_remote_port_gid));
  } else if (mtu < IBV_MTU_256 || mtu > IBV_MTU_4096) {
    Refuse(in, 26);
  } else if (in.mad.Get(kReq.transport_service_type) != 0) {
    Refuse(in, 9);
  } else {
    id.remote = in.mad.Get(kReq.local_comm_id);
    id.remote_ca = in.mad.Get(kReq.local_ca_guid);
    id.tid = TidOf(in.mad);
    id.response_wait = IbTimeout(in.mad.Get(kReq.local_cm_response_timeout));
    id.retries = in.mad.Get(kReq.max_cm_retries);
    id.terms.primary = *primary;
    id.terms.alternate = alternate;
    id.terms.peer = QpTerms::Of(in.mad);
    id.terms.NoteReq(in.mad);
    return true;
  }
  return false;
}

void CmModel::Refuse(const Arrival& in, unsigned reason, std::optional<Gid> ari) {
  const bool is_rep = in.message == Message::kRep;
  mad::Mad rej =
      Make(Message::kRej, TidOf(in.mad), is_rep ? in.mad.Get(mad::kRep.remote_comm_id) : CommId(0),
           in.mad.Get(mad::kRep.local_comm_id))
          .Set(mad::kRej.message_rejected, is_rep ? 1 : 0)
          .Set(mad::kRej.reason, static_cast<uint16_t>(reason));
  if (ari) {
    rej.Set(mad::kRej.reject_info_length, 16);
    mad::WriteGid(&rej.bytes[mad::kRej.ari.bit_offset / 8], *ari);
  }
  Owe(rej, in.back);
}

bool CmModel::RefuseIfStale(const Arrival& in, Guid ca) {
  const Qpn qpn = QpTerms::Of(in.mad).qpn;
  const auto found = std::ranges::find_if(ids_, [&](const auto& entry) {
    return entry.second.remote_ca == ca && entry.second.terms.peer.qpn == qpn;
  });
  if (found == ids_.end()) return false;
  Id& old = found->second;
  Diagnose(in, ca, old, /*is_about_qpn=*/true);
  Refuse(in, 10);
  if (old.state != State::kEstablished) return true;
  Owed& dreq = OweDreq(old, {});
  Enter(old, State::kDreqSent);
  Repeat(old, dreq.mad);
  // A DREQ that the port refuses is repeated like one that is lost, and only its TID is new.
  dreq.on_sent = [&old](const mad::Mad& sent) { old.repeated->mad = sent; };
  dreq.on_refused = [&old](Code) { old.repeated->has_any_tid = true; };
  return true;
}

void CmModel::Diagnose(const Arrival& in, Guid ca, const Id& old, bool is_about_qpn) {
  using Identifier = mad::StaleConnection::Identifier;
  diagnostic_ = {.identifier = is_about_qpn ? Identifier::kQpn : Identifier::kCommId,
                 .message = cm::Name(in.message),
                 .remote_ca_guid = ca,
                 .remote_comm_id = in.mad.Get(mad::kRep.local_comm_id),
                 .remote_qpn = QpTerms::Of(in.mad).qpn,
                 .old_id = old.number,
                 .old_state = cm::Name(old.timewait_end ? State::kTimewait : old.state),
                 .timewait_left = old.timewait_end ? *old.timewait_end - now()
                                                   : IbTimeout(old.terms.primary.ack_timeout)};
}

}  // namespace weft::scenarios
