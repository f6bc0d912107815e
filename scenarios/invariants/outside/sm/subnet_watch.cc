#include "scenarios/invariants/outside/sm/subnet_watch.h"

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mad/wire/common_attributes.h"

namespace weft::scenarios::reference {
namespace {

using fabric::PortRef;

// Longer than the 10 ms that lie between two sweeps of one cause.
constexpr Duration kEndOfSweeps = std::chrono::milliseconds(20);

// Routes avoid a link that reports errors, for up to a minute after the SM has heard of the last.
constexpr Duration kLongestAvoidance = std::chrono::minutes(1);

Duration TimeToSettle(const SubnetOrders& orders) {
  return 2 * orders.sweep_interval + 4 * orders.smp_patience() + std::chrono::seconds(6);
}

// Neither tells that an SMP has failed an SM.
bool IsHarmlessLoss(absl::string_view reason) {
  return reason == "no receiver" || reason == "no such trap" || reason == "no pending send";
}

// A link or node that goes down takes the SMPs along that are on their way.
bool FollowsFromChange(absl::string_view reason) {
  return reason == "link down" || reason == "no route" || reason == "wrong LID" ||
         reason == "powered off";
}

auto PlanOf(const Settings& settings) {
  return std::tie(settings.routing, settings.reads_route_files, settings.lmc,
                  settings.lmc_on_enhanced_port0, settings.may_move_lids);
}

}  // namespace

SubnetWatch::SubnetWatch(const Evidence& evidence, Verdicts& verdicts,
                         std::function<SmReport(PortRef)> report_of,
                         std::function<void(const SettledSubnet&)> on_settled)
    : evidence_(evidence),
      up_in_time_(verdicts, "subnet_up_in_time"),
      report_of_(std::move(report_of)),
      on_settled_(std::move(on_settled)) {}

void SubnetWatch::OnEvent(const mad::Event& event) {
  if (std::exchange(orders_seen_, evidence_.sms.orders_given()) != orders_seen_) NoteOrders();
  // An SM that ends says nothing, and the others learn of it only by its port's trap.
  const size_t claims = evidence_.fabric().sm_claims().size();
  if (std::exchange(claims_seen_, claims) > claims && claims > 0) Upset();
  if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) {
    OnSent(event, *sent);
  } else if (const auto* lost = std::get_if<mad::MadLost>(&event.body)) {
    OnLost(*lost);
  } else if (const auto* fault = std::get_if<mad::MadFaulted>(&event.body)) {
    OnFault(*fault);
  } else if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    OnChange(event, *change);
  } else if (const auto* line = std::get_if<mad::StatementRun>(&event.body)) {
    SettleAll();
    if (!sms_.empty() && IsDeviceLine(*line)) {
      last_damage_ = std::max(last_damage_, std::optional(event.time));
      ++tally_.faults;
      Upset();
    }
  }
}

void SubnetWatch::OnSmpAnswer(PortRef port, Time now) {
  if (const auto found = sms_.find(port); found != sms_.end()) found->second.last_answer = now;
}

void SubnetWatch::OnRefusal(const mad::Mad& refused) {
  if (!refused.is_smp()) return;
  ++tally_.faults;
  last_loss_ = std::max(last_loss_, std::optional(now()));
  Upset();
}

void SubnetWatch::NoteOrders() {
  for (auto& [port, sm] : sms_) {
    const SmRecord* record = evidence_.sms.Find(port);
    if (record == nullptr || !record->orders || record->orders->subnet == sm.orders) continue;
    const auto own_before = std::exchange(sm.orders, record->orders->subnet);
    if (own_before != nullptr) sm.are_orders_in_force = sm.has_first_orders = false;
    const Settings& settings = sm.orders->settings;
    ++tally_.orders;
    // A master's settings are news to the subnet even if a standby was given them first.
    const bool is_news_from_master =
        record->is(mad::SmState::kMaster) && own_before && own_before->settings != settings;
    if (is_news_from_master ||
        (last_orders_ && (last_orders_->settings != settings || settings.reads_route_files))) {
      ++tally_.settings;
    }
    last_orders_ = sm.orders;
    last_write_ = now();
    const bool has_company = evidence_.fabric().sm_claims().size() > 1;
    has_company && !record->is(mad::SmState::kMaster) ? Upset() : Unsettle();
  }
}

void SubnetWatch::OnSent(const mad::Event& event, const mad::MadSent& sent) {
  const mad::Mad& mad = sent.mad;
  if (!mad.is_smp()) {
    other_mads_[other_mads_sent_++ % other_mads_.size()] = event.id;
    return;
  }
  if (const auto found = sms_.find({event.node, sent.port});
      found != sms_.end() && !found->second.channel && mad.method() == mad::Method::kGet &&
      !evidence_.excuses.is_forging()) {
    found->second.channel = static_cast<uint32_t>(mad.tid().value() >> 32);
  }
  if (mad.method() == mad::Method::kSet) return OnSet(event, sent);
  if (mad.method() != mad::Method::kTrap) return;
  const uint16_t number = mad.payload<mad::Notice>().Get(mad::kNotice.trap_number);
  if (number < UMAD_SM_LINK_STATE_CHANGED_TRAP || number > UMAD_SM_SYS_IMG_GUID_CHANGED_TRAP)
    return;
  if (number == UMAD_SM_LINK_STATE_CHANGED_TRAP || number >= UMAD_SM_LOCAL_CHANGES_TRAP)
    return Upset();
  ++tally_.faults;
  memory_of_traps_ = kLongestAvoidance;
  Upset(memory_of_traps_);
}

void SubnetWatch::OnSet(const mad::Event& event, const mad::MadSent& sent) {
  const mad::AttributeId attribute = sent.mad.attribute_id();
  if (attribute == mad::SmInfo::kId) return Upset();
  last_set_ = event.id;
  const PortRef from{event.node, sent.port};
  if (SenderOf(event, sent) == nullptr) {
    has_foreign_sets_ = true;
    last_damage_ = std::max(last_damage_, std::optional(event.time));
    ++tally_.writers;
    ++tally_.plans;
    ++tally_.faults;
    return Upset();
  }
  if (std::exchange(last_writer_, from).value_or(from) != from) ++tally_.writers;
  const SmRecord* writer = evidence_.sms.Find(from);
  if (writer != nullptr && writer->orders && writer->orders->subnet != last_writers_orders_) {
    const auto last = std::exchange(last_writers_orders_, writer->orders->subnet);
    if (last != nullptr && PlanOf(last->settings) != PlanOf(last_writers_orders_->settings))
      ++tally_.plans;
  }
  for (auto& [port, sm] : sms_) sm.shares_term |= port != from;
  // A join writes these two between sweeps.
  if (attribute == mad::MulticastForwardingTable::kId || attribute == mad::SwitchInfo::kId) return;
  last_write_ = event.time;
  Unsettle();
}

void SubnetWatch::OnLost(const mad::MadLost& lost) {
  if (IsHarmlessLoss(lost.reason) || std::ranges::count(other_mads_, lost.sent) > 0) return;
  if (!FollowsFromChange(lost.reason)) ++tally_.faults;
  last_loss_ = std::max(last_loss_, std::optional(now()));
  Upset();
}

void SubnetWatch::OnFault(const mad::MadFaulted& fault) {
  using Kind = mad::MadFaulted::Kind;
  if (std::ranges::count(other_mads_, fault.sent) > 0) return;
  const std::optional<Time> end = now() + fault.delay;
  const bool is_late_set = fault.kind == Kind::kDelayed && fault.sent == last_set_;
  if (is_late_set || fault.kind == Kind::kRewritten) last_damage_ = std::max(last_damage_, end);
  ++tally_.faults;
  last_loss_ = std::max(last_loss_, end);
  Upset(fault.delay + memory_of_traps_);
}

void SubnetWatch::OnChange(const mad::Event& event, const mad::StateChanged& change) {
  if (change.subject == mad::Subject::kSm) {
    const PortRef port{event.node, static_cast<PortNumber>(change.number)};
    const auto& claims = evidence_.fabric().sm_claims();
    if (!claims.contains(port)) return;
    Sm& sm = sms_[port];
    if (sm.claim != claims.at(port)) sm = {.claim = claims.at(port), .started = event.time};
    sm.term_began = last_write_ = event.time;
    sm.shares_term = false;
    claims.size() > 1 ? Upset() : Unsettle();
    return;
  }
  const bool is_node = change.subject == mad::Subject::kNode;
  const bool is_link =
      change.subject == mad::Subject::kPort && (change.to == "DOWN" || change.to == "INIT");
  if (!is_node && !is_link) return;
  if (is_node && change.to != "OFF" && change.from != "OFF") {
    ++tally_.faults;  // It is paused or muted, or has been.
    // The SMPs that an SM awaited as it was paused have timed out, as if they had been lost.
    if (change.from == "PAUSED" && evidence_.sms.HasEverRunOn(event.node)) {
      last_loss_ = std::max(last_loss_, std::optional(event.time));
    }
  } else if (std::exchange(last_change_, event.time) != event.time) {
    ++tally_.changes;
  }
  if (std::exchange(recablings_, evidence_.fabric().recablings()) != recablings_) {
    ++tally_.faults;
    // A cable that moves away and back takes Sets to another node, and leaves no sign.
    last_damage_ = std::max(last_damage_, std::exchange(last_recabling_, event.time));
  }
  Upset(change.from == "PAUSED" ? memory_of_traps_ : Duration());
}

void SubnetWatch::Upset(Duration lasting) {
  ++tally_.upsets;
  last_upset_ = std::max(last_upset_, std::optional(now() + lasting));
  Unsettle();
}

void SubnetWatch::Unsettle() {
  ++revision_;
  for (auto& [port, sm] : sms_) {
    if (std::exchange(sm.settled, nullptr) != nullptr) sm.settled_until = now();
  }
}

const SubnetWatch::Sm* SubnetWatch::Find(PortRef port) const {
  const auto found = sms_.find(port);
  if (found == sms_.end() || found->second.orders == nullptr) return nullptr;
  const auto& claims = evidence_.fabric().sm_claims();
  const auto claim = claims.find(port);
  return claim != claims.end() && claim->second == found->second.claim ? &found->second : nullptr;
}

const SubnetWatch::Sm* SubnetWatch::FindAwake(PortRef port) const {
  const Sm* sm = Find(port);
  return sm != nullptr && sm->are_orders_in_force && !evidence_.world.paused(port.node) ? sm
                                                                                        : nullptr;
}

const SubnetWatch::Sm* SubnetWatch::SenderOf(const mad::Event& event,
                                             const mad::MadSent& sent) const {
  const Sm* sm = Find({event.node, sent.port});
  return sm != nullptr && sm->channel == sent.mad.tid().value() >> 32 ? sm : nullptr;
}

bool SubnetWatch::IsIdle(PortRef port, Duration for_at_least) const {
  const hca_model::Host* host = evidence_.world.booted_host(port.node);
  return now() >= sms_.at(port).last_answer + for_at_least && host != nullptr && !host->paused() &&
         !host->awaits_smp(port.port);
}

bool SubnetWatch::IsAtRest() const {
  return std::ranges::any_of(sms_, [&](const auto& entry) {
    return entry.second.settled != nullptr && Find(entry.first) != nullptr;
  });
}

void SubnetWatch::SettleAll() {
  for (const auto& [port, sm] : sms_) Settle(port);
}

bool SubnetWatch::HasHadItsTime(PortRef master, const Sm& sm) const {
  // Its first sweep sees all that came before it.
  if (last_upset_ > sm.started && now() < *last_upset_ + TimeToSettle(*sm.orders)) return false;
  return now() >= last_write_ + kEndOfSweeps && IsIdle(master, kEndOfSweeps);
}

bool SubnetWatch::IsItsToManage(const SettledSubnet& subnet) const {
  if (subnet.part.is_void() || subnet.report.holds_back ||
      subnet.by_guid.size() != subnet.part.end_ports.size() ||
      MastersIn(evidence_, subnet.part).size() != 1) {
    return false;
  }
  for (uint32_t node = 0; node < subnet.fabric().topology().nodes().size(); ++node) {
    if (subnet.fabric().muted(NodeId(node))) return false;
  }
  const bool has_stranger = std::ranges::any_of(SmsIn(evidence_, subnet.part), [&](PortRef sm) {
    return Find(sm) == nullptr || evidence_.world.paused(sm.node);
  });
  // A port may keep this SM out with the M_Key of another.
  const auto is_locked = [&](PortRef end) {
    const mad::PortInfo& info = subnet.port(end).info;
    const MKey key = info.Get(mad::kPortInfo.m_key);
    return key != MKey() && key != subnet.settings().m_key &&
           (info.Get(mad::kPortInfo.m_key_protect_bits) != 0 || !subnet.orders->looks_up_m_keys);
  };
  return !has_stranger && std::ranges::none_of(subnet.part.end_ports, is_locked);
}

const SettledSubnet* SubnetWatch::Settle(PortRef master) {
  if (Find(master) == nullptr) return nullptr;
  Sm& sm = sms_.at(master);
  if (sm.settled != nullptr) return sm.settled.get();
  if (sm.last_look == revision_ || !evidence_.sms.IsMaster(master) || !HasHadItsTime(master, sm)) {
    return nullptr;
  }
  sm.last_look = revision_;
  auto subnet = std::make_unique<SettledSubnet>(
      SettledSubnet{.evidence = evidence_,
                    .master = master,
                    .term = evidence_.sms.Find(master)->term,
                    .orders = sm.orders,
                    .part = PartAround(evidence_.fabric(), master),
                    .tally = tally_,
                    .report = report_of_(master),
                    .has_first_orders = sm.has_first_orders,
                    .has_leftovers = tally_.settings > 0 || has_foreign_sets_ ||
                                     (last_recabling_ && tally_.orders > 1),
                    .may_be_damaged = sm.shares_term || last_damage_ >= sm.term_began});
  for (const PortRef end : subnet->part.end_ports) {
    subnet->by_lid.emplace(subnet->port(end).lid(), end);
    subnet->by_guid.emplace(subnet->port(end).guid, end);
  }
  if (!IsItsToManage(*subnet)) return nullptr;

  std::string problem = PortStateProblem(evidence_, subnet->part);
  if (problem.empty()) problem = AddressProblem(evidence_, subnet->part);
  if (!problem.empty()) {
    // No directed route leads past so many switches.
    const bool may_be_too_far = subnet->fabric().topology().switch_count() >= mad::kMaxHops;
    subnet->may_be_damaged || may_be_too_far
        ? up_in_time_.Excuse()
        : up_in_time_.Break(absl::StrCat("the master on ", evidence_.NameOf(master),
                                         " has had its time, and ", problem));
    return nullptr;
  }
  up_in_time_.Pass();
  sm.are_orders_in_force = true;
  sm.settled = std::move(subnet);
  on_settled_(*sm.settled);
  return sm.settled.get();
}

}  // namespace weft::scenarios::reference
