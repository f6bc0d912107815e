// A MAD, or what became of data packets, as a line of text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "mad/events.h"
#include "mad/wire/mad.h"

namespace weft::mad {

enum class Detail : uint8_t {
  kBrief,  // The few fields that tell one MAD of a type from the next.
  kFull,   // Every field that is not zero.
};

// "REP local_comm_id=0x1c2a0001 ...", in the syntax of a scenario, and safe for a terminal.
std::string Describe(const Mad& mad, Detail detail);

// "RDMA write from QP 0x40 to QP 0x41 at LID 3 (PSN 0x1a, 4096 bytes)".
std::string Describe(const DataPackets& packets);

// The event as `expect log` reads it. Only Logged, DataLost and DataDelayed have such a line.
std::optional<Logged> AsLogLine(const EventBody& body);

}  // namespace weft::mad
