#include "sm/plan/port_findings.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace weft::sm {

void PortFindings::Add(const std::string& finding, PortRef ref) {
  const auto [position, is_new] = positions_.try_emplace(finding, findings_.size());
  if (is_new) findings_.emplace_back(finding, std::vector<PortRef>());
  findings_[position->second].second.push_back(ref);
}

std::vector<std::string> PortFindings::Lines(const Subnet& subnet, size_t most_names) const {
  const std::vector<PortRef> end_ports = subnet.EndPorts();
  std::vector<std::string> lines;
  for (auto [line, ports] : findings_) {
    std::ranges::sort(ports);
    if (ports.size() > 1 && ports == end_ports) {
      lines.push_back(absl::StrCat(line, ": all ", ports.size(), " end ports"));
      continue;
    }
    const size_t named = std::min(ports.size(), most_names);
    for (size_t i = 0; i < named; ++i) {
      absl::StrAppend(&line, i == 0 ? ": " : "; ", subnet.Describe(ports[i]));
    }
    if (named < ports.size()) absl::StrAppend(&line, " and ", ports.size() - named, " more");
    lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace weft::sm
