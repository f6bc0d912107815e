#include "sm/discovery/sightings.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace weft::sm {
namespace {

void LinkIfUp(PortRef from, PortRef to, Subnet& subnet, FaultLog& faults, Contradictions& found) {
  const auto complain = [&](absl::string_view cause) {
    faults.Add(absl::StrCat(subnet.Describe(from), " leads to ", subnet.Describe(to), ", ", cause));
  };
  const mad::PortState lower = std::min(subnet.port(from).state(), subnet.port(to).state());
  const mad::PortState higher = std::max(subnet.port(from).state(), subnet.port(to).state());
  if (lower == mad::PortState::kDown) {
    complain("but one end is down: a duplicate GUID, or a link that has just changed");
    found.has_link_with_end_down = true;
    return;
  }
  subnet.Link(from, to);
  if (lower == mad::PortState::kInit && higher == mad::PortState::kActive) {
    complain("but one end is Active and the other in Init");
  }
}

// A port has a double only if both cables that seemed to lead to it are there at a second look.
// Any cable on the way may have moved, so that a path no longer leads where it did.
class SecondLook final : public Job {
 public:
  SecondLook(const SweepContext& context, std::vector<DoubleSighting> sightings, bool& has_changed)
      : context_(context),
        sightings_(std::move(sightings)),
        has_moved_(sightings_.size()),
        has_changed_(has_changed) {
    for (size_t index = 0; index < sightings_.size(); ++index) {
      PlanLooks(index, sightings_[index].first_from);
      PlanLooks(index, sightings_[index].second_from);
    }
  }

  bool Advance() override {
    if (next_ == looks_.size()) return false;
    const Look& look = looks_[next_++];
    context_.smps.Get<mad::NodeInfo>(look.path, 0, [this, &look](const auto& info) {
      if (!info.ok() || !Shows(look, *info)) has_moved_[look.sighting] = true;
    });
    return true;
  }

  void Finish() override {
    has_changed_ |= std::ranges::count(has_moved_, true) > 0;
    for (size_t index = 0; index < sightings_.size(); ++index) {
      const std::string port = context_.subnet.Describe(sightings_[index].port);
      const std::string first = context_.subnet.Describe(sightings_[index].first_from);
      const std::string second = context_.subnet.Describe(sightings_[index].second_from);
      context_.faults.Add(
          has_moved_[index]
              ? absl::StrCat(port, " has moved during the sweep, from ", first, " to ", second)
              : absl::StrCat("duplicate GUID: ", port, " is behind ", first,
                             ", and its double behind ", second, " is left out"));
    }
  }

 private:
  struct Look {
    size_t sighting;
    DirectedPath path;
    NodeIndex node;                   // That should answer.
    std::optional<PortNumber> entry;  // And through this port.
  };

  void PlanLooks(size_t sighting, PortRef from) {
    PortRef near = from;
    PortRef far = sightings_[sighting].port;
    DirectedPath path = context_.subnet.PathTo(from);
    // An adapter's port can be asked only from the other side.
    if (context_.subnet.IsEndPort(from) && !path.empty()) {
      std::swap(near, far);
      path.pop_back();
    }
    looks_.push_back({sighting, path, near.node});
    path.push_back(near.port);
    if (path.size() <= mad::kMaxHops) looks_.push_back({sighting, path, far.node, far.port});
  }

  bool Shows(const Look& look, const mad::NodeInfo& info) const {
    const PortNumber entry = info.Get(mad::kNodeInfo.local_port_num);
    return info.Get(mad::kNodeInfo.node_guid) == context_.subnet.node(look.node).guid() &&
           look.entry.value_or(entry) == entry;
  }

  const SweepContext context_;
  const std::vector<DoubleSighting> sightings_;
  std::vector<bool> has_moved_;
  bool& has_changed_;
  std::vector<Look> looks_;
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

Contradictions Sightings::MakeLinks(Subnet& subnet, FaultLog& faults) const {
  Contradictions found;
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
        found.doubles.push_back({*to, *back, from});
      } else if (near.peer) {
        found.doubles.push_back({from, *near.peer, *to});
      } else {
        LinkIfUp(from, *to, subnet, faults, found);
      }
    }
  }
  return found;
}

std::unique_ptr<Job> MakeSecondLook(const SweepContext& context, Contradictions found,
                                    bool& has_changed) {
  has_changed = found.has_link_with_end_down;
  return std::make_unique<SecondLook>(context, std::move(found.doubles), has_changed);
}

}  // namespace weft::sm
