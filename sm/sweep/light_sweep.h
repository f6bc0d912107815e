// Asks whether the subnet still matches the picture, at the cost of one SMP for each switch.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sm/smp/smp_window.h"
#include "sm/subnet.h"

namespace weft::sm {

// Looks at the SM's own port, at each switch, for life at `silent_nodes`, and for the descriptions
// that discovery could not read. With `check_identities` it also asks each switch who it is, since
// a wrong NodeInfo can hide ports without any other sign. It stops at the first difference and
// describes it in `change`, which must be empty. The arguments must outlive the job.
std::unique_ptr<Job> MakeLightSweep(SmpWindow& smps, const Subnet& subnet,
                                    const std::vector<DirectedPath>& silent_nodes,
                                    bool check_identities, std::string& change);

}  // namespace weft::sm
