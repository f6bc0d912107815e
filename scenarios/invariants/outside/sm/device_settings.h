// What a settled subnet's devices must hold, by docs/port-settings.md. Each function gives the
// first difference from the master's orders, or "" if there is none.
#pragma once

#include <string>
#include <vector>

#include "scenarios/invariants/outside/sm/settled_subnet.h"

namespace weft::scenarios::reference {

// PortInfo and SwitchInfo.
std::string PortSettingsProblem(const SettledSubnet& subnet);
// The P_Key tables of end ports, and what the switch ports in front of them enforce.
std::string PKeyProblem(const SettledSubnet& subnet);
// The SL-to-VL and arbitration tables.
std::string LaneProblem(const SettledSubnet& subnet);
// No switch routes a LID that no port has.
std::string StaleRouteProblem(const SettledSubnet& subnet);

// The keys that the partitions give an end port, in the order of the file.
std::vector<PKey> KeysOrderedFor(const SettledSubnet& subnet, fabric::PortRef end);
// Whether the orders give this port QoS tables.
bool HasQosTables(const SettledSubnet& subnet, fabric::PortRef port);

}  // namespace weft::scenarios::reference
