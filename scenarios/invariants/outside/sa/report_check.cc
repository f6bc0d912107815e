#include "scenarios/invariants/outside/sa/report_check.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_format.h"

namespace weft::scenarios::reference {
namespace {

// With so many Reports unanswered, an SA may hold the next ones back.
constexpr size_t kReportWindow = 16;

ModelReport ReportIn(const mad::Event& event) {
  const auto& sent = std::get<mad::MadSent>(event.body);
  return {sent.to.lid, sent.mad.payload<mad::Notice>()};
}

bool IsSameReport(const ModelReport& a, const ModelReport& b) {
  return a.to == b.to && a.notice == b.notice;
}

}  // namespace

ReportCheck::ReportCheck(const Evidence& evidence, const SubnetWatch& watch, Verdicts& verdicts)
    : watch_(watch),
      reports_(verdicts, "sa_reports"),
      // An SA gives up the Reports of a port that has left, which it finds in a sweep.
      repeats_(evidence, verdicts, "sa_repeats_reports", [&watch](fabric::PortRef port) {
        const SubnetWatch::Sm* sm = watch.Find(port);
        return sm != nullptr && sm->settled != nullptr ? std::optional(watch.revision())
                                                       : std::nullopt;
      }) {}

void ReportCheck::OnEvent(const mad::Event& event) {
  repeats_.OnEvent(event);
  const auto* sent = std::get_if<mad::MadSent>(&event.body);
  if (sent == nullptr || sent->mad.method() != mad::Method::kReport ||
      sent->mad.mgmt_class() != mad::MgmtClass::kSubnAdm ||
      watch_.Find({event.node, sent->port}) == nullptr || repeats_.OnRepeat(event, *sent)) {
    return;
  }
  new_in_step_.push_back(event);
}

void ReportCheck::OnRefusal(NodeId sender, const mad::MadSent& refused) {
  if (refused.mad.method() != mad::Method::kReport) return;
  repeats_.OnRefusal({sender, refused.port}, refused.mad);
  was_refused_in_step_ = senders_[{sender, refused.port}].may_have_queued = true;
}

void ReportCheck::ExpectNow(const SettledSubnet& subnet, mad::EventId cause,
                            std::vector<ModelReport> reports) {
  if (repeats_.outstanding(subnet.master) + reports.size() > kReportWindow) return;
  expected_ = {subnet.master, cause, std::move(reports), subnet.may_be_damaged};
}

void ReportCheck::EndStep() {
  const bool was_refused = std::exchange(was_refused_in_step_, false);
  if (!expected_ && new_in_step_.empty()) return;
  std::vector<ModelReport> all;
  for (const mad::Event& event : std::exchange(new_in_step_, {})) {
    const auto& sent = std::get<mad::MadSent>(event.body);
    const ModelReport& report = all.emplace_back(ReportIn(event));
    RetryWatch::Terms terms{std::chrono::milliseconds(200), std::chrono::seconds(5), 4};
    if (expected_ && !expected_->is_excused) {
      std::vector<Duration> timeouts;
      for (const ModelReport& due : expected_->reports) {
        if (IsSameReport(due, report)) timeouts.push_back(due.timeout);
      }
      if (!timeouts.empty()) terms = {std::ranges::min(timeouts), std::ranges::max(timeouts), 4};
    }
    repeats_.Begin(event, sent, terms);

    const fabric::PortRef sa{event.node, sent.port};
    Sender& sender = senders_[sa];
    // Counting takes time, and a few more or less make no difference.
    sender.may_have_queued |= repeats_.size() >= kReportWindow;
    const uint16_t trap = report.notice.Get(mad::kNotice.trap_number);
    const bool is_about_port =
        trap == UMAD_SM_GID_IN_SERVICE_TRAP || trap == UMAD_SM_GID_OUT_OF_SERVICE_TRAP;
    if (is_about_port && !expected_ && !sender.may_have_queued)
      sender.port_notices.push_back(report);
  }
  if (const std::optional<Expectation> expected = std::exchange(expected_, std::nullopt)) {
    Compare(expected->reports, all, expected->cause, expected->is_excused || was_refused);
  }
}

void ReportCheck::JudgePortNotices(const SettledSubnet& subnet,
                                   std::optional<std::vector<ModelReport>> due) {
  const Sender sender =
      std::exchange(senders_[subnet.master], {.may_have_queued = repeats_.size() >= kReportWindow});
  if (!due || sender.may_have_queued) return;
  Compare(*std::move(due), sender.port_notices, {}, subnet.may_be_damaged);
}

void ReportCheck::Compare(std::vector<ModelReport> due, const std::vector<ModelReport>& sent,
                          mad::EventId cause, bool is_excused) {
  const auto fail = [&](const ModelReport& report, absl::string_view what) {
    if (is_excused) return reports_.Excuse();
    reports_.Break(absl::StrFormat("LID %d %s trap %d", report.to.value(), what,
                                   report.notice.Get(mad::kNotice.trap_number)),
                   cause);
  };
  for (const ModelReport& report : sent) {
    const auto same = std::ranges::find_if(
        due, [&](const ModelReport& other) { return IsSameReport(report, other); });
    if (same == due.end()) return fail(report, "is sent an untrue or unwanted Report of");
    due.erase(same);
  }
  due.empty() ? reports_.Pass() : fail(due.front(), "is not sent its Report of");
}

}  // namespace weft::scenarios::reference
