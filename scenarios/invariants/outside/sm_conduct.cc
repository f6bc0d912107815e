#include "scenarios/invariants/outside/sm_conduct.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "mad/wire/common_attributes.h"

namespace weft::scenarios {
namespace {

using mad::kSmInfo;

constexpr uint32_t kHandover = 1;  // The modifier of that Set(SMInfo).

// A master may finish what it is doing, and look again, before it hands over.
constexpr int kHearingsBeforeHandover = 4;
constexpr Duration kTimeBeforeHandover = std::chrono::seconds(20);
// An SM acts on what it read a moment ago, so a fault reaches this far forward.
constexpr Duration kAftermath = std::chrono::seconds(5);

bool IsSmp(const mad::Mad& mad, mad::Method method, mad::AttributeId attribute) {
  return mad.attribute_id() == attribute && mad.method() == method && mad.is_smp() &&
         mad.status() == UMAD_STATUS_SUCCESS;
}

// Of the traps 144, only an SM's own names a class manager as its producer.
bool IsCallForHandover(const mad::Mad& mad) {
  return IsSmp(mad, mad::Method::kTrap, mad::Notice::kId) &&
         mad.payload<mad::Notice>().Get(mad::kNotice.producer_type) == mad::Notice::kClassManager;
}

bool IsSameSm(const mad::SmInfo& a, const mad::SmInfo& b) {
  return a.Get(kSmInfo.guid) == b.Get(kSmInfo.guid) &&
         a.Get(kSmInfo.priority) == b.Get(kSmInfo.priority) &&
         a.Get(kSmInfo.sm_key) == b.Get(kSmInfo.sm_key);
}

}  // namespace

SmConduct::SmConduct(const Evidence& evidence, Verdicts& verdicts)
    : evidence_(evidence),
      hands_over_(verdicts, "sm_hands_over"),
      calls_for_handover_(verdicts, "sm_calls_for_handover"),
      activates_over_tables_(verdicts, "sm_activates_over_tables"),
      asks_to_register_(verdicts, "sm_asks_to_register") {}

void SmConduct::OnEvent(const mad::Event& event) {
  if (const auto* received = std::get_if<mad::MadReceived>(&event.body)) {
    if (IsSmp(received->mad, mad::Method::kGetResp, mad::SmInfo::kId)) {
      OnSmInfo(event, {event.node, received->port});
    }
  } else if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) {
    if (sent->mad.is_smp() && !evidence_.excuses.is_forging()) OnSent(event, *sent);
  } else if (std::holds_alternative<mad::MadLost>(event.body)) {
    OnLost(event.cause);
  } else if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    const uint32_t recablings = evidence_.fabric().recablings();
    if (std::exchange(recablings_, recablings) != recablings) last_recabling_ = event.time;
    if (change->subject == mad::Subject::kNode && change->to == "OFF") {
      writers_[event.node].reset = event.time;
    } else if (change->subject == mad::Subject::kPort && change->number != 0 &&
               change->to == "ACTIVE") {
      OnActive(event);
    }
  }
}

void SmConduct::OnRefusal(NodeId sender, const mad::MadSent& refused) {
  Term* term = TermAt({sender, refused.port});
  if (term != nullptr && IsCallForHandover(refused.mad) &&
      std::exchange(term->owes_call, std::nullopt)) {
    calls_for_handover_.Excuse();
  }
}

SmConduct::Term* SmConduct::TermAt(fabric::PortRef port) {
  const SmRecord* sm = evidence_.sms.Find(port);
  if (sm == nullptr) return nullptr;
  Term& term = terms_[port];
  if (term.number != sm->term)
    term = {.number = sm->term, .recablings = evidence_.fabric().recablings()};
  return &term;
}

void SmConduct::OnSmInfo(const mad::Event& event, fabric::PortRef port) {
  Term* term = TermAt(port);
  if (term == nullptr || evidence_.world.paused(event.node)) return;
  const SmRecord& sm = *evidence_.sms.Find(port);
  const Heard heard{event};
  const mad::SmInfo other = heard.info();
  const Guid own_guid = evidence_.fabric().port(port).guid;
  if (other.Get(kSmInfo.guid) == own_guid || !sm.priority) return;
  const mad::SmState state = other.Get(kSmInfo.sm_state);
  const bool is_better = std::pair(other.Get(kSmInfo.priority), own_guid) >
                         std::pair(*sm.priority, other.Get(kSmInfo.guid));
  if (sm.is(mad::SmState::kStandby) && state == mad::SmState::kMaster) {
    term->last_master = heard;
    // A master whose ActCount stands still has hung, and is not asked for anything.
    if (!is_better && term->outranked_master && IsSameSm(other, term->outranked_master->info()) &&
        other.Get(kSmInfo.act_count) != term->outranked_master->info().Get(kSmInfo.act_count)) {
      term->owes_call = heard;
    }
    // An SM that we know nothing of need not ask at all, and none can without these two LIDs.
    const fabric::Port& own = evidence_.fabric().port(port);
    const bool can_ask =
        IsUnicast(own.lid()) && IsUnicast(own.sm_lid()) && own.sm_lid() != own.lid();
    if (!is_better && !term->outranked_master && sm.orders && can_ask &&
        other.Get(kSmInfo.sm_key) == sm.sm_key) {
      term->outranked_master = heard;
    }
  } else if (sm.is(mad::SmState::kMaster) && is_better && other.Get(kSmInfo.sm_key) == sm.sm_key &&
             (state == mad::SmState::kMaster || state == mad::SmState::kStandby)) {
    OnBetterSm(port, *term, heard);
  }
}

void SmConduct::OnBetterSm(fabric::PortRef port, Term& term, const Heard& heard) {
  if (!term.better_sm || !IsSameSm(term.better_sm->info(), heard.info())) {
    term.better_sm = heard;
    term.times_heard = 0;
  }
  term.last_hearing = heard.event.id;
  const Time first = term.better_sm->event.time;
  if (++term.times_heard < kHearingsBeforeHandover ||
      heard.event.time - first < kTimeBeforeHandover) {
    return;
  }
  hands_over_.Judge(false, heard.event,
                    "a master hears of a better SM again and again, and does not hand over",
                    WasDisturbed(port.node, first));
  term.better_sm.reset();
}

void SmConduct::OnSent(const mad::Event& event, const mad::MadSent& sent) {
  const mad::Mad& smp = sent.mad;
  Term* term = TermAt({event.node, sent.port});
  if (smp.method() == mad::Method::kSet) return OnSet(event, sent, term);
  if (term == nullptr) return;
  if (IsSmp(smp, mad::Method::kGetResp, mad::SmInfo::kId)) {
    if (smp.attribute_modifier() == kHandover) term->asked_to_register.clear();
  } else if (IsCallForHandover(smp)) {
    term->outranked_master = term->last_master;
    if (std::exchange(term->owes_call, std::nullopt)) calls_for_handover_.Pass();
  } else if (IsSmp(smp, mad::Method::kGet, mad::SmInfo::kId) && term->owes_call &&
             sent.destination != event.node) {
    // This is its next poll.
    const mad::Event answer = std::exchange(term->owes_call, std::nullopt)->event;
    calls_for_handover_.Judge(false, answer,
                              "a standby that outranks the master does not call for a handover",
                              last_recabling_ >= term->outranked_master->event.time);
  }
}

void SmConduct::OnSet(const mad::Event& event, const mad::MadSent& sent, Term* term) {
  const mad::Mad& smp = sent.mad;
  if (term != nullptr && smp.attribute_id() == mad::SmInfo::kId &&
      smp.attribute_modifier() == kHandover && std::exchange(term->better_sm, std::nullopt)) {
    hands_over_.Pass();
  }
  // A Set of SwitchInfo writes back the table's top as its sender has read it.
  if (!sent.destination ||
      (smp.attribute_id() != mad::PortInfo::kId && smp.attribute_id() != mad::SwitchInfo::kId)) {
    return;
  }
  if (evidence_.fabric().topology().node(*sent.destination).is_switch()) {
    Writers& writers = writers_[*sent.destination];
    const uint64_t writer = term != nullptr ? term->number : 0;
    if (std::exchange(writers.last_term, writer) != writer && writers.last_wrote != Time()) {
      writers.other_wrote = writers.last_wrote;
    }
    writers.last_wrote = event.time;
  } else if (term != nullptr &&
             smp.payload<mad::PortInfo>().Get(mad::kPortInfo.client_reregister)) {
    term->asked_to_register.insert(
        {*sent.destination, static_cast<PortNumber>(smp.attribute_modifier() & UINT8_MAX)});
  }
}

// Nobody was waiting for that answer, so the SM has not heard it.
void SmConduct::OnLost(mad::EventId received) {
  for (auto& [port, term] : terms_) {
    if (term.owes_call && term.owes_call->event.id == received) term.owes_call.reset();
    if (term.better_sm && term.better_sm->event.id == received) term.better_sm.reset();
    if (term.last_hearing == received) --term.times_heard;
  }
}

void SmConduct::OnActive(const mad::Event& event) {
  const auto found = writers_.find(event.node);
  if (found == writers_.end() || found->second.last_term == 0) return;
  const Writers& writers = found->second;
  // A Set that is late, or another SM's, may arm or activate a port at any time.
  const Time since = writers.reset - kAftermath;
  activates_over_tables_.Judge(evidence_.fabric().forwarding_tables().top(event.node) != Lid(),
                               event, "a port becomes Active on a switch that has lost its tables",
                               writers.other_wrote >= since || WasDisturbed(event.node, since));
}

// After a recabling, a directed path may lead to another node than its sender meant.
bool SmConduct::WasDisturbed(NodeId node, Time since) const {
  return last_recabling_ >= since - kAftermath ||
         evidence_.excuses.Disturbed(node, mad::MgmtClass::kSubnDirected, since - kAftermath);
}

void SmConduct::JudgeConverged(const Part& part, fabric::PortRef master) {
  const std::optional<SmOrders>& orders = evidence_.sms.Find(master)->orders;
  if (!orders || !orders->asks_to_register) return;
  const Term& term = *TermAt(master);
  for (const fabric::PortRef end : part.end_ports) {
    if (end.port == 0 || term.asked_to_register.contains(end)) continue;
    // A cable that moves away and back takes Sets to another node, and leaves no sign.
    if (evidence_.fabric().recablings() - term.recablings >= 2) return asks_to_register_.Excuse();
    return asks_to_register_.Break(absl::StrCat("the new master on ", evidence_.NameOf(master),
                                                " has not asked ", evidence_.NameOf(end),
                                                " to register again"));
  }
  asks_to_register_.Pass();
}

}  // namespace weft::scenarios
