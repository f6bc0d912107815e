#include "sm/plan/port_settings.h"

#include <algorithm>

#include "sm/plan/qos_tables.h"

namespace weft::sm {
namespace {

using mad::kPortInfo;

// MTUs (256 to 4096 bytes) and VL counts (1 to 15) are both coded from 1 to 5.
constexpr uint8_t kLargestCode = 5;

// As LinkSpeedExtEnabled, it turns the extended speeds off. The field then reads as zero.
constexpr int kNoExtendedSpeeds = 30;

using ByteField = mad::Field<mad::PortInfo, uint8_t>;

uint8_t Negotiate(const Port& a, const Port& b, const ByteField& cap) {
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

// Lowers a code of VLs to at most `allowed` data VLs, but not below what the routes need.
uint8_t LimitVls(const Subnet& subnet, uint8_t code, int allowed) {
  while (code > 1 && DataVlsOf(code) > allowed && DataVlsOf(code - 1) >= subnet.lanes()) --code;
  return code;
}

// The choice is the same for both ends of a link.
uint8_t ChooseVls(const Subnet& subnet, PortRef ref, PortRef peer, const Options& options) {
  const Port& near = subnet.port(ref);
  const Port& far = subnet.port(peer);
  const uint8_t most = LimitVls(subnet, Negotiate(near, far, kPortInfo.vl_cap),
                                DataVlsOf(options.max_operational_vls));

  // Changing the VLs of a link that carries data drops it, so what an earlier SM chose stays unless
  // the options ask for another number. OpenSM does not apply qos_max_vls to links.
  const uint8_t current = near.info.Get(kPortInfo.operational_vls);
  const bool carries_data = std::min(near.state(), far.state()) == mad::PortState::kActive &&
                            current == far.info.Get(kPortInfo.operational_vls);
  const bool any_will_do = !options.qos.enabled && options.max_operational_vls == kLargestCode;
  const bool is_enough = current >= 1 && current <= most && DataVlsOf(current) >= subnet.lanes();
  if (carries_data && (current == most || (any_will_do && is_enough))) return current;

  if (!options.qos.enabled) return most;
  return LimitVls(subnet, most,
                  std::min(*ProfileOf(subnet, ref, options).max_vls,
                           *ProfileOf(subnet, peer, options).max_vls));
}

// What to write to `enabled` so that the port may train to `choice`; 0 leaves it as it is. A port
// refuses the whole Set if it names a width or speed that it lacks.
uint8_t ChooseEnabled(const mad::PortInfo& held, const ByteField& enabled,
                      const ByteField& supported, int choice) {
  const auto possible = static_cast<uint8_t>(choice & held.Get(supported));
  if (possible == held.Get(enabled)) return 0;
  const bool means_all = choice == (1 << enabled.bit_width) - 1;
  return means_all && possible != 0 ? choice : possible;
}

bool HasExtendedSpeeds(const Subnet& subnet, PortRef ref) {
  const mad::PortInfo& info = subnet.port(subnet.EndPortOf(ref)).info;
  return (info.Get(kPortInfo.capability_mask) & mad::kIsExtendedSpeedsSupported) != 0;
}

// These take effect when the link next trains.
void SetTraining(const Subnet& subnet, PortRef ref, const LinkOptions& links, mad::PortInfo& info) {
  const Port& port = subnet.port(ref);
  const mad::PortInfo& held = port.info;
  // Two ports that both sleep when their link falls would never raise it again.
  if (held.Get(kPortInfo.link_down_default_state) ==
      static_cast<uint8_t>(mad::PhysicalState::kSleep)) {
    info.Set(kPortInfo.link_down_default_state, static_cast<uint8_t>(mad::PhysicalState::kPolling));
  }
  info.Set(kPortInfo.link_width_enabled,
           ChooseEnabled(held, kPortInfo.link_width_enabled, kPortInfo.link_width_supported,
                         links.widths))
      .Set(kPortInfo.link_speed_enabled,
           ChooseEnabled(held, kPortInfo.link_speed_enabled, kPortInfo.link_speed_supported,
                         links.speeds));
  if (!port.peer || !HasExtendedSpeeds(subnet, ref) || !HasExtendedSpeeds(subnet, *port.peer))
    return;
  if (links.extended_speeds != kNoExtendedSpeeds) {
    info.Set(kPortInfo.link_speed_ext_enabled,
             ChooseEnabled(held, kPortInfo.link_speed_ext_enabled,
                           kPortInfo.link_speed_ext_supported, links.extended_speeds));
  } else if (held.Get(kPortInfo.link_speed_ext_enabled) != 0) {
    info.Set(kPortInfo.link_speed_ext_enabled, kNoExtendedSpeeds);
  }
}

// For each port that has a link, or is an enhanced port 0.
void SetThresholdsAndLimit(const Subnet& subnet, PortRef ref, const Options& options,
                           mad::PortInfo& info) {
  info.Set(kPortInfo.local_phy_errors, options.local_phy_errors_threshold)
      .Set(kPortInfo.overrun_errors, options.overrun_errors_threshold);
  // A port with one VL has nothing to arbitrate.
  if (options.qos.enabled && info.Get(kPortInfo.vl_cap) > 1) {
    info.Set(kPortInfo.vl_high_limit, *ProfileOf(subnet, ref, options).high_limit);
  }
}

void SetLinkSettings(const Subnet& subnet, PortRef ref, const Options& options,
                     mad::PortInfo& info) {
  const Port& port = subnet.port(ref);
  const PortRef peer = *port.peer;
  info.Set(kPortInfo.neighbor_mtu, Negotiate(port, subnet.port(peer), kPortInfo.mtu_cap))
      .Set(kPortInfo.operational_vls, ChooseVls(subnet, ref, peer, options));
  SetThresholdsAndLimit(subnet, ref, options, info);
  SetTraining(subnet, ref, options.links, info);
  const Node& node = subnet.node(ref.node);
  if (node.info.Get(mad::kNodeInfo.node_type) == mad::NodeType::kRouter) {
    info.Set(kPortInfo.hoq_life, options.head_of_queue_life_at_host);
  }
  if (!node.is_switch()) return;
  const bool faces_host = subnet.IsEndPort(peer);
  info.Set(kPortInfo.hoq_life,
           faces_host ? options.head_of_queue_life_at_host : options.head_of_queue_life)
      .Set(kPortInfo.vl_stall_count,
           faces_host ? options.vl_stall_count_at_host : options.vl_stall_count)
      .Set(kPortInfo.partition_enforcement_inbound,
           port.enforces_p_keys && options.enforce_inbound &&
               node.switch_info.Get(mad::kSwitchInfo.inbound_enforcement_cap))
      .Set(kPortInfo.partition_enforcement_outbound,
           port.enforces_p_keys && options.enforce_outbound &&
               node.switch_info.Get(mad::kSwitchInfo.outbound_enforcement_cap));
}

// An enhanced port 0 has no neighbour, so only its own capabilities bound it.
void SetEnhancedPort0(const Subnet& subnet, PortRef ref, const Options& options,
                      mad::PortInfo& info) {
  const Port& port = subnet.port(ref);
  info.Set(kPortInfo.neighbor_mtu, Negotiate(port, port, kPortInfo.mtu_cap))
      .Set(kPortInfo.operational_vls,
           LimitVls(subnet, Negotiate(port, port, kPortInfo.operational_vls),
                    DataVlsOf(options.max_operational_vls)));
  SetThresholdsAndLimit(subnet, ref, options, info);
  SetTraining(subnet, ref, options.links, info);
}

}  // namespace

mad::PortInfo WantedPortInfo(const Subnet& subnet, PortRef ref, const Options& options) {
  const Port& port = subnet.port(ref);
  mad::PortInfo info = port.info;
  LeaveLinkAlone(info);
  info.Set(kPortInfo.client_reregister, false);
  if (subnet.IsEndPort(ref)) SetAddresses(subnet, port, options, info);
  if (port.peer) {
    SetLinkSettings(subnet, ref, options, info);
  } else if (ref.port == 0 &&
             subnet.node(ref.node).switch_info.Get(mad::kSwitchInfo.enhanced_port0)) {
    SetEnhancedPort0(subnet, ref, options, info);
  }
  return info;
}

bool HasTuning(const mad::PortInfo& actual, const mad::PortInfo& wanted) {
  // In the second group of fields, `wanted` holds zero unless there is something to change.
  return AgreeOn(actual, wanted, kPortInfo.hoq_life, kPortInfo.vl_stall_count,
                 kPortInfo.local_phy_errors, kPortInfo.overrun_errors, kPortInfo.m_key_lease_period,
                 kPortInfo.neighbor_mtu, kPortInfo.operational_vls, kPortInfo.vl_high_limit) &&
         AgreeOn(mad::PortInfo(), wanted, kPortInfo.link_down_default_state,
                 kPortInfo.link_width_enabled, kPortInfo.link_speed_enabled,
                 kPortInfo.link_speed_ext_enabled);
}

bool NeedsLinkReset(const Subnet& subnet, PortRef ref, const Options& options) {
  const Port& port = subnet.port(ref);
  return port.peer && subnet.IsEndPort(ref) && port.state() >= mad::PortState::kArmed &&
         !AgreeOn(port.info, WantedPortInfo(subnet, ref, options), kPortInfo.neighbor_mtu,
                  kPortInfo.operational_vls);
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
