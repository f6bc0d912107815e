#include "traces/analysis/cause_graph.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "traces/routine.h"

namespace weft::traces {
namespace {

using Kind = CauseGraph::Kind;

constexpr size_t kLongestInstant = 4096;
// A step, or a question and its answer, is followed back over no more events than this.
constexpr int kLongestWalk = 24;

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
    const bool is_of_qp = change.subject == mad::Subject::kQp;
    // A node that loses power destroys all its QPs, one after the other.
    Set(Kind::kState, IsRoutine(change) || port_rises || (is_of_qp && change.to == "DESTROYED"));
    if (is_of_qp) entry.qpn = Qpn(change.number);
  }
  void operator()(const mad::Raised& raised) const {
    Set(Kind::kRaised, false);
    if (raised.subject == mad::Subject::kQp) entry.qpn = Qpn(raised.number);
  }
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
  void operator()(const mad::DataLost& lost) const { SetMishap(lost.packets); }
  void operator()(const mad::DataDelayed& delayed) const { SetMishap(delayed.packets); }
  void operator()(const mad::Waiting& waiting) const {
    Set(Kind::kWait, IsRoutine(waiting));
    if (waiting.subject == mad::Subject::kQp) entry.qpn = Qpn(waiting.number);
  }

  void Set(Kind kind, bool is_routine) const {
    entry.kind = kind;
    entry.is_routine = is_routine;
  }
  void SetMishap(mad::EventId sent) const {
    Set(Kind::kMishap, false);
    entry.sent = sent;
  }
  void SetMishap(const mad::DataPackets& packets) const {
    Set(Kind::kMishap, false);
    const bool is_response =
        packets.kind == "ACK" || packets.kind == "NAK" || packets.kind == "read response";
    entry.qpn = is_response ? packets.destination_qpn : packets.source_qpn;
  }

  CauseGraph::Entry& entry;
};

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
  entry.origin = entry.cause == mad::EventId() ? entry.id : OriginOf(entry.cause);
  const RecentMads& recent = formatter_.recent_mads();
  entry.is_trouble = IsTrouble(event, recent);
  Circumstances::Finding finding = circumstances_.OnEvent(event, recent);
  if (const auto* stale = std::get_if<mad::StaleConnection>(&event.body)) {
    // The peer's loss of power explains it only if the old connection is older than that.
    const mad::EventId old = suspects_.LastChangeOf(event.node, stale->old_id);
    std::erase_if(finding.grounds, [&](mad::EventId ground) {
      return ground < suspects_.BirthOf(event.node, stale->old_id);
    });
    finding.grounds.push_back(old);
  }
  suspects_.OnEvent(event, recent);
  for (const mad::EventId ground : finding.grounds) {
    if (earlier(ground) != mad::EventId()) entry.grounds.push_back(ground);
  }
  // A table's block is charged to the last sweep that wrote it, which may have been about another
  // LID.
  const auto shares_origin = [&](mad::EventId ground) {
    return OriginOf(ground) == OriginOf(event.condition);
  };
  if (earlier(event.condition) != mad::EventId() &&
      (!finding.outranks_condition || entry.grounds.empty() ||
       std::ranges::any_of(entry.grounds, shares_origin))) {
    entry.grounds.push_back(event.condition);
  }
  if (!finding.effect.empty()) {
    entry.where = formatter_.Where(event);
    entry.what = std::move(finding.effect);
  }
  if (entry.kind == Kind::kMishap || finding.is_held_up) {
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

mad::EventId CauseGraph::OriginOf(mad::EventId id) const {
  const Entry* entry = Find(id);
  return entry != nullptr ? entry->origin : id;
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

Chain CauseGraph::ChainTo(mad::EventId event) {
  TakeHeld();
  return Shorten(AncestorsOf({event}));
}

Chain CauseGraph::ChainOfFailure(mad::EventId blamed, uint32_t line) {
  TakeHeld();
  const Entry* failed = Find(blamed);
  if (failed != nullptr && failed->kind != Kind::kStatement) return ChainTo(blamed);
  if (failed == nullptr) failed = StatementOf(line);
  if (failed == nullptr) return ChainOfLastTrouble();

  Suspects::List suspects = suspects_.For(StatementWords(failed->what));
  for (const mad::EventId call : suspects.calls) {
    if (suspects.has_trouble && suspects.waits.empty()) break;
    suspects.events.push_back(LastTroubleAfter(call));
    suspects.has_trouble |= suspects.events.back() != mad::EventId();
  }
  // An ID that waits, with nothing lost, is not waiting because of some other trouble.
  if (!suspects.has_trouble && !suspects.is_explained_by_wait)
    suspects.events.push_back(last_trouble_);
  suspects.events.push_back(failed->id);
  std::ranges::sort(suspects.waits, {},
                    [](const Suspects::Wait& wait) { return std::pair(wait.due, wait.event); });
  std::set<mad::EventId> waits;
  Chain not_due;
  for (const Suspects::Wait& wait : suspects.waits) {
    const Entry* entry = Find(wait.event);
    if (entry == nullptr || !waits.insert(wait.event).second) continue;
    suspects.events.push_back(wait.event);
    not_due.push_back({wait.event, wait.due, entry->where, "not yet due: " + entry->what,
                       ChainLine::Weight::kEssential});
  }
  Chain chain = AncestorsOf(suspects.events);
  std::erase_if(chain, [&](const ChainLine& step) { return waits.contains(step.event); });
  chain.insert(chain.end(), not_due.begin(), not_due.end());
  return Shorten(std::move(chain));
}

const CauseGraph::Entry* CauseGraph::StatementOf(uint32_t line) const {
  const std::string where = absl::StrCat("line ", line);
  const Entry* last = nullptr;
  for (size_t index = entries_.size(); index-- > 0;) {
    const Entry& entry = entries_[index];
    if (entry.kind != Kind::kStatement) continue;
    // What fails after the last line is charged to that line, and is about none.
    if (last == nullptr && entry.where == "line 0") return nullptr;
    if (line == 0 || entry.where == where) return &entry;
    last = &entry;
  }
  return nullptr;
}

// Among all that has followed from the statement `call`; 0 if nothing went wrong.
mad::EventId CauseGraph::LastTroubleAfter(mad::EventId call) const {
  std::set<mad::EventId> effects = {call};
  mad::EventId last;
  for (auto entry = std::ranges::upper_bound(entries_, call, {}, &Entry::id);
       entry != entries_.end(); ++entry) {
    if (!effects.contains(entry->cause)) continue;
    effects.insert(effects.end(), entry->id);
    if (entry->is_trouble) last = entry->id;
  }
  return last;
}

// traces/page/details.js does the same for the event that is chosen on a page.
Chain CauseGraph::AncestorsOf(const std::vector<mad::EventId>& events) const {
  using Weight = ChainLine::Weight;
  // Whether each ancestor is shown whatever its kind. Parents are older, so one pass finds all.
  std::map<mad::EventId, bool, std::greater<>> ancestors;
  std::set<Qpn> qps;
  for (const mad::EventId event : events) {
    ancestors[event] = true;
    if (const Entry* entry = Find(event); entry != nullptr && entry->qpn != Qpn())
      qps.insert(entry->qpn);
  }
  Chain chain;
  for (const auto& [id, is_ground] : ancestors) {
    const Entry* entry = Find(id);
    if (entry == nullptr) continue;
    ancestors.try_emplace(entry->cause, false);
    // Work that one line posts on many QPs has one cause, but each QP's losses are its own.
    const bool is_mishap = entry->kind == Kind::kMishap;
    if (is_mishap && entry->qpn != Qpn() && !qps.empty() && !qps.contains(entry->qpn)) continue;
    for (const mad::EventId ground : entry->grounds) ancestors[ground] = true;
    if (entry->sent < id && (is_ground || is_mishap)) ancestors[entry->sent] = true;
    if ((!is_ground && entry->is_routine) || entry->what.empty()) continue;
    const bool is_essential = entry->kind == Kind::kStatement ||
                              std::ranges::count(events, id) > 0 ||
                              (is_ground && !is_mishap && entry->kind != Kind::kSent);
    chain.push_back({id, entry->time, entry->where, entry->what,
                     is_essential             ? Weight::kEssential
                     : is_ground || is_mishap ? Weight::kMishap
                                              : Weight::kStep});
  }
  std::ranges::reverse(chain);
  return chain;
}

std::string FormatWhy(const std::vector<std::string>& chain) {
  return chain.empty() ? "" : absl::StrCat("\n  why:\n  ", absl::StrJoin(chain, "\n  "));
}

}  // namespace weft::traces
