// Finds the first event at which two runs differ.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "mad/events.h"

namespace weft::traces {

struct EventSource {
  std::vector<std::string> node_names;
  absl::FunctionRef<std::optional<mad::Event>()> next;  // Nothing after the last.
};

// Lines that give the event's number, up to `context` events before it, both versions of it, and
// the fields in which two MADs differ. Empty if the runs are the same.
std::vector<std::string> FirstDifference(const EventSource& first, const EventSource& second,
                                         size_t context);

}  // namespace weft::traces
