#include "sm/subnet.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mad/support/check.h"
#include "mad/support/text.h"

namespace weft::sm {

std::string FormatPath(const DirectedPath& path) {
  std::string text = "0";
  for (const int port : path) absl::StrAppend(&text, ",", port);
  return text;
}

size_t Subnet::PKeyCapacity(PortRef ref) const {
  const Node& owner = node(ref.node);
  return IsEndPort(ref) ? owner.info.Get(mad::kNodeInfo.partition_cap)
                        : owner.switch_info.Get(mad::kSwitchInfo.partition_enforcement_cap);
}

uint32_t Subnet::PortInfoModifier(PortRef ref) const {
  const uint32_t capabilities = port(EndPortOf(ref)).info.Get(mad::kPortInfo.capability_mask);
  const bool has_extended_speeds = (capabilities & mad::kIsExtendedSpeedsSupported) != 0;
  return ref.port | (has_extended_speeds ? mad::kSmSupportsExtendedSpeeds : 0);
}

std::vector<PortRef> Subnet::EndPorts() const {
  std::vector<PortRef> end_ports;
  end_ports.reserve(ports_by_guid_.size());
  for (NodeIndex index = 0; index < nodes_.size(); ++index) {
    const Node& owner = nodes_[index];
    const PortNumber last = owner.is_switch() ? 0 : owner.port_count();
    for (PortNumber number = 0; number <= last; ++number) {
      if (owner.ports[number].known) end_ports.push_back({index, number});
    }
  }
  return end_ports;
}

std::vector<NodeIndex> Subnet::Switches() const {
  std::vector<NodeIndex> switches;
  switches.reserve(nodes_.size());
  for (NodeIndex index = 0; index < nodes_.size(); ++index) {
    if (nodes_[index].is_switch() && nodes_[index].ports[0].known) switches.push_back(index);
  }
  return switches;
}

std::optional<NodeIndex> Subnet::FindNode(Guid node_guid) const {
  const auto found = nodes_by_guid_.find(node_guid);
  if (found == nodes_by_guid_.end()) return std::nullopt;
  return found->second;
}

std::optional<PortRef> Subnet::FindPort(Guid port_guid) const {
  const auto found = ports_by_guid_.find(port_guid);
  if (found == ports_by_guid_.end()) return std::nullopt;
  return found->second;
}

std::optional<PortRef> Subnet::FindLid(Lid lid) const {
  return lid.value() < ports_by_lid_.size() ? ports_by_lid_[lid.value()] : std::nullopt;
}

Lid Subnet::top_lid() const {
  return Lid(ports_by_lid_.empty() ? 0 : static_cast<uint16_t>(ports_by_lid_.size() - 1));
}

uint8_t Subnet::PathSl(PortRef source, Lid destination) const {
  const std::optional<PortRef> entry = node(source.node).is_switch() ? source : port(source).peer;
  if (!entry) return 0;
  const std::vector<uint8_t>& levels = node(entry->node).service_levels;
  return destination.value() < levels.size() ? levels[destination.value()] : 0;
}

std::string Subnet::Describe(PortRef ref) const {
  const Node& owner = node(ref.node);
  const bool is_named = node_names_ != nullptr && node_names_->contains(owner.guid());
  return absl::StrFormat("%s (%s) port %d at path %s",
                         Quoted(is_named ? node_names_->at(owner.guid()) : owner.description),
                         FormatGuid(owner.guid()), ref.port, FormatPath(PathTo(ref)));
}

NodeIndex Subnet::AddNode(const mad::NodeInfo& info) {
  const auto index = static_cast<NodeIndex>(nodes_.size());
  if (index == 0) local_port_ = info.Get(mad::kNodeInfo.local_port_num);
  Node& added = nodes_.emplace_back();
  added.info = info;
  added.ports.resize(info.Get(mad::kNodeInfo.num_ports) + 1);
  const bool is_new = nodes_by_guid_.emplace(added.guid(), index).second;
  WEFT_CHECK(is_new, "a node is added once");
  return index;
}

void Subnet::AddEndPort(PortRef ref, Guid guid, DirectedPath path) {
  const bool is_new = ports_by_guid_.emplace(guid, ref).second;
  WEFT_CHECK(is_new, "a port is added once");
  port(ref).guid = guid;
  port(ref).path = std::move(path);
}

void Subnet::Link(PortRef a, PortRef b) {
  port(a).peer = b;
  port(b).peer = a;
}

void Subnet::AssignLid(PortRef ref, Lid lid, uint8_t lmc) {
  port(ref).lid = lid;
  port(ref).lmc = lmc;
  const size_t end = size_t{lid.value()} + port(ref).lid_count();
  if (end > ports_by_lid_.size()) ports_by_lid_.resize(end);
  for (size_t one = lid.value(); one < end; ++one) {
    WEFT_CHECK(IsUnicast(Lid(one)) && !ports_by_lid_[one], "an assigned LID is unicast and free");
    ports_by_lid_[one] = ref;
  }
}

}  // namespace weft::sm
