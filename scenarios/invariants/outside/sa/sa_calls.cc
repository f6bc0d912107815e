#include "scenarios/invariants/outside/sa/sa_calls.h"

#include <chrono>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace weft::scenarios::reference {
namespace {

using mad::kRmpp;

constexpr RetryWatch::Terms kQueryTerms{std::chrono::milliseconds(400),
                                        std::chrono::milliseconds(400), 11};
constexpr Duration kLongestTransfer = std::chrono::seconds(40);
constexpr Duration kLingering = std::chrono::seconds(10);
constexpr uint32_t kReceiveWindow = 64;
// The sender of a table repairs so many losses in a row.
constexpr int kBearableDrops = 3;

}  // namespace

SaCalls::SaCalls(const Evidence& evidence, const SubnetWatch& watch, const RmppSenders& transfers,
                 Verdicts& verdicts)
    : evidence_(evidence),
      watch_(watch),
      transfers_(transfers),
      outcomes_(verdicts, "sa_client_outcomes"),
      acknowledges_(verdicts, "rmpp_acknowledges"),
      // A client begins anew when its port gets another SM.
      repeats_(evidence, verdicts, "sa_client_repeats", [&watch](fabric::PortRef) {
        return watch.IsAtRest() ? std::optional(watch.revision()) : std::nullopt;
      }) {}

std::optional<Tid> SaCalls::EndAsking() {
  asking_.reset();
  return std::exchange(asked_, std::nullopt);
}

bool SaCalls::IsOdd(NodeId node, const Call& call) const {
  return !call.began_at_rest || call.revision != watch_.revision() ||
         transfers_.last_oddity() >= call.began || evidence_.world.paused(node);
}

void SaCalls::OnEvent(const mad::Event& event) {
  if (calls_.empty() && !asking_ && repeats_.size() == 0) return;
  repeats_.OnEvent(event);
  if (event.time > next_look_) JudgeOverdue(event.time);
  if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) {
    if (sent->mad.mgmt_class() == mad::MgmtClass::kSubnAdm) OnSent(event, *sent);
  } else if (const auto* received = std::get_if<mad::MadReceived>(&event.body)) {
    if (received->mad.mgmt_class() == mad::MgmtClass::kSubnAdm) OnReceived(event, *received);
  } else if (const auto* fault = std::get_if<mad::MadFaulted>(&event.body)) {
    if (fault->sent != last_sent_.first || !last_sent_.second) return;
    Call& call = calls_.at(*last_sent_.second);
    call.drops += fault->kind == mad::MadFaulted::Kind::kDropped ? 1 : 0;
    call.was_delayed |= fault->kind == mad::MadFaulted::Kind::kDelayed;
  } else if (const auto* lost = std::get_if<mad::MadLost>(&event.body)) {
    if (absl::StartsWith(lost->reason, "corrupted")) last_corruption_ = event.time;
  }
}

// A response belongs to a call of the port that it goes to.
SaCalls::Key SaCalls::KeyOf(const mad::Event& event, const mad::MadSent& sent) const {
  const fabric::Fabric& fabric = evidence_.fabric();
  if (sent.mad.is_response() && sent.destination) {
    const fabric::NodeSpec& node = fabric.topology().node(*sent.destination);
    for (int number = 0; number <= (node.is_switch() ? 0 : node.port_count()); ++number) {
      const fabric::PortRef port{*sent.destination, static_cast<PortNumber>(number)};
      if (fabric.port(port).Holds(sent.to.lid)) return {port, sent.mad.tid()};
    }
  }
  return {{event.node, sent.port}, sent.mad.tid()};
}

void SaCalls::OnSent(const mad::Event& event, const mad::MadSent& sent) {
  const mad::Mad& mad = sent.mad;
  const Key key = KeyOf(event, sent);
  if (asking_ == fabric::PortRef{event.node, sent.port} && !mad.is_rmpp()) {
    asked_ = mad.tid();
    calls_[key] = {event.time, watch_.revision(), watch_.IsAtRest()};
    repeats_.Begin(event, sent, kQueryTerms);
  } else if (!mad.is_response() && !mad.is_rmpp() && !evidence_.excuses.is_forging()) {
    repeats_.OnRepeat(event, sent);
  }
  const auto found = calls_.find(key);
  last_sent_ = {event.id, found != calls_.end() ? std::optional(key) : std::nullopt};
  if (found == calls_.end() || mad.is_response() || !mad.is_rmpp() ||
      mad.Get(kRmpp.type) != mad::RmppType::kAck || IsOdd(event.node, found->second)) {
    return;
  }
  if (owed_ack_ && owed_ack_->first == key) owed_ack_.reset();
  const uint32_t window_last = mad.Get(kRmpp.new_window_last);
  const uint32_t number = mad.Get(kRmpp.segment_number);
  acknowledges_.Judge(window_last >= number && window_last <= number + kReceiveWindow &&
                          window_last % kReceiveWindow == 1,
                      event, "an RMPP receiver's window is not one of 64 segments");
}

void SaCalls::OnReceived(const mad::Event& event, const mad::MadReceived& received) {
  const mad::Mad& mad = received.mad;
  const auto found = calls_.find({{event.node, received.port}, mad.tid()});
  if (found == calls_.end() || !mad.is_response()) return;
  Call& call = found->second;
  const bool is_segment = mad.is_rmpp() && mad.Get(kRmpp.type) == mad::RmppType::kData;
  if (!call.answer && (!mad.is_rmpp() || (is_segment && mad.Get(kRmpp.first)))) {
    call.answer = mad;
    call.answered = event.time;
  }
  if (is_segment && call.ended && event.time < *call.ended + kLingering &&
      !IsOdd(event.node, call)) {
    owed_ack_ = {found->first, event.id};
  }
}

void SaCalls::EndStep() {
  if (!owed_ack_) return;
  acknowledges_.Break("a segment of a table that has just come whole is not acknowledged again",
                      std::exchange(owed_ack_, std::nullopt)->second);
}

void SaCalls::OnOutcome(fabric::PortRef port, Tid tid,
                        const absl::StatusOr<mad::Message>& outcome) {
  const auto found = calls_.find({port, tid});
  if (found == calls_.end()) return;
  Call& call = found->second;
  const std::string problem = OutcomeProblem(call, tid, outcome);
  if (problem.empty()) {
    outcomes_.Pass();
  } else if (IsOdd(port.node, call)) {
    outcomes_.Excuse();
  } else {
    outcomes_.Break(absl::StrCat("a query to the SA ", problem));
  }
  if (outcome.ok() && outcome->mad.is_rmpp()) {
    call.ended = evidence_.fabric().queue().now();
  } else {
    calls_.erase(found);
  }
}

std::string SaCalls::OutcomeProblem(const Call& call, Tid tid,
                                    const absl::StatusOr<mad::Message>& outcome) const {
  const Time now = evidence_.fabric().queue().now();
  const std::string told = outcome.ok() ? "success" : outcome.status().ToString();
  if (!call.answer) {
    const bool is_right = absl::IsDeadlineExceeded(outcome.status()) &&
                          now == call.began + kQueryTerms.attempts * kQueryTerms.longest_wait;
    return is_right ? ""
                    : absl::StrCat("that has had no answer ends after ",
                                   FormatDuration(now - call.began), " with ", told);
  }
  if (!call.answer->is_rmpp()) {
    const uint16_t status = call.answer->status();
    const bool is_right = status == UMAD_STATUS_SUCCESS
                              ? outcome.ok() && outcome->mad == *call.answer
                          : status == mad::SaStatus(UMAD_SA_STATUS_NO_RECORDS)
                              ? absl::IsNotFound(outcome.status())
                              : absl::IsFailedPrecondition(outcome.status());
    return is_right && now == call.answered ? ""
                                            : "does not end as its answer says, but with " + told;
  }
  if (outcome.ok()) {
    // A repeated request begins another transfer if its table has become empty, or is so no more.
    // The first segment to arrive says which of the two counts.
    const std::vector<uint8_t>* sent = transfers_.DataOf(tid);
    const bool is_right = call.answer->Get(mad::kSa.attribute_offset) == 0
                              ? outcome->rmpp_data.empty()
                              : sent == nullptr || sent->empty() || *sent == outcome->rmpp_data;
    return is_right ? "" : "gets another table than was sent";
  }
  const bool has_cause =
      call.drops > kBearableDrops || call.was_delayed || last_corruption_ >= call.began;
  return has_cause && absl::IsAborted(outcome.status()) ? "" : "for a table ends with " + told;
}

void SaCalls::JudgeOverdue(Time now) {
  next_look_ = now + std::chrono::seconds(1);
  last_sent_.second.reset();
  std::erase_if(calls_, [&](const auto& entry) {
    const Call& call = entry.second;
    if (call.ended) return now > *call.ended + kLingering;
    const Time deadline = call.answer
                              ? call.answered + kLongestTransfer
                              : call.began + kQueryTerms.attempts * kQueryTerms.longest_wait;
    if (now <= deadline) return false;
    if (!IsOdd(entry.first.first.node, call))
      outcomes_.Break("a query to the SA does not end in time");
    return true;
  });
}

}  // namespace weft::scenarios::reference
