#include "cm/protocol.h"

#include <array>

#include "absl/strings/str_format.h"
#include "mad/wire/cm_messages.h"

namespace weft::cm {
namespace {

struct MessageFormat {
  absl::string_view name;
  mad::MadField<mad::ByteSpan> private_data;
};

const MessageFormat& FormatOf(Message message) {
  static constexpr std::array<MessageFormat, kMessageCount> kFormats{{
      {"REQ", mad::kReq.private_data},
      {"MRA", mad::kMra.private_data},
      {"REJ", mad::kRej.private_data},
      {"REP", mad::kRep.private_data},
      {"RTU", mad::kRtu.private_data},
      {"DREQ", mad::kDreq.private_data},
      {"DREP", mad::kDrep.private_data},
      {"SIDR_REQ", mad::kSidrReq.private_data},
      {"SIDR_REP", mad::kSidrRep.private_data},
      {"LAP", mad::kLap.private_data},
      {"APR", mad::kApr.private_data},
  }};
  return kFormats[static_cast<size_t>(message)];
}

}  // namespace

absl::string_view Name(State state) {
  static constexpr std::array<absl::string_view, kStateCount> kNames{
      "IDLE",      "LISTEN",   "REQ_SENT",      "REQ_RCVD",      "MRA_REQ_SENT", "MRA_REQ_RCVD",
      "REP_SENT",  "REP_RCVD", "MRA_REP_SENT",  "MRA_REP_RCVD",  "ESTABLISHED",  "DREQ_SENT",
      "DREQ_RCVD", "TIMEWAIT", "SIDR_REQ_SENT", "SIDR_REQ_RCVD", "DESTROYED"};
  return kNames[static_cast<size_t>(state)];
}

absl::string_view Name(LapState state) {
  static constexpr std::array<absl::string_view, kLapStateCount> kNames{
      "UNINIT", "IDLE", "LAP_SENT", "LAP_RCVD", "MRA_LAP_SENT", "MRA_LAP_RCVD"};
  return kNames[static_cast<size_t>(state)];
}

absl::string_view Name(Message message) { return FormatOf(message).name; }

std::optional<Message> MessageOf(const mad::Mad& mad) {
  const mad::AttributeId attribute = mad.attribute_id();
  if (mad.mgmt_class() != mad::MgmtClass::kCm || mad.method() != mad::Method::kSend ||
      attribute < AttributeOf(Message::kReq) || attribute > AttributeOf(Message::kApr)) {
    return std::nullopt;
  }
  return static_cast<Message>(attribute - AttributeOf(Message::kReq));
}

mad::ByteSpan PrivateDataOf(const mad::Mad& mad) {
  const std::optional<Message> message = MessageOf(mad);
  return message ? mad.Get(FormatOf(*message).private_data) : mad::ByteSpan();
}

absl::Status CheckPrivateData(Message message, mad::ByteSpan data) {
  const size_t room = FormatOf(message).private_data.bit_width / 8;
  if (data.size() <= room) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat("%s holds %d bytes of private data, not %d",
                                                    Name(message), room, data.size()));
}

absl::Status CheckAtMost(absl::string_view name, unsigned value, unsigned most) {
  if (value <= most) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat("%s is at most %d, not %d", name, most, value));
}

}  // namespace weft::cm
