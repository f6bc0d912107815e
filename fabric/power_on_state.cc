#include "fabric/power_on_state.h"

#include <infiniband/verbs.h>

#include <algorithm>

namespace weft::fabric {
namespace {

constexpr uint8_t kSubnetTimeout = 18;
constexpr uint8_t kResponseTime = 16;

constexpr uint32_t kEndPortCapabilities = mad::kIsTrapSupported | mad::kIsSlMappingSupported |
                                          mad::kIsSystemImageGuidSupported |
                                          mad::kIsCapabilityMaskNoticeSupported;
constexpr uint32_t kAdapterCapabilities =
    mad::kIsCmSupported | mad::kIsClientReregistrationSupported;

// Port 0 takes the newest speed of its switch, since its capability mask speaks for all ports.
mad::LinkRate RateOf(absl::Span<const Port> ports, PortNumber number) {
  if (number != 0) return ports[number].rates.supported;
  const auto age = [](const Port& port) {
    return std::pair(port.peer.has_value(), port.rates.supported.speed);
  };
  return std::ranges::max_element(ports, {}, age)->rates.supported;
}

uint32_t CapabilitiesOf(bool is_switch, const mad::PortInfo& info,
                        const PortCapabilities& of_port) {
  uint32_t mask = kEndPortCapabilities;
  if (of_port.sm_disabled) mask |= mad::kIsSmDisabled;
  if (of_port.vl_cap == 1 && !is_switch) mask &= ~mad::kIsSlMappingSupported;
  mask |= is_switch ? mad::kIsMulticastFdbTopSupported : kAdapterCapabilities;
  if (info.Get(mad::kPortInfo.link_speed_ext_supported) != 0) {
    mask |= mad::kIsExtendedSpeedsSupported;
  }
  if (info.Get(mad::kPortInfo.capability_mask2) != 0) mask |= mad::kIsCapabilityMask2Supported;
  return mask;
}

// Tools believe the newer widths and speeds only of a port that announces them here.
uint16_t SecondCapabilitiesOf(absl::Span<const Port> ports) {
  constexpr uint16_t k2xWidth = 1U << 4;
  constexpr uint16_t kHdrSpeed = 1U << 5;
  constexpr uint16_t kNdrSpeed = 1U << 10;
  constexpr uint16_t kExtendedSpeeds2AndXdr = 1U << 11 | 1U << 12;
  uint16_t mask = 0;
  for (const Port& port : ports) {
    const mad::LinkRate rate = port.rates.supported;
    if (rate.lanes == 2) mask |= k2xWidth;
    if (rate.speed >= mad::LinkSpeed::kHdr) mask |= kHdrSpeed;
    if (rate.speed >= mad::LinkSpeed::kNdr) mask |= kNdrSpeed;
    if (rate.speed >= mad::LinkSpeed::kXdr) mask |= kExtendedSpeeds2AndXdr;
  }
  return mask;
}

}  // namespace

mad::PortInfo PowerOnPortInfo(bool is_switch, const NodeCapabilities& of_node,
                              absl::Span<const Port> ports, PortNumber number) {
  using mad::kPortInfo;
  using mad::PhysicalState;
  mad::PortInfo info;
  RateOf(ports, number).WriteTo(info);
  const PortCapabilities& of_port = ports[number].capabilities;
  const bool is_enhanced_port0 = number == 0 && of_node.enhanced_port0;
  const mad::PortState state = is_enhanced_port0 ? mad::PortState::kInit
                               : number == 0     ? mad::PortState::kActive
                                                 : mad::PortState::kDown;
  const uint8_t arbitration_entries = of_port.vl_cap > 1 ? of_port.arbitration_entries : 0;
  info.Set(kPortInfo.port_state, state)
      .Set(kPortInfo.port_physical_state,
           number == 0 ? PhysicalState::kLinkUp : PhysicalState::kPolling)
      .Set(kPortInfo.link_down_default_state, static_cast<uint8_t>(PhysicalState::kPolling))
      .Set(kPortInfo.mtu_cap, of_port.mtu_cap)
      .Set(kPortInfo.neighbor_mtu, is_enhanced_port0 ? uint8_t{IBV_MTU_256} : of_port.mtu_cap)
      .Set(kPortInfo.vl_cap, of_port.vl_cap)
      .Set(kPortInfo.operational_vls, of_port.vl_cap)
      .Set(kPortInfo.vl_arbitration_high_cap, arbitration_entries)
      .Set(kPortInfo.vl_arbitration_low_cap, arbitration_entries);
  if (is_switch && number != 0) return info;
  info.Set(kPortInfo.capability_mask2, SecondCapabilitiesOf(ports));
  return info.Set(kPortInfo.gid_prefix, kDefaultGidPrefix)
      .Set(kPortInfo.capability_mask, CapabilitiesOf(is_switch, info, of_port))
      .Set(kPortInfo.guid_cap, kGuidsPerPort)
      .Set(kPortInfo.subnet_timeout, kSubnetTimeout)
      .Set(kPortInfo.resp_time_value, kResponseTime);
}

mad::SwitchInfo PowerOnSwitchInfo(const NodeCapabilities& capabilities) {
  using mad::kSwitchInfo;
  return mad::SwitchInfo()
      .Set(kSwitchInfo.linear_fdb_cap, capabilities.linear_entries)
      .Set(kSwitchInfo.multicast_fdb_cap, capabilities.multicast_entries)
      .Set(kSwitchInfo.optimized_sl_to_vl_mapping_programming,
           capabilities.optimized_sl_to_vl ? 1 : 0)
      .Set(kSwitchInfo.enhanced_port0, capabilities.enhanced_port0)
      .Set(kSwitchInfo.partition_enforcement_cap, capabilities.enforced_p_keys)
      .Set(kSwitchInfo.inbound_enforcement_cap, capabilities.enforced_p_keys > 0)
      .Set(kSwitchInfo.outbound_enforcement_cap, capabilities.enforced_p_keys > 0);
}

}  // namespace weft::fabric
