// The model's view of our side's own messages. cm_reactions.cc has the peers'.
#include "scenarios/import/recorded_cm.h"

#include <algorithm>

#include "mad/wire/cm_messages.h"

namespace weft::scenarios {
namespace {

using cm::LapState;
using cm::Message;
using cm::State;

// Whether an application can make `id` send `message` now.
bool AllowsCall(const ModelId& id, Message message) {
  const auto is_in = [&](std::initializer_list<State> states) {
    return std::ranges::find(states, id.state) != states.end();
  };
  switch (message) {
    case Message::kRep:
      return is_in({State::kReqRcvd, State::kMraReqSent});
    case Message::kRtu:
      return is_in({State::kRepRcvd, State::kMraRepSent});
    case Message::kMra:
      return is_in({State::kReqRcvd, State::kRepRcvd}) || id.lap_state == LapState::kLapRcvd;
    case Message::kRej:
      return is_in({State::kReqSent, State::kReqRcvd, State::kMraReqSent, State::kMraReqRcvd,
                    State::kRepSent, State::kRepRcvd, State::kMraRepSent, State::kMraRepRcvd});
    case Message::kDreq:
      return id.state == State::kEstablished;
    case Message::kLap:
      return id.state == State::kEstablished &&
             (id.lap_state == LapState::kUninit || id.lap_state == LapState::kIdle);
    case Message::kApr:
      return id.lap_state == LapState::kLapRcvd || id.lap_state == LapState::kMraLapSent;
    case Message::kSidrRep:
      return id.state == State::kSidrReqRcvd;
    case Message::kReq:
    case Message::kSidrReq:
      return !id.is_live();
    case Message::kDrep:
      break;
  }
  return false;
}

void RepeatUntilAnswered(ModelId& id, Message message, Duration now) {
  id.outstanding = {message, id.response_wait, now + id.response_wait, id.retries};
}

}  // namespace

cm::Message TypeOf(const ReportedMad& reported) { return *cm::MessageOf(reported.mad); }

// Every message starts with its sender's ID, but a SIDR_REP has the asker's there.
CommId SenderIdOf(const ReportedMad& reported) {
  return TypeOf(reported) == Message::kSidrRep ? CommId()
                                               : reported.mad.Get(mad::kRtu.local_comm_id);
}

CommId ReceiverIdOf(const ReportedMad& reported) {
  if (TypeOf(reported) == Message::kSidrRep) return reported.mad.Get(mad::kSidrRep.request_id);
  return IsRequest(reported) ? CommId() : reported.mad.Get(mad::kRtu.remote_comm_id);
}

bool IsRequest(const ReportedMad& reported) {
  return TypeOf(reported) == Message::kReq || TypeOf(reported) == Message::kSidrReq;
}

bool IsRejection(const ReportedMad& reported, cm::RejectReason reason) {
  return cm::MessageOf(reported.mad) == Message::kRej &&
         cm::RejectReason{reported.mad.Get(mad::kRej.reason)} == reason;
}

bool SaysNoListener(const ReportedMad& reported) {
  return IsRejection(reported, cm::RejectReason::kInvalidServiceId) ||
         (cm::MessageOf(reported.mad) == Message::kSidrRep &&
          cm::SidrStatus{reported.mad.Get(mad::kSidrRep.status)} == cm::SidrStatus::kUnsupported);
}

Duration RetrySlack(Duration interval) { return interval / 10 + std::chrono::milliseconds(10); }

bool ModelId::is_live() const {
  return state != State::kIdle && state != State::kTimewait && state != State::kDestroyed;
}

bool AutomaticReply::Matches(const ReportedMad& ours) const {
  return TypeOf(ours) == message && ReceiverIdOf(ours) == to;
}

Fit FitOf(const ModelId* id, const ReportedMad& ours) {
  if (id == nullptr) return IsRequest(ours) ? Fit::kCall : Fit::kImpossible;
  if (!IsRequest(ours) && ReceiverIdOf(ours) != id->theirs) return Fit::kImpossible;
  const std::optional<ModelId::Outstanding>& sent = id->outstanding;
  if (sent && sent->message == TypeOf(ours)) {
    const Duration off = std::chrono::abs(ours.time - sent->due);
    return off <= RetrySlack(sent->wait) && sent->retries_left > 0 ? Fit::kRetry
                                                                   : Fit::kMistimedRetry;
  }
  return AllowsCall(*id, TypeOf(ours)) ? Fit::kCall : Fit::kImpossible;
}

std::optional<size_t> RecordedCm::SenderOf(const ReportedMad& ours) const {
  // A passive ID shows its comm ID only with its first answer.
  if (const auto found = by_their_id_.find({ours.to, ReceiverIdOf(ours)});
      found != by_their_id_.end() && ids_[found->second].is_live() &&
      ids_[found->second].ours == CommId()) {
    return found->second;
  }
  const auto found = by_our_id_.find(SenderIdOf(ours));
  return found == by_our_id_.end() ? std::nullopt : std::optional(found->second);
}

size_t RecordedCm::NoteCall(const ReportedMad& ours, const ReportedMad* next) {
  if (IsRequest(ours)) return BeginAttempt(ours, next);
  const size_t number = *SenderOf(ours);
  NoteReply(number, ours);
  ModelId& id = ids_[number];
  const auto enter = [&id](State state) {
    id.state = state;
    id.lap_state = LapState::kUninit;
    id.outstanding.reset();
  };
  switch (TypeOf(ours)) {
    case Message::kRep:
      enter(State::kRepSent);
      id.our_qpn = ours.mad.Get(mad::kRep.local_qpn);
      RepeatUntilAnswered(id, Message::kRep, ours.time);
      break;
    case Message::kRtu:
      enter(State::kEstablished);
      break;
    case Message::kMra:
      if (id.state == State::kEstablished) {
        id.lap_state = LapState::kMraLapSent;
      } else {
        enter(id.state == State::kReqRcvd ? State::kMraReqSent : State::kMraRepSent);
      }
      break;
    case Message::kRej:
      enter(id.state == State::kRepSent || id.state == State::kMraRepRcvd ? State::kTimewait
                                                                          : State::kIdle);
      id.timewait_end = ours.time + IbTimeout(id.ack_timeout);
      break;
    case Message::kDreq:
      enter(State::kDreqSent);
      RepeatUntilAnswered(id, Message::kDreq, ours.time);
      break;
    case Message::kLap:
      id.lap_state = LapState::kLapSent;
      options_.response_timeout = ours.mad.Get(mad::kLap.remote_cm_response_timeout);
      RepeatUntilAnswered(id, Message::kLap, ours.time);
      break;
    case Message::kApr:
      id.lap_state = LapState::kIdle;
      break;
    default:
      enter(State::kIdle);
      break;
  }
  return number;
}

// An ID that is idle again makes its next attempt itself, as it did in the recording.
size_t RecordedCm::BeginAttempt(const ReportedMad& request, const ReportedMad* next) {
  size_t number = SenderOf(request).value_or(ids_.size());
  const auto is_idle = [&](const ModelId& old) {
    return !old.attempts.empty() &&
           (old.state == State::kIdle ||
            (old.state == State::kTimewait && request.time > old.timewait_end + kPromptTime));
  };
  if (number == ids_.size() || !is_idle(ids_[number])) {
    number = ids_.size();
    ids_.emplace_back();
  }
  ModelId& id = ids_[number];
  id = {.peer = request.to, .ours = SenderIdOf(request), .attempts = std::move(id.attempts)};
  id.attempts.push_back(request.mad.tid());
  by_our_id_[id.ours] = number;

  const Duration round_trip = 2 * IbTimeout(packet_life_time_);
  if (TypeOf(request) == Message::kReq) {
    id.state = State::kReqSent;
    id.our_qpn = request.mad.Get(mad::kReq.local_qpn);
    options_.retries = request.mad.Get(mad::kReq.max_cm_retries);
    options_.response_timeout = request.mad.Get(mad::kReq.remote_cm_response_timeout);
  } else {
    id.state = State::kSidrReqSent;
    options_.retries = cm::Options().retries;
    // A SIDR_REQ does not carry its timeout, so only its retry shows it.
    const bool is_retried = next != nullptr && TypeOf(*next) == Message::kSidrReq &&
                            next->mad.tid() == request.mad.tid();
    const auto error_with = [&](uint8_t timeout) {
      return std::chrono::abs(next->time - request.time - round_trip - IbTimeout(timeout));
    };
    for (uint8_t timeout = 0; is_retried && timeout <= cm::kMaxTimeout; ++timeout) {
      if (error_with(timeout) < error_with(options_.response_timeout)) {
        options_.response_timeout = timeout;
      }
    }
  }
  id.response_wait = round_trip + IbTimeout(options_.response_timeout);
  id.retries = options_.retries;
  id.ack_timeout = std::min<int>(packet_life_time_ + 1, cm::kMaxTimeout);
  RepeatUntilAnswered(id, TypeOf(request), request.time);
  return number;
}

void RecordedCm::NoteRetry(size_t number, const ReportedMad& ours) {
  ModelId::Outstanding& sent = *ids_[number].outstanding;
  sent.retries_left = std::max(sent.retries_left - 1, 0);
  sent.due = ours.time + sent.wait;
}

void RecordedCm::NoteReply(size_t number, const ReportedMad& ours) {
  if (ids_[number].ours != CommId() || SenderIdOf(ours) == CommId()) return;
  ids_[number].ours = SenderIdOf(ours);
  by_our_id_[SenderIdOf(ours)] = number;
}

void RecordedCm::Apply(const Reaction& reaction, Duration now) {
  options_ = reaction.needs_options;
  if (reaction.stale_id) {
    ModelId& old = ids_[*reaction.stale_id];
    old.state = State::kDreqSent;
    old.lap_state = LapState::kUninit;
    RepeatUntilAnswered(old, Message::kDreq, now);
  }
  if (!reaction.id) return;
  if (reaction.makes_id) ids_.emplace_back();
  const ModelId& id = ids_[*reaction.id] = reaction.after;
  if (!id.is_live() || id.theirs == CommId()) return;
  by_their_id_[{id.peer, id.theirs}] = *reaction.id;
  if (id.state != State::kSidrReqRcvd) by_their_qp_[id.their_qp] = *reaction.id;
}

void RecordedCm::GiveUp(size_t number) {
  ModelId& id = ids_[number];
  id.timewait_end = id.outstanding->due + IbTimeout(id.ack_timeout);
  id.outstanding.reset();
  if (id.state == State::kEstablished) {
    id.lap_state = LapState::kIdle;
  } else {
    id.state = id.state == State::kDreqSent ? State::kTimewait : State::kIdle;
  }
}

void RecordedCm::Establish(size_t number) {
  ids_[number].state = State::kEstablished;
  ids_[number].outstanding.reset();
}

void RecordedCm::Destroy(size_t number) {
  ModelId& id = ids_[number];
  if (id.outstanding) id.timewait_end = id.outstanding->due + IbTimeout(id.ack_timeout);
  id.state = State::kDestroyed;
  id.outstanding.reset();
}

}  // namespace weft::scenarios
