// What a sweep does about the links that keep reporting errors.
#pragma once

#include <memory>
#include <vector>

#include "sm/smp/sweep_context.h"
#include "sm/traps/trap_ledger.h"

namespace weft::sm {

// Sets Port::avoid_in_routing at both ends of each such link between switches, unless the subnet
// would fall apart without it. It sends nothing.
void AvoidBabblingLinks(const std::vector<Babbler>& babblers, Subnet& subnet);

// Disables the links that are marked for it, at the end nearer the SM, from where an operator can
// enable them again. It spares the link of the SM's own adapter.
std::unique_ptr<Job> MakeLinkDisabler(const SweepContext& context,
                                      const std::vector<Babbler>& babblers);

}  // namespace weft::sm
