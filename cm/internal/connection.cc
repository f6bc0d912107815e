// A connection's life: its transitions, its table entries and its retries.
#include "cm/internal/connection.h"

#include <algorithm>
#include <utility>

#include "mad/wire/cm_messages.h"

namespace weft::cm {
namespace {

// What an ID counts while it repeats `sent`, as a Waiting event names it.
absl::string_view AwaitedAnswers(const mad::Mad& sent) {
  const std::optional<Message> message = MessageOf(sent);
  if (message == Message::kReq) return "answers to its REQ";
  if (message == Message::kRep) return "answers to its REP";
  if (message == Message::kDreq) return "answers to its DREQ";
  return message == Message::kLap ? "answers to its LAP" : "answers to its SIDR_REQ";
}

}  // namespace

Connection::Connection(Manager& manager, Observer& observer, State state, absl::string_view trigger)
    : manager_(manager), observer_(&observer), local_id_(manager.AllocateId(*this)), state_(state) {
  manager_.env().Emit(
      mad::StateChanged{mad::Subject::kCmId, local_id_.value(), "", Name(state), trigger});
}

Connection::~Connection() {
  if (state_ == State::kDestroyed) return;
  ReleaseEntries();
  manager_.FreeId(local_id_);
}

std::optional<PendingTimer> Connection::pending_timer() const {
  if (outstanding_) return PendingTimer{"retry", outstanding_->timer.due()};
  if (state_ == State::kTimewait) return PendingTimer{"timewait", manager_.TimewaitEnd(local_id_)};
  return std::nullopt;
}

void Connection::AdoptReq(const Received& req, const RemoteKeys& keys, const Routes& routes) {
  using mad::kReq;
  manager_.remotes().Insert(keys, local_id_);
  remote_keys_ = keys;
  remote_id_ = keys.comm_id;
  routes_ = routes;
  tid_ = req.mad.tid();
  p_key_ = req.mad.Get(kReq.partition_key);
  mtu_ = req.mad.Get(kReq.path_packet_payload_mtu);
  response_wait_ = IbTimeout(req.mad.Get(kReq.local_cm_response_timeout));
  retries_ = req.mad.Get(kReq.max_cm_retries);
  remote_qp_ = {.qpn = keys.qpn,
                .starting_psn = req.mad.Get(kReq.starting_psn),
                .responder_resources = req.mad.Get(kReq.responder_resources),
                .initiator_depth = req.mad.Get(kReq.initiator_depth),
                .retry_count = req.mad.Get(kReq.retry_count),
                .rnr_retry_count = req.mad.Get(kReq.rnr_retry_count)};
}

void Connection::AdoptSidrReq(const Received& req) {
  remote_id_ = req.mad.Get(mad::kSidrReq.request_id);
  sidr_key_ = SidrKey{req.back.address.lid, remote_id_};
  service_ = req.mad.Get(mad::kSidrReq.service_id);
  routes_.primary = req.back;
  tid_ = req.mad.tid();
}

// Our comm ID and QPN stay, so the peer takes any late copy of our own REQ for a duplicate.
void Connection::YieldTo(const Received& req, const RemoteKeys& keys, const Routes& routes) {
  AdoptReq(req, keys, routes);
  Enter(State::kReqRcvd, "REQ");
  Announce(req);
}

bool Connection::RepeatRefusedReq() {
  if (!std::exchange(refused_by_peer_, false)) return false;
  manager_.Resend(outstanding_->mad, routes_.primary);
  return true;
}

void Connection::DisconnectAsStale(Message cause) {
  if (state_ != State::kEstablished) return;
  const mad::Mad dreq = BuildDreq();
  manager_.SendOrLose(dreq, routes_.primary);
  Enter(State::kDreqSent, Name(cause));
  RepeatUntilAnswered(dreq);
}

void Connection::OnTimewaitExit() {
  Enter(State::kIdle, "timewait");
  manager_.QueueEvent(local_id_, {.kind = IdEvent::Kind::kTimewaitExit});
}

void Connection::OnDeviceRemoval() {
  if (state_ != State::kIdle) EnterIdle("removal");
  manager_.QueueEvent(local_id_, {.kind = IdEvent::Kind::kDeviceRemoval});
}

bool Connection::IsIn(std::initializer_list<State> states) const {
  return std::ranges::find(states, state_) != states.end();
}

// The peer's message that waits for our answer.
Answered Connection::unanswered() const {
  if (IsIn({State::kReqRcvd, State::kMraReqSent})) return Answered::kReq;
  if (IsIn({State::kRepRcvd, State::kMraRepSent})) return Answered::kRep;
  return Answered::kOther;
}

void Connection::Enter(State state, absl::string_view trigger) {
  // Only an MRA leaves a message of ours unanswered.
  if (state != State::kMraReqRcvd && state != State::kMraRepRcvd) outstanding_.reset();
  StopAwaitingPeer();
  lap_state_ = LapState::kUninit;
  answer_data_.clear();
  const State from = std::exchange(state_, state);
  manager_.env().Emit(
      mad::StateChanged{mad::Subject::kCmId, local_id_.value(), Name(from), Name(state), trigger});
}

void Connection::EnterLap(LapState state, absl::string_view trigger) {
  const LapState from = std::exchange(lap_state_, state);
  if (from == state) return;
  manager_.env().Emit(mad::StateChanged{mad::Subject::kAltPath, local_id_.value(), Name(from),
                                        Name(state), trigger});
}

void Connection::EnterIdle(absl::string_view trigger) {
  ReleaseEntries();
  Enter(State::kIdle, trigger);
}

void Connection::EnterTimewait(absl::string_view trigger) {
  Enter(State::kTimewait, trigger);
  BeginTimewait();
  manager_.env().Emit(mad::Waiting{.subject = mad::Subject::kCmId,
                                   .number = local_id_.value(),
                                   .outcome = "leave timewait",
                                   .left = timewait_period()});
}

void Connection::EnterMraSent(uint8_t service_timeout, mad::ByteSpan private_data,
                              absl::string_view trigger) {
  mra_data_.assign(private_data.begin(), private_data.end());
  service_timeout_ = service_timeout;
  if (state_ == State::kEstablished) {
    EnterLap(LapState::kMraLapSent, trigger);
  } else {
    Enter(state_ == State::kReqRcvd ? State::kMraReqSent : State::kMraRepSent, trigger);
  }
}

void Connection::EndLap(AprStatus status, absl::string_view trigger) {
  outstanding_.reset();
  if (status == AprStatus::kSuccess) routes_.alternate = proposed_route_;
  EnterLap(LapState::kIdle, trigger);
}

void Connection::BeginTimewait() {
  manager_.BeginTimewait(local_id_, std::exchange(remote_keys_, std::nullopt), timewait_period());
}

void Connection::StopAwaitingPeer() {
  if (const auto key = std::exchange(awaited_peer_, std::nullopt)) manager_.peers().Remove(*key);
}

void Connection::ReleaseEntries() {
  StopAwaitingPeer();
  if (const auto params = std::move(listening_)) {
    manager_.listeners().Remove({params->service, params->service_mask});
  }
  if (const auto keys = std::exchange(remote_keys_, std::nullopt)) {
    manager_.remotes().Remove(*keys, local_id_);
  }
  if (const auto key = std::exchange(sidr_key_, std::nullopt)) manager_.ForgetSidrRequest(*key);
}

// `mad` has just been sent for the first time.
void Connection::RepeatUntilAnswered(const mad::Mad& mad) {
  outstanding_ = std::make_unique<Outstanding>();
  outstanding_->mad = mad;
  outstanding_->wait = response_wait_;
  outstanding_->retries_left = retries_;
  StartRetryTimer();
}

void Connection::StartRetryTimer() {
  outstanding_->timer =
      manager_.env().After("retry", outstanding_->wait, [this] { OnRetryTimer(); });
  const int retries_left = outstanding_->retries_left;
  manager_.env().Emit(mad::Waiting{
      .subject = state_ == State::kEstablished ? mad::Subject::kAltPath : mad::Subject::kCmId,
      .number = local_id_.value(),
      .outcome = "give up",
      .left = (retries_left + 1) * outstanding_->wait,
      .attempts = AwaitedAnswers(outstanding_->mad),
      .missed = static_cast<uint32_t>(retries_ - retries_left),
      .limit = retries_ + 1U,
      .next_attempt = retries_left > 0 ? outstanding_->wait : Duration()});
}

void Connection::OnRetryTimer() {
  if (outstanding_->retries_left == 0) {
    GiveUp();
    return;
  }
  --outstanding_->retries_left;
  manager_.Resend(outstanding_->mad, routes_.primary);
  StartRetryTimer();
}

void Connection::GiveUp() {
  manager_.QueueEvent(local_id_, {.kind = IdEvent::Kind::kTimedOut, .message = outstanding_->mad});
  if (state_ == State::kEstablished) {
    EndLap(AprStatus::kRejected, "timeout");
  } else if (state_ == State::kDreqSent) {
    EnterTimewait("timeout");
  } else {
    EnterIdle("timeout");
  }
  manager_.DeliverEvents();
}

}  // namespace weft::cm
