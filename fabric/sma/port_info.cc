#include <algorithm>
#include <optional>

#include "fabric/sma/attributes.h"
#include "mad/wire/vendor_attributes.h"

namespace weft::fabric {
namespace {

using mad::kPortInfo;
using mad::PhysicalState;
using mad::PortInfo;
using mad::PortState;
using ByteField = mad::Field<PortInfo, uint8_t>;

constexpr absl::string_view kSetTrigger = "SubnSet.PortInfo";

constexpr uint8_t kDisableExtendedSpeeds = 30;

// Of widths or speeds: 0 keeps the choice, and all ones enables whatever is supported.
bool Enable(const PortInfo& asked, PortInfo& info, const ByteField& enabled,
            const ByteField& supported) {
  const uint8_t choice = asked.Get(enabled);
  const bool all = choice == (1U << enabled.bit_width) - 1;
  if (choice != 0) info.Set(enabled, all ? info.Get(supported) : choice);
  return all || (choice & ~info.Get(supported)) == 0;
}

bool TakeWidthsAndSpeeds(const PortInfo& asked, PortInfo& info) {
  if (!Enable(asked, info, kPortInfo.link_width_enabled, kPortInfo.link_width_supported) ||
      !Enable(asked, info, kPortInfo.link_speed_enabled, kPortInfo.link_speed_supported)) {
    return false;
  }
  if (asked.Get(kPortInfo.link_speed_ext_enabled) == kDisableExtendedSpeeds) {
    info.Set(kPortInfo.link_speed_ext_enabled, 0);
    return true;
  }
  return Enable(asked, info, kPortInfo.link_speed_ext_enabled, kPortInfo.link_speed_ext_supported);
}

// 0 keeps the value.
bool TakeUpTo(const PortInfo& asked, PortInfo& info, const ByteField& field, uint8_t most) {
  if (asked.Get(field) != 0) info.Set(field, asked.Get(field));
  return asked.Get(field) <= most;
}

bool TakeLinkSettings(const PortInfo& asked, PortInfo& info) {
  CopyFields(asked, info, kPortInfo.vl_high_limit, kPortInfo.vl_stall_count, kPortInfo.hoq_life,
             kPortInfo.local_phy_errors, kPortInfo.overrun_errors);
  return TakeWidthsAndSpeeds(asked, info) && asked.Get(kPortInfo.neighbor_mtu) != 0 &&
         TakeUpTo(asked, info, kPortInfo.neighbor_mtu, info.Get(kPortInfo.mtu_cap)) &&
         TakeUpTo(asked, info, kPortInfo.operational_vls, info.Get(kPortInfo.vl_cap)) &&
         TakeUpTo(asked, info, kPortInfo.link_down_default_state,
                  static_cast<uint8_t>(PhysicalState::kPolling));
}

// The LID and LMC are only checked here.
bool TakeEndPortSettings(const PortInfo& asked, PortInfo& info) {
  for (const auto& lid : {kPortInfo.lid, kPortInfo.master_sm_lid}) {
    if (asked.Get(lid) != info.Get(lid) && !IsUnicast(asked.Get(lid))) return false;
  }
  CopyFields(asked, info, kPortInfo.m_key, kPortInfo.m_key_lease_period,
             kPortInfo.m_key_protect_bits, kPortInfo.gid_prefix, kPortInfo.master_sm_lid,
             kPortInfo.master_sm_sl, kPortInfo.subnet_timeout, kPortInfo.init_type_reply);
  for (const auto& counter :
       {kPortInfo.m_key_violations, kPortInfo.p_key_violations, kPortInfo.q_key_violations}) {
    if (asked.Get(counter) == 0) info.Set(counter, 0);
  }
  return true;
}

bool IsLegalTransition(const Devices& devices, const Port& port, const PortInfo& asked) {
  const PhysicalState physical = asked.Get(kPortInfo.port_physical_state);
  const bool keeps_link = physical == PhysicalState::kNoChange;
  switch (asked.Get(kPortInfo.port_state)) {
    case PortState::kNoChange:
    case PortState::kDown:
      return physical <= PhysicalState::kDisabled;
    case PortState::kArmed:
      return keeps_link && port.state() == PortState::kInit;
    case PortState::kActive:
      // Only an enhanced port 0 can be Armed with no cable.
      return keeps_link && port.state() == PortState::kArmed &&
             (!port.peer || devices.port(*port.peer).state() >= PortState::kArmed);
    default:
      return false;
  }
}

// A base port 0 has none, and ignores what a Set says about it.
bool HasLinkState(const Devices& devices, PortRef ref) {
  return ref.port != 0 || devices.node(ref.node).capabilities.enhanced_port0;
}

// The PortInfo of `ref` with the settings that are `asked`, or nothing if one is invalid.
std::optional<PortInfo> WithSettings(const Devices& devices, PortRef ref, const PortInfo& asked) {
  const Port& port = devices.port(ref);
  PortInfo info = port.info;
  if (HasLinkState(devices, ref) &&
      !(IsLegalTransition(devices, port, asked) && TakeLinkSettings(asked, info))) {
    return std::nullopt;
  }
  if (devices.EndPort(ref) != ref) {
    if (devices.PKeyCapacity(ref) == 0) return info;
    CopyFields(asked, info, kPortInfo.partition_enforcement_inbound,
               kPortInfo.partition_enforcement_outbound);
  } else if (!TakeEndPortSettings(asked, info)) {
    return std::nullopt;
  }
  return info;
}

void ChangeState(Devices& devices, PortRef ref, const PortInfo& asked) {
  const PortState state = asked.Get(kPortInfo.port_state);
  const PhysicalState physical = asked.Get(kPortInfo.port_physical_state);
  if (ref.port == 0) {
    // An enhanced port 0 has no cable, so it is back in Init at once.
    if (state == PortState::kNoChange) return;
    devices.SetState(ref, std::max(state, PortState::kInit), kSetTrigger);
  } else if (physical != PhysicalState::kNoChange) {
    devices.Retrain(ref, physical == PhysicalState::kDisabled, kSetTrigger);
  } else if (state == PortState::kDown) {
    if (devices.port(ref).link_up()) devices.Retrain(ref, /*disabled=*/false, kSetTrigger);
  } else if (state != PortState::kNoChange) {
    devices.SetState(ref, state, kSetTrigger);
  }
}

bool AsksToReregister(const Port& port, const PortInfo& asked) {
  return asked.Get(kPortInfo.client_reregister) &&
         (port.info.Get(kPortInfo.capability_mask) & mad::kIsClientReregistrationSupported) != 0;
}

SmpStatus SetPortInfo(Devices& devices, PortRef ref, const PortInfo& asked) {
  const std::optional<PortInfo> settings = WithSettings(devices, ref, asked);
  if (!settings) return SmpStatus::kInvalid;
  Port& port = devices.port(ref);
  const PortInfo old = std::exchange(port.info, *settings);
  const auto changed = [&](const auto& field) { return old.Get(field) != port.info.Get(field); };

  if (devices.EndPort(ref) == ref) {
    devices.SetLid(ref, asked.Get(kPortInfo.lid), asked.Get(kPortInfo.lmc));
  }
  if (changed(kPortInfo.master_sm_lid) || changed(kPortInfo.master_sm_sl) ||
      changed(kPortInfo.subnet_timeout)) {
    devices.NoteChange(ref, mad::PortChange::kSmLid);
  }
  if (changed(kPortInfo.gid_prefix)) devices.NoteChange(ref, mad::PortChange::kGids);
  if (changed(kPortInfo.partition_enforcement_inbound) ||
      changed(kPortInfo.partition_enforcement_outbound)) {
    devices.NoteChange(ref, mad::PortChange::kPKeys);
  }
  if (changed(kPortInfo.vl_high_limit) || changed(kPortInfo.operational_vls) ||
      changed(kPortInfo.neighbor_mtu)) {
    devices.NoteLaneChange(ref);
  }
  if (HasLinkState(devices, ref)) ChangeState(devices, ref, asked);
  // A link whose ends had no width or speed in common may train now.
  if (!port.link_up()) devices.UpdateLink(ref, kSetTrigger);
  // The two ends no longer agree on the credits of each VL, which is a flow control error.
  if (!devices.node(ref.node).is_switch && changed(kPortInfo.operational_vls) &&
      old.Get(kPortInfo.port_state) == PortState::kActive && port.state() == PortState::kActive) {
    devices.Retrain(ref, /*disabled=*/false, "OperationalVLs changed while Active");
  }
  if (AsksToReregister(port, asked)) devices.NoteChange(ref, mad::PortChange::kClientReregister);
  return SmpStatus::kOk;
}

bool HasExtendedSpeeds(const Devices& devices, NodeId id) {
  const Node& node = devices.node(id);
  for (unsigned number = 0; number <= (node.is_switch ? 0U : node.port_count); ++number) {
    const PortInfo& info = devices.port({id, static_cast<PortNumber>(number)}).info;
    if ((info.Get(kPortInfo.capability_mask) & mad::kIsExtendedSpeedsSupported) != 0) return true;
  }
  return false;
}

std::optional<PortRef> PortOfModifier(const Exchange& exchange) {
  const uint32_t number = exchange.modifier() & ~mad::kSmSupportsExtendedSpeeds;
  if (number == 0) return exchange.devices.EndPort(exchange.arrival);
  if (!exchange.devices.HasPort(exchange.arrival.node, number)) return std::nullopt;
  return PortRef{exchange.arrival.node, static_cast<PortNumber>(number)};
}

}  // namespace

SmpStatus ServePortInfo(Exchange& exchange) {
  Devices& devices = exchange.devices;
  const std::optional<PortRef> named = PortOfModifier(exchange);
  if (!named) return SmpStatus::kInvalid;
  const PortRef ref = *named;

  auto asked = exchange.request.payload<PortInfo>();
  if ((exchange.modifier() & mad::kSmSupportsExtendedSpeeds) == 0) {
    asked.Set(kPortInfo.link_speed_ext_enabled, 0);  // To such an SM the field is reserved.
  } else if (!HasExtendedSpeeds(devices, ref.node)) {
    return SmpStatus::kInvalid;
  }
  const SmpStatus status = exchange.is_set() ? SetPortInfo(devices, ref, asked) : SmpStatus::kOk;

  PortInfo shown = devices.port(ref).info;
  shown.Set(kPortInfo.local_port_num, exchange.arrival.port);
  if (exchange.hide_m_key) shown.Set(kPortInfo.m_key, MKey());
  // The port does not keep this bit, but the response to a Set repeats it.
  shown.Set(kPortInfo.client_reregister, exchange.is_set() && status == SmpStatus::kOk &&
                                             AsksToReregister(devices.port(ref), asked));
  exchange.answer.Write(0, shown);
  return status;
}

// OpenSM and the diagnostic tools take it for granted on the devices that they know by ID.
SmpStatus ServeMlnxExtendedPortInfo(Exchange& exchange) {
  using mad::kMlnxExtendedPortInfo;
  const Topology& topology = exchange.devices.topology();
  if (topology.node(exchange.arrival.node).device_id == 0) return SmpStatus::kUnsupported;
  const std::optional<PortRef> ref = PortOfModifier(exchange);
  if (!ref) return SmpStatus::kInvalid;
  const auto bit_of = [](mad::LinkRate rate) -> uint8_t {
    return rate.speed == mad::LinkSpeed::kFdr10 ? mad::kMlnxFdr10 : 0;
  };
  const Port& port = exchange.devices.port(*ref);
  const uint8_t speeds = bit_of(port.rates.supported) | bit_of(port.rates.cable);
  mad::MlnxExtendedPortInfo info;
  info.Set(kMlnxExtendedPortInfo.link_speed_supported, speeds)
      .Set(kMlnxExtendedPortInfo.link_speed_enabled, speeds)
      .Set(kMlnxExtendedPortInfo.link_speed_active,
           port.link_up() ? bit_of(topology.port(*ref).rate) : 0);
  exchange.answer.Write(0, info);
  const auto asked = exchange.request.payload<mad::MlnxExtendedPortInfo>();
  const bool changes =
      exchange.is_set() && asked.Get(kMlnxExtendedPortInfo.link_speed_enabled) != speeds;
  return changes ? SmpStatus::kInvalid : SmpStatus::kOk;
}

}  // namespace weft::fabric
