#include "mad/umad/local_ports.h"

#include <infiniband/umad.h>

#include <algorithm>
#include <string>

namespace weft::umad {
namespace {

constexpr unsigned kActiveDeferred = 5;  // An Active port that is recovering from a link error.
constexpr uint32_t kIsSmDisabled = 1U << 10;  // In the capability mask.

LocalPort FromLibrary(const std::string& ca, Guid node_guid, const umad_port_t& port) {
  const Guid port_guid(be64toh(port.port_guid));
  mad::PortStatus status{.node_guid = node_guid,
                         .port_guid = port_guid,
                         .number = static_cast<PortNumber>(port.portnum),
                         .state = port.state == kActiveDeferred
                                      ? mad::PortState::kActive
                                      : static_cast<mad::PortState>(port.state),
                         .lid = Lid(static_cast<uint16_t>(port.base_lid)),
                         .lmc = static_cast<uint8_t>(port.lmc),
                         .sm_lid = Lid(static_cast<uint16_t>(port.sm_lid)),
                         .sm_sl = static_cast<uint8_t>(port.sm_sl),
                         .is_ethernet = absl::string_view(port.link_layer) == "Ethernet",
                         .gids = {Gid{be64toh(port.gid_prefix), port_guid}}};
  for (const uint16_t key : absl::MakeSpan(port.pkeys, port.pkeys_size)) {
    status.p_keys.emplace_back(key);
  }
  return {ca, std::move(status),
          port.phys_state == static_cast<unsigned>(mad::PhysicalState::kDisabled),
          (be32toh(port.capmask) & kIsSmDisabled) != 0};
}

std::vector<std::string> AdapterNames() {
  std::vector<std::string> names;
  umad_device_node* list = umad_get_ca_device_list();
  for (const umad_device_node* node = list; node != nullptr; node = node->next) {
    names.emplace_back(node->ca_name);
  }
  umad_free_ca_device_list(list);
  std::ranges::sort(names);
  return names;
}

}  // namespace

std::vector<LocalPort> ListLocalPorts() {
  std::vector<LocalPort> ports;
  if (umad_init() < 0) return ports;
  for (const std::string& name : AdapterNames()) {
    umad_ca_t ca{};
    if (umad_get_ca(name.c_str(), &ca) < 0) continue;
    for (const umad_port_t* port : ca.ports) {
      if (port != nullptr) ports.push_back(FromLibrary(name, Guid(be64toh(ca.node_guid)), *port));
    }
    umad_release_ca(&ca);
  }
  return ports;
}

std::optional<LocalPort> ReadAgain(const LocalPort& port) {
  umad_port_t now{};
  if (umad_get_port(port.ca.c_str(), port.status.number, &now) < 0) return std::nullopt;
  LocalPort result = FromLibrary(port.ca, port.status.node_guid, now);
  umad_release_port(&now);
  return result;
}

}  // namespace weft::umad
