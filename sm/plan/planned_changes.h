// What a sweep would change, in words, for a dry run. P_Keys are left to the takeover check, which
// has read them.
#pragma once

#include <string>
#include <vector>

#include "sm/config/options.h"
#include "sm/subnet.h"

namespace weft::sm {

// `planned` has its LIDs, routes and enforcement, and no Set has been sent. `found_tables`, unless
// it is null, is a picture whose forwarding tables are those that were read from the switches.
// No line shows an M_Key.
std::vector<std::string> PlannedChanges(const Subnet& planned, const Subnet* found_tables,
                                        const Options& options);

}  // namespace weft::sm
