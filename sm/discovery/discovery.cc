#include "sm/discovery/discovery.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sm/discovery/incremental_discovery.h"

namespace weft::sm {
namespace {

using mad::kNodeInfo;
using mad::kPortInfo;
using mad::PortState;

absl::Status CheckNodeInfo(const mad::NodeInfo& info, bool is_local) {
  const mad::NodeType type = info.Get(kNodeInfo.node_type);
  const int ports = info.Get(kNodeInfo.num_ports);
  const int entry = info.Get(kNodeInfo.local_port_num);
  const int first_port = is_local && type == mad::NodeType::kSwitch ? 0 : 1;
  if (type < mad::NodeType::kCa || type > mad::NodeType::kRouter) {
    return absl::DataLossError(absl::StrCat("unknown node type ", static_cast<int>(type)));
  }
  if (ports == 0 || ports == mad::kNoRoute || entry < first_port || entry > ports) {
    return absl::DataLossError(absl::StrFormat("it claims to be port %d of %d", entry, ports));
  }
  if (info.Get(kNodeInfo.node_guid) == Guid(0) || info.Get(kNodeInfo.port_guid) == Guid(0)) {
    return absl::DataLossError("its GUID is zero");
  }
  return absl::OkStatus();
}

class Discovery final : public Job {
 public:
  Discovery(const SweepContext& context, const Subnet* previous, DiscoveryMode mode,
            const absl::flat_hash_set<Lid>& changed_switches, Contradictions& contradictions)
      : context_(context),
        subnet_(context.subnet),
        previous_(previous),
        is_master_(mode != DiscoveryMode::kReadOnly),
        is_incremental_(mode == DiscoveryMode::kIncremental),
        changed_switches_(changed_switches),
        contradictions_(contradictions) {}

  bool Advance() override {
    if (!std::exchange(started_, true)) {
      Probe(std::nullopt);
    } else if (!unread_ports_.empty()) {
      ReadPort(unread_ports_.front());
      unread_ports_.pop_front();
    } else if (!reused_exits_.empty()) {
      const PortRef exit = reused_exits_.front();
      reused_exits_.pop_front();
      if (!ReuseCable(*previous_, exit, subnet_, sightings_)) LookBeyond(exit);
    } else if (!displaced_.empty() && context_.smps.is_idle()) {
      Admit(displaced_.front().first, displaced_.front().second);
      displaced_.pop_front();
    } else {
      return false;
    }
    return true;
  }

  void Finish() override {
    contradictions_ = sightings_.MakeLinks(subnet_, context_.faults);
    for (const PortRef ref : farthest_ports_) {
      if (subnet_.port(ref).peer) continue;  // Its cable was seen from the other end.
      context_.faults.AddOutOfReach(
          absl::StrCat("a directed route cannot reach beyond ", subnet_.Describe(ref)));
    }
  }

 private:
  // The next few take the port that a probe leaves through, or none for the SM's own node.
  DirectedPath PathBeyond(std::optional<PortRef> from) const {
    if (!from) return {};
    DirectedPath path = subnet_.PathTo(*from);
    path.push_back(from->port);
    return path;
  }

  std::string DescribeBeyond(std::optional<PortRef> from) const {
    if (!from) return "the SM's own node";
    return absl::StrCat("the node behind ", subnet_.Describe(*from), FormerOccupant(*from));
  }

  std::string FormerOccupant(PortRef from) const {
    if (previous_ == nullptr) return "";
    const std::optional<NodeIndex> index = previous_->FindNode(subnet_.node(from.node).guid());
    if (!index || from.port > previous_->node(*index).port_count()) return "";
    const std::optional<PortRef> peer = previous_->port({*index, from.port}).peer;
    return peer ? absl::StrCat(", last seen as ", previous_->Describe(*peer)) : "";
  }

  void Probe(std::optional<PortRef> from) {
    context_.smps.Get<mad::NodeInfo>(PathBeyond(from), 0, [this, from](const auto& info) {
      const absl::Status status = info.ok() ? CheckNodeInfo(*info, !from) : info.status();
      if (!status.ok()) {
        FailProbe(from, status);
      } else if (from && IsDisplaced(*from, *info)) {
        displaced_.emplace_back(*from, *info);
      } else {
        Admit(from, *info);
      }
    });
  }

  // Whether the last picture has the port that `info` came through behind another than `from`.
  bool IsDisplaced(PortRef from, const mad::NodeInfo& info) const {
    if (previous_ == nullptr) return false;
    const std::optional<NodeIndex> index = previous_->FindNode(info.Get(kNodeInfo.node_guid));
    const PortNumber entry = info.Get(kNodeInfo.local_port_num);
    if (!index || entry > previous_->node(*index).port_count()) return false;
    const std::optional<PortRef> peer = previous_->port({*index, entry}).peer;
    return peer && (peer->port != from.port ||
                    previous_->node(peer->node).guid() != subnet_.node(from.node).guid());
  }

  void Admit(std::optional<PortRef> from, const mad::NodeInfo& info) {
    if (const absl::Status status = CheckIdentity(info); status.ok()) {
      Enter(from, info);
    } else {
      FailProbe(from, status);
    }
  }

  void FailProbe(std::optional<PortRef> from, const absl::Status& status) {
    std::string text =
        absl::StrCat("Get(NodeInfo) of ", DescribeBeyond(from), ": ", status.message());
    if (from && absl::IsDeadlineExceeded(status)) {
      context_.faults.AddSilentNode(PathBeyond(from), std::move(text));
    } else {
      context_.faults.Add(std::move(text));
    }
  }

  // Whether `info` fits what is already known under its GUIDs.
  absl::Status CheckIdentity(const mad::NodeInfo& info) const {
    const auto duplicate_of = [&](PortRef holder) {
      return absl::DataLossError(
          absl::StrCat("duplicate GUID, also at ", subnet_.Describe(holder)));
    };
    const std::optional<PortRef> holder = subnet_.FindPort(info.Get(kNodeInfo.port_guid));
    const std::optional<NodeIndex> index = subnet_.FindNode(info.Get(kNodeInfo.node_guid));
    if (!index) return holder ? duplicate_of(*holder) : absl::OkStatus();

    const Node& node = subnet_.node(*index);
    if (node.info.Get(kNodeInfo.node_type) != info.Get(kNodeInfo.node_type) ||
        node.port_count() != info.Get(kNodeInfo.num_ports)) {
      return duplicate_of({*index, node.info.Get(kNodeInfo.local_port_num)});
    }
    const PortRef end_port = subnet_.EndPortOf({*index, info.Get(kNodeInfo.local_port_num)});
    if (holder == end_port) return absl::OkStatus();
    if (holder) return duplicate_of(*holder);
    return subnet_.port(end_port).guid == Guid(0) ? absl::OkStatus() : duplicate_of(end_port);
  }

  void Enter(std::optional<PortRef> from, const mad::NodeInfo& info) {
    const std::optional<NodeIndex> known = subnet_.FindNode(info.Get(kNodeInfo.node_guid));
    const PortRef entry{known ? *known : subnet_.AddNode(info), info.Get(kNodeInfo.local_port_num)};
    if (from) sightings_.Add(*from, entry);

    const PortRef end_port = subnet_.EndPortOf(entry);
    if (subnet_.port(end_port).guid != Guid(0)) return;
    subnet_.AddEndPort(end_port, info.Get(kNodeInfo.port_guid), PathBeyond(from));
    // An adapter forwards no SMP, so its end of the cable cannot be probed.
    if (from && end_port.port != 0) sightings_.Add(entry, *from);
    if (known) {
      ReadPort(end_port);
    } else if (is_incremental_ && end_port.port == 0) {
      ReuseOrRead(end_port);
    } else {
      ReadDescription(end_port);
    }
  }

  void ReuseOrRead(PortRef ref) {
    context_.smps.Get<mad::SwitchInfo>(subnet_.PathTo(ref), 0, [this, ref](const auto& info) {
      if (info.ok()) subnet_.node(ref.node).switch_info = *info;
      const Node* before =
          info.ok() ? FindUnchangedSwitch(*previous_, subnet_.node(ref.node)) : nullptr;
      if (before == nullptr || changed_switches_.contains(before->ports[0].lid)) {
        ReadDescription(ref);
        return;
      }
      const std::vector<PortRef> exits =
          ReuseSwitch(*previous_, *before, ref.node, subnet_, sightings_);
      reused_exits_.insert(reused_exits_.end(), exits.begin(), exits.end());
    });
  }

  // A QoS policy may name a node by it, so one lost SMP should not take it away.
  std::string FormerDescription(Guid guid) const {
    const auto index = previous_ != nullptr ? previous_->FindNode(guid) : std::nullopt;
    return index ? previous_->node(*index).description : "";
  }

  void ReadDescription(PortRef ref) {
    context_.smps.Get<mad::NodeDescription>(
        subnet_.PathTo(ref), 0, [this, ref](const auto& answer) {
          Node& node = subnet_.node(ref.node);
          if (answer.ok()) {
            node.description.assign(answer->bytes.begin(), std::ranges::find(answer->bytes, 0));
          } else {
            context_.faults.Warn(absl::StrCat("Get(NodeDescription) of ", subnet_.Describe(ref),
                                              ": ", answer.status().message()));
            node.is_described = false;
            node.description = FormerDescription(node.guid());
          }
          if (node.is_switch()) {
            ReadSwitch(ref);
          } else {
            ReadPort(ref);
          }
        });
  }

  void ReadSwitch(PortRef ref) {
    context_.smps.Get<mad::SwitchInfo>(subnet_.PathTo(ref), 0, [this, ref](const auto& info) {
      if (!info.ok()) {
        context_.Fail(ref, "Get(SwitchInfo)", info.status());
        return;
      }
      Node& node = subnet_.node(ref.node);
      node.switch_info = *info;
      // Some switches power on with a top that they would refuse if it were written back.
      if (info->Get(mad::kSwitchInfo.linear_fdb_top) > kLastUnicastLid) {
        node.switch_info.Set(mad::kSwitchInfo.linear_fdb_top, Lid(0));
      }
      if (is_master_ && previous_ != nullptr && previous_->FindNode(node.guid()) &&
          info->Get(mad::kSwitchInfo.port_state_change)) {
        ClearPortStateChange(ref);
      } else {
        ReadPort(ref);
      }
    });
  }

  // Writing the bit back clears it. If that fails it stays set in the picture, and the switch
  // counts as unwatched; see cable_check.h.
  void ClearPortStateChange(PortRef ref) {
    const mad::SwitchInfo& info = subnet_.node(ref.node).switch_info;
    context_.smps.Set(subnet_.PathTo(ref), 0, info, [this, ref](const auto& answer) {
      subnet_.node(ref.node).switch_info.Set(mad::kSwitchInfo.port_state_change, !answer.ok());
      ReadPort(ref);
    });
  }

  void ReadPort(PortRef ref, bool is_second_look = false) {
    const uint32_t modifier = subnet_.PortInfoModifier(ref);
    context_.smps.Get<mad::PortInfo>(
        subnet_.PathTo(ref), modifier, [this, ref, modifier, is_second_look](const auto& info) {
          if (!info.ok()) {
            context_.Fail(ref, "Get(PortInfo)", info.status());
          } else if (modifier == ref.port && subnet_.IsEndPort(ref) && HasExtendedSpeeds(*info)) {
            // Only now may we say that we know such speeds, and only then are they shown.
            subnet_.port(ref).info = *info;
            ReadPort(ref, is_second_look);
          } else if (!is_second_look && ref.port != 0 && IsDownOnLiveLink(*info)) {
            ReadPort(ref, true);
          } else {
            OnPortRead(ref, *info);
          }
        });
  }

  static bool HasExtendedSpeeds(const mad::PortInfo& info) {
    return (info.Get(kPortInfo.capability_mask) & mad::kIsExtendedSpeedsSupported) != 0;
  }

  // Worth a second look, since nothing else would show that the answer was wrong.
  static bool IsDownOnLiveLink(const mad::PortInfo& info) {
    return info.Get(kPortInfo.port_state) == PortState::kDown &&
           info.Get(kPortInfo.port_physical_state) == mad::PhysicalState::kLinkUp;
  }

  void OnPortRead(PortRef ref, const mad::PortInfo& info) {
    const PortState state = info.Get(kPortInfo.port_state);
    // A base port 0 has no state to speak of.
    if (ref.port != 0 && (state < PortState::kDown || state > PortState::kActive)) {
      context_.Fail(ref, "Get(PortInfo)", absl::DataLossError("unknown port state"));
      return;
    }
    subnet_.port(ref).info = info;
    subnet_.port(ref).known = true;
    // While our own link was down, another master may have cleared any PortStateChange.
    if (ref == subnet_.sm_port() && ref.port != 0 && state != PortState::kActive)
      is_incremental_ = false;
    if (subnet_.IsEndPort(ref)) {
      subnet_.port(ref).never_had_sm = info.Get(kPortInfo.master_sm_lid) == Lid(0);
      if (context_.options.m_key_lookup) {
        context_.smps.UseKey(subnet_.PathTo(ref), info.Get(kPortInfo.m_key));
      }
    }

    const Node& node = subnet_.node(ref.node);
    if (ref.port == 0) {
      for (PortNumber port = 1; port <= node.port_count(); ++port) {
        unread_ports_.push_back({ref.node, port});
      }
    } else if (node.is_switch() || ref == subnet_.sm_port()) {
      LookBeyond(ref);
    }
  }

  void LookBeyond(PortRef ref) {
    if (subnet_.port(ref).state() == PortState::kDown) {
      if (ref != subnet_.sm_port()) return;
      context_.faults.Add(absl::StrCat("the SM's own port is down: ", subnet_.Describe(ref)));
    } else if (subnet_.PathTo(ref).size() < mad::kMaxHops) {
      Probe(ref);
    } else {
      farthest_ports_.push_back(ref);
    }
  }

  const SweepContext context_;
  Subnet& subnet_;
  const Subnet* const previous_;
  const bool is_master_;
  bool is_incremental_;
  const absl::flat_hash_set<Lid>& changed_switches_;
  Contradictions& contradictions_;
  bool started_ = false;
  std::deque<PortRef> unread_ports_;  // Each port of a switch enters once.
  std::deque<PortRef> reused_exits_;
  // Nodes that are not where they were wait until all others are found, in case they are doubles.
  std::deque<std::pair<PortRef, mad::NodeInfo>> displaced_;
  std::vector<PortRef> farthest_ports_;  // They are up, and too many hops away to be probed.
  Sightings sightings_;
};

}  // namespace

std::unique_ptr<Job> MakeDiscovery(const SweepContext& context, const Subnet* previous,
                                   DiscoveryMode mode,
                                   const absl::flat_hash_set<Lid>& changed_switches,
                                   Contradictions& contradictions) {
  return std::make_unique<Discovery>(context, previous, mode, changed_switches, contradictions);
}

}  // namespace weft::sm
