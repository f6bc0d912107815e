// Packets between QPs other than QP0 and QP1, for captures. They are not events, so asking for them
// changes neither a run's digest nor the numbers of its events.
#pragma once

#include <cstdint>
#include <vector>

#include "mad/ids.h"
#include "mad/support/time.h"

namespace weft::mad {

struct DataPacket {
  Time time;
  NodeId sender;
  std::vector<uint8_t> start;  // A packet with the same headers, and the start of the payload.
  uint32_t length = 0;         // Of the whole packet, with both CRCs.
};

class PacketSink {
 public:
  virtual ~PacketSink() = default;

  // Must not call back into what is being observed.
  virtual void OnPacket(const DataPacket& packet) = 0;
};

}  // namespace weft::mad
