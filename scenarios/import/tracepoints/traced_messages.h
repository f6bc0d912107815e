// The CM messages that a kernel trace tells of. It names few of their fields, so the others get
// the usual values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "cm/connection_manager.h"
#include "scenarios/import/report.h"

namespace weft::scenarios {

class TracedMessages {
 public:
  enum class Sender : uint8_t { kTraced, kPeer };
  // What a REJ or an MRA answers, by its number on the wire.
  enum class Answered : uint8_t { kReq, kRep, kOther };

  struct Connection {
    CommId ours;
    CommId theirs;
    Qpn qpn;  // Of both sides.
    ServiceId service{1};
    std::optional<size_t> req;  // An index into the report's MADs.
  };

  static Duration UsualWait() { return IbTimeout(cm::Options().response_timeout); }

  // The messages that follow are of that line, at that time of the trace's clock.
  void MoveTo(size_t line, Duration recorded);
  Duration now() const { return now_; }
  Report& report() { return report_; }

  Connection NewConnection(CommId ours) { return {.ours = ours, .qpn = Qpn(++qpns_ & 0xff'ffff)}; }
  mad::Mad& Add(cm::Message message, Sender from, const Connection& connection);
  // Retries are not traced, so none may be due in the run. A REQ has the longest timeout until
  // SetResponseTimeout gives it another.
  void AddReq(Sender from, Connection& connection);
  void SetResponseTimeout(const Connection& connection, uint8_t timeout);
  void AddRep(Sender from, const Connection& connection);
  void AddRej(Sender from, uint16_t reason, Answered answered, const Connection& connection);
  void AddDreq(Sender from, const Connection& connection);
  void NoteNotKept(absl::string_view what) { report_.AddNote("not kept: ", what, place_); }

 private:
  Report report_{.parties = {{"the traced machine"}, {"its peer"}}, .author = 0};
  std::string place_;
  std::optional<Duration> last_recorded_;
  Duration now_{};
  uint32_t qpns_ = 1;
};

}  // namespace weft::scenarios
