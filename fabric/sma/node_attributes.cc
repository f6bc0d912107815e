#include <algorithm>
#include <string>
#include <vector>

#include "fabric/sma/attributes.h"

namespace weft::fabric {
namespace {

constexpr size_t kLidsPerBlock = mad::LinearForwardingTable::kSize;
constexpr uint32_t kMlidsPerBlock = 32;
constexpr uint32_t kPortsPerMask = 16;

const NodeSpec& SpecOf(const Exchange& exchange) {
  return exchange.devices.topology().node(exchange.arrival.node);
}

SmpStatus SetSwitchInfo(Exchange& exchange) {
  using mad::kSwitchInfo;
  const auto asked = exchange.request.payload<mad::SwitchInfo>();
  const Lid top = asked.Get(kSwitchInfo.linear_fdb_top);
  if (top.value() >= exchange.node().capabilities.linear_entries) return SmpStatus::kInvalid;
  mad::SwitchInfo& info = exchange.node().switch_info;
  exchange.devices.SetLinearTop(exchange.arrival.node, top);
  if (asked.Get(kSwitchInfo.multicast_fdb_top) != info.Get(kSwitchInfo.multicast_fdb_top)) {
    exchange.devices.NoteChange();
  }
  CopyFields(asked, info, kSwitchInfo.linear_fdb_top, kSwitchInfo.default_port,
             kSwitchInfo.default_multicast_primary_port,
             kSwitchInfo.default_multicast_not_primary_port, kSwitchInfo.life_time_value,
             kSwitchInfo.multicast_fdb_top);
  if (asked.Get(kSwitchInfo.port_state_change)) info.Set(kSwitchInfo.port_state_change, false);
  return SmpStatus::kOk;
}

}  // namespace

SmpStatus ServeNodeDescription(Exchange& exchange) {
  if (exchange.is_set()) return SmpStatus::kUnsupported;
  const std::string& text = SpecOf(exchange).description;
  std::copy_n(text.begin(), std::min(text.size(), SmpData::kSize), exchange.answer.bytes.begin());
  return SmpStatus::kOk;
}

SmpStatus ServeNodeInfo(Exchange& exchange) {
  using mad::kNodeInfo;
  if (exchange.is_set()) return SmpStatus::kUnsupported;
  const NodeSpec& spec = SpecOf(exchange);
  const Devices& devices = exchange.devices;
  mad::NodeInfo info;
  info.Set(kNodeInfo.base_version, UMAD_BASE_VERSION)
      .Set(kNodeInfo.class_version, mad::ClassVersion(mad::MgmtClass::kSubnLidRouted))
      .Set(kNodeInfo.node_type, spec.type)
      .Set(kNodeInfo.num_ports, spec.port_count())
      .Set(kNodeInfo.system_image_guid, spec.system_image_guid)
      .Set(kNodeInfo.node_guid, spec.guid)
      .Set(kNodeInfo.port_guid, devices.port(devices.EndPort(exchange.arrival)).guid)
      .Set(kNodeInfo.partition_cap, exchange.node().capabilities.p_keys)
      .Set(kNodeInfo.device_id, spec.device_id)
      .Set(kNodeInfo.local_port_num, exchange.arrival.port)
      .Set(kNodeInfo.vendor_id, spec.vendor_id);
  exchange.answer.Write(0, info);
  return SmpStatus::kOk;
}

SmpStatus ServeSwitchInfo(Exchange& exchange) {
  if (!exchange.node().is_switch) return SmpStatus::kUnsupported;
  const SmpStatus status = exchange.is_set() ? SetSwitchInfo(exchange) : SmpStatus::kOk;
  exchange.answer.Write(0, exchange.node().switch_info);
  return status;
}

SmpStatus ServeLinearForwardingTable(Exchange& exchange) {
  if (!exchange.node().is_switch) return SmpStatus::kUnsupported;
  const size_t first = exchange.modifier() * kLidsPerBlock;
  if (first >= exchange.node().capabilities.linear_entries) return SmpStatus::kInvalid;
  if (exchange.is_set()) {
    exchange.devices.SetLinearBlock(exchange.arrival.node, exchange.modifier(),
                                    exchange.request.payload<mad::LinearForwardingTable>());
  }
  const std::vector<PortNumber>& table = exchange.devices.tables()[exchange.arrival.node];
  if (first < table.size()) {
    std::copy_n(&table[first], kLidsPerBlock, exchange.answer.bytes.begin());
  } else {
    exchange.answer.bytes.fill(kNoRoute);
  }
  return SmpStatus::kOk;
}

SmpStatus ServeMulticastForwardingTable(Exchange& exchange) {
  Node& node = exchange.node();
  if (!node.is_switch) return SmpStatus::kUnsupported;
  const uint32_t position = exchange.modifier() >> 28;
  const uint32_t block = exchange.modifier() & 0x1ff;
  if (position * kPortsPerMask > node.port_count ||
      block * kMlidsPerBlock >= node.capabilities.multicast_entries) {
    return SmpStatus::kInvalid;
  }
  const uint32_t key = position << 28 | block;
  if (exchange.is_set()) {
    auto masks = exchange.request.payload<mad::MulticastForwardingTable>();
    // The table may end within its last block.
    const uint32_t entries =
        std::min(kMlidsPerBlock, node.capabilities.multicast_entries - block * kMlidsPerBlock);
    std::fill(masks.bytes.begin() + entries * sizeof(uint16_t), masks.bytes.end(), 0);
    node.multicast_blocks[key] = masks;
    exchange.devices.NoteChange();
  }
  const auto found = node.multicast_blocks.find(key);
  if (found != node.multicast_blocks.end()) exchange.answer.Write(0, found->second);
  return SmpStatus::kOk;
}

}  // namespace weft::fabric
