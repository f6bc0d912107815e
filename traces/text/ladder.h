// The readable text of a run: a line for each thing that happened, with routine subnet management
// folded into one line for each stretch of it.
#pragma once

#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "mad/events.h"

namespace weft::traces {

// Writes as the run goes, one instant behind it.
class Ladder : public mad::EventSink {
 public:
  // `node_names` is indexed by NodeId. `out` must outlive the ladder.
  static std::unique_ptr<Ladder> Create(std::vector<std::string> node_names, std::ostream& out);

  // Writes what is still held back. Call it after the last event that is to be shown.
  virtual void Flush() = 0;
};

}  // namespace weft::traces
