#include "scenarios/invariants/outside/management_rules.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "scenarios/invariants/outside/sa/sa_answers.h"
#include "scenarios/invariants/outside/sa/sa_calls.h"
#include "scenarios/invariants/outside/sm/audit_pace.h"
#include "scenarios/invariants/outside/sm/device_settings.h"
#include "scenarios/invariants/outside/sm/fat_tree.h"
#include "scenarios/invariants/outside/sm/link_error_watch.h"
#include "scenarios/invariants/outside/sm/persistence.h"
#include "scenarios/invariants/outside/sm/route_shape.h"
#include "scenarios/invariants/outside/sm/smp_answers.h"
#include "scenarios/invariants/outside/sm/standby_polls.h"
#include "scenarios/invariants/outside/sm/sweep_timing.h"
#include "scenarios/invariants/outside/sm/takeover_watch.h"

namespace weft::scenarios {

struct ManagementRules::Checkers {
  using SettledSubnet = reference::SettledSubnet;

  Checkers(const Evidence& known, Verdicts& all_verdicts,
           std::function<reference::SmReport(fabric::PortRef)> report_of)
      : evidence(known),
        verdicts(all_verdicts),
        watch(known, all_verdicts, std::move(report_of),
              [this](const SettledSubnet& subnet) { OnSettled(subnet); }) {}

  void OnSettled(const SettledSubnet& subnet) {
    const auto judge = [&](Rule& rule, const std::string& problem) {
      if (problem.empty()) return rule.Pass();
      subnet.may_be_damaged ? rule.Excuse() : rule.Break(problem);
    };
    judge(port_settings, reference::PortSettingsProblem(subnet));
    judge(p_keys, reference::PKeyProblem(subnet));
    if (subnet.settings().has_qos || subnet.report.lanes > 1) {
      judge(lanes, reference::LaneProblem(subnet));
    }
    if (!subnet.settings().reads_route_files)
      judge(stale_routes, reference::StaleRouteProblem(subnet));
    if (reference::OwesShortestRoutes(subnet)) {
      judge(route_shape, reference::RouteShapeProblem(subnet));
    }
    if (const auto problem = reference::FatTreeProblem(subnet)) judge(fat_tree, *problem);
    persistence.OnSettled(subnet);
    sa_answers.OnSettled(subnet);
  }

  // Only a Set, and a standby's poll, are sure to be seen each time and never to be cut short.
  void OnSmpRequest(const mad::Event& event, const mad::MadSent& sent) {
    const reference::SubnetWatch::Sm* sm = watch.SenderOf(event, sent);
    if (sm == nullptr || smp_repeats.OnRepeat(event, sent)) return;
    const fabric::PortRef port{event.node, sent.port};
    const SmRecord& record = *evidence.sms.Find(port);
    const mad::AttributeId attribute = sent.mad.attribute_id();
    const bool is_set = sent.mad.method() == mad::Method::kSet;
    if (is_set) {
      persistence.OnSet(event, sent, record.term);
      if (attribute == mad::MulticastForwardingTable::kId) last_multicast_set = event.time;
      audits.OnSet(port);
      takeovers.OnSet(event, sent, record.term);
      if (sm->are_orders_in_force) link_errors.OnSet(event, sent.mad, *sm->orders);
    }
    const bool runs_its_course =
        is_set
            ? attribute != mad::MulticastForwardingTable::kId && attribute != mad::SwitchInfo::kId
            : attribute == mad::SmInfo::kId && record.is(mad::SmState::kStandby);
    if (!runs_its_course || !sm->are_orders_in_force) return;
    const reference::SubnetOrders& orders = *sm->orders;
    const bool writes_many_tables =
        attribute == mad::SlToVlTable::kId && sent.mad.attribute_modifier() > UINT16_MAX;
    const Duration timeout =
        std::max(orders.smp_timeout, writes_many_tables ? orders.long_smp_timeout : Duration());
    smp_repeats.Begin(event, sent, {timeout, timeout, orders.smp_retries + 1});
  }

  // An answer is on record before it ends its send, so this is when most are outstanding.
  void OnSmpAnswer(const mad::Event& event, const mad::MadReceived& answer) {
    const fabric::PortRef port{event.node, answer.port};
    watch.OnSmpAnswer(port, event.time);
    const reference::SubnetWatch::Sm* sm = watch.FindAwake(port);
    if (sm == nullptr || sm->channel != answer.mad.tid().value() >> 32) return;
    smp_answers.NoteActivity(port);
    audits.OnAnswer(event, port, *sm, answer.mad.attribute_id());
    const size_t outstanding =
        evidence.world.booted_host(port.node)->pending_sends(port.port, answer.mad.tid());
    // The SMPs of a job that it has given up are still outstanding for its kernel. Any sweep cuts
    // the writing of multicast tables short.
    const Time since = event.time - std::max(sm->orders->smp_timeout, sm->orders->long_smp_timeout);
    const bool may_have_cancelled = watch.last_upset() >= since || last_multicast_set >= since ||
                                    (sm->term_began != sm->started && sm->term_began >= since);
    window.Judge(outstanding <= static_cast<size_t>(sm->orders->smp_window), event,
                 "an SM has more SMPs outstanding than its window allows", may_have_cancelled);
  }

  // An SM ends its SMPs when its state changes, and may apply new options to their repeats.
  std::optional<uint64_t> TermAt(fabric::PortRef port) const {
    if (watch.FindAwake(port) == nullptr) return std::nullopt;
    return evidence.sms.Find(port)->term;
  }

  const Evidence& evidence;
  Verdicts& verdicts;
  reference::SubnetWatch watch;
  std::optional<Time> last_multicast_set;
  Rule port_settings{verdicts, "subnet_port_settings"};
  Rule p_keys{verdicts, "subnet_p_keys"};
  Rule lanes{verdicts, "subnet_lanes"};
  Rule stale_routes{verdicts, "subnet_no_stale_routes"};
  Rule route_shape{verdicts, "subnet_shortest_routes"};
  Rule fat_tree{verdicts, "subnet_fat_tree_routes"};
  Rule window{verdicts, "sm_keeps_to_window"};
  reference::TakeoverWatch takeovers{evidence, watch, verdicts};
  reference::LinkErrorWatch link_errors{evidence, watch, verdicts};
  reference::AuditPace audits{watch, verdicts};
  reference::Persistence persistence{watch, verdicts};
  reference::SweepTiming sweeps{evidence, watch, verdicts};
  reference::StandbyPolls polls{evidence, watch, verdicts};
  reference::SmpAnswers smp_answers{evidence, watch, verdicts};
  reference::RetryWatch smp_repeats{evidence, verdicts, "sm_repeats_smps",
                                    [this](fabric::PortRef port) { return TermAt(port); }};
  reference::RmppSenders transfers{evidence, watch, verdicts};
  reference::ReportCheck reports{evidence, watch, verdicts};
  reference::SaAnswers sa_answers{evidence, watch, transfers, reports, verdicts};
  reference::SaCalls sa_calls{evidence, watch, transfers, verdicts};
};

ManagementRules::ManagementRules(const Evidence& evidence, Verdicts& verdicts,
                                 std::function<reference::SmReport(fabric::PortRef)> report_of)
    : checkers_(std::make_unique<Checkers>(evidence, verdicts, std::move(report_of))) {}

ManagementRules::~ManagementRules() = default;

void ManagementRules::OnEvent(const mad::Event& event) {
  const auto* sent = std::get_if<mad::MadSent>(&event.body);
  const auto* received = std::get_if<mad::MadReceived>(&event.body);
  const mad::Mad* mad = mad::MadOf(event);
  Checkers& all = *checkers_;
  if (mad != nullptr && mad->mgmt_class() == mad::MgmtClass::kCm) return all.watch.OnEvent(event);
  if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    if (change->subject != mad::Subject::kSm && change->subject != mad::Subject::kPort &&
        change->subject != mad::Subject::kNode) {
      return;
    }
  } else if (mad == nullptr && !std::holds_alternative<mad::MadLost>(event.body) &&
             !std::holds_alternative<mad::MadFaulted>(event.body) &&
             !std::holds_alternative<mad::StatementRun>(event.body)) {
    return;
  }
  all.watch.OnEvent(event);
  all.sweeps.OnEvent(event);
  all.polls.OnEvent(event);
  all.takeovers.OnEvent(event);
  all.link_errors.OnEvent(event);
  all.smp_repeats.OnEvent(event);
  all.transfers.OnEvent(event);
  all.sa_calls.OnEvent(event);
  const bool is_forged = sent != nullptr && all.evidence.excuses.is_forging();
  if (is_forged) return;
  all.reports.OnEvent(event);
  if (received != nullptr) {
    if (mad->is_smp() && mad->is_response()) all.OnSmpAnswer(event, *received);
    if (mad->is_smp()) all.smp_answers.OnReceived(event, *received);
    all.sa_answers.OnReceived(event, *received);
  } else if (sent != nullptr) {
    if (mad->is_smp() && !mad->is_response()) all.OnSmpRequest(event, *sent);
    all.smp_answers.OnSent(event, *sent);
    all.sa_answers.OnSent(event, *sent);
  } else if (std::holds_alternative<mad::StatementRun>(event.body)) {
    all.sa_answers.JudgeMulticastTables();
  }
}

void ManagementRules::OnSmpAnswer(const mad::Event& event, const mad::MadReceived& answer) {
  checkers_->OnSmpAnswer(event, answer);
  if (checkers_->smp_repeats.size() > 0)
    checkers_->smp_repeats.OnAnswer({event.node, answer.port}, answer.mad);
}

void ManagementRules::OnRefusal(NodeId sender, const mad::MadSent& refused) {
  Checkers& all = *checkers_;
  const mad::Event event{
      .time = all.evidence.fabric().queue().now(), .node = sender, .body = refused};
  all.watch.OnRefusal(refused.mad);
  all.polls.OnRefusal(sender, refused);
  all.smp_repeats.OnRefusal({sender, refused.port}, refused.mad);
  all.transfers.OnRefusal(refused.mad);
  all.sa_calls.OnRefusal({sender, refused.port}, refused.mad);
  all.reports.OnRefusal(sender, refused);
  all.smp_answers.OnSent(event, refused);
  all.sa_answers.OnSent(event, refused);
}

void ManagementRules::EndStep() {
  checkers_->smp_answers.EndStep();
  checkers_->sa_answers.EndStep();
  checkers_->reports.EndStep();
  checkers_->transfers.EndStep();
  checkers_->sa_calls.EndStep();
}

void ManagementRules::JudgeSettled() {
  checkers_->watch.SettleAll();
  checkers_->sa_answers.JudgeMulticastTables();
}

void ManagementRules::WatchSaCall(fabric::PortRef port, absl::FunctionRef<void(OnOutcome)> ask) {
  reference::SaCalls& calls = checkers_->sa_calls;
  // No outcome comes inside the call, so the TID is known by then.
  const auto tid = std::make_shared<std::optional<Tid>>();
  calls.BeginAsking(port);
  ask([&calls, port, tid](const absl::StatusOr<mad::Message>& outcome) {
    if (*tid) calls.OnOutcome(port, **tid, outcome);
  });
  *tid = calls.EndAsking();
}

}  // namespace weft::scenarios
