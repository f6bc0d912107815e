#include "scenarios/invariants/outside/convergence.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"

namespace weft::scenarios {
namespace {

// A longer M_Key lease may outlast the time that a run is given to settle.
constexpr std::chrono::seconds kLongestLeaseWaitedFor(60);

// SMs with different keys do not take each other's word, so no handover can pass between them.
bool HaveDifferentKeys(const SmRecord& a, const SmRecord& b) {
  return (a.sm_key && b.sm_key && a.sm_key != b.sm_key) ||
         (a.orders && b.orders && a.orders->m_key != b.orders->m_key);
}

}  // namespace

Convergence::Convergence(const Evidence& evidence, Reports reports, Verdicts& verdicts)
    : evidence_(evidence),
      reports_(std::move(reports)),
      one_master_(verdicts, "subnet_one_master"),
      best_master_(verdicts, "subnet_best_master"),
      ports_active_(verdicts, "subnet_ports_active"),
      addresses_(verdicts, "subnet_addresses"),
      routes_(verdicts, "subnet_routes"),
      traps_repressed_(verdicts, "subnet_traps_repressed") {}

Convergence::Result Convergence::Examine() {
  Result result;
  std::set<fabric::PortRef> examined;
  for (const fabric::PortRef sm : evidence_.sms.ports()) {
    if (examined.contains(sm) || evidence_.sms.Find(sm)->is(mad::SmState::kNotActive)) continue;
    const Part part = PartAround(evidence_.fabric(), sm);
    if (part.is_void()) continue;
    for (const fabric::PortRef other : SmsIn(evidence_, part)) examined.insert(other);
    ExaminePart(part, result);
  }
  return result;
}

// Each rule builds on those before it, so the first that does not hold ends the examination.
void Convergence::ExaminePart(const Part& part, Result& result) {
  const auto holds = [&](Rule& rule, std::string problem, bool has_own_excuse = false) {
    const bool is_fine = problem.empty();
    const bool is_excused = !is_fine && (has_own_excuse || IsBeyondItsSms(part));
    result.findings.push_back({&rule, std::move(problem), is_excused});
    return is_fine;
  };
  if (!holds(one_master_, MasterProblem(part))) return;
  const fabric::PortRef master = MastersIn(evidence_, part).front();
  if (!holds(ports_active_, PortStateProblem(evidence_, part))) return;
  if (!holds(addresses_, AddressProblem(evidence_, part))) return;
  fabric::RouteReport routes = CheckPart(evidence_, part, reports_.lanes(master));
  const std::optional<SmOrders>& orders = evidence_.sms.Find(master)->orders;
  if (!holds(routes_, RouteProblem(routes), orders && orders->takes_routes_from_file)) return;
  if (!holds(traps_repressed_, UnrepressedTrap(part))) return;
  if (!holds(best_master_, BetterStandby(part, master))) return;
  result.converged.push_back({part, master, std::move(routes)});
}

// Whether the administrator's own choices keep the SMs of `part` from managing all of it.
bool Convergence::IsBeyondItsSms(const Part& part) const {
  const std::vector<fabric::PortRef> masters = MastersIn(evidence_, part);
  const std::vector<fabric::PortRef> sms = SmsIn(evidence_, part);
  for (const fabric::PortRef port : masters.empty() ? sms : masters) {
    const SmRecord& sm = *evidence_.sms.Find(port);
    if (reports_.holds_back(port) || (sm.orders && IsLockedOut(part, *sm.orders))) return true;
    if (std::ranges::any_of(masters, [&](fabric::PortRef other) {
          return HaveDifferentKeys(sm, *evidence_.sms.Find(other));
        })) {
      return true;
    }
  }
  return HasDuplicateGuids(evidence_.fabric(), part);
}

// Whether a port holds another M_Key that will not lapse, or has not yet.
bool Convergence::IsLockedOut(const Part& part, const SmOrders& orders) const {
  const int64_t longest_row = 2 + std::ranges::count(part.end_ports, 0, &fabric::PortRef::port);
  return std::ranges::any_of(part.end_ports, [&](fabric::PortRef ref) {
    const mad::PortInfo& info = evidence_.fabric().port(ref).info;
    const MKey key = info.Get(mad::kPortInfo.m_key);
    if (key == MKey() || key == orders.m_key) return false;
    const std::chrono::seconds lease(info.Get(mad::kPortInfo.m_key_lease_period));
    // A port that answers no stranger hides those behind it, whose leases begin only after its own.
    const bool is_silent = info.Get(mad::kPortInfo.m_key_protect_bits) >= 2;
    return lease == Duration::zero() || lease > kLongestLeaseWaitedFor ||
           (is_silent &&
            longest_row * (lease + orders.sweep_interval) > 2 * kLongestLeaseWaitedFor);
  });
}

std::string Convergence::MasterProblem(const Part& part) const {
  const std::vector<fabric::PortRef> masters = MastersIn(evidence_, part);
  if (masters.size() == 1) return "";
  if (masters.empty()) {
    return absl::StrCat("the subnet of ", evidence_.NameOf(part.end_ports[0]), " has no master");
  }
  return absl::StrCat(evidence_.NameOf(masters[0]), " and ", evidence_.NameOf(masters[1]),
                      " are both master of one subnet");
}

std::string Convergence::BetterStandby(const Part& part, fabric::PortRef master) const {
  const fabric::Fabric& fabric = evidence_.fabric();
  const SmRecord& ruling = *evidence_.sms.Find(master);
  for (const fabric::PortRef port : SmsIn(evidence_, part)) {
    const SmRecord& other = *evidence_.sms.Find(port);
    if (!other.is(mad::SmState::kStandby) || HaveDifferentKeys(ruling, other) ||
        reports_.holds_back(port)) {
      continue;
    }
    if (std::pair(other.priority, fabric.port(master).guid) >
        std::pair(ruling.priority, fabric.port(port).guid)) {
      return absl::StrCat("the standby on ", evidence_.NameOf(port), " outranks the master");
    }
  }
  return "";
}

std::string Convergence::UnrepressedTrap(const Part& part) const {
  for (const fabric::PortRef port : part.end_ports) {
    if (evidence_.fabric().awaits_repress(port)) {
      return absl::StrCat(evidence_.NameOf(port), " still repeats a trap");
    }
  }
  return "";
}

}  // namespace weft::scenarios
