// What the model makes of a peer's message. It mirrors cm/internal/rules.cc, but only as far as
// that shows on the wire.
#include <algorithm>

#include "mad/wire/cm_messages.h"
#include "scenarios/import/recorded_cm.h"

namespace weft::scenarios {
namespace {

using cm::LapState;
using cm::Message;
using cm::RejectReason;
using cm::State;

void EnterState(Reaction& reaction, State state) {
  reaction.after.state = state;
  reaction.after.lap_state = LapState::kUninit;
  reaction.changes_state = true;
  // Only an MRA leaves a message of ours unanswered.
  if (state != State::kMraReqRcvd && state != State::kMraRepRcvd)
    reaction.after.outstanding.reset();
}

void EnterLapState(Reaction& reaction, LapState state) {
  reaction.after.lap_state = state;
  reaction.changes_state = true;
}

void EnterTimewait(Reaction& reaction, Duration now) {
  EnterState(reaction, State::kTimewait);
  reaction.after.timewait_end = now + IbTimeout(reaction.after.ack_timeout);
}

void AddReply(Reaction& reaction, Message message, const ReportedMad& theirs) {
  reaction.replies.push_back({message, SenderIdOf(theirs), reaction.id});
}

// For a REQ, REP or LAP that comes again while the application has yet to answer it.
void ReactToRepeat(const ReportedMad& theirs, Duration now, const ReportedMad* next,
                   Reaction& reaction) {
  const State state = reaction.after.state;
  const bool has_sent_mra = state == State::kMraReqSent || state == State::kMraRepSent ||
                            reaction.after.lap_state == LapState::kMraLapSent;
  if (has_sent_mra) return AddReply(reaction, Message::kMra, theirs);
  if (next != nullptr && TypeOf(*next) == Message::kMra && next->time - now < kPromptTime) {
    reaction.needs_options.mra_on_duplicate = next->mad.Get(mad::kMra.service_timeout);
  }
  if (!reaction.needs_options.mra_on_duplicate) return;
  AddReply(reaction, Message::kMra, theirs);
  if (state == State::kEstablished) return EnterLapState(reaction, LapState::kMraLapSent);
  EnterState(reaction, state == State::kReqRcvd ? State::kMraReqSent : State::kMraRepSent);
}

void ReactToMra(const ReportedMad& mra, Duration now, Reaction& reaction) {
  ModelId& id = reaction.after;
  // Its field counts REQ, REP and LAP from 0.
  const uint8_t answered = mra.mad.Get(mad::kMra.message_mraed);
  if (id.state == State::kReqSent && answered == 0) {
    EnterState(reaction, State::kMraReqRcvd);
  } else if (id.state == State::kRepSent && answered == 1) {
    EnterState(reaction, State::kMraRepRcvd);
  } else if (id.lap_state == LapState::kLapSent && answered == 2) {
    EnterLapState(reaction, LapState::kMraLapRcvd);
  } else {
    return;
  }
  id.outstanding->wait =
      IbTimeout(mra.mad.Get(mad::kMra.service_timeout)) + IbTimeout(id.ack_timeout);
  id.outstanding->due = now + id.outstanding->wait;
}

void ReactToRej(const ReportedMad& rej, Duration now, Reaction& reaction) {
  switch (reaction.after.state) {
    case State::kReqSent:
    case State::kMraReqRcvd:
    case State::kReqRcvd:
    case State::kMraReqSent:
    case State::kRepSent:
    case State::kMraRepRcvd:
      if (!IsRejection(rej, RejectReason::kStale)) return EnterState(reaction, State::kIdle);
      return EnterTimewait(reaction, now);
    case State::kEstablished:
      if (reaction.after.lap_state != LapState::kUninit &&
          reaction.after.lap_state != LapState::kLapSent) {
        return;
      }
      return EnterTimewait(reaction, now);
    case State::kRepRcvd:
    case State::kMraRepSent:
    case State::kDreqSent:
      return EnterTimewait(reaction, now);
    default:
      return;
  }
}

void ReactToDreq(const ReportedMad& dreq, Duration now, const ReportedMad* next,
                 Reaction& reaction) {
  const ModelId& id = reaction.after;
  const bool is_for_our_qp = dreq.mad.Get(mad::kDreq.remote_qpn) == id.our_qpn;
  const bool is_answered =
      next != nullptr && TypeOf(*next) == Message::kDrep && next->time - now < kPromptTime;
  if (id.state == State::kDestroyed) return AddReply(reaction, Message::kDrep, dreq);
  if (id.is_live()) {
    const bool is_connected = id.state == State::kRepSent || id.state == State::kMraRepRcvd ||
                              id.state == State::kEstablished || id.state == State::kDreqSent;
    if (!is_connected || !is_for_our_qp) return;
    AddReply(reaction, Message::kDrep, dreq);
    return EnterTimewait(reaction, now);
  }
  // An ID in timewait answers, an idle one does not, and for a destroyed one the CM does.
  const bool is_in_timewait = id.state == State::kTimewait && is_for_our_qp;
  if (is_answered && !(is_in_timewait && now < id.timewait_end - kPromptTime)) {
    reaction.needs_id_destroyed = true;
    reaction.after.state = State::kDestroyed;
  } else if (!is_in_timewait || now > id.timewait_end + kPromptTime) {
    return;
  }
  AddReply(reaction, Message::kDrep, dreq);
}

// Whether the CM itself turned a request away, before any ID was made for it.
bool IsRefusal(const ReportedMad* answer) {
  return answer != nullptr && (SaysNoListener(*answer) || (TypeOf(*answer) == Message::kRej &&
                                                           SenderIdOf(*answer) == CommId()));
}

}  // namespace

Reaction RecordedCm::ReactionTo(const ReportedMad& theirs, Duration now,
                                const ReportedMad* next) const {
  Reaction reaction{.id = AddresseeOf(theirs), .needs_options = options_};
  if (reaction.id) reaction.after = ids_[*reaction.id];
  const Message message = TypeOf(theirs);
  if (!reaction.id) {
    if (IsRequest(theirs)) ReactToRequest(theirs, next, reaction);
    if (message == Message::kDreq) AddReply(reaction, Message::kDrep, theirs);
    return reaction;
  }
  const State state = reaction.after.state;
  const LapState lap_state = reaction.after.lap_state;
  switch (message) {
    case Message::kReq:
      if (state == State::kReqRcvd || state == State::kMraReqSent) {
        ReactToRepeat(theirs, now, next, reaction);
      }
      break;
    case Message::kRep:
      if (state == State::kReqSent || state == State::kMraReqRcvd) {
        ReactToRep(theirs, reaction);
      } else if (state == State::kRepRcvd || state == State::kMraRepSent) {
        ReactToRepeat(theirs, now, next, reaction);
      } else if (state == State::kEstablished) {
        AddReply(reaction, Message::kRtu, theirs);
      }
      break;
    case Message::kRtu:
      if (state == State::kRepSent || state == State::kMraRepRcvd) {
        EnterState(reaction, State::kEstablished);
      }
      break;
    case Message::kMra:
      ReactToMra(theirs, now, reaction);
      break;
    case Message::kRej:
      ReactToRej(theirs, now, reaction);
      break;
    case Message::kDreq:
      ReactToDreq(theirs, now, next, reaction);
      break;
    case Message::kDrep:
      if (state == State::kDreqSent) EnterTimewait(reaction, now);
      break;
    case Message::kLap:
      if (lap_state == LapState::kLapRcvd || lap_state == LapState::kMraLapSent) {
        ReactToRepeat(theirs, now, next, reaction);
      } else if (state == State::kEstablished && !reaction.after.outstanding) {
        EnterLapState(reaction, LapState::kLapRcvd);
      }
      break;
    case Message::kApr:
      if (lap_state == LapState::kLapSent || lap_state == LapState::kMraLapRcvd) {
        EnterLapState(reaction, LapState::kIdle);
        reaction.after.outstanding.reset();
      }
      break;
    case Message::kSidrRep:
      if (state == State::kSidrReqSent) EnterState(reaction, State::kIdle);
      break;
    case Message::kSidrReq:
      break;
  }
  return reaction;
}

std::optional<size_t> RecordedCm::AddresseeOf(const ReportedMad& theirs) const {
  if (IsRequest(theirs) || IsRejection(theirs, RejectReason::kTimeout)) {
    const auto found = by_their_id_.find({theirs.from, SenderIdOf(theirs)});
    if (found == by_their_id_.end()) return std::nullopt;
    const ModelId& id = ids_[found->second];
    return id.is_live() && id.theirs == SenderIdOf(theirs) ? std::optional(found->second)
                                                           : std::nullopt;
  }
  const auto found = by_our_id_.find(ReceiverIdOf(theirs));
  if (found == by_our_id_.end()) return std::nullopt;
  // The answer to a request may come from an ID that ours does not know yet.
  const CommId known = ids_[found->second].theirs;
  const Message message = TypeOf(theirs);
  const bool answers_request =
      message == Message::kSidrRep || (message == Message::kRep && known == CommId()) ||
      (message == Message::kMra && theirs.mad.Get(mad::kMra.message_mraed) == 0) ||
      (message == Message::kRej && theirs.mad.Get(mad::kRej.message_rejected) == 0);
  return answers_request || known == SenderIdOf(theirs) ? std::optional(found->second)
                                                        : std::nullopt;
}

void RecordedCm::ReactToRequest(const ReportedMad& request, const ReportedMad* next,
                                Reaction& reaction) const {
  using mad::kReq;
  const mad::Mad& mad = request.mad;
  const bool is_req = TypeOf(request) == Message::kReq;
  const std::pair qp(mad.Get(kReq.local_ca_guid), mad.Get(kReq.local_qpn));
  if (is_req && (SenderIdOf(request) == CommId() || RejectIfStale(request, qp, reaction))) return;
  if (IsRefusal(next) && IsRejection(*next, RejectReason::kStale)) {
    // No live connection has those identifiers, so only one in timewait can have held them.
    const auto is_in_timewait = [&](const auto& table, const auto& key) {
      const auto found = table.find(key);
      return found != table.end() && next->time < ids_[found->second].timewait_end;
    };
    if (is_in_timewait(by_their_qp_, qp) ||
        is_in_timewait(by_their_id_, std::pair(request.from, SenderIdOf(request)))) {
      reaction.needs_options.timewait_keys = cm::TimewaitKeys::kKeep;
      return AddReply(reaction, Message::kRej, request);
    }
  } else if (IsRefusal(next)) {
    return AddReply(reaction, TypeOf(*next), request);
  }
  reaction.id = ids_.size();
  reaction.makes_id = reaction.changes_state = true;
  reaction.after = {
      .peer = request.from, .theirs = SenderIdOf(request), .state = State::kSidrReqRcvd};
  if (!is_req) return;
  reaction.after.state = State::kReqRcvd;
  reaction.after.their_qp = qp;
  reaction.after.response_wait = IbTimeout(mad.Get(kReq.local_cm_response_timeout));
  reaction.after.retries = mad.Get(kReq.max_cm_retries);
  reaction.after.ack_timeout = std::max<uint8_t>(mad.Get(kReq.primary_local_ack_timeout), 1);
}

void RecordedCm::ReactToRep(const ReportedMad& rep, Reaction& reaction) const {
  ModelId& id = reaction.after;
  const bool answers_earlier_attempt =
      rep.mad.tid() != id.attempts.back() && std::ranges::count(id.attempts, rep.mad.tid()) > 0;
  const auto holder = by_their_id_.find({rep.from, SenderIdOf(rep)});
  const bool reuses_comm_id = holder != by_their_id_.end() && ids_[holder->second].is_live() &&
                              ids_[holder->second].theirs == SenderIdOf(rep);
  if (SenderIdOf(rep) == CommId() || answers_earlier_attempt || reuses_comm_id) return;
  const std::pair qp(rep.mad.Get(mad::kRep.local_ca_guid), rep.mad.Get(mad::kRep.local_qpn));
  if (RejectIfStale(rep, qp, reaction)) return;
  EnterState(reaction, State::kRepRcvd);
  id.theirs = SenderIdOf(rep);
  id.their_qp = qp;
  id.ack_timeout = cm::AckTimeout(id.ack_timeout - 1, rep.mad.Get(mad::kRep.target_ack_delay));
}

bool RecordedCm::RejectIfStale(const ReportedMad& theirs, std::pair<Guid, Qpn> qp,
                               Reaction& reaction) const {
  const auto found = by_their_qp_.find(qp);
  if (found == by_their_qp_.end()) return false;
  const ModelId& old = ids_[found->second];
  if (!old.is_live() || old.their_qp != qp) return false;
  AddReply(reaction, Message::kRej, theirs);
  if (old.state == State::kEstablished) {
    reaction.stale_id = found->second;
    reaction.replies.push_back({Message::kDreq, old.theirs, found->second});
  }
  return true;
}

}  // namespace weft::scenarios
