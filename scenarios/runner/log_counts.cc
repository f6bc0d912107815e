#include "scenarios/runner/log_counts.h"

#include <utility>

namespace weft::scenarios {

bool LogCounts::Watch(const std::string& text) {
  if (!counts_.try_emplace(text).second) return false;
  lengths_.insert(text.size());
  if (std::exchange(lines_, 0) != 0) {
    for (auto& [watched, counts] : counts_) counts = {};
  }
  return true;
}

void LogCounts::Add(NodeId node, absl::string_view line) {
  ++lines_;
  for (const size_t length : lengths_) {
    for (size_t start = 0; start + length <= line.size(); ++start) {
      const auto found = counts_.find(line.substr(start, length));
      if (found == counts_.end() || std::exchange(found->second.last_line, lines_) == lines_)
        continue;
      ++found->second.total;
      ++found->second.by_node[node];
    }
  }
}

size_t LogCounts::Count(const std::string& text, std::optional<NodeId> node) const {
  const Counts& counts = counts_.at(text);
  if (!node) return counts.total;
  const auto found = counts.by_node.find(*node);
  return found != counts.by_node.end() ? found->second : 0;
}

}  // namespace weft::scenarios
