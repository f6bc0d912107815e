// What a port's PortInfo should say. A Set carries every field, so each must be right or harmless.
#pragma once

#include "mad/wire/smp_attributes.h"
#include "sm/config/options.h"
#include "sm/subnet.h"

namespace weft::sm {

// The payload of a Set that configures a known port and leaves its state alone.
mad::PortInfo WantedPortInfo(const Subnet& subnet, PortRef ref, const Options& options);

// Whether `actual` has the addresses and link settings of `wanted` that the subnet cannot work
// without, and at least its state. The fields that such a port does not use are not compared.
bool Satisfies(const Subnet& subnet, PortRef ref, const mad::PortInfo& actual,
               const mad::PortInfo& wanted);

// Whether `actual` also has the settings that a device may ignore without harm: lifetimes, error
// thresholds, and the widths and speeds that are enabled. `wanted` must have been made from it.
bool HasTuning(const mad::PortInfo& actual, const mad::PortInfo& wanted);

// Whether the port must be taken Down to take its settings. An adapter divides its buffers by MTU
// and VLs as the link comes up, so neither may change once it is Armed.
bool NeedsLinkReset(const Subnet& subnet, PortRef ref, const Options& options);

}  // namespace weft::sm
