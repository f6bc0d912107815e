// What a run records. Traces, the ladder, expectations and invariants all read these events, and
// nothing else. Every string_view in them names a constant that lives as long as the sinks.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "absl/strings/string_view.h"
#include "mad/address.h"
#include "mad/ids.h"
#include "mad/support/time.h"
#include "mad/wire/mad.h"

namespace weft::mad {

// Counts from 1 in each run; 0 means none.
using EventId = StrongInt<struct EventIdTag, uint64_t, Radix::kDecimal>;

// A MAD as its sender gave it to the port, before any fault.
struct MadSent {
  Mad mad;
  Address to;
  PortNumber port = 0;
  Lid source_lid;
  PKey p_key = kDefaultPKey;
  std::optional<NodeId> destination;  // Where the LID or directed path leads, if anywhere.
};

// A MAD reached the port that it ends at.
struct MadReceived {
  Mad mad;
  Address from;
  PortNumber port = 0;
  Lid destination_lid;
  PKey p_key = kDefaultPKey;
  EventId sent;  // None on hardware, where the sender is not ours.
};

// A MAD ended at this node without being handled.
struct MadLost {
  EventId sent;
  absl::string_view reason;  // "link down", "no route", "SMA queue full"...
};

// A scenario's fault acted on a MAD.
struct MadFaulted {
  enum class Kind : uint8_t { kDropped, kDuplicated, kDelayed, kRewritten };
  EventId sent;
  Kind kind = Kind::kDropped;
  Duration delay{};
};

// What has a state, and what its number is.
enum class Subject : uint8_t {
  kCmId,     // Its local comm ID.
  kAltPath,  // The alternate-path state of a connection: its local comm ID.
  kSm,       // Its port's number.
  kSweep,    // The phase of an SM's sweep: its port's number.
  kPort,     // Its number.
  kQp,       // Its QPN.
  kNode,     // Power, and the like: 0.
};

// `from` is empty when the subject is created; `to` is "DESTROYED" when it ends.
struct StateChanged {
  Subject subject = Subject::kCmId;
  uint64_t number = 0;
  absl::string_view from;
  absl::string_view to;
  absl::string_view trigger;  // The message ("REP"), call ("accept") or timer behind it.
};

// An event for the application, such as ESTABLISHED, at the moment that it is raised.
struct Raised {
  Subject subject = Subject::kCmId;
  uint64_t number = 0;
  absl::string_view kind;
  int64_t code = 0;  // A reject reason, a completion status, or a negative errno.
};

// The name that a scenario gave to a subject.
struct Named {
  Subject subject = Subject::kCmId;
  uint64_t number = 0;
  std::string name;
};

// A REQ or REP carried an identifier that an earlier connection still holds.
struct StaleConnection {
  enum class Identifier : uint8_t { kCommId, kQpn };
  Identifier identifier = Identifier::kQpn;  // Which one came back.
  absl::string_view message;                 // "REQ" or "REP".
  Guid remote_ca_guid;
  CommId remote_comm_id;  // As in the message.
  Qpn remote_qpn;         // As in the message.
  CommId old_id;          // Our ID of the connection that holds it.
  absl::string_view old_state;
  // Until the old connection's timewait ends; the whole period if it has not begun.
  Duration timewait_left{};
};

struct TimerFired {
  absl::string_view name;
};

enum class Severity : uint8_t { kDebug, kInfo, kWarning, kError };

// A line for a person. `text` may hold users' or the wire's bytes: pass it through Printable.
struct Logged {
  Severity severity = Severity::kInfo;
  absl::string_view component;  // "sm", "sa", "cm"...
  std::string text;
};

// A scenario's statement begins. It belongs to no node.
struct StatementRun {
  uint32_t line = 0;
  std::string text;
};

// Consecutive packets of one message between two QPs other than QP0 and QP1.
struct DataPackets {
  absl::string_view kind;  // "send", "RDMA write", "ACK", "NAK"...
  Qpn source_qpn;
  Qpn destination_qpn;
  Lid destination_lid;
  Psn psn;              // Of the first packet.
  uint32_t length = 0;  // Bytes of payload.
};

// Data packets ended at this node without reaching a QP that took them.
struct DataLost {
  DataPackets packets;
  absl::string_view reason;  // "link down", "no such QP", "dropped by a fault"...
};

// A scenario's fault holds data packets back at their sender.
struct DataDelayed {
  DataPackets packets;
  Duration delay{};
};

// The subject will act when a wait is over. This holds until the subject's next Waiting or
// StateChanged, and lets a failure say that something was not yet due.
struct Waiting {
  Subject subject = Subject::kCmId;
  uint64_t number = 0;
  absl::string_view outcome;  // What it will do, such as "take over"; empty if it waits no more.
  Duration left{};            // Until the outcome, if no attempt succeeds.
  // What it tries in the meantime, such as "polls". If this is empty, the members below are 0.
  absl::string_view attempts;
  uint32_t missed = 0;      // Attempts that have failed so far.
  uint32_t limit = 0;       // The outcome follows when so many have failed.
  Duration next_attempt{};  // Until the next one; 0 if there is none, or if that is not known.
};

// New kinds of event are added at the end.
using EventBody =
    std::variant<MadSent, MadReceived, MadLost, MadFaulted, StateChanged, Raised, Named,
                 StaleConnection, TimerFired, Logged, StatementRun, DataLost, DataDelayed, Waiting>;

inline constexpr NodeId kNoNode{UINT32_MAX};

struct Event {
  EventId id;
  EventId cause;  // The event that this one followed from.
  Time time;
  NodeId node = kNoNode;
  EventBody body;
  // Of a fault or a loss: the earlier event that laid the ground for it, such as the statement that
  // set the fault, the fall of the link, or the arrival of the table's block.
  EventId condition;
};

// Null unless a MAD is sent or received in it.
inline const Mad* MadOf(const Event& event) {
  if (const auto* sent = std::get_if<MadSent>(&event.body)) return &sent->mad;
  const auto* received = std::get_if<MadReceived>(&event.body);
  return received != nullptr ? &received->mad : nullptr;
}

class EventSink {
 public:
  virtual ~EventSink() = default;

  // Must not call back into what is being observed.
  virtual void OnEvent(const Event& event) = 0;

  // If no sink does, the model saves the cost of MadSent and MadReceived.
  virtual bool wants_mads() const { return true; }
};

}  // namespace weft::mad
