// What a connection does with each message, in each state.
#include <array>
#include <optional>

#include "cm/internal/connection.h"
#include "mad/wire/cm_messages.h"

namespace weft::cm {
namespace {

bool IsUnknownServiceRej(const Received& received) {
  return received.message == Message::kRej &&
         RejectReason{received.mad.Get(mad::kRej.reason)} == RejectReason::kInvalidServiceId;
}

}  // namespace

struct Connection::Rule {
  State state;
  Message message;
  Handler handler;
  std::optional<LapState> lap_state = std::nullopt;  // Any, if there is none.
};

// A pair that is not listed is dropped and counted. The manager answers where there may be no ID:
// a new REQ or SIDR_REQ, a repeated REQ in timewait, and a DREQ for an unknown connection. It also
// decides between the two REQs of a peer-to-peer connect.
absl::Span<const Connection::Rule> Connection::Rules() {
  static constexpr auto kRules = std::to_array<Rule>({
      // The active side's handshake.
      {State::kReqSent, Message::kRep, &Connection::OnRep},
      {State::kReqSent, Message::kMra, &Connection::OnMra},
      {State::kReqSent, Message::kRej, &Connection::OnEarlyRej},
      {State::kMraReqRcvd, Message::kRep, &Connection::OnRep},
      {State::kMraReqRcvd, Message::kRej, &Connection::OnEarlyRej},
      {State::kRepRcvd, Message::kRep, &Connection::MraIfArmed},
      {State::kRepRcvd, Message::kRej, &Connection::OnLastMessage},
      {State::kMraRepSent, Message::kRep, &Connection::ResendMra},
      {State::kMraRepSent, Message::kRej, &Connection::OnLastMessage},

      // The passive side's.
      {State::kReqRcvd, Message::kReq, &Connection::MraIfArmed},
      {State::kReqRcvd, Message::kRej, &Connection::OnEarlyRej},
      {State::kMraReqSent, Message::kReq, &Connection::ResendMra},
      {State::kMraReqSent, Message::kRej, &Connection::OnEarlyRej},
      {State::kRepSent, Message::kRtu, &Connection::OnRtu},
      {State::kRepSent, Message::kMra, &Connection::OnMra},
      {State::kRepSent, Message::kRej, &Connection::OnEarlyRej},
      {State::kRepSent, Message::kDreq, &Connection::OnDreq},  // It overtook the RTU.
      {State::kMraRepRcvd, Message::kRtu, &Connection::OnRtu},
      {State::kMraRepRcvd, Message::kRej, &Connection::OnEarlyRej},
      {State::kMraRepRcvd, Message::kDreq, &Connection::OnDreq},

      {State::kEstablished, Message::kRep, &Connection::ResendRtu},  // Our RTU was lost.
      {State::kEstablished, Message::kDreq, &Connection::OnDreq},
      {State::kEstablished, Message::kRej, &Connection::OnLastMessage, LapState::kUninit},
      {State::kEstablished, Message::kRej, &Connection::OnLastMessage, LapState::kLapSent},

      // Alternate paths.
      {State::kEstablished, Message::kLap, &Connection::OnLap, LapState::kUninit},
      {State::kEstablished, Message::kLap, &Connection::OnLap, LapState::kIdle},
      {State::kEstablished, Message::kLap, &Connection::MraIfArmed, LapState::kLapRcvd},
      {State::kEstablished, Message::kLap, &Connection::ResendMra, LapState::kMraLapSent},
      {State::kEstablished, Message::kMra, &Connection::OnMra, LapState::kLapSent},
      {State::kEstablished, Message::kApr, &Connection::OnApr, LapState::kLapSent},
      {State::kEstablished, Message::kApr, &Connection::OnApr, LapState::kMraLapRcvd},

      // Teardown.
      {State::kDreqSent, Message::kDrep, &Connection::OnLastMessage},
      {State::kDreqSent, Message::kDreq, &Connection::OnDreq},  // The two DREQs crossed.
      {State::kDreqSent, Message::kRej, &Connection::OnLastMessage},
      {State::kDreqRcvd, Message::kDrep, &Connection::OnLastMessage},
      {State::kTimewait, Message::kDreq, &Connection::ResendDrep},  // Our DREP was lost.

      {State::kSidrReqSent, Message::kSidrRep, &Connection::OnSidrRep},
  });
  return kRules;
}

bool Connection::Receive(const Received& received) {
  if (peer_to_peer_ && IsUnknownServiceRej(received)) {
    refused_by_peer_ = true;
    return false;
  }
  for (const Rule& rule : Rules()) {
    if (rule.state == state_ && rule.message == received.message &&
        rule.lap_state.value_or(lap_state_) == lap_state_) {
      return (this->*rule.handler)(received);
    }
  }
  return false;
}

bool Connection::IsRepeat(Message message) const {
  switch (message) {
    case Message::kRep:
      return remote_id_ != CommId(0);
    case Message::kRtu:
      return !IsIn({State::kRepSent, State::kMraRepRcvd});
    case Message::kMra:
      return IsIn({State::kMraReqRcvd, State::kMraRepRcvd}) || lap_state_ == LapState::kMraLapRcvd;
    case Message::kDreq:
      return IsIn({State::kDreqRcvd, State::kTimewait});
    case Message::kLap:
      return lap_state_ == LapState::kLapRcvd || lap_state_ == LapState::kMraLapSent;
    default:
      return false;
  }
}

bool Connection::AnswersEarlierAttempt(const mad::Mad& rep) const {
  const Tid tid(rep.tid().value() & UINT32_MAX);  // The rest is the MAD layer's.
  const auto attempt = static_cast<uint8_t>((tid.value() ^ local_id_.value()) >> 24);
  return attempt < attempts_ && tid == TidOf(attempt) && tid != own_tid();
}

// A REP that fails the stale checks leaves us as we were, still repeating our REQ.
bool Connection::OnRep(const Received& rep) {
  using mad::kRep;
  const RemoteKeys keys{rep.mad.Get(kRep.local_ca_guid), rep.mad.Get(kRep.local_comm_id),
                        rep.mad.Get(kRep.local_qpn)};
  if (keys.comm_id == CommId(0) || AnswersEarlierAttempt(rep.mad)) return false;
  if (const auto holder = manager_.remotes().FindCommId(keys.ca_guid, keys.comm_id)) {
    manager_.ReportStale(rep, keys, mad::StaleConnection::Identifier::kCommId, holder->local_id);
    return false;
  }
  if (manager_.RejectIfStale(rep, keys)) return true;

  manager_.remotes().Insert(keys, local_id_);
  remote_keys_ = keys;
  remote_id_ = keys.comm_id;
  remote_qp_.qpn = keys.qpn;
  remote_qp_.starting_psn = rep.mad.Get(kRep.starting_psn);
  remote_qp_.responder_resources = rep.mad.Get(kRep.responder_resources);
  remote_qp_.initiator_depth = rep.mad.Get(kRep.initiator_depth);
  remote_qp_.rnr_retry_count = rep.mad.Get(kRep.rnr_retry_count);

  const auto add_ack_delay = [&rep](Route& route) {
    route.ack_timeout = AckTimeout(route.ack_timeout - 1, rep.mad.Get(kRep.target_ack_delay));
  };
  add_ack_delay(routes_.primary);
  if (routes_.alternate) add_ack_delay(*routes_.alternate);
  Enter(State::kRepRcvd, "REP");
  return Announce(rep);
}

bool Connection::OnRtu(const Received& rtu) {
  Enter(State::kEstablished, "RTU");
  return Announce(rtu);
}

// The retries that are left come at the longer interval too.
bool Connection::OnMra(const Received& mra) {
  const Answered answered{mra.mad.Get(mad::kMra.message_mraed)};
  if (state_ == State::kReqSent && answered == Answered::kReq) {
    Enter(State::kMraReqRcvd, "MRA");
  } else if (state_ == State::kRepSent && answered == Answered::kRep) {
    Enter(State::kMraRepRcvd, "MRA");
  } else if (state_ == State::kEstablished && answered == Answered::kOther) {
    EnterLap(LapState::kMraLapRcvd, "MRA");
  } else {
    return false;
  }
  outstanding_->wait =
      IbTimeout(mra.mad.Get(mad::kMra.service_timeout)) + IbTimeout(routes_.primary.ack_timeout);
  StartRetryTimer();
  return Announce(mra);
}

// The peer has sent no data, unless it was on the earlier connection that it calls stale.
bool Connection::OnEarlyRej(const Received& rej) {
  if (RejectReason{rej.mad.Get(mad::kRej.reason)} == RejectReason::kStale) {
    return OnLastMessage(rej);
  }
  EnterIdle("REJ");
  return Announce(rej);
}

bool Connection::OnDreq(const Received& dreq) {
  if (dreq.mad.Get(mad::kDreq.remote_qpn) != local_qpn_) return false;
  tid_ = dreq.mad.tid();
  Enter(State::kDreqRcvd, "DREQ");
  return Announce(dreq);
}

// A DREP, or a REJ that comes when data may be in flight.
bool Connection::OnLastMessage(const Received& received) {
  EnterTimewait(Name(received.message));
  return Announce(received);
}

bool Connection::OnLap(const Received& lap) {
  const auto route = FindRoute(manager_.ports(), ReadPath(lap, PathSlot::kLap, p_key_));
  if (!route.ok()) return false;
  proposed_route_ = *route;
  tid_ = lap.mad.tid();
  EnterLap(LapState::kLapRcvd, "LAP");
  return Announce(lap);
}

bool Connection::OnApr(const Received& apr) {
  EndLap(AprStatus{apr.mad.Get(mad::kApr.ap_status)}, "APR");
  return Announce(apr);
}

bool Connection::OnSidrRep(const Received& rep) {
  EnterIdle("SIDR_REP");
  return Announce(rep);
}

bool Connection::ResendRtu(const Received& rep) {
  manager_.Resend(
      MakeMessage(Message::kRtu, envelope(rep.mad.tid())).Set(mad::kRtu.private_data, answer_data_),
      rep.back);
  return true;
}

bool Connection::ResendMra(const Received& repeated) {
  manager_.Resend(BuildMra(repeated.mad.tid(), service_timeout_, mra_data_), repeated.back);
  return true;
}

bool Connection::ResendDrep(const Received& dreq) {
  if (dreq.mad.Get(mad::kDreq.remote_qpn) != local_qpn_) return false;
  manager_.Resend(MakeMessage(Message::kDrep, envelope(dreq.mad.tid()))
                      .Set(mad::kDrep.private_data, answer_data_),
                  dreq.back);
  return true;
}

bool Connection::MraIfArmed(const Received& repeated) {
  const std::optional<uint8_t> service_timeout = manager_.options().mra_on_duplicate;
  if (!service_timeout) return false;
  manager_.SendOrLose(BuildMra(repeated.mad.tid(), *service_timeout, {}), repeated.back);
  EnterMraSent(*service_timeout, {}, Name(repeated.message));
  return true;
}

bool Connection::Announce(const Received& received) {
  manager_.QueueEvent(local_id_, {.message = received.mad});
  return true;
}

}  // namespace weft::cm
