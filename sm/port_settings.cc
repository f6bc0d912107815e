#include "sm/port_settings.h"

#include <algorithm>

namespace weft::sm {
namespace {

using mad::kPortInfo;

// MTUs (256 to 4096 bytes) and VL counts (1 to 15) are both coded from 1 to 5.
constexpr uint8_t kLargestCode = 5;

// A packet that blocks the head of a switch's queue is dropped after about 1 s, or 0.27 s in front
// of a host, which may simply have hung. Seven such drops in a row stall the VL.
constexpr uint8_t kHeadOfQueueLife = 18;
constexpr uint8_t kHeadOfQueueLifeAtHost = 16;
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
  info.Set(kPortInfo.m_key, MKey(0))
      .Set(kPortInfo.m_key_protect_bits, 0)
      .Set(kPortInfo.gid_prefix, subnet.gid_prefix())
      .Set(kPortInfo.lid, port.lid)
      .Set(kPortInfo.lmc, 0)
      .Set(kPortInfo.master_sm_lid, subnet.sm_lid())
      .Set(kPortInfo.master_sm_sl, 0)
      .Set(kPortInfo.subnet_timeout, static_cast<uint8_t>(options.subnet_timeout))
      .Set(kPortInfo.client_reregister, can_reregister && (!port.enrolled || has_other_master));
}

void SetLinkSettings(const Subnet& subnet, PortRef ref, PortRef peer, mad::PortInfo& info) {
  const Port& near = subnet.port(ref);
  const Port& far = subnet.port(peer);
  info.Set(kPortInfo.neighbor_mtu, Negotiate(near, far, kPortInfo.mtu_cap))
      .Set(kPortInfo.local_phy_errors, kErrorThreshold)
      .Set(kPortInfo.overrun_errors, kErrorThreshold);

  // Changing the VLs of a link that carries data disturbs it, so a choice that works stays.
  const uint8_t most = Negotiate(near, far, kPortInfo.vl_cap);
  const uint8_t current = info.Get(kPortInfo.operational_vls);
  const bool works = std::min(near.state(), far.state()) == mad::PortState::kActive &&
                     current >= 1 && current <= most &&
                     current == far.info.Get(kPortInfo.operational_vls);
  if (!works) info.Set(kPortInfo.operational_vls, most);

  if (subnet.node(ref.node).is_switch()) {
    const bool faces_host = !subnet.node(peer.node).is_switch();
    info.Set(kPortInfo.hoq_life, faces_host ? kHeadOfQueueLifeAtHost : kHeadOfQueueLife)
        .Set(kPortInfo.vl_stall_count, kVlStallCount);
  }
}

}  // namespace

mad::PortInfo WantedPortInfo(const Subnet& subnet, PortRef ref, const Options& options) {
  const Port& port = subnet.port(ref);
  mad::PortInfo info = port.info;
  LeaveLinkAlone(info);
  info.Set(kPortInfo.client_reregister, false);
  if (subnet.IsEndPort(ref)) SetAddresses(subnet, port, options, info);
  if (port.peer) SetLinkSettings(subnet, ref, *port.peer, info);
  return info;
}

bool Satisfies(const Subnet& subnet, PortRef ref, const mad::PortInfo& actual,
               const mad::PortInfo& wanted) {
  const mad::PortState state = actual.Get(kPortInfo.port_state);
  if (state < wanted.Get(kPortInfo.port_state)) return false;
  if (subnet.port(ref).peer &&
      (state > mad::PortState::kActive ||
       !AgreeOn(actual, wanted, kPortInfo.neighbor_mtu, kPortInfo.operational_vls))) {
    return false;
  }
  return !subnet.IsEndPort(ref) ||
         AgreeOn(actual, wanted, kPortInfo.gid_prefix, kPortInfo.lid, kPortInfo.lmc,
                 kPortInfo.master_sm_lid, kPortInfo.master_sm_sl, kPortInfo.subnet_timeout);
}

}  // namespace weft::sm
