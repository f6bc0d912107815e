// Configures ports and takes them from Init through Armed to Active: two Sets for a new port, and
// none for one that is already right. A port whose neighbour is unknown is left as it is.
#pragma once

#include <memory>
#include <vector>

#include "sm/smp/smp_window.h"
#include "sm/smp/sweep_context.h"
#include "sm/subnet.h"

namespace weft::sm {

// Writes the addresses of the switches' ports 0. With our LID there before any table of ours, an
// earlier master can tell that the tables are no longer its own.
std::unique_ptr<Job> MakeSwitchAddressWriter(const SweepContext& context);

// Writes addresses and link settings, and arms what is in Init. `unwatched` lists, in order, the
// switches whose PortStateChange was cleared only after their ports were read; those of their ports
// that need no Set are read again, so that no change slips through. An adapter whose MTU or VLs
// must change is first taken Down.
std::unique_ptr<Job> MakePortArmer(const SweepContext& context, std::vector<NodeIndex> unwatched);

// Activates each link that is armed at both ends, and held in Armed at neither. Hosts come last, so
// that a host that sees its port go Active finds the fabric ready.
std::unique_ptr<Job> MakePortActivator(const SweepContext& context);

}  // namespace weft::sm
