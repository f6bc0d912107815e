// What a trace file holds before and after its events. docs/traces.md describes the format.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft::traces {

// Rises when an older reader would misread a newer file.
inline constexpr uint32_t kFormatVersion = 1;

// All that is needed to repeat the run.
struct TraceHeader {
  std::string scenario_file;
  std::string scenario_text;
  std::string topology_text;  // Empty if the scenario generates its fabric.
  uint64_t seed = 0;
  std::vector<std::string> node_names;  // By NodeId.

  friend bool operator==(const TraceHeader&, const TraceHeader&) = default;
};

struct TraceEnd {
  std::string digest;
  bool passed = false;
  std::string failure;  // Empty if it passed.

  friend bool operator==(const TraceEnd&, const TraceEnd&) = default;
};

}  // namespace weft::traces
