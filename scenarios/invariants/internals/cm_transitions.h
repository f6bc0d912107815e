// Watches every CM of a run: each transition must be one that the protocol has, and each event
// must have a transition of its own behind it. Its table is written apart from the CM's.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "mad/events.h"
#include "scenarios/invariants/verdicts.h"
#include "traces/text/event_formatter.h"

namespace weft::scenarios {

class CmTransitions {
 public:
  // Both must outlive it, and `formatter` must see each event first.
  CmTransitions(const traces::EventFormatter& formatter, Verdicts& verdicts)
      : formatter_(formatter),
        transitions_(verdicts, "internal_cm_transitions"),
        events_(verdicts, "internal_cm_events"),
        comm_ids_(verdicts, "internal_cm_comm_ids") {}

  void OnEvent(const mad::Event& event);

 private:
  // All kinds but PATH_ERROR and DEVICE_REMOVAL, which need no transition.
  static constexpr size_t kCountedEvents = 9;

  struct Id {
    absl::string_view state;
    absl::string_view lap_state;
    // Events that its transitions call for and that have not been raised. A paused ID has several.
    std::array<uint32_t, kCountedEvents> owed{};
  };

  void OnTransition(const mad::Event& event, const mad::StateChanged& change);
  void OnLapTransition(const mad::Event& event, const mad::StateChanged& change);
  void Follow(const mad::Event& event, const mad::StateChanged& change, Id& id);
  void OnRaised(const mad::Event& event, const mad::Raised& raised);

  const traces::EventFormatter& formatter_;
  Rule transitions_;
  Rule events_;
  Rule comm_ids_;
  absl::flat_hash_map<std::pair<NodeId, uint64_t>, Id> ids_;
};

}  // namespace weft::scenarios
