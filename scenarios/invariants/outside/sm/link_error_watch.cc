#include "scenarios/invariants/outside/sm/link_error_watch.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mad/wire/common_attributes.h"

namespace weft::scenarios::reference {
namespace {

using fabric::PortRef;

constexpr uint32_t kTrapsUntilAvoided = 10;
constexpr uint32_t kTrapsUntilDisabled = 250;
constexpr Duration kPauseThatEndsSeries = std::chrono::seconds(5);
// An SM remembers a series for up to a minute, and gives the routes back in its next sweep.
constexpr Duration kLongestMemory = std::chrono::seconds(60);
// Longer than the 10 ms from a trap to its sweep.
constexpr Duration kTimeToReact = std::chrono::milliseconds(20);

bool CarriesRoutes(const fabric::Fabric& fabric, PortRef link) {
  const fabric::ForwardingTables& tables = fabric.forwarding_tables();
  return std::ranges::any_of(std::array{link, *fabric.port(link).peer}, [&](PortRef end) {
    const size_t in_use = tables.top(end.node).value() + size_t{1};
    return std::ranges::count(absl::MakeConstSpan(tables[end.node]).subspan(0, in_use), end.port) >
           0;
  });
}

// Whether `link` joins two switches that other links join too.
bool CanBeAvoided(const fabric::Fabric& fabric, PortRef link) {
  const auto is_switch = [&](NodeId node) { return fabric.topology().node(node).is_switch(); };
  const PortRef far = *fabric.port(link).peer;
  if (!is_switch(link.node) || !is_switch(far.node)) return false;
  std::set<NodeId> reached = {link.node};
  for (std::vector<NodeId> open = {link.node}; !open.empty();) {
    const NodeId at = open.back();
    open.pop_back();
    for (int number = 1; number <= fabric.topology().node(at).port_count(); ++number) {
      const PortRef exit{at, static_cast<PortNumber>(number)};
      if (exit == link || exit == far || !fabric.port(exit).link_up()) continue;
      const NodeId next = fabric.port(exit).peer->node;
      if (is_switch(next) && reached.insert(next).second) open.push_back(next);
    }
  }
  return reached.contains(far.node);
}

std::optional<PortRef> LinkNamedBy(const fabric::Fabric& fabric, const Part& part, Lid issuer,
                                   PortNumber number) {
  const auto is_named = [&](PortRef port) {
    const bool is_switch = fabric.topology().node(port.node).is_switch();
    return port.port == number &&
           fabric.port(is_switch ? PortRef{port.node, 0} : port).Holds(issuer);
  };
  const auto found = std::ranges::find_if(part.cabled_ports, is_named);
  return found != part.cabled_ports.end() ? std::optional(*found) : std::nullopt;
}

}  // namespace

void LinkErrorWatch::OnEvent(const mad::Event& event) {
  if (const auto* received = std::get_if<mad::MadReceived>(&event.body)) {
    if (received->mad.is_smp() && received->mad.method() == mad::Method::kTrap) {
      OnTrap(event, *received);
    }
  } else if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    if (series_ && change->subject != mad::Subject::kPort) series_->is_in_doubt = true;
  } else if (series_ && std::holds_alternative<mad::StatementRun>(event.body)) {
    JudgeSeries(event);
  }
}

void LinkErrorWatch::OnTrap(const mad::Event& event, const mad::MadReceived& received) {
  const auto notice = received.mad.payload<mad::Notice>();
  const uint16_t number = notice.Get(mad::kNotice.trap_number);
  const PortRef master{event.node, received.port};
  const SubnetWatch::Sm* sm = watch_.Find(master);
  if (sm == nullptr || number < UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP ||
      number > UMAD_SM_WATCHDOG_TIMER_EXPIRED_TRAP) {
    return;
  }
  const Lid issuer = notice.Get(mad::kNotice.issuer_lid);
  const PortNumber port = notice.Get(mad::kNoticeDetail.port_number);
  const std::tuple key(master, issuer, number, port);
  if (!series_ || series_->key != key || event.time - series_->last > kPauseThatEndsSeries) {
    const bool follows_another =
        series_ && event.time - series_->last <= kLongestMemory + 2 * sm->orders->sweep_interval;
    series_ = {.key = key,
               .first = event.time,
               .tally = watch_.tally(),
               .is_in_doubt = follows_another || !notice.Get(mad::kNotice.is_generic)};
    // The trap has unsettled the subnet as it was sent.
    if (sm->settled_until >= event.time - kTimeToReact && !follows_another) {
      const fabric::Fabric& fabric = evidence_.fabric();
      series_->link = LinkNamedBy(fabric, PartAround(fabric, master), issuer, port);
      series_->was_used = series_->link && CarriesRoutes(fabric, *series_->link);
    }
  }
  series_->last = event.time;
  ++series_->count;
}

void LinkErrorWatch::JudgeSeries(const mad::Event& event) {
  const Series& series = *series_;
  const PortRef master = std::get<PortRef>(series.key);
  const SubnetWatch::Sm* sm = watch_.FindAwake(master);
  const Duration pause = event.time - series.last;
  if (sm == nullptr || !series.link || series.is_in_doubt || pause < kTimeToReact ||
      pause > kPauseThatEndsSeries || !watch_.IsIdle(master, kTimeToReact / 2) ||
      watch_.tally().changes != series.tally.changes ||
      watch_.tally().orders != series.tally.orders || sm->orders->settings.reads_route_files ||
      (!sm->orders->sweeps_on_traps && !sm->orders->disables_babblers)) {
    return;
  }
  const fabric::Fabric& fabric = evidence_.fabric();
  const bool has_lost_smps = watch_.last_loss() >= series.first - sm->orders->smp_patience();
  const std::string link =
      absl::StrCat("after ", series.count, " traps, the link at ", evidence_.NameOf(*series.link));
  const bool must_be_avoided =
      series.count >= kTrapsUntilAvoided && CanBeAvoided(fabric, *series.link);
  const bool is_used = CarriesRoutes(fabric, *series.link);
  avoids_.Judge(is_used == (series.was_used && !must_be_avoided), event,
                link + (is_used ? " carries routes" : " has lost its routes"), has_lost_smps);
  const bool is_own_link = *series.link == master || fabric.port(*series.link).peer == master;
  // The link is still up, or the tally would show a change.
  if (series.count >= kTrapsUntilDisabled) {
    disables_.Judge(!sm->orders->disables_babblers || is_own_link, event, link + " is not disabled",
                    has_lost_smps);
  }
}

void LinkErrorWatch::OnSet(const mad::Event& event, const mad::Mad& set,
                           const SubnetOrders& orders) {
  if (set.attribute_id() != mad::PortInfo::kId ||
      set.payload<mad::PortInfo>().Get(mad::kPortInfo.port_physical_state) !=
          mad::PhysicalState::kDisabled) {
    return;
  }
  disables_.Judge(orders.disables_babblers && series_ && series_->count >= kTrapsUntilDisabled,
                  event, "an SM disables a link that it was not told to",
                  orders.disables_babblers && series_ && series_->is_in_doubt);
}

}  // namespace weft::scenarios::reference
