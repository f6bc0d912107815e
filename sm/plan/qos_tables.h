// What a port's SL-to-VL and VL arbitration tables should hold.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sm/config/options.h"
#include "sm/subnet.h"

namespace weft::sm {

// The number of data VLs for a code of PortInfo's VLCap or OperationalVLs.
int DataVlsOf(uint8_t code);

// The settings for this kind of port, with nothing left empty. With QoS off they give each of the
// routes' lanes an equal share, and name no high-priority table or limit.
QosProfile ProfileOf(const Subnet& subnet, PortRef ref, const Options& options);

// For a port with `vls` data VLs. Each of the first `lanes` SLs has the VL of its own number,
// whatever `profile` says, if the routes rely on that.
mad::SlToVlTable MakeSlToVlTable(const QosProfile& profile, int vls, int lanes);

// As in Port::vl_arbitration_low, with exactly `capacity` entries.
std::vector<uint8_t> MakeArbitrationTable(const std::vector<QosProfile::Weight>& weights, int vls,
                                          size_t capacity);

}  // namespace weft::sm
