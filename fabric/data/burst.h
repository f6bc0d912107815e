// Packets of a queue pair other than QP0 and QP1. They travel in bursts, never one by one.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "mad/address.h"
#include "mad/events.h"
#include "mad/ids.h"
#include "mad/support/time.h"
#include "mad/verbs.h"

namespace weft::fabric {

// Places a moment of a QP's life among those of all QPs in the run; 0 means not yet.
using Stamp = StrongInt<struct StampTag, uint64_t, Radix::kDecimal>;

// One life of a QP number, from its creation or reset to the next. No real packet carries this:
// it is the truth that invariants are judged by, and no QP acts on it.
struct Incarnation {
  NodeId node;
  Qpn qpn;
  Time created;
  Stamp born;
  Stamp connected;  // When it reached RTR.
};

// Consecutive packets of one message.
struct Burst {
  enum class Kind : uint8_t {
    kSend,
    kWrite,
    kReadRequest,
    kReadResponse,
    kAck,
    kDatagram,
    kCompareSwap,
    kFetchAdd,
    kAtomicResponse
  };
  // From kOutOfSequence on, they are in the order of the NAK codes.
  enum class Syndrome : uint8_t {
    kAck,
    kNotReady,
    kOutOfSequence,
    kInvalidRequest,
    kAccessError,
    kOperationError
  };

  static uint32_t PacketsFor(uint32_t bytes, uint32_t mtu) {
    return bytes == 0 ? 1 : (bytes - 1) / mtu + 1;
  }

  uint32_t packets() const { return PacketsFor(length, mtu); }
  bool ends_message() const { return offset + length == message_length; }
  bool is_atomic() const { return kind == Kind::kCompareSwap || kind == Kind::kFetchAdd; }
  bool is_response() const {
    return kind == Kind::kAck || kind == Kind::kReadResponse || kind == Kind::kAtomicResponse;
  }
  // The payload of its first `count` packets.
  uint32_t PayloadOf(uint32_t count) const {
    return static_cast<uint32_t>(std::min<uint64_t>(uint64_t{count} * mtu, length));
  }
  // Its first `count` packets, each from its LRH to its ICRC, as port counters measure them.
  uint64_t CountedBytes(uint32_t count) const;
  // The same, with their VCRCs.
  uint64_t WireBytes(uint32_t count) const;
  // How many of its packets fit whole into `wire_bytes`.
  uint32_t PacketsWithin(uint64_t wire_bytes) const;

  mad::DataPackets summary() const;
  // "RDMA write from QP 0x40 to QP 0x41 at LID 3 (PSN 0x1a, 4096 bytes)".
  std::string text() const;

  Kind kind = Kind::kAck;
  bool reliable = true;  // False for UC and UD.
  Lid source_lid;
  Lid destination_lid;
  uint8_t sl = 0;
  std::optional<mad::Grh> grh;  // As its sender gave it.
  Gid source_gid;               // With a GRH.
  PKey p_key;
  Qpn destination_qp;
  QKey q_key;             // Of a datagram.
  bool migrated = false;  // The BTH's MigReq.

  Psn psn;  // Of its first packet; in an ACK or NAK, the first PSN that was not taken.
  Syndrome syndrome = Syndrome::kAck;
  uint8_t rnr_timer = 0;

  uint32_t mtu = 4096;
  uint32_t message_length = 0;  // In a read request, how much it asks for.
  uint32_t offset = 0;          // Of its payload in the message: a multiple of the MTU.
  uint32_t length = 0;
  std::shared_ptr<const std::vector<uint8_t>> message;  // Null if the values do not matter.
  std::optional<mad::RemoteMemory> remote;              // Of the message's first byte.

  // The message's last packet carries these.
  bool solicited = false;
  std::optional<uint32_t> immediate;
  std::optional<uint32_t> key_to_invalidate;

  uint64_t compare = 0;
  uint64_t operand = 0;  // What an atomic swaps in or adds; in its response, what was there before.

  Incarnation sender;
  Time sent;
};

// A QP took packets that belong to an earlier connection, and could not tell.
struct LateData {
  Incarnation receiver;
  Burst burst;
};

}  // namespace weft::fabric
