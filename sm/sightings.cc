#include "sm/sightings.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace weft::sm {

void Sightings::Add(PortRef from, PortRef to) {
  if (from.node >= seen_.size()) seen_.resize(from.node + 1);
  std::vector<std::optional<PortRef>>& ports = seen_[from.node];
  if (from.port >= ports.size()) ports.resize(from.port + 1);
  ports[from.port] = to;
}

std::optional<PortRef> Sightings::SeenFrom(PortRef from) const {
  if (from.node >= seen_.size() || from.port >= seen_[from.node].size()) return std::nullopt;
  return seen_[from.node][from.port];
}

void Sightings::MakeLinks(Subnet& subnet, FaultLog& faults) const {
  for (NodeIndex node = 0; node < seen_.size(); ++node) {
    for (size_t port = 1; port < seen_[node].size(); ++port) {
      if (const std::optional<PortRef> to = seen_[node][port]) {
        MakeLink({node, static_cast<PortNumber>(port)}, *to, subnet, faults);
      }
    }
  }
}

void Sightings::MakeLink(PortRef from, PortRef to, Subnet& subnet, FaultLog& faults) const {
  const Port& near = subnet.port(from);
  const Port& far = subnet.port(to);
  // A port that could not be read has been logged already.
  if (!near.known || !far.known || near.peer == to) return;

  const auto complain = [&](absl::string_view cause) {
    faults.Add(absl::StrCat(subnet.Describe(from), " leads to ", subnet.Describe(to), ", ", cause));
  };
  const std::optional<PortRef> back = far.peer ? far.peer : SeenFrom(to);
  if (back && *back != from) {
    complain(absl::StrCat("which is cabled to ", subnet.Describe(*back),
                          ": a duplicate GUID, or a cable that has just moved"));
    return;
  }
  const mad::PortState lower = std::min(near.state(), far.state());
  if (lower == mad::PortState::kDown) {
    complain("but one end is down: a duplicate GUID, or a link that has just changed");
    return;
  }
  subnet.Link(from, to);
  if (lower == mad::PortState::kInit &&
      std::max(near.state(), far.state()) == mad::PortState::kActive) {
    complain("but one end is Active and the other in Init");
  }
}

}  // namespace weft::sm
