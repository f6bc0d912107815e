#include "sm/plan/planned_changes.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sm/plan/port_findings.h"
#include "sm/plan/port_settings.h"

namespace weft::sm {
namespace {

// In a Set, zero in one of these fields means "no change".
bool IsLeftAloneByZero(const mad::FieldSpec& field) {
  using mad::kPortInfo;
  const std::initializer_list<mad::FieldSpec> fields = {
      kPortInfo.port_state,         kPortInfo.port_physical_state,
      kPortInfo.link_width_enabled, kPortInfo.link_down_default_state,
      kPortInfo.link_speed_enabled, kPortInfo.link_speed_ext_enabled};
  return std::ranges::count(fields, field.bit_offset, &mad::FieldSpec::bit_offset) > 0;
}

void AddChangedSettings(const Subnet& subnet, PortRef ref, const Options& options,
                        PortFindings& changes) {
  const mad::PortInfo& held = subnet.port(ref).info;
  const mad::PortInfo wanted = WantedPortInfo(subnet, ref, options);
  // A new master writes to every end port, but to a switch's other ports only if they differ.
  if (!subnet.IsEndPort(ref) && Satisfies(subnet, ref, held, wanted) && HasTuning(held, wanted)) {
    return;
  }
  if (NeedsLinkReset(subnet, ref, options)) {
    changes.Add("link taken down and up again, to change its MTU or VLs", ref);
  }
  for (const mad::FieldSpec& field : mad::SpecsOf(mad::kPortInfo)) {
    const uint64_t from = mad::ReadBits(held.bytes.data(), field.bit_offset, field.bit_width);
    const uint64_t to = mad::ReadBits(wanted.bytes.data(), field.bit_offset, field.bit_width);
    if (from == to || (to == 0 && IsLeftAloneByZero(field))) continue;
    if (field.bit_offset == mad::kPortInfo.client_reregister.bit_offset) {
      if (to != 0) changes.Add("asked to register with the SA again", ref);
    } else if (field.bit_offset == mad::kPortInfo.m_key.bit_offset) {
      changes.Add(to == 0 ? "m_key removed" : "m_key replaced", ref);
    } else if (field.notation == mad::Notation::kHex) {
      changes.Add(absl::StrFormat("%s from %#x to %#x", field.name, from, to), ref);
    } else {
      changes.Add(absl::StrFormat("%s from %d to %d", field.name, from, to), ref);
    }
  }
}

void AddChangedSwitches(const Subnet& planned, const Subnet* found_tables, const Options& options,
                        PortFindings& changes) {
  const size_t lids = size_t{planned.top_lid().value()} + 1;
  for (const NodeIndex index : planned.Switches()) {
    const Node& node = planned.node(index);
    if (node.ports[0].info.Get(mad::kPortInfo.master_sm_lid) == Lid(0)) continue;
    const int life_time = node.switch_info.Get(mad::kSwitchInfo.life_time_value);
    if (life_time != options.switch_life_time) {
      changes.Add(
          absl::StrFormat("life_time_value from %d to %d", life_time, options.switch_life_time),
          {index, 0});
    }
    const std::optional<NodeIndex> found =
        found_tables == nullptr ? std::nullopt : found_tables->FindNode(node.guid());
    size_t differing = 0;
    for (size_t lid = 1; lid < lids; ++lid) {
      const PortNumber held = found ? found_tables->node(*found).Route(Lid(lid)) : mad::kNoRoute;
      if (held != node.Route(Lid(lid))) ++differing;
    }
    if (differing > 0) changes.Add(absl::StrCat(differing, " route(s) rewritten"), {index, 0});
  }
}

}  // namespace

std::vector<std::string> PlannedChanges(const Subnet& planned, const Subnet* found_tables,
                                        const Options& options) {
  PortFindings changes;
  size_t new_end_ports = 0;
  size_t new_links = 0;
  for (NodeIndex index = 0; index < planned.nodes().size(); ++index) {
    for (PortNumber number = 0; number <= planned.node(index).port_count(); ++number) {
      const PortRef ref{index, number};
      const Port& port = planned.port(ref);
      if (!port.known || (number != 0 && !port.peer)) continue;
      const bool is_link_new = port.peer && port.state() < mad::PortState::kActive;
      if (is_link_new && *port.peer >= ref) ++new_links;
      if (planned.IsEndPort(ref) && port.info.Get(mad::kPortInfo.master_sm_lid) == Lid(0)) {
        ++new_end_ports;
      } else if (planned.IsEndPort(ref) || !is_link_new) {
        AddChangedSettings(planned, ref, options, changes);
      }
    }
  }
  AddChangedSwitches(planned, found_tables, options, changes);

  std::vector<std::string> lines = changes.Lines(planned);
  if (new_end_ports > 0) {
    lines.push_back(absl::StrCat(new_end_ports, " end port(s) that know no SM get their LIDs, ",
                                 "keys and routes"));
  }
  if (new_links > 0) lines.push_back(absl::StrCat(new_links, " link(s) become Active"));
  if (options.qos.enabled || planned.lanes() > 1) {
    lines.emplace_back("every port's SL-to-VL and arbitration tables are written");
  }
  if (options.multicast && new_end_ports < planned.EndPorts().size()) {
    lines.emplace_back("multicast tables are built anew, as hosts join their groups again");
  }
  return lines;
}

}  // namespace weft::sm
