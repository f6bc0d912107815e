// Finds the MADs in a packet capture: pcap or pcapng, of native InfiniBand (bare or in ERF records)
// or of RoCE v1 or v2 (on Ethernet, or from Linux's "any" device).
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mad/support/time.h"
#include "traces/pcap/packet.h"

namespace weft::traces {

struct CapturedMad {
  uint64_t frame = 0;  // From 1, as Wireshark numbers them.
  Time time;           // By the clock of the capturing machine.
  MadPacket packet;
};

struct Capture {
  std::vector<CapturedMad> mads;
  uint64_t other_frames = 0;  // Data traffic, and MADs of which only a part was captured.
  // DATA_LOSS if the file is cut short or damaged; the frames before that place are above.
  absl::Status ending;
};

// Whether it is a plain file that begins as a capture does.
bool IsCapture(const std::string& path);

// INVALID_ARGUMENT if the file is no capture, or of another kind of link.
absl::StatusOr<Capture> ReadCapture(const std::string& path);

}  // namespace weft::traces
