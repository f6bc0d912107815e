// Which CM states met which messages, and which SM states met which events.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "mad/events.h"

namespace weft::scenarios {

class World;

// Counts the runs that reached each cell, such as "cm ESTABLISHED REP" or "sm STANDBY trap".
using Coverage = std::map<std::string, uint64_t>;

// Returns the cells of the CM's table ("cm") or the SM's ("sm") that no run reached.
std::vector<std::string> NeverReached(const Coverage& coverage, absl::string_view table);

// Returns both tables as text, with the number of cells that were never reached.
std::string FormatCoverage(const Coverage& coverage);

// A CM message meets the ID that it names: by our comm ID, or else by the sender's. A request that
// starts a new ID meets LISTEN. What arrives at a paused node is not counted.
class CoverageRecorder final : public mad::EventSink {
 public:
  // `world` must outlive the events.
  void Watch(World& world) { world_ = &world; }

  void OnEvent(const mad::Event& event) override;

  std::vector<std::string> cells() const;

 private:
  struct Sm {
    absl::string_view state;
    bool sweeping = false;
  };
  using Cell = std::tuple<absl::string_view, absl::string_view, absl::string_view>;
  using IdKey = std::pair<NodeId, CommId>;

  void OnCmMessage(NodeId node, const mad::Mad& mad);
  void OnChange(NodeId node, const mad::StateChanged& change);
  void MeetSm(NodeId node, absl::string_view event);

  World* world_ = nullptr;
  absl::flat_hash_map<IdKey, absl::string_view> states_;
  absl::flat_hash_map<IdKey, CommId> by_peer_;  // From the peer's comm ID to ours.
  absl::flat_hash_map<IdKey, CommId> peers_;    // And back.
  absl::flat_hash_map<NodeId, CommId> last_sender_;
  absl::flat_hash_map<NodeId, Sm> sms_;
  std::pair<NodeId, const char*> last_met_;
  absl::flat_hash_set<Cell> cells_;
};

}  // namespace weft::scenarios
