// Unequal devices, and options of the SM other than its defaults. Each text of options begins with
// a space, and goes at the end of `sm start` or `sm sweep`.
#pragma once

#include <string>

#include "scenarios/explore/draft.h"

namespace weft::scenarios {

// Adds a few `device` lines. They belong before the first SM.
void AddUnequalDevices(Draft& draft);

// The keys with which SMs know each other, and the times that they keep.
std::string AnyKeysAndTimes(Draft& draft);
// Up to three tenants, numbered 0x10, 0x20 and 0x30, beside the default partition.
std::string AnyPartitionRules(Draft& draft);
// Addresses, links, lanes, the QoS policy and the SA's options.
std::string AnySubnetOptions(Draft& draft);

}  // namespace weft::scenarios
