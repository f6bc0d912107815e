// What led to what in a run, and from that the short answer to "why did this happen".
//
// An event's parents are its cause and its grounds. The grounds are its condition, the
// circumstances that explain it, and, if it ends a wait, the losses and faults that met what was
// sent when the wait began.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "mad/events.h"
#include "traces/analysis/chain.h"
#include "traces/analysis/circumstances.h"
#include "traces/analysis/suspects.h"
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
    kName,
    kWait
  };

  struct Entry {
    mad::EventId id;
    mad::EventId cause;
    mad::EventId origin;  // The oldest of its causes, which is mostly a statement.
    // These are shown even if they are routine.
    std::vector<mad::EventId> grounds;
    mad::EventId sent;  // The MAD that was received, or that met a mishap.
    Time time;
    NodeId node;
    NodeId destination = mad::kNoNode;
    Qpn qpn;  // Of a QP's event, and the requester's of data that met a mishap; else 0.
    Kind kind = Kind::kName;
    bool is_routine = false;
    bool is_trouble = false;
    std::string where;  // Both are safe for a terminal.
    std::string what;
  };

  static constexpr size_t kDefaultCapacity = 2'000'000;

  // Keeps the last `capacity` events.
  explicit CauseGraph(std::vector<std::string> node_names, size_t capacity = kDefaultCapacity)
      : circumstances_(node_names), formatter_(std::move(node_names)), capacity_(capacity) {}

  void OnEvent(const mad::Event& event) override;

  const std::deque<Entry>& entries();

  // The events that led to `event`, ending with it, and without routine. Empty if there is no such
  // event.
  Chain ChainTo(mad::EventId event);
  // For a run that has failed at the end of the events so far. The chain is that of `blamed`. If
  // that is 0 or a statement, it is that of what the failed line names, and it ends with what was
  // not yet due. `line` is 0 for the last statement that ran.
  Chain ChainOfFailure(mad::EventId blamed, uint32_t line = 0);
  // For a run that has not failed: the chain of the last fault, loss or warning, if it had one.
  Chain ChainOfLastTrouble() { return ChainTo(last_trouble_); }

  // ChainOfFailure, as lines of text.
  std::vector<std::string> ExplainFailure(mad::EventId blamed, uint32_t line = 0) {
    return FormatChain(ChainOfFailure(blamed, line));
  }

 private:
  void TakeHeld();
  void Add(const mad::Event& event);
  const Entry* Find(mad::EventId id) const;
  mad::EventId OriginOf(mad::EventId id) const;
  void NoteMishap(const Entry& mishap);
  void AddMishapsOfWait(Entry& entry) const;
  const Entry* StatementOf(uint32_t line) const;
  mad::EventId LastTroubleAfter(mad::EventId call) const;
  Chain AncestorsOf(const std::vector<mad::EventId>& events) const;

  Circumstances circumstances_;
  Suspects suspects_{circumstances_};
  EventFormatter formatter_;
  const size_t capacity_;
  // The current instant, since an ID is named just after its first event.
  std::vector<mad::Event> held_;
  std::deque<Entry> entries_;
  // By the event that they followed from, within one question and its answer.
  absl::flat_hash_map<mad::EventId, std::vector<mad::EventId>> mishaps_after_;
  mad::EventId last_trouble_;
};

// To append to a failure's text; empty if `chain` is.
std::string FormatWhy(const std::vector<std::string>& chain);

}  // namespace weft::traces
