#include "cm/internal/messages.h"

#include "mad/wire/cm_messages.h"

namespace weft::cm {

Envelope EnvelopeOf(const mad::Mad& mad) {
  return {mad.tid(), mad.Get(mad::kRtu.local_comm_id), mad.Get(mad::kRtu.remote_comm_id)};
}

mad::Mad MakeMessage(Message message, Tid tid) {
  return mad::MakeMad(mad::MgmtClass::kCm, mad::Method::kSend, AttributeOf(message))
      .Set(mad::kHeader.tid, tid);
}

mad::Mad MakeMessage(Message message, const Envelope& envelope) {
  return MakeMessage(message, envelope.tid)
      .Set(mad::kRtu.local_comm_id, envelope.local)
      .Set(mad::kRtu.remote_comm_id, envelope.remote);
}

mad::Mad MakeRej(const Envelope& envelope, Answered answered, RejectReason reason,
                 mad::ByteSpan ari) {
  return MakeMessage(Message::kRej, envelope)
      .Set(mad::kRej.message_rejected, static_cast<uint8_t>(answered))
      .Set(mad::kRej.reason, static_cast<uint16_t>(reason))
      .Set(mad::kRej.reject_info_length, static_cast<uint8_t>(ari.size()))
      .Set(mad::kRej.ari, ari);
}

mad::Mad MakeSidrRep(Tid tid, CommId request_id, ServiceId service, SidrStatus status) {
  return MakeMessage(Message::kSidrRep, tid)
      .Set(mad::kSidrRep.request_id, request_id)
      .Set(mad::kSidrRep.service_id, service)
      .Set(mad::kSidrRep.status, static_cast<uint8_t>(status));
}

std::array<uint8_t, 8> AriOf(Guid guid) {
  std::array<uint8_t, 8> ari{};
  mad::WriteBits(ari.data(), 0, 64, guid.value());
  return ari;
}

std::array<uint8_t, 16> AriOf(const Gid& gid) {
  std::array<uint8_t, 16> ari{};
  mad::WriteGid(ari.data(), gid);
  return ari;
}

}  // namespace weft::cm
