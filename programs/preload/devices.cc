// The functions of libibumad that read sysfs. The program's nodes are the adapters weft0, weft1...
#include "programs/preload/devices.h"

#include <infiniband/umad.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <utility>
#include <vector>

#include "programs/preload/port_pairs.h"

namespace weft::dropin {
namespace {

constexpr uint8_t kActive = 4;

static_assert(std::tuple_size_v<decltype(Device::ports)> == UMAD_CA_MAX_PORTS);

std::string CaName(size_t index) { return "weft" + std::to_string(index); }

Answer CallAboutNode(Connection& connection, const Request& request) {
  const char* nodes = std::getenv(kNodeVariable);
  return Explained(connection.Call(request, nodes == nullptr ? "" : nodes));
}

std::vector<Device> Devices() {
  Connection connection;
  std::vector<Device> devices;
  for (uint32_t index = 0, count = 1; index < count; ++index) {
    const Answer answer =
        CallAboutNode(connection, {.operation = Operation::kDescribe, .device = index});
    if (answer.result < 0 || answer.bytes.size() != sizeof(Device)) return {};
    count = answer.result;
    std::memcpy(&devices.emplace_back(), answer.bytes.data(), sizeof(Device));
  }
  return devices;
}

struct Choice {
  int error = ENODEV;
  uint32_t index = 0;
  uint32_t port = 0;
  Device device;
};

// Of the ports that fit, the first that is Active, or else the first.
Choice Choose(const char* ca_name, int port) {
  const std::vector<Device> devices = Devices();
  Choice choice;
  for (uint32_t index = 0; index < devices.size(); ++index) {
    const Device& device = devices[index];
    if (ca_name != nullptr && CaName(index) != ca_name) continue;
    const uint32_t number = port == UMAD_ANY_PORT ? device.default_port : port;
    if (number < device.first_port || number > device.last_port) continue;
    const bool is_active = device.ports[number].state == kActive;
    if (is_active || choice.error != 0) choice = {0, index, number, device};
    if (is_active) break;
  }
  return choice;
}

template <typename Array>
void CopyText(const std::string& text, Array& to) {
  std::snprintf(to, sizeof(to), "%s", text.c_str());
}

// Callers free what is allocated here through libibumad's release functions.
umad_port_t Show(const Choice& choice, uint32_t number) {
  const DevicePort& port = choice.device.ports[number];
  umad_port_t shown{.portnum = static_cast<int>(number),
                    .base_lid = port.lid,
                    .lmc = port.lmc,
                    .sm_lid = port.sm_lid,
                    .sm_sl = port.sm_sl,
                    .state = port.state,
                    .phys_state = port.physical_state,
                    .rate = port.gigabits_per_second,
                    .capmask = htobe32(port.capability_mask),
                    .gid_prefix = htobe64(port.gid_prefix),
                    .port_guid = htobe64(port.guid),
                    .pkeys_size = static_cast<unsigned>(port.p_keys.size()),
                    .pkeys = new uint16_t[port.p_keys.size()]};
  std::ranges::copy(port.p_keys, shown.pkeys);
  CopyText(CaName(choice.index), shown.ca_name);
  CopyText("InfiniBand", shown.link_layer);
  return shown;
}

PortPair PairOf(size_t index, uint32_t port) {
  PortPair::Side both{.preferred_port = port};
  CopyText(CaName(index), both.ca_name);
  return {both, both};
}

}  // namespace

Answer CallAboutPort(Connection& connection, Operation operation, const char* ca_name, int port) {
  const Choice choice = Choose(ca_name, port);
  if (choice.error != 0) return {-choice.error};
  return CallAboutNode(connection,
                       {.operation = operation, .device = choice.index, .port = choice.port});
}

extern "C" {

int umad_init() { return 0; }
int umad_done() { return 0; }

int umad_get_cas_names(char cas[][UMAD_CA_NAME_LEN], int max) {
  const int count = std::clamp<int>(max, 0, Devices().size());
  for (int index = 0; index < count; ++index) CopyText(CaName(index), cas[index]);
  return count;
}

int umad_get_ca_portguids(const char* ca_name, __be64* portguids, int max) {
  const Choice choice = Choose(ca_name, UMAD_ANY_PORT);
  if (choice.error != 0) return Fail(choice.error);
  if (portguids == nullptr) return 0;
  const int count = choice.device.last_port + 1;
  if (count > max) return Fail(ENOMEM);
  for (int port = 0; port < count; ++port)
    portguids[port] = htobe64(choice.device.ports[port].guid);
  return count;
}

int umad_get_ca(const char* ca_name, umad_ca_t* ca) {
  const Choice choice = Choose(ca_name, UMAD_ANY_PORT);
  if (choice.error != 0) return Fail(choice.error);
  const Device& device = choice.device;
  *ca = {.node_type = device.node_type,
         .numports = device.last_port,
         .node_guid = htobe64(device.node_guid),
         .system_guid = htobe64(device.system_image_guid)};
  CopyText(CaName(choice.index), ca->ca_name);
  CopyText(WEFT_VERSION, ca->fw_ver);
  CopyText("Weft", ca->ca_type);
  CopyText("0", ca->hw_ver);
  for (uint32_t port = device.first_port; port <= device.last_port; ++port) {
    ca->ports[port] = new umad_port_t(Show(choice, port));
  }
  return 0;
}

int umad_release_ca(umad_ca_t* ca) {
  if (ca == nullptr) return Fail(ENODEV);
  for (umad_port_t*& port : ca->ports) {
    if (port != nullptr) umad_release_port(port);
    delete std::exchange(port, nullptr);
  }
  return 0;
}

int umad_get_port(const char* ca_name, int portnum, umad_port_t* port) {
  const Choice choice = Choose(ca_name, portnum);
  if (choice.error != 0) return Fail(choice.error);
  *port = Show(choice, choice.port);
  return 0;
}

int umad_release_port(umad_port_t* port) {
  if (port == nullptr) return Fail(ENODEV);
  delete[] std::exchange(port->pkeys, nullptr);
  port->pkeys_size = 0;
  return 0;
}

int umad_get_issm_path(const char* ca_name, int portnum, char path[], int max) {
  Connection connection;
  const Answer answer = CallAboutPort(connection, Operation::kIsSmPath, ca_name, portnum);
  if (answer.result < 0) return Fail(-answer.result);
  if (std::ssize(answer.bytes) >= max) return Fail(ENAMETOOLONG);
  std::memcpy(path, answer.bytes.c_str(), answer.bytes.size() + 1);
  return 0;
}

umad_device_node* umad_get_ca_device_list() {
  umad_device_node* head = nullptr;
  for (size_t index = Devices().size(); index-- > 0;) {
    head = new umad_device_node{head, strdup(CaName(index).c_str())};
  }
  errno = 0;  // An empty list is no error.
  return head;
}

void umad_free_ca_device_list(umad_device_node* head) {
  while (head != nullptr) {
    std::free(const_cast<char*>(head->ca_name));
    delete std::exchange(head, head->next);
  }
}

int umad_sort_ca_device_list(umad_device_node** head, size_t /*size*/) {
  std::vector<umad_device_node*> nodes;
  for (umad_device_node* node = *head; node != nullptr; node = node->next) nodes.push_back(node);
  std::ranges::sort(nodes, std::greater(),
                    [](const umad_device_node* node) { return std::string_view(node->ca_name); });
  *head = nullptr;
  for (umad_device_node* node : nodes) node->next = std::exchange(*head, node);
  return 0;
}

int umad_get_smi_gsi_pairs(umad_ca_pair* pairs, size_t max) {
  const std::vector<Device> devices = Devices();
  const size_t count = std::min(max, devices.size());
  for (size_t index = 0; index < count; ++index)
    reinterpret_cast<PortPair*>(pairs)[index] = PairOf(index, devices[index].default_port);
  return static_cast<int>(count);
}

int umad_get_smi_gsi_pair_by_ca_name(const char* ca_name, uint8_t portnum, umad_ca_pair* pair,
                                     unsigned /*enforce_smi*/) {
  if (pair == nullptr) return Fail(EINVAL);
  const Choice choice = Choose(ca_name, portnum);
  const bool found = choice.error == 0;
  *reinterpret_cast<PortPair*>(pair) = found ? PairOf(choice.index, choice.port) : PortPair();
  return found ? 0 : 1;
}

}  // extern "C"

}  // namespace weft::dropin
