// The CM's vocabulary: states, messages, status codes and timing formulas.
#pragma once

#include <infiniband/umad_cm.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "mad/wire/mad.h"

namespace weft::cm {

enum class State : uint8_t {
  kIdle,
  kListen,
  kReqSent,
  kReqRcvd,
  kMraReqSent,
  kMraReqRcvd,
  kRepSent,
  kRepRcvd,
  kMraRepSent,
  kMraRepRcvd,
  kEstablished,
  kDreqSent,
  kDreqRcvd,
  kTimewait,
  kSidrReqSent,
  kSidrReqRcvd,
  kDestroyed,
};
inline constexpr size_t kStateCount = static_cast<size_t>(State::kDestroyed) + 1;

// The sub-state of ESTABLISHED in which an alternate path is negotiated.
enum class LapState : uint8_t { kUninit, kIdle, kLapSent, kLapRcvd, kMraLapSent, kMraLapRcvd };
inline constexpr size_t kLapStateCount = static_cast<size_t>(LapState::kMraLapRcvd) + 1;

// In the order of their attribute IDs.
enum class Message : uint8_t {
  kReq,
  kMra,
  kRej,
  kRep,
  kRtu,
  kDreq,
  kDrep,
  kSidrReq,
  kSidrRep,
  kLap,
  kApr,
};
inline constexpr size_t kMessageCount = static_cast<size_t>(Message::kApr) + 1;

// The values of these three may come from the wire, so any number can occur.
enum class RejectReason : uint16_t {
  kTimeout = 4,
  kInvalidServiceId = 8,
  kInvalidTransportType = 9,
  kStale = 10,
  kInvalidGid = 12,
  kInvalidAlternateGid = 18,
  kInvalidMtu = 26,
  kConsumer = 28,
};
enum class AprStatus : uint8_t { kSuccess = 0, kRejected = 3 };
enum class SidrStatus : uint8_t { kSuccess = 0, kUnsupported = 1, kRejected = 2 };

// "REQ_SENT", "LAP_SENT", "REQ".
absl::string_view Name(State state);
absl::string_view Name(LapState state);
absl::string_view Name(Message message);

constexpr mad::AttributeId AttributeOf(Message message) {
  return UMAD_CM_ATTR_REQ + static_cast<mad::AttributeId>(message);
}

// Nothing unless `mad` is of the CM's class, with method Send and one of the attributes above.
std::optional<Message> MessageOf(const mad::Mad& mad);

// The whole field, whatever length was sent; empty if `mad` is no CM message.
mad::ByteSpan PrivateDataOf(const mad::Mad& mad);

// INVALID_ARGUMENT if `data` does not fit.
absl::Status CheckPrivateData(Message message, mad::ByteSpan data);

// INVALID_ARGUMENT, with `name` in its message, if `value` is above `most`.
absl::Status CheckAtMost(absl::string_view name, unsigned value, unsigned most);

// The Q_Key of a UD QP that serves a SIDR request, as in rdma_cm.
inline constexpr QKey kDatagramQKey{0x01234567};

// The largest exponent that a timeout field holds.
inline constexpr uint8_t kMaxTimeout = 31;
// The largest value of a QP's two retry counts.
inline constexpr uint8_t kMaxQpRetries = 7;

// The exponent that covers a round trip and the far adapter's delay in acknowledging. It is the
// QP's ACK timeout and the length of timewait.
constexpr uint8_t AckTimeout(uint8_t packet_life_time, uint8_t ack_delay) {
  const int round_trip = packet_life_time + 1;
  const int larger = std::max<int>(round_trip, ack_delay);
  const bool alike = larger - std::min<int>(round_trip, ack_delay) <= 1;
  return static_cast<uint8_t>(std::min<int>(larger + (alike ? 1 : 0), kMaxTimeout));
}

}  // namespace weft::cm
