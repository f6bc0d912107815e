#include "traces/text/event_formatter.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mad/support/text.h"
#include "mad/wire/catalog.h"

namespace weft::traces {

// What each kind of event says. Its text may still hold any bytes.
class EventFormatter::Describer {
 public:
  Describer(const EventFormatter& names, const mad::Event& event, mad::Detail detail)
      : names_(names), id_(event.id), node_(event.node), time_(event.time), detail_(detail) {}

  std::string operator()(const mad::MadSent& sent) const { return Describe(sent.mad, detail_); }

  std::string operator()(const mad::MadReceived& received) const {
    return "receives " + Describe(received.mad, detail_);
  }

  std::string operator()(const mad::MadLost& lost) const {
    return absl::StrCat("lost: ", SentType(lost.sent), " (", lost.reason, ")");
  }

  std::string operator()(const mad::MadFaulted& fault) const {
    const std::string start = absl::StrCat("fault: ", SentType(fault.sent), " is ");
    switch (fault.kind) {
      case mad::MadFaulted::Kind::kDropped:
        return start + "dropped";
      case mad::MadFaulted::Kind::kDuplicated:
        return start + "duplicated";
      case mad::MadFaulted::Kind::kDelayed:
        return start + "delayed by " + FormatDuration(fault.delay);
      case mad::MadFaulted::Kind::kRewritten:
        break;
    }
    return start + "rewritten";
  }

  std::string operator()(const mad::StateChanged& change) const {
    std::string text = Name(change.subject, change.number) + ": ";
    if (change.from.empty()) {
      absl::StrAppend(&text, "new, ", change.to);
    } else {
      absl::StrAppend(&text, change.from, " -> ", change.to);
    }
    if (!change.trigger.empty()) absl::StrAppend(&text, " (", change.trigger, ")");
    return text;
  }

  std::string operator()(const mad::Raised& raised) const {
    std::string text = absl::StrCat(Name(raised.subject, raised.number), ": event ", raised.kind);
    if (raised.code == 0) return text;
    if (raised.kind == "CONNECT_REQUEST") {  // Its code is the new ID.
      return absl::StrCat(text, " as=", Name(mad::Subject::kCmId, raised.code));
    }
    return absl::StrCat(text, raised.kind == "REJECTED" ? " reason=" : " status=", raised.code);
  }

  std::string operator()(const mad::Named& named) const {
    return absl::StrCat(Unnamed(named.subject, named.number), " is called ", named.name);
  }

  std::string operator()(const mad::StaleConnection& stale) const {
    const std::string identifier =
        stale.identifier == mad::StaleConnection::Identifier::kQpn
            ? absl::StrFormat("QPN %#x", stale.remote_qpn.value())
            : absl::StrFormat("comm ID %#x", stale.remote_comm_id.value());
    return absl::StrFormat(
        "stale connection: the %s brings back %s of CA %s, which %s still holds in %s, with %s of "
        "timewait %s",
        stale.message, identifier, FormatGuid(stale.remote_ca_guid),
        Name(mad::Subject::kCmId, stale.old_id.value()), stale.old_state,
        FormatRoughly(stale.timewait_left), stale.old_state == "TIMEWAIT" ? "left" : "to come");
  }

  std::string operator()(const mad::TimerFired& timer) const {
    return absl::StrCat("timer: ", timer.name);
  }

  std::string operator()(const mad::Logged& log) const {
    const char* severity = log.severity == mad::Severity::kError     ? " error"
                           : log.severity == mad::Severity::kWarning ? " warning"
                                                                     : "";
    return absl::StrCat(log.component, severity, ": ", log.text);
  }

  std::string operator()(const mad::StatementRun& statement) const { return statement.text; }

  std::string operator()(const mad::DataLost& lost) const { return (*this)(*AsLogLine(lost)); }

  std::string operator()(const mad::DataDelayed& delayed) const {
    return (*this)(*AsLogLine(delayed));
  }

  std::string operator()(const mad::Waiting& waiting) const {
    std::string text = Name(waiting.subject, waiting.number) + ": ";
    if (waiting.outcome.empty()) return text + "waits no more";
    if (!waiting.attempts.empty()) {
      absl::StrAppend(&text, "has missed ", waiting.missed, " of ", waiting.limit, " ",
                      waiting.attempts, "; ");
    }
    if (waiting.next_attempt > Duration::zero()) {
      absl::StrAppend(&text, "tries again at ", FormatTime(time_ + waiting.next_attempt), "; ");
    }
    absl::StrAppend(&text, waiting.attempts.empty() ? "will " : "would ", waiting.outcome, " at ",
                    FormatTime(time_ + waiting.left));
    return text;
  }

  static std::string Unnamed(mad::Subject subject, uint64_t number) {
    switch (subject) {
      case mad::Subject::kCmId:
        return absl::StrFormat("ID %#x", number);
      case mad::Subject::kAltPath:
        return absl::StrFormat("alternate path of ID %#x", number);
      case mad::Subject::kSm:
        return "SM";
      case mad::Subject::kSweep:
        return "sweep";
      case mad::Subject::kPort:
        return absl::StrCat("port ", number);
      case mad::Subject::kQp:
        return absl::StrFormat("QP %#x", number);
      case mad::Subject::kNode:
        break;
    }
    return "node";
  }

 private:
  std::string Name(mad::Subject subject, uint64_t number) const {
    std::string name = names_.SubjectName(node_, subject, number);
    const auto births = names_.qp_births_.find({node_, number});
    if (subject != mad::Subject::kQp || births == names_.qp_births_.end()) return name;
    // A QPN that is used again is another QP.
    const auto use = std::ranges::upper_bound(births->second, id_) - births->second.begin();
    return use > 1 ? absl::StrCat(name, "#", use) : name;
  }

  std::string SentType(mad::EventId sent) const {
    const mad::Mad* mad = names_.recent_.Find(sent);
    return mad == nullptr ? "an earlier MAD" : "the " + mad::MadType::Of(*mad).name();
  }

  const EventFormatter& names_;
  mad::EventId id_;
  NodeId node_;
  Time time_;
  mad::Detail detail_;
};

EventFormatter::EventFormatter(std::vector<std::string> node_names)
    : node_names_(std::move(node_names)) {}

void EventFormatter::OnEvent(const mad::Event& event) {
  if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) recent_.Add(event.id, sent->mad);
  if (const auto* change = std::get_if<mad::StateChanged>(&event.body);
      change != nullptr && change->subject == mad::Subject::kQp &&
      (change->from.empty() || change->to == "RESET")) {
    qp_births_[{event.node, change->number}].push_back(event.id);
  }
  if (const auto* named = std::get_if<mad::Named>(&event.body)) {
    subject_names_[{event.node, named->subject, named->number}] = Printable(named->name);
  }
}

std::string EventFormatter::Line(const mad::Event& event, mad::Detail detail) const {
  return absl::StrCat(FormatTime(event.time), " ", Where(event), " ", What(event, detail));
}

std::string EventFormatter::Where(const mad::Event& event) const {
  if (const auto* statement = std::get_if<mad::StatementRun>(&event.body)) {
    return absl::StrCat("line ", statement->line);
  }
  const auto* sent = std::get_if<mad::MadSent>(&event.body);
  if (sent == nullptr) return NodeName(event.node);
  const std::string sender = NodeName(event.node) + " > ";
  if (sent->destination.has_value()) return sender + NodeName(*sent->destination);
  return sent->to.lid == kPermissiveLid ? sender + "?"
                                        : absl::StrCat(sender, "LID ", sent->to.lid.value());
}

std::string EventFormatter::What(const mad::Event& event, mad::Detail detail) const {
  return Printable(std::visit(Describer(*this, event, detail), event.body));
}

std::string EventFormatter::NodeName(NodeId node) const {
  if (node == mad::kNoNode) return "-";
  if (node.value() >= node_names_.size()) return absl::StrCat("node", node.value());
  return QuotedIfNeeded(node_names_[node.value()]);
}

std::string EventFormatter::SubjectName(NodeId node, mad::Subject subject, uint64_t number) const {
  const bool lap = subject == mad::Subject::kAltPath;
  const auto name = subject_names_.find({node, lap ? mad::Subject::kCmId : subject, number});
  if (name == subject_names_.end()) return Describer::Unnamed(subject, number);
  return lap ? "alternate path of " + name->second : name->second;
}

}  // namespace weft::traces
