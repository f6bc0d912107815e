// Paths: how REQ and LAP carry them, and what they come to on our ports.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "cm/internal/port.h"
#include "cm/protocol.h"
#include "mad/address.h"
#include "mad/wire/sa_records.h"

namespace weft::cm {

struct Route {
  Port* port = nullptr;
  mad::Address address;
  uint8_t rate = 0;
  uint8_t ack_timeout = 0;  // An exponent for IbTimeout.
};

// A CM message as it arrived.
struct Received {
  const mad::Mad& mad;
  Message message;
  Route back;  // To the packet's source.
};

// Where a message holds a path.
enum class PathSlot : uint8_t { kReqPrimary, kReqAlternate, kLap };

// `ack_delay` is our adapter's.
void WritePath(const mad::PathRecord& path, uint8_t ack_delay, PathSlot slot, mad::Mad& mad);

// The path as its receiver sees it, with our end as the source. It has no MTU.
mad::PathRecord ReadPath(const Received& received, PathSlot slot, PKey p_key);

// INVALID_ARGUMENT if no port has the path's source GID, or that port lacks its P_Key. The route's
// ACK timeout covers the round trip alone.
absl::StatusOr<Route> FindRoute(absl::Span<const std::unique_ptr<Port>> ports,
                                const mad::PathRecord& path);

bool IsValidMtu(uint8_t mtu);

}  // namespace weft::cm
