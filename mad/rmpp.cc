#include "mad/rmpp.h"

#include <algorithm>

namespace weft::mad {

std::optional<RmppStatus> FindRmppFault(const Mad& mad) {
  const RmppType type = mad.Get(kRmpp.type);
  if (type == RmppType::kStop || type == RmppType::kAbort) return std::nullopt;
  if (mad.Get(kRmpp.version) != UMAD_RMPP_VERSION) return RmppStatus::kUnsupportedVersion;
  if (type != RmppType::kData && type != RmppType::kAck) return RmppStatus::kBadType;
  if (mad.Get(kRmpp.status) != 0) return RmppStatus::kIllegalStatus;

  const uint32_t segment = mad.Get(kRmpp.segment_number);
  if (type == RmppType::kAck) {
    if (mad.Get(kRmpp.new_window_last) < segment) return RmppStatus::kWindowTooSmall;
    return std::nullopt;
  }
  if (mad.Get(kRmpp.first) != (segment == 1)) return RmppStatus::kBadFirstFlag;
  const size_t length = mad.Get(kRmpp.payload_length);
  const bool length_fits =
      length >= kRmppPayloadSize - RmppDataSize(mad) && length <= kRmppPayloadSize;
  if (mad.Get(kRmpp.last) && !length_fits) return RmppStatus::kBadLength;
  return std::nullopt;
}

Mad MakeRmpp(const Mad& mad, RmppType type) {
  constexpr uint8_t kNoResponseTime = 0x1f;
  Mad result;
  std::copy_n(mad.bytes.begin(), mad.payload_offset(), result.bytes.begin());
  std::fill_n(&result.bytes[offsetof(umad_rmpp_packet, rmpp_hdr)], sizeof(umad_rmpp_hdr), 0);
  return result.Set(kRmpp.version, UMAD_RMPP_VERSION)
      .Set(kRmpp.type, type)
      .Set(kRmpp.resp_time, kNoResponseTime)
      .Set(kRmpp.active, true);
}

Mad MakeRmppReply(const Mad& received, RmppType type) {
  const auto method = static_cast<uint8_t>(received.method());
  return MakeRmpp(received, type)
      .Set(kHeader.method, static_cast<Method>(method ^ UMAD_METHOD_RESP_MASK));
}

Mad MakeRmppRefusal(const Mad& received, RmppStatus status) {
  const bool is_stop = status == RmppStatus::kResourcesExhausted;
  return MakeRmppReply(received, is_stop ? RmppType::kStop : RmppType::kAbort)
      .Set(kRmpp.status, static_cast<uint8_t>(status));
}

}  // namespace weft::mad
