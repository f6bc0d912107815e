// Reads the forwarding tables that an earlier master has left, so that a new one can keep them.
#pragma once

#include <memory>

#include "sm/smp/smp_window.h"
#include "sm/subnet.h"

namespace weft::sm {

// Whether any switch forwards any LID.
bool HoldsForwardingTables(const Subnet& subnet);

// Puts whole blocks into each Node::forwarding_table of `found`, whose LIDs must be assigned and
// whose tables must be empty. A table ends with the switch's LinearFDBTop or capacity, with the
// highest LID in use, or before the first block that cannot be read. The arguments must outlive
// the job.
std::unique_ptr<Job> MakeTableReader(SmpWindow& smps, Subnet& found);

}  // namespace weft::sm
