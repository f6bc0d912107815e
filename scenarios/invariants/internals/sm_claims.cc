#include "scenarios/invariants/internals/sm_claims.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mad/wire/sa_records.h"
#include "scenarios/invariants/internals/lanes.h"
#include "sm/subnet.h"

namespace weft::scenarios {

SmClaims::SmClaims(const Evidence& evidence, const SubnetManagers& sms, Verdicts& verdicts)
    : evidence_(evidence),
      sms_(sms),
      duplicates_(verdicts, "internal_sm_duplicates"),
      no_credit_loop_(verdicts, "internal_sm_no_credit_loop") {}

void SmClaims::OnEvent(const mad::Event& event) {
  const uint32_t recablings = evidence_.fabric().recablings();
  if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    if (change->subject == mad::Subject::kSweep) ++lanes_revision_;
    if (change->subject == mad::Subject::kSweep && change->to == "DISCOVER") {
      recablings_at_discovery_[event.node] = recablings;
    } else if (change->subject == mad::Subject::kSweep && change->from == "DISCOVER" &&
               recablings != recablings_at_discovery_[event.node]) {
      duplicates_.Pass();  // A port has moved during this discovery, and no line has blamed it.
    }
    return;
  }
  if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) return JudgePath(event, *sent);
  const auto* log = std::get_if<mad::Logged>(&event.body);
  if (log == nullptr || log->component != "sm" || !absl::StartsWith(log->text, "duplicate GUID:")) {
    return;
  }
  // A port that moves away and back within one discovery does look like two. So does one whose
  // answers are changed, or that had a twin until a reboot.
  const bool may_look_so = recablings - recablings_at_discovery_[event.node] != 1;
  duplicates_.Judge(HasDuplicateGuids(), event,
                    "the SM reports a duplicate GUID, and there is none", may_look_so);
}

// Routes on several lanes are free of credit loops only if hosts are told the engine's SLs.
void SmClaims::JudgePath(const mad::Event& event, const mad::MadSent& sent) {
  const mad::Mad& mad = sent.mad;
  if (mad.mgmt_class() != mad::MgmtClass::kSubnAdm || mad.method() != mad::Method::kGetResp ||
      mad.attribute_id() != mad::PathRecord::kId || mad.status() != UMAD_STATUS_SUCCESS ||
      evidence_.excuses.is_forging()) {
    return;
  }
  const sm::SubnetManager* ours = OursAt({event.node, sent.port});
  const sm::Subnet* subnet = ours != nullptr ? ours->subnet() : nullptr;
  if (subnet == nullptr || subnet->lanes() <= 1) return;
  const auto path = mad.payload<mad::PathRecord>();
  const std::optional<sm::PortRef> source = subnet->FindLid(path.Get(mad::kPathRecord.slid));
  const uint8_t sl = source ? subnet->PathSl(*source, path.Get(mad::kPathRecord.dlid)) : 0;
  no_credit_loop_.Judge(sl == 0 || path.Get(mad::kPathRecord.sl) == sl, event,
                        "the SA gives a path another SL than its route needs");
}

bool SmClaims::HasDuplicateGuids() const {
  std::set<Guid> guids;
  return !std::ranges::all_of(evidence_.fabric().topology().nodes(),
                              [&](const auto& node) { return guids.insert(node.guid).second; });
}

void SmClaims::JudgeConverged(const Convergence::Result::Converged& subnet) {
  const sm::SubnetManager* master = OursAt(subnet.master);
  if (master == nullptr || !master->summary().deadlock_free) return;
  if (subnet.routes.credit_loops.empty()) return no_credit_loop_.Pass();
  no_credit_loop_.Break(absl::StrCat(
      master->summary().routing,
      " promises no credit loop, but there is one: ", subnet.routes.credit_loops.front()));
}

Convergence::Reports SmClaims::reports() const {
  return {.holds_back =
              [this](fabric::PortRef port) {
                return OursAt(port) != nullptr && OursAt(port)->summary().holds_back;
              },
          .lanes = [this](fabric::PortRef port) { return LanesOf(port); }};
}

std::vector<fabric::RouteReport> SmClaims::CheckAllRoutes() const {
  std::vector<fabric::RouteReport> reports;
  ForEachPart([&](const Part& part, fabric::LaneOfRoute lane_of) {
    reports.push_back(CheckPart(evidence_, part, std::move(lane_of)));
  });
  return reports;
}

void SmClaims::ForEachPart(absl::FunctionRef<void(const Part&, fabric::LaneOfRoute)> visit) const {
  std::set<fabric::PortRef> checked;
  for (const fabric::PortRef origin : evidence_.fabric().topology().EndPorts()) {
    if (checked.contains(origin)) continue;
    const Part part = PartAround(evidence_.fabric(), origin);
    if (part.is_void()) continue;
    checked.insert(part.end_ports.begin(), part.end_ports.end());
    const std::vector<fabric::PortRef> masters = MastersIn(evidence_, part);
    visit(part, masters.empty() ? nullptr : LanesOf(masters[0]));
  }
}

const sm::SubnetManager* SmClaims::OursAt(fabric::PortRef port) const {
  const auto found = sms_.all().find(port);
  if (found == sms_.all().end() || found->second->state() == sm::State::kStopped) return nullptr;
  return found->second;
}

fabric::LaneOfRoute SmClaims::LanesOf(fabric::PortRef master) const {
  const sm::SubnetManager* ours = OursAt(master);
  return ours != nullptr ? LanesOfPaths(evidence_.fabric(), *ours) : nullptr;
}

}  // namespace weft::scenarios
