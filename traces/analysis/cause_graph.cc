#include "traces/analysis/cause_graph.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "traces/routine.h"

namespace weft::traces {
namespace {

using Kind = CauseGraph::Kind;

constexpr size_t kLongestInstant = 4096;
// A step, or a question and its answer, is followed back over no more events than this.
constexpr int kLongestWalk = 24;
constexpr size_t kMostChainLines = 24;

// What sets one kind of event apart in the graph.
struct Classifier {
  void operator()(const mad::MadSent& sent) const {
    Set(Kind::kSent, IsRoutine(sent.mad));
    entry.destination = sent.destination.value_or(mad::kNoNode);
  }
  void operator()(const mad::MadReceived& received) const {
    Set(Kind::kReceived, IsRoutine(received.mad) || received.sent != mad::EventId());
    entry.sent = received.sent;
  }
  void operator()(const mad::MadLost& lost) const { SetMishap(lost.sent); }
  void operator()(const mad::MadFaulted& fault) const { SetMishap(fault.sent); }
  void operator()(const mad::StateChanged& change) const {
    const bool port_rises = change.subject == mad::Subject::kPort && change.to != "DOWN";
    Set(Kind::kState, IsRoutine(change) || port_rises);
  }
  void operator()(const mad::Raised& /*raised*/) const { Set(Kind::kRaised, false); }
  void operator()(const mad::Named& /*named*/) const { Set(Kind::kName, true); }
  void operator()(const mad::StaleConnection& /*stale*/) const { Set(Kind::kRaised, false); }
  void operator()(const mad::TimerFired& timer) const {
    Set(Kind::kTimer, timer.name == "light sweep" || timer.name == "SMInfo poll");
  }
  void operator()(const mad::Logged& log) const {
    Set(log.component == "data" ? Kind::kMishap : Kind::kLog,
        log.severity == mad::Severity::kDebug);
  }
  void operator()(const mad::StatementRun& statement) const {
    Set(Kind::kStatement, IsRoutine(statement));
  }
  void operator()(const mad::DataLost& /*lost*/) const { Set(Kind::kMishap, false); }
  void operator()(const mad::DataDelayed& /*delayed*/) const { Set(Kind::kMishap, false); }
  void operator()(const mad::Waiting& waiting) const { Set(Kind::kTimer, IsRoutine(waiting)); }

  void Set(Kind kind, bool is_routine) const {
    entry.kind = kind;
    entry.is_routine = is_routine;
  }
  void SetMishap(mad::EventId sent) const {
    Set(Kind::kMishap, false);
    entry.sent = sent;
  }

  CauseGraph::Entry& entry;
};

bool IsTrouble(const mad::Event& event, const RecentMads& recent) {
  if (const auto* lost = std::get_if<mad::MadLost>(&event.body)) {
    const mad::Mad* mad = recent.Find(lost->sent);
    const bool is_for_script =
        lost->reason == "no receiver" && mad != nullptr && mad->mgmt_class() == mad::MgmtClass::kCm;
    return !is_for_script && lost->reason != "no pending send" && lost->reason != "no such trap";
  }
  if (const auto* raised = std::get_if<mad::Raised>(&event.body)) {
    return raised->kind == "UNREACHABLE" || raised->kind == "REJECTED" ||
           absl::StrContains(raised->kind, "ERR");
  }
  if (const auto* log = std::get_if<mad::Logged>(&event.body)) {
    return log->severity >= mad::Severity::kWarning || log->component == "data";
  }
  return std::holds_alternative<mad::MadFaulted>(event.body) ||
         std::holds_alternative<mad::DataLost>(event.body) ||
         std::holds_alternative<mad::DataDelayed>(event.body) ||
         std::holds_alternative<mad::StaleConnection>(event.body);
}

absl::string_view SecondWordOf(absl::string_view text) {
  text.remove_prefix(std::min(text.find(' '), text.size() - 1) + 1);
  return text.substr(0, text.find(' '));
}

// One line of a chain, which stands for `count` events that read the same.
struct ChainLine {
  const CauseGraph::Entry* first;
  Time last_time;
  int count = 1;
  bool is_essential = false;
};

std::vector<std::string> FormatChain(std::vector<ChainLine> lines) {
  size_t excess = lines.size() - std::min(lines.size(), kMostChainLines);
  const size_t left_out = excess;
  for (const bool spares_essentials : {true, false}) {
    std::erase_if(lines, [&](const ChainLine& line) {
      if (excess == 0 || (spares_essentials && line.is_essential)) return false;
      --excess;
      return true;
    });
  }
  size_t width = 0;
  for (const ChainLine& line : lines) width = std::max(width, line.first->where.size());
  std::vector<std::string> text;
  if (left_out > 0) text.push_back(absl::StrCat("(", left_out, " lesser steps are left out)"));
  for (const ChainLine& line : lines) {
    text.push_back(absl::StrFormat("%11s  %-*s  %s", FormatTime(line.first->time), width,
                                   line.first->where, line.first->what));
    if (line.count == 1) continue;
    absl::StrAppend(&text.back(), "  (", line.count, " times, until ", FormatTime(line.last_time),
                    ")");
  }
  return text;
}

}  // namespace

void CauseGraph::OnEvent(const mad::Event& event) {
  if (!held_.empty() && (event.time != held_.back().time || held_.size() == kLongestInstant)) {
    TakeHeld();
  }
  formatter_.OnEvent(event);
  held_.push_back(event);
  if (IsTrouble(event, formatter_.recent_mads())) last_trouble_ = event.id;
}

const std::deque<CauseGraph::Entry>& CauseGraph::entries() {
  TakeHeld();
  return entries_;
}

void CauseGraph::TakeHeld() {
  for (const mad::Event& event : held_) Add(event);
  held_.clear();
}

void CauseGraph::Add(const mad::Event& event) {
  // A damaged trace may point forwards, which could close a loop.
  if (!entries_.empty() && event.id <= entries_.back().id) return;
  const auto earlier = [&](mad::EventId id) { return id < event.id ? id : mad::EventId(); };
  Entry entry{
      .id = event.id, .cause = earlier(event.cause), .time = event.time, .node = event.node};
  std::visit(Classifier{entry}, event.body);
  if (entry.kind != Kind::kReceived || entry.sent == mad::EventId()) {
    entry.where = formatter_.Where(event);
    entry.what = formatter_.What(event);
  }
  if (earlier(event.condition) != mad::EventId()) entry.grounds.push_back(event.condition);
  if (const auto* stale = std::get_if<mad::StaleConnection>(&event.body)) {
    entry.grounds.push_back(last_change_of_id_[{event.node, stale->old_id.value()}]);
  } else if (const auto* change = std::get_if<mad::StateChanged>(&event.body);
             change != nullptr && change->subject == mad::Subject::kCmId) {
    last_change_of_id_[{event.node, change->number}] = event.id;
  }
  if (entry.kind == Kind::kMishap) {
    NoteMishap(entry);
  } else if (entry.kind != Kind::kReceived) {
    AddMishapsOfWait(entry);
  }
  if (entries_.size() == capacity_) {
    mishaps_after_.erase(entries_.front().id);
    entries_.pop_front();
  }
  entries_.push_back(std::move(entry));
}

const CauseGraph::Entry* CauseGraph::Find(mad::EventId id) const {
  const auto found = std::ranges::lower_bound(entries_, id, {}, &Entry::id);
  return found != entries_.end() && found->id == id ? &*found : nullptr;
}

void CauseGraph::NoteMishap(const Entry& mishap) {
  const Entry* entry = Find(mishap.cause);
  int arrivals = 0;
  for (int steps = 0; entry != nullptr && steps < kLongestWalk; ++steps) {
    // The MAD itself may have arrived, and before it the question that it answers.
    if (entry->kind == Kind::kReceived && entry->sent != mishap.sent && ++arrivals > 1) return;
    mishaps_after_[entry->id].push_back(mishap.id);
    if (entry->kind == Kind::kTimer) return;
    entry = Find(entry->cause);
  }
}

void CauseGraph::AddMishapsOfWait(Entry& entry) const {
  const Entry* start = mishaps_after_.empty() ? nullptr : Find(entry.cause);
  if (start == nullptr || start->time == entry.time || start->kind == Kind::kReceived) return;
  // The wait may have begun a few events after the sending.
  const Entry* step = start;
  for (int steps = 0; step != nullptr && step->time == start->time && steps < kLongestWalk;
       ++steps) {
    if (const auto found = mishaps_after_.find(step->id); found != mishaps_after_.end()) {
      entry.grounds.insert(entry.grounds.end(), found->second.begin(), found->second.end());
      return;
    }
    if (step->kind == Kind::kSent) return;
    step = Find(step->cause);
  }
}

std::vector<std::string> CauseGraph::Explain(mad::EventId event) { return ExplainAll({event}); }

std::vector<std::string> CauseGraph::ExplainFailure(mad::EventId blamed) {
  TakeHeld();
  const Entry* entry = Find(blamed);
  if (entry != nullptr && entry->kind != Kind::kStatement) return Explain(blamed);
  std::vector<mad::EventId> events = {blamed, last_trouble_};
  // A call has no cause but its line, so the calls on the same ID or node stand in for one.
  for (const Entry& earlier : entries_) {
    if (entry != nullptr && earlier.id < blamed && earlier.kind == Kind::kStatement &&
        SecondWordOf(earlier.what) == SecondWordOf(entry->what)) {
      events.push_back(earlier.id);
    }
  }
  return ExplainAll(events);
}

std::vector<std::string> CauseGraph::ExplainAll(const std::vector<mad::EventId>& events) {
  TakeHeld();
  // Whether each ancestor is shown whatever its kind. Parents are older, so one pass finds all.
  std::map<mad::EventId, bool, std::greater<>> ancestors;
  for (const mad::EventId event : events) ancestors[event] = true;
  std::vector<std::pair<const Entry*, bool>> shown;
  for (const auto& [id, is_ground] : ancestors) {
    const Entry* entry = Find(id);
    if (entry == nullptr) continue;
    ancestors.try_emplace(entry->cause, false);
    for (const mad::EventId ground : entry->grounds) ancestors[ground] = true;
    if (entry->sent < id && (is_ground || entry->kind == Kind::kMishap))
      ancestors[entry->sent] = true;
    if ((is_ground || !entry->is_routine) && !entry->what.empty())
      shown.emplace_back(entry, is_ground);
  }

  std::vector<ChainLine> lines;
  std::map<std::pair<absl::string_view, absl::string_view>, size_t> by_text;
  for (size_t index = shown.size(); index-- > 0;) {
    const auto [entry, is_ground] = shown[index];
    const auto [known, is_new] = by_text.try_emplace({entry->where, entry->what}, lines.size());
    if (is_new || index == 0) {
      lines.push_back({entry, entry->time, 1, is_ground || entry->kind == Kind::kStatement});
    } else {
      lines[known->second].last_time = entry->time;
      ++lines[known->second].count;
    }
  }
  return FormatChain(std::move(lines));
}

std::string FormatWhy(const std::vector<std::string>& chain) {
  return chain.empty() ? "" : absl::StrCat("\n  why:\n  ", absl::StrJoin(chain, "\n  "));
}

}  // namespace weft::traces
