#include "scenarios/statements/device_statements.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mad/support/text.h"

namespace weft::scenarios {
namespace {

// What one line changes; whatever it leaves out stays as it is.
struct DeviceChange {
  bool changes_end_ports() const { return requires_grh || sm_disabled; }
  bool changes_ports() const {
    return mtu_cap || vl_cap || arbitration_entries || rate || changes_end_ports();
  }
  bool changes_switches() const {
    return enforced_p_keys || linear_entries || multicast_entries || enhanced_port0 ||
           optimized_sl_to_vl;
  }
  bool changes_nodes() const { return p_keys || changes_switches(); }

  void ApplyToNode(fabric::Fabric& fabric, NodeId id) const {
    fabric::NodeCapabilities node = fabric.capabilities(id);
    node.p_keys = p_keys.value_or(node.p_keys);
    if (fabric.topology().node(id).is_switch()) {
      node.enforced_p_keys = enforced_p_keys.value_or(node.enforced_p_keys);
      node.linear_entries = linear_entries.value_or(node.linear_entries);
      node.multicast_entries = multicast_entries.value_or(node.multicast_entries);
      node.enhanced_port0 = enhanced_port0.value_or(node.enhanced_port0);
      node.optimized_sl_to_vl = optimized_sl_to_vl.value_or(node.optimized_sl_to_vl);
    }
    fabric.SetCapabilities(id, node);
  }

  void ApplyToPort(fabric::Fabric& fabric, fabric::PortRef ref) const {
    fabric::PortCapabilities port = fabric.port(ref).capabilities;
    port.mtu_cap = mtu_cap.value_or(port.mtu_cap);
    port.vl_cap = vl_cap.value_or(port.vl_cap);
    port.arbitration_entries = arbitration_entries.value_or(port.arbitration_entries);
    if (ref.port == 0 || !fabric.topology().node(ref.node).is_switch()) {
      port.requires_grh = requires_grh.value_or(port.requires_grh);
      port.sm_disabled = sm_disabled.value_or(port.sm_disabled);
    }
    fabric.SetCapabilities(ref, port);
    if (rate && fabric.port(ref).peer) fabric.SetRate(ref, *rate);
  }

  void ApplyTo(fabric::Fabric& fabric, const Place& place) const {
    ApplyToNode(fabric, place.node);
    const fabric::NodeSpec& spec = fabric.topology().node(place.node);
    for (size_t number = spec.is_switch() ? 0 : 1; number < spec.ports.size(); ++number) {
      const fabric::PortRef ref{place.node, static_cast<PortNumber>(number)};
      if (place.Includes(ref)) ApplyToPort(fabric, ref);
    }
  }

  std::optional<uint8_t> mtu_cap, vl_cap, arbitration_entries;
  std::optional<mad::LinkRate> rate;
  std::optional<bool> requires_grh, sm_disabled;
  std::optional<uint16_t> p_keys, enforced_p_keys, linear_entries, multicast_entries;
  std::optional<bool> enhanced_port0, optimized_sl_to_vl;
};

DeviceChange ReadDeviceChange(Arguments& arguments) {
  const auto number = [&](const char* key, uint16_t low, uint16_t high) -> std::optional<uint16_t> {
    const Argument option = arguments.Option(key);
    if (!option) return std::nullopt;
    return static_cast<uint16_t>(option.NumberBetween(low, high, high));
  };
  const auto flag = [&](const char* key) {
    const Argument option = arguments.Option(key);
    return option ? std::optional(option.Flag()) : std::nullopt;
  };
  // PortInfo codes each of `values` by its position, from 1.
  const auto code = [&](const char* key,
                        absl::Span<const absl::string_view> values) -> std::optional<uint8_t> {
    const Argument option = arguments.Option(key);
    if (!option) return std::nullopt;
    return static_cast<uint8_t>(option.Choice(values) + 1);
  };
  DeviceChange change;
  change.mtu_cap = code("mtu", {"256", "512", "1024", "2048", "4096"});
  change.vl_cap = code("vls", {"1", "2", "4", "8", "15"});
  change.arbitration_entries = number("arbitration_entries", 1, fabric::kMostArbitrationEntries);
  change.rate = ReadLinkRate(arguments);
  change.requires_grh = flag("grh_required");
  change.sm_disabled = flag("sm_disabled");
  change.p_keys = number("p_keys", 1, fabric::kPKeysPerPort);
  change.enforced_p_keys = number("enforced_p_keys", 0, fabric::kPKeysPerPort);
  change.linear_entries = number("lft_entries", 1, kFirstMulticastLid.value());
  change.multicast_entries =
      number("mft_entries", 0, kPermissiveLid.value() - kFirstMulticastLid.value());
  change.enhanced_port0 = flag("enhanced_port0");
  change.optimized_sl_to_vl = flag("optimized_sl_to_vl");
  return change;
}

// Empty if all of `change` has an effect at `place`.
absl::string_view WhyChangeMisses(const DeviceChange& change, const fabric::NodeSpec& node,
                                  std::optional<PortNumber> port) {
  if (change.changes_switches() && !node.is_switch()) {
    return "enforced_p_keys=, lft_entries=, mft_entries=, enhanced_port0= and "
           "optimized_sl_to_vl= are for switches";
  }
  if (!port) return "";
  if (change.changes_nodes()) {
    return "the sizes of P_Key and forwarding tables, enhanced_port0= and optimized_sl_to_vl= "
           "belong to a whole node; write on=NODE";
  }
  if (change.changes_end_ports() && node.is_switch() && *port != 0) {
    return "on a switch, grh_required= and sm_disabled= belong to port 0";
  }
  return change.rate && !node.ports[*port].peer ? "rate= needs a port that has a cable" : "";
}

}  // namespace

std::optional<mad::LinkRate> ReadLinkRate(Arguments& arguments) {
  const Argument option = arguments.Option("rate");
  if (!option) return std::nullopt;
  const std::optional<mad::LinkRate> rate = mad::LinkRate::Parse(option.Text());
  if (!rate) {
    arguments.Fail(absl::StrCat("rate= takes a width and a speed, such as 4xEDR, not '",
                                Printable(option.Text()), "'"));
  }
  return rate;
}

Step ReadDevice(Arguments& arguments) {
  const Argument on = arguments.Required("on");
  const DeviceChange change = ReadDeviceChange(arguments);
  if (!change.changes_ports() && !change.changes_nodes()) arguments.Required("mtu");
  const fabric::Topology& topology = arguments.scope().topology();
  std::vector<Place> places;
  if (on.Is("*")) {
    for (uint32_t id = 0; id < topology.nodes().size(); ++id) places.push_back({NodeId(id)});
  } else if (on) {
    const Place place = places.emplace_back(on.AnyPlace());
    const absl::string_view why = WhyChangeMisses(change, topology.node(place.node), place.port);
    if (!why.empty()) arguments.Fail(why);
  }
  return [=](Run& run) {
    for (const Place& place : places) change.ApplyTo(run.world().fabric(), place);
    return absl::OkStatus();
  };
}

}  // namespace weft::scenarios
