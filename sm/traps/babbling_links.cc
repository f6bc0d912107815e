#include "sm/traps/babbling_links.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "sm/plan/port_settings.h"
#include "sm/smp/port_job.h"

namespace weft::sm {
namespace {

std::optional<PortRef> FindLinkedPort(const Subnet& subnet, const Babbler& babbler) {
  const std::optional<NodeIndex> index = subnet.FindNode(babbler.node);
  if (!index || babbler.port > subnet.node(*index).port_count()) return std::nullopt;
  const PortRef ref{*index, babbler.port};
  return subnet.port(ref).peer ? std::optional(ref) : std::nullopt;
}

// Whether links that routes may use join two switches.
bool AreJoined(const Subnet& subnet, NodeIndex from, NodeIndex to) {
  std::vector<bool> seen(subnet.nodes().size());
  std::vector<NodeIndex> queue = {from};
  seen[from] = true;
  for (size_t next = 0; next < queue.size(); ++next) {
    for (const Port& port : subnet.node(queue[next]).ports) {
      if (!port.peer || port.avoid_in_routing || subnet.IsEndPort(*port.peer) ||
          seen[port.peer->node]) {
        continue;
      }
      seen[port.peer->node] = true;
      queue.push_back(port.peer->node);
    }
  }
  return seen[to];
}

std::vector<PortRef> NearEnds(const Subnet& subnet, const std::vector<Babbler>& babblers) {
  std::vector<PortRef> ends;
  for (const Babbler& babbler : babblers) {
    const std::optional<PortRef> ref = FindLinkedPort(subnet, babbler);
    if (!babbler.must_be_disabled || !ref) continue;
    const PortRef peer = *subnet.port(*ref).peer;
    const PortRef end = subnet.PathTo(peer).size() < subnet.PathTo(*ref).size() ? peer : *ref;
    if (std::ranges::count(ends, end) == 0) ends.push_back(end);
  }
  // The farthest first, since the way to one may lead through another.
  std::ranges::stable_sort(ends, std::greater(),
                           [&](PortRef ref) { return subnet.PathTo(ref).size(); });
  return ends;
}

class LinkDisabler final : public PortJob {
 public:
  LinkDisabler(const SweepContext& context, const std::vector<Babbler>& babblers)
      : PortJob(context, NearEnds(context.subnet, babblers)) {}

 private:
  void Visit(PortRef ref) override {
    if (ref == subnet().sm_port()) {
      context().faults.Warn(absl::StrCat("the SM's own link is babbling, and stays enabled: ",
                                         subnet().Describe(ref)));
      return;
    }
    mad::PortInfo info = WantedPortInfo(subnet(), ref, context().options);
    info.Set(mad::kPortInfo.port_physical_state, mad::PhysicalState::kDisabled);
    context().smps.Set(subnet().PathTo(ref), subnet().PortInfoModifier(ref), info,
                       [this, ref](const auto& answer) {
                         if (!answer.ok())
                           return context().Fail(ref, "Set(PortInfo) to Disabled", answer.status());
                         context().faults.Warn(absl::StrCat(
                             "disabled ", subnet().Describe(ref),
                             ", whose link is babbling, until an operator enables it"));
                       });
  }
};

}  // namespace

void AvoidBabblingLinks(const std::vector<Babbler>& babblers, Subnet& subnet) {
  for (const Babbler& babbler : babblers) {
    const std::optional<PortRef> ref = FindLinkedPort(subnet, babbler);
    if (!ref) continue;
    const PortRef peer = *subnet.port(*ref).peer;
    if (subnet.IsEndPort(*ref) || subnet.IsEndPort(peer)) continue;
    const auto avoid = [&](bool is_avoided) {
      subnet.port(*ref).avoid_in_routing = subnet.port(peer).avoid_in_routing = is_avoided;
    };
    avoid(true);
    if (!AreJoined(subnet, ref->node, peer.node)) avoid(false);
  }
}

std::unique_ptr<Job> MakeLinkDisabler(const SweepContext& context,
                                      const std::vector<Babbler>& babblers) {
  return std::make_unique<LinkDisabler>(context, babblers);
}

}  // namespace weft::sm
