// What led to what in a run, and from that the short answer to "why did this happen".
//
// An event has three kinds of parent: its cause, its condition, and, if it ends a wait, the losses
// and faults that met what was sent when the wait began.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "mad/events.h"
#include "traces/text/event_formatter.h"

namespace weft::traces {

class CauseGraph final : public mad::EventSink {
 public:
  enum class Kind : uint8_t {
    kSent,
    kReceived,
    kMishap,
    kState,
    kRaised,
    kTimer,
    kLog,
    kStatement,
    kName
  };

  struct Entry {
    mad::EventId id;
    mad::EventId cause;
    // The condition and the mishaps. These are shown even if they are routine.
    std::vector<mad::EventId> grounds;
    mad::EventId sent;  // The MAD that was received, or that met a mishap.
    Time time;
    NodeId node;
    NodeId destination = mad::kNoNode;
    Kind kind = Kind::kName;
    bool is_routine = false;
    std::string where;  // Both are safe for a terminal.
    std::string what;
  };

  static constexpr size_t kDefaultCapacity = 2'000'000;

  // Keeps the last `capacity` events.
  explicit CauseGraph(std::vector<std::string> node_names, size_t capacity = kDefaultCapacity)
      : formatter_(std::move(node_names)), capacity_(capacity) {}

  void OnEvent(const mad::Event& event) override;

  const std::deque<Entry>& entries();

  // The last fault, loss, stale connection, warning or failure of a connection; else 0.
  mad::EventId last_trouble() const { return last_trouble_; }

  // A line for each event that led to `event`, oldest first and ending with it. Routine is left
  // out, and repeats are counted. Empty if there is no such event.
  std::vector<std::string> Explain(mad::EventId event);
  // For a failed run: of `blamed`, or of the last trouble if that says nothing.
  std::vector<std::string> ExplainFailure(mad::EventId blamed);

 private:
  void TakeHeld();
  void Add(const mad::Event& event);
  const Entry* Find(mad::EventId id) const;
  void NoteMishap(const Entry& mishap);
  void AddMishapsOfWait(Entry& entry) const;
  std::vector<std::string> ExplainAll(const std::vector<mad::EventId>& events);

  EventFormatter formatter_;
  const size_t capacity_;
  // The current instant, since an ID is named just after its first event.
  std::vector<mad::Event> held_;
  std::deque<Entry> entries_;
  // By the event that they followed from, within one question and its answer.
  absl::flat_hash_map<mad::EventId, std::vector<mad::EventId>> mishaps_after_;
  absl::flat_hash_map<std::pair<NodeId, uint64_t>, mad::EventId> last_change_of_id_;
  mad::EventId last_trouble_;
};

// To append to a failure's text; empty if `chain` is.
std::string FormatWhy(const std::vector<std::string>& chain);

}  // namespace weft::traces
