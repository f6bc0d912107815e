// Events to and from their Protobuf form. An event is stored relative to those before it, so one
// encoder or decoder serves a whole trace, in order. For use within traces/ only.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "absl/container/node_hash_set.h"
#include "mad/events.h"
#include "traces/file/trace.pb.h"
#include "traces/recent_mads.h"

namespace weft::traces {

class EventEncoder {
 public:
  // The result is valid until the next call.
  const proto::Record& Encode(const mad::Event& event);

 private:
  void EncodeBody(const mad::MadSent& body, proto::Event& out);
  void EncodeBody(const mad::MadReceived& body, proto::Event& out) const;
  void EncodeBody(const mad::MadLost& body, proto::Event& out) const;
  void EncodeBody(const mad::MadFaulted& body, proto::Event& out) const;
  static void EncodeBody(const mad::StateChanged& body, proto::Event& out);
  static void EncodeBody(const mad::Raised& body, proto::Event& out);
  static void EncodeBody(const mad::Named& body, proto::Event& out);
  static void EncodeBody(const mad::StaleConnection& body, proto::Event& out);
  static void EncodeBody(const mad::TimerFired& body, proto::Event& out);
  static void EncodeBody(const mad::Logged& body, proto::Event& out);
  static void EncodeBody(const mad::StatementRun& body, proto::Event& out);
  static void EncodeBody(const mad::DataLost& body, proto::Event& out);
  static void EncodeBody(const mad::DataDelayed& body, proto::Event& out);
  static void EncodeBody(const mad::Waiting& body, proto::Event& out);

  uint64_t DistanceTo(mad::EventId other) const;

  mad::EventId id_;
  Time time_;
  RecentMads recent_;
  // One for each kind of event, whose every field is overwritten: Clear would free its parts.
  std::array<proto::Record, std::variant_size_v<mad::EventBody>> records_;
};

// Owns the text that the string_views of its events point to.
class EventDecoder {
 public:
  // Nothing if `in` holds a value that no event can have.
  std::optional<mad::Event> Decode(const proto::Event& in);

 private:
  mad::EventBody DecodeBody(const proto::Event& in);
  mad::MadSent DecodeSent(const proto::MadSent& in);
  mad::MadReceived DecodeReceived(const proto::MadReceived& in);
  mad::StaleConnection DecodeStale(const proto::StaleConnection& in);
  mad::DataPackets DecodePackets(const proto::DataPackets& in);
  mad::Waiting DecodeWaiting(const proto::Waiting& in);
  mad::Mad DecodeMad(const std::string& bytes);
  Duration DecodeDuration(int64_t nanoseconds);
  mad::Subject DecodeSubject(proto::Subject subject);
  template <typename Enum>
  Enum DecodeEnum(int value, int last);

  mad::EventId AtDistance(uint64_t distance) const;
  absl::string_view Intern(const std::string& text);

  bool valid_ = true;
  mad::EventId id_;
  Time time_;
  RecentMads recent_;
  absl::node_hash_set<std::string> constants_;
};

}  // namespace weft::traces
