// The packets of a burst as they are on the wire.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "fabric/data/burst.h"
#include "mad/data_packet.h"

namespace weft::fabric {

inline constexpr uint32_t kGrhSize = 40;
inline constexpr uint32_t kCapturedPayload = 128;
inline constexpr uint32_t kCapturedAtEachEnd = 128;

// The GRH of the burst's packet `index`. REQUIRES: the burst has one.
std::vector<uint8_t> GrhOf(const Burst& burst, uint32_t index);

// Gives each sink the burst's first `count` packets, as `sender` has sent them at `time`, with
// zeros for their CRCs. Of a long burst, only kCapturedAtEachEnd packets at each end are given.
//
// A payload is cut to kCapturedPayload bytes, and the lengths in the headers are those of what is
// left: Wireshark would otherwise call the packet malformed, and show none of its payload.
void CapturePackets(const Burst& burst, uint32_t count, NodeId sender, Time time,
                    absl::Span<mad::PacketSink* const> sinks);

}  // namespace weft::fabric
