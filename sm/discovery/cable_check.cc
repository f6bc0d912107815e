#include "sm/discovery/cable_check.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sm/smp/port_job.h"

namespace weft::sm {
namespace {

class PortStateChangeClearer final : public PortJob {
 public:
  PortStateChangeClearer(const SweepContext& context, std::vector<PortRef> ports)
      : PortJob(context, std::move(ports)) {}

 private:
  // Writing the bit back clears it.
  void Visit(PortRef ref) override {
    mad::SwitchInfo& info = subnet().node(ref.node).switch_info;
    context().smps.Set(subnet().PathTo(ref), 0, info, [this, ref, &info](const auto& answer) {
      if (!answer.ok()) return context().Fail(ref, "Set(SwitchInfo)", answer.status());
      info.Set(mad::kSwitchInfo.port_state_change, false);
    });
  }
};

// One end of each cable that must be probed: that of a switch, and of two the nearer one.
std::vector<PortRef> EndsToProbe(const Subnet& subnet, const std::vector<NodeIndex>& unwatched) {
  const auto distance = [&](PortRef ref) { return std::pair(subnet.PathTo(ref).size(), ref); };
  std::vector<PortRef> ends;
  for (const NodeIndex index : unwatched) {
    for (PortNumber number = 1; number <= subnet.node(index).port_count(); ++number) {
      const PortRef near{index, number};
      const std::optional<PortRef> far = subnet.port(near).peer;
      if (far && (subnet.IsEndPort(*far) || (std::ranges::binary_search(unwatched, far->node) &&
                                             distance(near) <= distance(*far)))) {
        ends.push_back(near);
      }
    }
  }
  return ends;
}

class CableCheck final : public PortJob {
 public:
  CableCheck(const SweepContext& context, const std::vector<NodeIndex>& unwatched,
             bool& has_changed)
      : PortJob(context, EndsToProbe(context.subnet, unwatched)), has_changed_(has_changed) {}

 private:
  void Visit(PortRef near) override {
    DirectedPath path = subnet().PathTo(near);
    // After one change the picture is given up, and each further probe might cost a timeout.
    if (has_changed_ || path.size() == mad::kMaxHops) return;
    path.push_back(near.port);
    context().smps.Get<mad::NodeInfo>(path, 0, [this, near](const auto& info) {
      const PortRef far = *subnet().port(near).peer;
      if (info.ok() && info->Get(mad::kNodeInfo.node_guid) == subnet().node(far.node).guid() &&
          info->Get(mad::kNodeInfo.local_port_num) == far.port) {
        return;
      }
      if (std::exchange(has_changed_, true)) return;
      if (!info.ok()) return context().Fail(far, "Get(NodeInfo)", info.status());
      context().faults.Add(absl::StrCat(
          subnet().Describe(far), " has moved during the sweep, from ", subnet().Describe(near)));
    });
  }

  bool& has_changed_;
};

}  // namespace

std::vector<NodeIndex> FindUnwatchedSwitches(const Subnet& subnet) {
  std::vector<NodeIndex> switches = subnet.Switches();
  std::erase_if(switches, [&](NodeIndex index) {
    return !subnet.node(index).switch_info.Get(mad::kSwitchInfo.port_state_change);
  });
  return switches;
}

std::unique_ptr<Job> MakePortStateChangeClearer(const SweepContext& context,
                                                const std::vector<NodeIndex>& unwatched) {
  std::vector<PortRef> ports;
  ports.reserve(unwatched.size());
  for (const NodeIndex index : unwatched) ports.push_back({index, 0});
  return std::make_unique<PortStateChangeClearer>(context, std::move(ports));
}

std::unique_ptr<Job> MakeCableCheck(const SweepContext& context,
                                    const std::vector<NodeIndex>& unwatched, bool& has_changed) {
  return std::make_unique<CableCheck>(context, unwatched, has_changed);
}

}  // namespace weft::sm
