// The model's states, retries and timewait.
#include <algorithm>
#include <cerrno>

#include "scenarios/invariants/outside/cm/model.h"

namespace weft::scenarios {

bool CmModel::Id::IsIn(std::initializer_list<State> states) const {
  return std::ranges::count(states, state) != 0;
}

bool CmModel::Id::IsIn(std::initializer_list<LapState> states) const {
  return state == State::kEstablished && std::ranges::count(states, lap_state) != 0;
}

uint8_t CmModel::Id::Unanswered() const {
  if (IsIn({State::kReqRcvd, State::kMraReqSent})) return 0;
  return IsIn({State::kRepRcvd, State::kMraRepSent}) ? 1 : 2;
}

void CmModel::Enter(Id& id, State state) {
  id.state = state;
  id.lap_state = LapState::kUninit;
  if (!id.IsIn({State::kMraReqRcvd, State::kMraRepRcvd})) id.repeated.reset();
  if (state == State::kTimewait) BeginTimewait(id);
  if (id.IsIn({State::kIdle, State::kDestroyed}) && !id.timewait_end) id.remote_ca.reset();
  // A request keeps its place in the backlog until it has been both delivered and answered.
  if ((id.endpoint != nullptr && state != State::kMraReqSent) || state == State::kDestroyed) {
    id.backlog_of.reset();
  }
}

void CmModel::RaiseEnd(Id& id, Notice notice) {
  id.request.reset();
  id.qp_due = Id::QpDue::kStopped;
  Raise(id, notice);
}

void CmModel::Repeat(Id& id, const mad::Mad& sent) {
  id.repeated = {sent, id.response_wait, id.retries, now() + id.response_wait};
}

void CmModel::Retry(Id& id) {
  Repeated& repeated = *id.repeated;
  Check(rules_.timers_, IsDue(repeated.due), &id, "repeats a message before its wait is over");
  Check(rules_.timers_, repeated.retries_left-- > 0, &id, "repeats a message too often");
  repeated.due = now() + repeated.wait;
  Owed& owed = Owe(repeated.mad, id.terms.primary);
  owed.is_repeat = true;
  owed.has_any_tid = repeated.has_any_tid;
}

void CmModel::GiveUp(Id& id) {
  if (!Check(rules_.timers_,
             id.repeated && id.repeated->retries_left == 0 && IsDue(id.repeated->due), &id,
             "gives up before its last wait is over")) {
    return;
  }
  if (id.state == State::kEstablished) {
    id.repeated.reset();
    id.lap_state = LapState::kIdle;
    return Raise(id, {EventKind::kAltPathResponse, -ETIMEDOUT});
  }
  const bool was_connected = id.state == State::kDreqSent;
  Enter(id, was_connected ? State::kTimewait : State::kIdle);
  RaiseEnd(id, {was_connected ? EventKind::kDisconnected : EventKind::kUnreachable, -ETIMEDOUT});
}

void CmModel::BeginTimewait(Id& id) {
  id.timewait_end = now() + IbTimeout(id.terms.primary.ack_timeout);
  if (options_.timewait_keys == cm::TimewaitKeys::kRelease) id.remote_ca.reset();
}

void CmModel::EndTimewait(Id& id) {
  timewait_has_fired_ = false;
  Check(rules_.timers_, id.timewait_end && IsDue(*id.timewait_end), &id,
        "leaves timewait before its time");
  id.timewait_end.reset();
  id.remote_ca.reset();
  if (id.state == State::kDestroyed) return;
  Enter(id, State::kIdle);
  Raise(id, {EventKind::kTimewaitExit});
}

void CmModel::CatchUp() {
  // The timewait of a destroyed ID ends with no event that names it.
  if (std::exchange(timewait_has_fired_, false)) {
    Id* first = nullptr;
    for (auto& [number, id] : ids_) {
      if (id.state != State::kDestroyed || !id.timewait_end) continue;
      if (first == nullptr || id.timewait_end < first->timewait_end) first = &id;
    }
    if (first != nullptr) EndTimewait(*first);
  }
  const bool may_be_late = rules_.world_.paused(node_) || resumed_ == now();
  for (auto& [number, id] : ids_) {
    if (id.request) CatchUpWithQuery(id);
    const std::optional<Time> due = id.repeated ? id.repeated->due : id.timewait_end;
    if (due && *due < now() && !may_be_late) {
      Break(rules_.timers_, &id, "still waits, though its time was over at " + FormatTime(*due));
    }
  }
}

void CmModel::OnRemoval() {
  if (!Follows() || std::exchange(is_removed_, true)) return;
  CatchUp();
  arrived_.clear();
  for (auto& [number, id] : ids_) {
    id.timewait_end.reset();
    id.remote_ca.reset();
    if (id.state == State::kDestroyed) continue;
    Enter(id, State::kIdle);
    RaiseEnd(id, {EventKind::kDeviceRemoval});
  }
}

}  // namespace weft::scenarios
