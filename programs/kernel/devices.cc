#include "programs/kernel/devices.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::programs {
namespace {

constexpr int kLastShownPort = std::tuple_size_v<decltype(dropin::Device::ports)> - 1;

static_assert(std::tuple_size_v<decltype(dropin::DevicePort::p_keys)> == fabric::kPKeysPerPort);

int FirstShownPort(const fabric::NodeSpec& spec) { return spec.is_switch() ? 0 : 1; }
int LastShownPort(const fabric::NodeSpec& spec) {
  return spec.is_switch() ? 0 : std::min<int>(spec.port_count(), kLastShownPort);
}

absl::StatusOr<Place> FindPlace(const fabric::Topology& topology, const fabric::NodeNames& names,
                                absl::string_view text) {
  const size_t colon = names.Lookup(text) ? absl::string_view::npos : text.rfind(':');
  WEFT_ASSIGN_OR_RETURN(const NodeId node, names.Find(text.substr(0, colon)));
  if (colon == absl::string_view::npos) return Place{node};
  const fabric::NodeSpec& spec = topology.node(node);
  const uint64_t port = ParseNumber(text.substr(colon + 1)).value_or(UINT64_MAX);
  if (std::cmp_less(port, FirstShownPort(spec)) || std::cmp_greater(port, LastShownPort(spec))) {
    return absl::InvalidArgumentError(
        absl::StrCat("no program can run on ", Printable(text), "; that node offers ports ",
                     FirstShownPort(spec), " to ", LastShownPort(spec)));
  }
  return Place{node, static_cast<PortNumber>(port)};
}

dropin::DevicePort DescribePort(const fabric::Port& port) {
  const uint32_t capabilities = port.info.Get(mad::kPortInfo.capability_mask);
  dropin::DevicePort shown{
      .gid_prefix = port.gid().prefix,
      .guid = port.guid.value(),
      .capability_mask = capabilities,
      .gigabits_per_second = mad::SaRateMbps(RateOf(port).sa_rate()) / 1000,
      .lid = port.lid().value(),
      .sm_lid = port.sm_lid().value(),
      .lmc = port.lmc(),
      .sm_sl = port.info.Get(mad::kPortInfo.master_sm_sl),
      .state = static_cast<uint8_t>(port.state()),
      .physical_state = static_cast<uint8_t>(port.info.Get(mad::kPortInfo.port_physical_state))};
  std::ranges::transform(port.p_keys(), shown.p_keys.begin(), &PKey::value);
  return shown;
}

}  // namespace

absl::StatusOr<std::vector<Place>> FindPlaces(const fabric::Topology& topology,
                                              const fabric::NodeNames& names,
                                              absl::string_view text) {
  std::vector<Place> places;
  if (text.empty()) {
    const std::optional<fabric::PortRef> port = topology.FirstCabledHostPort();
    if (!port) return absl::InvalidArgumentError("no host has a cable; name a switch with --on");
    places.push_back({port->node});
  } else if (const auto whole = FindPlace(topology, names, text); whole.ok()) {
    places.push_back(*whole);  // A description may hold commas.
  } else {
    for (const absl::string_view part : absl::StrSplit(text, ',')) {
      WEFT_ASSIGN_OR_RETURN(places.emplace_back(), FindPlace(topology, names, part));
    }
  }
  return places;
}

mad::LinkRate RateOf(const fabric::Port& port) {
  return mad::LinkRate::Of(port.info, port.info.Get(mad::kPortInfo.capability_mask))
      .value_or(mad::LinkRate());
}

PortNumber DefaultPort(const fabric::Fabric& fabric, const Place& place) {
  if (place.port) return *place.port;
  const fabric::NodeSpec& spec = fabric.topology().node(place.node);
  for (int number = FirstShownPort(spec); number <= LastShownPort(spec); ++number) {
    const fabric::PortRef port{place.node, static_cast<PortNumber>(number)};
    if (fabric.port(port).state() == mad::PortState::kActive) return port.port;
  }
  return fabric.topology().DefaultPort(place.node).port;
}

dropin::Device DescribeDevice(const fabric::Fabric& fabric, const Place& place) {
  const fabric::NodeSpec& spec = fabric.topology().node(place.node);
  dropin::Device device{.node_guid = spec.guid.value(),
                        .system_image_guid = spec.system_image_guid.value(),
                        .node_type = static_cast<uint32_t>(spec.type),
                        .first_port = static_cast<uint8_t>(FirstShownPort(spec)),
                        .last_port = static_cast<uint8_t>(LastShownPort(spec))};
  device.default_port = std::min(DefaultPort(fabric, place), device.last_port);
  for (PortNumber number = device.first_port; number <= device.last_port; ++number) {
    device.ports[number] = DescribePort(fabric.port({place.node, number}));
  }
  return device;
}

}  // namespace weft::programs
