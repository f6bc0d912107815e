#include "scenarios/invariants/outside/sm/sweep_timing.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mad/wire/common_attributes.h"

namespace weft::scenarios::reference {
namespace {

using fabric::PortRef;

constexpr Duration kDelayAfterTrap = std::chrono::milliseconds(10);
// No sweep pauses for so long unless it awaits an SMP.
constexpr Duration kGapBetweenSweeps = std::chrono::milliseconds(1);
// From so many on, traps may be a storm, which is served at leisure.
constexpr uint32_t kStorm = 250;

}  // namespace

void SweepTiming::OnEvent(const mad::Event& event) {
  if (event.time > last_look_) JudgeOverdue(event.time);
  if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) {
    if (sent->mad.is_smp() && sent->mad.method() == mad::Method::kGet) OnGet(event, *sent);
  } else if (const auto* received = std::get_if<mad::MadReceived>(&event.body)) {
    if (received->mad.method() == mad::Method::kTrap) OnTrap(event, *received);
  } else if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    // A link that falls may take the master's own port with it, and then no trap can arrive.
    if (change->subject == mad::Subject::kPort && change->from == "ACTIVE" && change->number != 0) {
      const PortRef port{event.node, static_cast<PortNumber>(change->number)};
      if (Master* master = MasterAt(port)) ExpectSweep(event.time, port, *master);
    }
    if (change->subject != mad::Subject::kNode) return;
    for (auto& [port, master] : masters_) {
      if (port.node == event.node) master.due.reset();
    }
  }
}

SweepTiming::Master* SweepTiming::MasterAt(PortRef port) {
  const SubnetWatch::Sm* sm = watch_.Find(port);
  if (sm == nullptr || !evidence_.sms.IsMaster(port)) return nullptr;
  Master& master = masters_[port];
  const uint64_t term = evidence_.sms.Find(port)->term;
  if (master.term != term || master.orders != sm->orders) {
    master = {.term = term, .orders = sm->orders, .traps = master.traps};
  }
  return &master;
}

void SweepTiming::OnGet(const mad::Event& event, const mad::MadSent& sent) {
  const PortRef port{event.node, sent.port};
  Master* master = watch_.SenderOf(event, sent) != nullptr ? MasterAt(port) : nullptr;
  if (master == nullptr) return;
  if (sent.mad.attribute_id() == mad::SmInfo::kId) {
    master->busy_until = event.time + master->orders->smp_timeout;
    return;
  }
  if (event.time >= std::max(master->last_request, master->busy_until) + kGapBetweenSweeps &&
      watch_.IsIdle(port, kGapBetweenSweeps)) {
    OnStart(event, port, *master);
  }
  master->last_request = event.time;
  master->has_discovered |= sent.mad.attribute_id() == mad::NodeInfo::kId;
  if (std::exchange(master->due, std::nullopt) > event.time + kGapBetweenSweeps) {
    after_traps_.Judge(master->may_be_early, event,
                       "a sweep begins less than 10 ms after its trap");
  }
}

void SweepTiming::OnStart(const mad::Event& event, PortRef port, Master& master) {
  const SubnetOrders& orders = *master.orders;
  if (master.due == event.time) after_traps_.Pass();
  const std::optional<Time> last_start = std::exchange(master.last_start, event.time);
  const std::optional<bool> had_to_discover = std::exchange(master.must_discover, std::nullopt);
  const bool has_discovered = std::exchange(master.has_discovered, false);
  const SettledSubnet* subnet = watch_.Settle(port);
  if (subnet == nullptr || !last_start) return;
  at_interval_.Judge(event.time - *last_start >= orders.sweep_interval, event,
                     "a sweep that nothing has asked for begins before the interval is over",
                     subnet->report.has_faults || subnet->may_be_damaged);
  // On a switch, a light sweep reads the SM's own NodeInfo too.
  if (port.port == 0 || watch_.last_loss() || subnet->tally.upsets > 0 ||
      subnet->report.has_faults) {
    return;
  }
  master.must_discover = orders.forces_heavy_sweeps || orders.settings.m_key_lease != 0;
  if (!had_to_discover) return;
  at_interval_.Judge(has_discovered == *had_to_discover, event,
                     has_discovered ? "the last timed sweep was a heavy one, with no cause"
                                    : "the last timed sweep was a light one, against the options");
}

void SweepTiming::OnTrap(const mad::Event& event, const mad::MadReceived& received) {
  const PortRef port{event.node, received.port};
  Master* master = MasterAt(port);
  if (master == nullptr || ++master->traps >= kStorm) return;
  const auto notice = received.mad.payload<mad::Notice>();
  const uint16_t number = notice.Get(mad::kNotice.trap_number);
  const bool is_heeded =
      number == UMAD_SM_LOCAL_CHANGES_TRAP ||
      (master->orders->sweeps_on_traps &&
       (number == UMAD_SM_LINK_STATE_CHANGED_TRAP || number == UMAD_SM_SYS_IMG_GUID_CHANGED_TRAP));
  const mad::Mad usual =
      mad::MakeMad(mad::MgmtClass::kSubnLidRouted, mad::Method::kTrap, mad::Notice::kId);
  if (is_heeded && notice.Get(mad::kNotice.is_generic) &&
      std::equal(usual.bytes.begin(), usual.bytes.begin() + 4, received.mad.bytes.begin()) &&
      received.mad.attribute_id() == mad::Notice::kId) {
    ExpectSweep(event.time, port, *master);
  }
}

void SweepTiming::ExpectSweep(Time now, PortRef port, Master& master) {
  const SubnetWatch::Sm* sm = watch_.FindAwake(port);
  if (master.due || sm == nullptr || !watch_.IsIdle(port, kGapBetweenSweeps)) return;
  master.due = now + kDelayAfterTrap;
  // Only in a subnet that was at rest can no other sweep be on its way.
  master.may_be_early = sm->settled_until < now - kGapBetweenSweeps;
}

void SweepTiming::JudgeOverdue(Time now) {
  last_look_ = now;
  for (auto& [port, master] : masters_) {
    const bool is_trap_overdue = master.due && now > *master.due;
    if (!is_trap_overdue &&
        (!master.last_start || now <= *master.last_start + master.orders->sweep_interval)) {
      continue;
    }
    const std::optional<Time> due = std::exchange(master.due, std::nullopt);
    const SubnetWatch::Sm* sm = watch_.FindAwake(port);
    if (sm == nullptr || sm->orders != master.orders ||
        evidence_.sms.Find(port)->term != master.term) {
      continue;
    }
    if (is_trap_overdue) {
      // A send that is refused leaves no event.
      watch_.last_loss() >= *due - kDelayAfterTrap
          ? after_traps_.Excuse()
          : after_traps_.Break(
                absl::StrCat("the master on ", evidence_.NameOf(port),
                             " has not begun to sweep 10 ms after a trap or the fall of its link"));
      continue;
    }
    master.due = due;
    // Each SMP that is lost is an upset, and its timeout may end the sweep.
    const SubnetOrders& orders = *master.orders;
    Time end_of_sweep = std::max(sm->last_answer, master.busy_until);
    if (const std::optional<Time> upset = watch_.last_upset()) {
      end_of_sweep =
          std::max(end_of_sweep, *upset + std::max(orders.smp_timeout, orders.long_smp_timeout));
    }
    if (now <= end_of_sweep + orders.sweep_interval + kGapBetweenSweeps) continue;
    at_interval_.Break(absl::StrCat("the master on ", evidence_.NameOf(port),
                                    " has not swept for more than its interval"));
  }
}

}  // namespace weft::scenarios::reference
