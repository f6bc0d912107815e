#include "sm/sweep/light_sweep.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace weft::sm {
namespace {

using mad::kNodeInfo;
using mad::kPortInfo;
using mad::kSwitchInfo;

class LightSweep final : public Job {
 public:
  LightSweep(SmpWindow& smps, const Subnet& subnet, const std::vector<DirectedPath>& silent_nodes,
             bool check_identities, std::string& change)
      : smps_(smps),
        subnet_(subnet),
        switches_(subnet.Switches()),
        silent_nodes_(silent_nodes),
        check_identities_(check_identities),
        change_(change) {}

  bool Advance() override {
    if (!change_.empty()) return false;
    if (!std::exchange(started_, true)) {
      CheckOwnPort();
    } else if (next_switch_ < switches_.size()) {
      CheckSwitch({switches_[next_switch_++], 0});
    } else if (next_silent_node_ < silent_nodes_.size()) {
      CheckForLife(silent_nodes_[next_silent_node_++]);
    } else if (next_node_ < subnet_.nodes().size()) {
      CheckDescription(next_node_++);
    } else {
      return false;
    }
    return true;
  }

 private:
  void Note(PortRef ref, absl::string_view what) {
    if (change_.empty()) change_ = absl::StrCat(subnet_.Describe(ref), ": ", what);
  }

  void CheckOwnPort() {
    const PortRef ref = subnet_.sm_port();
    smps_.Get<mad::PortInfo>({}, subnet_.PortInfoModifier(ref), [this, ref](const auto& info) {
      const mad::PortInfo& known = subnet_.port(ref).info;
      if (!info.ok()) {
        Note(ref, info.status().message());
      } else if (info->Get(kPortInfo.port_state) != known.Get(kPortInfo.port_state) ||
                 info->Get(kPortInfo.lid) != known.Get(kPortInfo.lid) ||
                 info->Get(kPortInfo.master_sm_lid) != known.Get(kPortInfo.master_sm_lid)) {
        Note(ref, "the SM's own port has changed");
      }
    });
  }

  void CheckSwitch(PortRef ref) {
    smps_.Get<mad::SwitchInfo>(subnet_.PathTo(ref), 0, [this, ref](const auto& info) {
      const mad::SwitchInfo& known = subnet_.node(ref.node).switch_info;
      if (!info.ok()) {
        Note(ref, info.status().message());
      } else if (info->Get(kSwitchInfo.port_state_change)) {
        Note(ref, "a link has changed");
      } else if (info->Get(kSwitchInfo.linear_fdb_top) != known.Get(kSwitchInfo.linear_fdb_top)) {
        Note(ref, "its LinearFDBTop has changed");
      } else if (check_identities_) {
        CheckIdentity(ref);
      }
    });
  }

  void CheckIdentity(PortRef ref) {
    smps_.Get<mad::NodeInfo>(subnet_.PathTo(ref), 0, [this, ref](const auto& info) {
      const Node& node = subnet_.node(ref.node);
      if (!info.ok()) {
        Note(ref, info.status().message());
      } else if (info->Get(kNodeInfo.node_guid) != node.guid() ||
                 info->Get(kNodeInfo.num_ports) != node.port_count()) {
        Note(ref, "its NodeInfo has changed");
      }
    });
  }

  void CheckForLife(const DirectedPath& path) {
    smps_.Get<mad::NodeInfo>(path, 0, [this, &path](const auto& info) {
      if (absl::IsDeadlineExceeded(info.status()) || !change_.empty()) return;
      change_ = absl::StrCat("the silent node at path ", FormatPath(path), " answers");
    });
  }

  void CheckDescription(NodeIndex index) {
    const Node& node = subnet_.node(index);
    if (node.is_described) return;
    const PortRef ref = subnet_.EndPortOf({index, node.info.Get(kNodeInfo.local_port_num)});
    smps_.Get<mad::NodeDescription>(subnet_.PathTo(ref), 0, [this, ref](const auto& answer) {
      if (answer.ok()) Note(ref, "it gives its description now");
    });
  }

  SmpWindow& smps_;
  const Subnet& subnet_;
  const std::vector<NodeIndex> switches_;
  const std::vector<DirectedPath>& silent_nodes_;
  const bool check_identities_;
  std::string& change_;
  bool started_ = false;
  size_t next_switch_ = 0;
  size_t next_silent_node_ = 0;
  NodeIndex next_node_ = 0;
};

}  // namespace

std::unique_ptr<Job> MakeLightSweep(SmpWindow& smps, const Subnet& subnet,
                                    const std::vector<DirectedPath>& silent_nodes,
                                    bool check_identities, std::string& change) {
  return std::make_unique<LightSweep>(smps, subnet, silent_nodes, check_identities, change);
}

}  // namespace weft::sm
