// Counts the log lines that contain each of many texts, and reads every line only once.
#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "mad/events.h"

namespace weft::scenarios {

class LogCounts {
 public:
  // Returns whether `text` is new. Then all counts begin again.
  bool Watch(const std::string& text);
  void Add(NodeId node, absl::string_view line);

  // Of that node, or of all. REQUIRES: `text` is watched.
  size_t Count(const std::string& text, std::optional<NodeId> node) const;

 private:
  struct Counts {
    size_t last_line = 0;  // A line that holds the text twice counts once.
    size_t total = 0;
    absl::flat_hash_map<NodeId, size_t> by_node;
  };

  absl::flat_hash_map<std::string, Counts> counts_;
  std::set<size_t> lengths_;  // Of the texts.
  size_t lines_ = 0;
};

}  // namespace weft::scenarios
