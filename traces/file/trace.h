// What a trace file holds before and after its events. docs/traces.md describes the format.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "mad/events.h"
#include "mad/support/text_file.h"

namespace weft::traces {

// Rises when an older reader would misread a newer file. Format 1 has no Waiting events, and holds
// lost and delayed data as log lines.
inline constexpr uint32_t kFormatVersion = 2;

struct Cable {
  NodeId node_a;
  PortNumber port_a = 0;
  NodeId node_b;
  PortNumber port_b = 0;

  friend bool operator==(const Cable&, const Cable&) = default;
};

// All that is needed to repeat the run, and to draw its fabric.
struct TraceHeader {
  std::string scenario_file;
  std::string scenario_text;  // Empty if the run had no scenario.
  FileTexts files;            // Those that the scenario reads: its topology, and configuration.
  uint64_t seed = 0;
  std::vector<std::string> node_names;  // By NodeId.
  std::vector<NodeId> switches;
  std::vector<Cable> cables;  // As the run began.

  friend bool operator==(const TraceHeader&, const TraceHeader&) = default;
};

struct TraceEnd {
  std::string digest;
  bool passed = false;
  std::string failure;  // Empty if it passed.
  uint32_t failed_line = 0;
  mad::EventId blamed;  // The event that broke an expectation or invariant, if one did.

  friend bool operator==(const TraceEnd&, const TraceEnd&) = default;
};

}  // namespace weft::traces
