#include "sm/sightings.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace weft::sm {
namespace {

void LinkIfUp(PortRef from, PortRef to, Subnet& subnet, FaultLog& faults) {
  const auto complain = [&](absl::string_view cause) {
    faults.Add(absl::StrCat(subnet.Describe(from), " leads to ", subnet.Describe(to), ", ", cause));
  };
  const mad::PortState lower = std::min(subnet.port(from).state(), subnet.port(to).state());
  const mad::PortState higher = std::max(subnet.port(from).state(), subnet.port(to).state());
  if (lower == mad::PortState::kDown) {
    complain("but one end is down: a duplicate GUID, or a link that has just changed");
    return;
  }
  subnet.Link(from, to);
  if (lower == mad::PortState::kInit && higher == mad::PortState::kActive) {
    complain("but one end is Active and the other in Init");
  }
}

class SecondLook final : public Job {
 public:
  SecondLook(const SweepContext& context, std::vector<DoubleSighting> sightings)
      : context_(context), sightings_(std::move(sightings)) {}

  bool Advance() override {
    if (next_ == sightings_.size()) return false;
    const DoubleSighting& sighting = sightings_[next_++];
    DirectedPath path = context_.subnet.PathTo(sighting.first_from);
    // An adapter's port can be asked only from the other side.
    if (!context_.subnet.IsEndPort(sighting.first_from) || path.empty()) {
      path.push_back(sighting.first_from.port);
    } else {
      path.pop_back();
    }
    if (path.size() > mad::kMaxHops) path.pop_back();
    context_.smps.Get<mad::NodeInfo>(
        path, 0, [this, &sighting](const auto& info) { Judge(sighting, info); });
    return true;
  }

 private:
  void Judge(const DoubleSighting& sighting, const absl::StatusOr<mad::NodeInfo>& info) const {
    const Subnet& subnet = context_.subnet;
    const std::string port = subnet.Describe(sighting.port);
    const std::string first = subnet.Describe(sighting.first_from);
    const std::string second = subnet.Describe(sighting.second_from);
    if (info.ok() &&
        info->Get(mad::kNodeInfo.node_guid) == subnet.node(sighting.port.node).guid()) {
      context_.faults.Add(absl::StrCat("duplicate GUID: ", port, " is behind ", first,
                                       ", and its double behind ", second, " is left out"));
    } else {
      context_.faults.Add(
          absl::StrCat(port, " has moved during the sweep, from ", first, " to ", second));
    }
  }

  const SweepContext context_;
  const std::vector<DoubleSighting> sightings_;
  size_t next_ = 0;
};

}  // namespace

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

std::vector<DoubleSighting> Sightings::MakeLinks(Subnet& subnet, FaultLog& faults) const {
  std::vector<DoubleSighting> doubles;
  for (NodeIndex node = 0; node < seen_.size(); ++node) {
    for (size_t port = 1; port < seen_[node].size(); ++port) {
      const PortRef from{node, static_cast<PortNumber>(port)};
      const std::optional<PortRef> to = seen_[node][port];
      if (!to) continue;
      const Port& near = subnet.port(from);
      const Port& far = subnet.port(*to);
      // A port that could not be read has been logged already.
      if (!near.known || !far.known || near.peer == to) continue;
      const std::optional<PortRef> back = far.peer ? far.peer : SeenFrom(*to);
      if (back && *back != from) {
        doubles.push_back({*to, *back, from});
      } else if (near.peer) {
        doubles.push_back({from, *near.peer, *to});
      } else {
        LinkIfUp(from, *to, subnet, faults);
      }
    }
  }
  return doubles;
}

std::unique_ptr<Job> MakeSecondLook(const SweepContext& context,
                                    std::vector<DoubleSighting> sightings) {
  return std::make_unique<SecondLook>(context, std::move(sightings));
}

}  // namespace weft::sm
