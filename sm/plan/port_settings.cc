#include "sm/plan/port_settings.h"

#include <algorithm>

#include "sm/plan/qos_tables.h"

namespace weft::sm {
namespace {

using mad::kPortInfo;

// MTUs (256 to 4096 bytes) and VL counts (1 to 15) are both coded from 1 to 5.
constexpr uint8_t kLargestCode = 5;

// So many packets in a row that outlive their time at the head of a queue stall the VL.
constexpr uint8_t kVlStallCount = 7;
constexpr uint8_t kErrorThreshold = 8;

uint8_t Negotiate(const Port& a, const Port& b, const mad::Field<mad::PortInfo, uint8_t>& cap) {
  return std::clamp<uint8_t>(std::min(a.info.Get(cap), b.info.Get(cap)), 1, kLargestCode);
}

template <typename... Fields>
bool AgreeOn(const mad::PortInfo& a, const mad::PortInfo& b, const Fields&... fields) {
  return ((a.Get(fields) == b.Get(fields)) && ...);
}

// In these fields zero means "no change", while the value that was read is often illegal to write.
void LeaveLinkAlone(mad::PortInfo& info) {
  info.Set(kPortInfo.port_state, mad::PortState::kNoChange)
      .Set(kPortInfo.port_physical_state, mad::PhysicalState::kNoChange)
      .Set(kPortInfo.link_down_default_state, 0)
      .Set(kPortInfo.link_width_enabled, 0)
      .Set(kPortInfo.link_speed_enabled, 0)
      .Set(kPortInfo.link_speed_ext_enabled, 0);
}

void SetAddresses(const Subnet& subnet, const Port& port, const Options& options,
                  mad::PortInfo& info) {
  const bool has_other_master = info.Get(kPortInfo.master_sm_lid) != subnet.sm_lid();
  const bool can_reregister =
      (info.Get(kPortInfo.capability_mask) & mad::kIsClientReregistrationSupported) != 0;
  info.Set(kPortInfo.m_key, options.m_key)
      .Set(kPortInfo.m_key_protect_bits, options.m_key_protect_bits)
      .Set(kPortInfo.m_key_lease_period, options.m_key_lease_seconds)
      .Set(kPortInfo.gid_prefix, subnet.gid_prefix())
      .Set(kPortInfo.lid, port.lid)
      .Set(kPortInfo.lmc, port.lmc)
      .Set(kPortInfo.master_sm_lid, subnet.sm_lid())
      .Set(kPortInfo.master_sm_sl, options.sm_sl)
      .Set(kPortInfo.subnet_timeout, options.subnet_timeout)
      .Set(kPortInfo.client_reregister, options.client_reregister && can_reregister &&
                                            (!port.configured_by_us || has_other_master));
}

// The same for both ends of a link.
uint8_t ChooseVls(const Subnet& subnet, PortRef ref, PortRef peer, const Options& options) {
  const Port& near = subnet.port(ref);
  const Port& far = subnet.port(peer);
  int allowed = DataVlsOf(options.max_operational_vls);
  if (options.qos.enabled) {
    allowed = std::min<int>({allowed, *ProfileOf(subnet, ref, options).max_vls,
                             *ProfileOf(subnet, peer, options).max_vls});
  }
  uint8_t most = Negotiate(near, far, kPortInfo.vl_cap);
  while (most > 1 && DataVlsOf(most) > allowed && DataVlsOf(most - 1) >= subnet.lanes()) --most;

  // Changing the VLs of a link that carries data disturbs it, so a choice that works stays.
  const uint8_t current = near.info.Get(kPortInfo.operational_vls);
  const bool works = std::min(near.state(), far.state()) == mad::PortState::kActive &&
                     !options.qos.enabled && current >= 1 && current <= most &&
                     DataVlsOf(current) >= subnet.lanes() &&
                     current == far.info.Get(kPortInfo.operational_vls);
  return works ? current : most;
}

void SetLinkSettings(const Subnet& subnet, PortRef ref, const Options& options,
                     mad::PortInfo& info) {
  const Port& port = subnet.port(ref);
  const PortRef peer = *port.peer;
  info.Set(kPortInfo.neighbor_mtu, Negotiate(port, subnet.port(peer), kPortInfo.mtu_cap))
      .Set(kPortInfo.operational_vls, ChooseVls(subnet, ref, peer, options))
      .Set(kPortInfo.local_phy_errors, kErrorThreshold)
      .Set(kPortInfo.overrun_errors, kErrorThreshold);
  if (options.qos.enabled) {
    info.Set(kPortInfo.vl_high_limit, *ProfileOf(subnet, ref, options).high_limit);
  }
  if (subnet.IsEndPort(ref)) return;
  const mad::SwitchInfo& can = subnet.node(ref.node).switch_info;
  info.Set(kPortInfo.hoq_life,
           subnet.IsEndPort(peer) ? options.head_of_queue_life_at_host : options.head_of_queue_life)
      .Set(kPortInfo.vl_stall_count, kVlStallCount)
      .Set(kPortInfo.partition_enforcement_inbound,
           port.enforces_p_keys && options.enforce_inbound &&
               can.Get(mad::kSwitchInfo.inbound_enforcement_cap))
      .Set(kPortInfo.partition_enforcement_outbound,
           port.enforces_p_keys && options.enforce_outbound &&
               can.Get(mad::kSwitchInfo.outbound_enforcement_cap));
}

}  // namespace

mad::PortInfo WantedPortInfo(const Subnet& subnet, PortRef ref, const Options& options) {
  const Port& port = subnet.port(ref);
  mad::PortInfo info = port.info;
  LeaveLinkAlone(info);
  info.Set(kPortInfo.client_reregister, false);
  if (subnet.IsEndPort(ref)) SetAddresses(subnet, port, options, info);
  if (port.peer) SetLinkSettings(subnet, ref, options, info);
  return info;
}

bool Satisfies(const Subnet& subnet, PortRef ref, const mad::PortInfo& actual,
               const mad::PortInfo& wanted) {
  const mad::PortState state = actual.Get(kPortInfo.port_state);
  if (state < wanted.Get(kPortInfo.port_state)) return false;
  if (subnet.port(ref).peer && (state > mad::PortState::kActive ||
                                !AgreeOn(actual, wanted, kPortInfo.neighbor_mtu,
                                         kPortInfo.operational_vls, kPortInfo.vl_high_limit))) {
    return false;
  }
  if (!subnet.IsEndPort(ref)) {
    return AgreeOn(actual, wanted, kPortInfo.partition_enforcement_inbound,
                   kPortInfo.partition_enforcement_outbound);
  }
  // The answer to the Set that changes a key may hide the new one.
  const bool hides_key =
      actual.Get(kPortInfo.m_key) == MKey(0) && actual.Get(kPortInfo.m_key_protect_bits) == 1;
  return (hides_key || AgreeOn(actual, wanted, kPortInfo.m_key)) &&
         AgreeOn(actual, wanted, kPortInfo.m_key_protect_bits, kPortInfo.gid_prefix, kPortInfo.lid,
                 kPortInfo.lmc, kPortInfo.master_sm_lid, kPortInfo.master_sm_sl,
                 kPortInfo.subnet_timeout);
}

}  // namespace weft::sm
