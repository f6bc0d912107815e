#include "scenarios/invariants/outside/sm/standby_polls.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace weft::scenarios::reference {

using fabric::PortRef;
using mad::kSmInfo;

namespace {

std::vector<PortNumber> PathOf(const mad::Mad& smp) {
  const auto path = smp.Get(mad::kSmp.initial_path).subspan(1, smp.Get(mad::kSmp.hop_count));
  return {path.begin(), path.end()};
}

// There is no telling what a standby makes of any other answer that a fault has changed.
bool IsPlainAnswer(const mad::Mad& smp) {
  const mad::Mad usual =
      mad::MakeMad(mad::MgmtClass::kSubnDirected, mad::Method::kGetResp, mad::SmInfo::kId);
  return std::equal(usual.bytes.begin(), usual.bytes.begin() + 4, smp.bytes.begin()) &&
         smp.status() == UMAD_STATUS_SUCCESS && smp.attribute_modifier() == 0;
}

}  // namespace

bool StandbyPolls::IsStillValid(PortRef port, const Standby& standby) const {
  const SubnetWatch::Sm* sm = watch_.FindAwake(port);
  return sm != nullptr && sm->orders == standby.orders && !standby.is_in_doubt &&
         evidence_.fabric().recablings() == standby.recablings;
}

void StandbyPolls::OnEvent(const mad::Event& event) {
  std::erase_if(standbys_, [&](const auto& entry) {
    const auto& [port, standby] = entry;
    if (event.time <= standby.latest_end + standby.orders->poll_interval) return false;
    if (IsStillValid(port, standby)) {
      at_interval_.Break(absl::StrCat("the standby on ", evidence_.NameOf(port),
                                      " has neither polled nor taken over in its interval"));
    }
    return true;
  });
  if (std::holds_alternative<mad::StatementRun>(event.body)) {
    last_line_ = event.time;
  } else if (const auto* fault = std::get_if<mad::MadFaulted>(&event.body)) {
    for (auto& [port, standby] : standbys_) {
      standby.is_in_doubt |= fault->kind == mad::MadFaulted::Kind::kRewritten;
    }
  } else if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    return OnChange(event, *change);
  }
  const mad::Mad* mad = mad::MadOf(event);
  if (mad == nullptr || !mad->is_smp() || mad->attribute_id() != mad::SmInfo::kId) return;
  const auto* sent = std::get_if<mad::MadSent>(&event.body);
  const PortRef port{event.node,
                     sent != nullptr ? sent->port : std::get<mad::MadReceived>(event.body).port};
  const auto found = standbys_.find(port);
  if (found == standbys_.end()) {
    if (sent != nullptr || !mad->is_response()) return;
    surveyed_[{port, PathOf(*mad)}] = mad->payload<mad::SmInfo>();
    return;
  }
  Standby& standby = found->second;
  if (sent == nullptr && mad->tid() == standby.open_poll && IsPlainAnswer(*mad)) {
    standby.is_in_doubt = false;
  }
  if (!IsStillValid(port, standby) || mad->method() == mad::Method::kSet) {
    standbys_.erase(found);
  } else if (sent != nullptr) {
    if (!mad->is_response() && watch_.SenderOf(event, *sent) != nullptr)
      OnPoll(event, *mad, port, standby);
  } else if (mad->is_response() && mad->tid() == standby.open_poll) {
    OnAnswer(event.time, *mad, standby);
  }
}

void StandbyPolls::OnRefusal(NodeId sender, const mad::MadSent& refused) {
  if (refused.mad.is_smp()) standbys_.erase({sender, refused.port});
}

void StandbyPolls::OnChange(const mad::Event& event, const mad::StateChanged& change) {
  if (change.subject == mad::Subject::kNode) {
    std::erase_if(standbys_, [&](const auto& entry) { return entry.first.node == event.node; });
  }
  if (change.subject != mad::Subject::kSm) return;
  const PortRef port{event.node, static_cast<PortNumber>(change.number)};
  if (const auto ended = standbys_.extract(port);
      ended && change.from == "STANDBY" && change.to == "DISCOVERING" && last_line_ != event.time &&
      IsStillValid(port, ended.mapped())) {
    const Standby& standby = ended.mapped();
    const bool has_missed_enough = standby.misses >= standby.orders->poll_limit;
    const bool watches_a_standby =
        standby.last_answer && standby.last_answer->Get(kSmInfo.sm_state) == mad::SmState::kStandby;
    takes_over_.Judge(
        (has_missed_enough || watches_a_standby) && event.time >= standby.earliest_end, event,
        absl::StrCat("a standby gives its master up after ", standby.misses, " of ",
                     standby.orders->poll_limit, " missed polls"));
  }
  const SubnetWatch::Sm* sm = watch_.FindAwake(port);
  if (sm == nullptr || change.to != "STANDBY") return;
  standbys_[port] = {.orders = sm->orders,
                     .recablings = evidence_.fabric().recablings(),
                     .earliest_end = event.time,
                     .latest_end = event.time};
}

void StandbyPolls::OnPoll(const mad::Event& event, const mad::Mad& poll, PortRef port,
                          Standby& standby) {
  if (standby.open_poll == poll.tid()) return;
  const SubnetOrders& orders = *standby.orders;
  at_interval_.Judge(event.time >= standby.earliest_end + orders.poll_interval, event,
                     "a standby polls before its interval is over");
  if (standby.misses > 0) {
    takes_over_.Judge(standby.misses < orders.poll_limit, event,
                      "a standby polls on, although its master has missed enough polls");
  }
  if (std::exchange(standby.open_poll, poll.tid())) standby.last_answer.reset();
  // The first poll is compared with the answer that made it a standby.
  if (const auto survey = surveyed_.find({port, PathOf(poll)});
      ++standby.polls == 1 && survey != surveyed_.end()) {
    standby.master = survey->second.Get(kSmInfo.guid);
    standby.last_answer = survey->second;
  }
  ++standby.misses;
  standby.earliest_end = event.time + orders.smp_patience();
  // After silence, it asks each node on the way back whether that is alive.
  standby.latest_end = standby.earliest_end + poll.Get(mad::kSmp.hop_count) * orders.smp_patience();
}

void StandbyPolls::OnAnswer(Time now, const mad::Mad& answer, Standby& standby) {
  if (now >= standby.earliest_end) return;
  standby.open_poll.reset();
  standby.earliest_end = standby.latest_end = now;
  auto info = answer.payload<mad::SmInfo>();
  const Guid guid = info.Get(kSmInfo.guid);
  if (answer.status() != UMAD_STATUS_SUCCESS || standby.master.value_or(guid) != guid) info = {};
  const bool has_hung = std::exchange(standby.last_answer, info) == info;
  if (info.Get(kSmInfo.sm_state) == mad::SmState::kMaster && !has_hung) standby.misses = 0;
}

}  // namespace weft::scenarios::reference
