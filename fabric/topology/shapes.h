// The cabling of the regular fabrics. Callers have checked the numbers: see generators.h.
#pragma once

#include "absl/types/span.h"
#include "fabric/topology/topology.h"
#include "mad/wire/link_rate.h"

namespace weft::fabric {

// Every port of a host is cabled: its first to port 1 + its number, its second after all of those.
Topology MakeStar(int hosts, int host_ports, mad::LinkRate rate);

// Two hosts, back to back.
Topology MakePair(int host_ports, mad::LinkRate rate);

// Three levels of switches with an even `radix`, and radix^3 / 4 hosts.
Topology MakeFatTree(int radix, mad::LinkRate rate);

// After its hosts, a switch has two ports for each dimension: to the next switch, and to the
// previous one. The last dimension varies fastest in the switches' numbers. A ring has one.
Topology MakeTorus(absl::Span<const int> sizes, int hosts_per_switch, mad::LinkRate rate);

// One cable between any two switches of a group, and one between any two groups.
Topology MakeDragonfly(int groups, int group_size, int hosts_per_switch, mad::LinkRate rate);
int DragonflyRadix(int groups, int group_size, int hosts_per_switch);

}  // namespace weft::fabric
