// Builds the messages that more than one part of the CM sends.
#pragma once

#include <array>
#include <cstdint>

#include "cm/protocol.h"
#include "mad/wire/mad.h"

namespace weft::cm {

// What ties a message to its connection. "Local" is the sender.
struct Envelope {
  Tid tid;
  CommId local;
  CommId remote;
};

// The message that a REJ or MRA answers.
enum class Answered : uint8_t { kReq = 0, kRep = 1, kOther = 2 };

// Every message but REQ and those of SIDR has its comm IDs in the same place.
Envelope EnvelopeOf(const mad::Mad& mad);

// A message with its header filled in.
mad::Mad MakeMessage(Message message, Tid tid);
// The same with its comm IDs.
mad::Mad MakeMessage(Message message, const Envelope& envelope);

mad::Mad MakeRej(const Envelope& envelope, Answered answered, RejectReason reason,
                 mad::ByteSpan ari = {});
mad::Mad MakeSidrRep(Tid tid, CommId request_id, ServiceId service, SidrStatus status);

// A REJ's additional information.
std::array<uint8_t, 8> AriOf(Guid guid);
std::array<uint8_t, 16> AriOf(const Gid& gid);

}  // namespace weft::cm
