// What the two ends of the Reliable Multi-Packet Protocol share.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "mad/address.h"
#include "mad/wire/mad.h"

namespace weft::mad {

// Why a transfer ends early. The first goes in a STOP, the others in an ABORT.
enum class RmppStatus : uint8_t {
  kResourcesExhausted = 1,
  kTotalTimeTooLong = 118,
  kBadLength = 119,
  kBadFirstFlag = 120,
  kBadType = 121,
  kWindowTooSmall = 122,
  kSegmentTooBig = 123,
  kIllegalStatus = 124,
  kUnsupportedVersion = 125,
  kTooManyRetries = 126,
};

// Names a transfer by its TID and its other end.
struct RmppKey {
  RmppKey(const Mad& mad, const Address& peer)
      : tid(mad.tid()), lid(peer.lid), qpn(peer.qpn), gid(peer.grh ? peer.grh->gid : Gid{}) {}

  friend std::strong_ordering operator<=>(const RmppKey&, const RmppKey&) = default;

  Tid tid;
  Lid lid;
  Qpn qpn;
  Gid gid;
};

// Payload lengths count all that follows the RMPP header, so each segment's class header too.
inline constexpr size_t kRmppPayloadSize = Mad::kSize - offsetof(umad_rmpp_packet, data);

// The bytes of a transfer's data that fit in a segment of the class of `mad`.
inline size_t RmppDataSize(const Mad& mad) { return Mad::kSize - mad.payload_offset(); }

// What is wrong with an RMPP header, whatever the state of its transfer. A STOP or ABORT is never
// at fault, lest two ends abort each other for ever.
std::optional<RmppStatus> FindRmppFault(const Mad& mad);

// The headers of `mad` with a fresh RMPP header, and no data.
Mad MakeRmpp(const Mad& mad, RmppType type);

// The same to go against the direction of `received`, which inverts the method's response bit.
Mad MakeRmppReply(const Mad& received, RmppType type);

// The STOP or ABORT that answers `received`.
Mad MakeRmppRefusal(const Mad& received, RmppStatus status);

}  // namespace weft::mad
