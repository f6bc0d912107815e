#include "traces/text/ladder.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mad/support/text.h"
#include "traces/routine.h"
#include "traces/text/event_formatter.h"

namespace weft::traces {
namespace {

// A longer name pushes its own line out, and not every other.
constexpr size_t kWidestAlignedName = 18;
// An instant that holds more events is written in parts.
constexpr size_t kMostHeldEvents = 4096;
constexpr size_t kMostFollowedMads = 4096;

std::string Counted(uint64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

// Routine events with no line between them.
struct Stretch {
  bool empty() const { return smps + port_changes + lost == 0; }

  void Extend(Time time) {
    if (empty()) start = time;
    end = time;
  }

  std::string Summary() const {
    std::string text;
    const auto add = [&text](const std::string& part) {
      absl::StrAppend(&text, text.empty() ? "" : ", ", part);
    };
    if (smps > 0) add(Counted(smps, "SMP"));
    if (lost > 0) add(absl::StrCat(lost, " lost (", Printable(first_loss), ")"));
    if (port_changes > 0) add(Counted(port_changes, "port change"));
    if (end > start) absl::StrAppend(&text, " in ", FormatRoughly(end - start));
    return text;
  }

  Time start;
  Time end;
  uint64_t smps = 0;
  uint64_t lost = 0;
  uint64_t port_changes = 0;
  absl::string_view first_loss;
};

class FoldingLadder final : public Ladder {
 public:
  FoldingLadder(std::vector<std::string> node_names, std::ostream& out)
      : name_width_(NameWidth(node_names)), formatter_(std::move(node_names)), out_(out) {}

  void OnEvent(const mad::Event& event) override {
    if (!held_.empty() && (event.time != held_.back().time || held_.size() == kMostHeldEvents)) {
      WriteHeld();
    }
    formatter_.OnEvent(event);
    if (const auto* fault = std::get_if<mad::MadFaulted>(&event.body)) Follow(fault->sent);
    held_.push_back(event);
  }

  void Flush() override {
    WriteHeld();
    EndStretch();
    out_.flush();
  }

 private:
  static size_t NameWidth(const std::vector<std::string>& names) {
    size_t width = 0;
    for (const std::string& name : names) width = std::max(width, QuotedIfNeeded(name).size());
    return std::clamp<size_t>(width, 3, kWidestAlignedName);
  }

  // What becomes of a faulted MAD is shown, whatever its type.
  void Follow(mad::EventId sent) {
    if (followed_.size() == kMostFollowedMads) followed_.erase(followed_.begin());
    followed_.insert(sent);
  }

  void WriteHeld() {
    for (const mad::Event& event : held_) {
      if (std::visit([&](const auto& body) { return Fold(event, body); }, event.body)) continue;
      EndStretch();
      WriteLine(event.time, formatter_.Where(event), formatter_.What(event));
    }
    held_.clear();
  }

  // Each Fold returns whether the event needs no line, and counts it if the summary tells of it.
  bool Fold(const mad::Event& event, const mad::MadSent& sent) {
    if (!IsRoutine(sent.mad) || followed_.contains(event.id)) return false;
    stretch_.Extend(event.time);
    ++stretch_.smps;
    return true;
  }

  bool Fold(const mad::Event& event, const mad::MadReceived& received) {
    if (received.sent != mad::EventId()) return !followed_.contains(received.sent);
    if (!IsRoutine(received.mad)) return false;
    stretch_.Extend(event.time);
    ++stretch_.smps;
    return true;
  }

  bool Fold(const mad::Event& event, const mad::MadLost& lost) {
    const mad::Mad* mad = formatter_.recent_mads().Find(lost.sent);
    if (mad == nullptr || !IsRoutine(*mad) || followed_.contains(lost.sent)) return false;
    stretch_.Extend(event.time);
    if (stretch_.lost++ == 0) stretch_.first_loss = lost.reason;
    return true;
  }

  bool Fold(const mad::Event& event, const mad::StateChanged& change) {
    if (change.subject != mad::Subject::kPort) return IsRoutine(change);
    stretch_.Extend(event.time);
    ++stretch_.port_changes;
    return true;
  }

  static bool Fold(const mad::Event& /*event*/, const mad::Logged& log) {
    return log.severity == mad::Severity::kDebug;
  }

  static bool Fold(const mad::Event& /*event*/, const mad::StatementRun& statement) {
    return IsRoutine(statement);
  }

  static bool Fold(const mad::Event& /*event*/, const mad::Waiting& waiting) {
    return IsRoutine(waiting);
  }

  template <typename Body>
  static bool Fold(const mad::Event& /*event*/, const Body& /*body*/) {
    return std::is_same_v<Body, mad::Named> || std::is_same_v<Body, mad::TimerFired>;
  }

  void EndStretch() {
    if (stretch_.empty()) return;
    WriteLine(stretch_.start, "...", stretch_.Summary());
    stretch_ = {};
  }

  void WriteLine(Time time, const std::string& where, const std::string& what) {
    const auto where_width = static_cast<int>(2 * name_width_ + absl::string_view(" > ").size());
    out_ << absl::StrFormat("%11s  %-*s  %s\n", FormatTime(time), where_width, where, what);
  }

  size_t name_width_;
  EventFormatter formatter_;
  std::ostream& out_;
  // The current instant: an ID is named, and a MAD faulted, just after its first event.
  std::vector<mad::Event> held_;
  std::set<mad::EventId> followed_;
  Stretch stretch_;
};

}  // namespace

std::unique_ptr<Ladder> Ladder::Create(std::vector<std::string> node_names, std::ostream& out) {
  return std::make_unique<FoldingLadder>(std::move(node_names), out);
}

}  // namespace weft::traces
