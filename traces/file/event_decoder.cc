#include <algorithm>

#include "traces/file/event_codec.h"

namespace weft::traces {
namespace {

// About 73 years, which leaves room to add and round times without overflow.
constexpr int64_t kMostNanoseconds = int64_t{1} << 61;

mad::Address DecodeAddress(const proto::Address& in) {
  mad::Address address{.lid = Lid(in.lid()),
                       .qpn = Qpn(in.qpn()),
                       .q_key = QKey(in.q_key()),
                       .sl = static_cast<uint8_t>(in.sl()),
                       .p_key_index = static_cast<uint16_t>(in.p_key_index()),
                       .path_bits = static_cast<uint8_t>(in.path_bits())};
  if (in.has_grh()) {
    const proto::Grh& grh = in.grh();
    address.grh = {.gid = {grh.gid_prefix(), Guid(grh.guid())},
                   .gid_index = static_cast<uint8_t>(grh.gid_index()),
                   .hop_limit = static_cast<uint8_t>(grh.hop_limit()),
                   .traffic_class = static_cast<uint8_t>(grh.traffic_class()),
                   .flow_label = grh.flow_label()};
  }
  return address;
}

}  // namespace

std::optional<mad::Event> EventDecoder::Decode(const proto::Event& in) {
  valid_ = true;
  id_ = mad::EventId(id_.value() + 1 + in.ids_skipped());
  time_ = Time(
      DecodeDuration(time_.time_since_epoch().count() + DecodeDuration(in.elapsed_ns()).count()));
  mad::Event event{.id = id_,
                   .cause = AtDistance(in.cause_distance()),
                   .time = time_,
                   .node = in.has_node() ? NodeId(in.node()) : mad::kNoNode,
                   .body = DecodeBody(in),
                   .condition = AtDistance(in.condition_distance())};
  if (!valid_ || time_ < Time()) return std::nullopt;
  return event;
}

template <typename Enum>
Enum EventDecoder::DecodeEnum(int value, int last) {
  valid_ &= value >= 0 && value <= last;
  return static_cast<Enum>(value);
}

mad::EventBody EventDecoder::DecodeBody(const proto::Event& in) {
  switch (in.body_case()) {
    case proto::Event::kMadSent:
      return DecodeSent(in.mad_sent());
    case proto::Event::kMadReceived:
      return DecodeReceived(in.mad_received());
    case proto::Event::kMadLost:
      return mad::MadLost{AtDistance(in.mad_lost().sent_distance()),
                          Intern(in.mad_lost().reason())};
    case proto::Event::kMadFaulted:
      return mad::MadFaulted{
          AtDistance(in.mad_faulted().sent_distance()),
          DecodeEnum<mad::MadFaulted::Kind>(in.mad_faulted().kind(), proto::MadFaulted::Kind_MAX),
          DecodeDuration(in.mad_faulted().delay_ns())};
    case proto::Event::kStateChanged:
      return mad::StateChanged{DecodeSubject(in.state_changed().subject()),
                               in.state_changed().number(), Intern(in.state_changed().from()),
                               Intern(in.state_changed().to()),
                               Intern(in.state_changed().trigger())};
    case proto::Event::kRaised:
      return mad::Raised{DecodeSubject(in.raised().subject()), in.raised().number(),
                         Intern(in.raised().kind()), in.raised().code()};
    case proto::Event::kNamed:
      return mad::Named{DecodeSubject(in.named().subject()), in.named().number(),
                        in.named().name()};
    case proto::Event::kStaleConnection:
      return DecodeStale(in.stale_connection());
    case proto::Event::kTimerFired:
      return mad::TimerFired{Intern(in.timer_fired().name())};
    case proto::Event::kLogged:
      return mad::Logged{
          DecodeEnum<mad::Severity>(in.logged().severity(), proto::Logged::Severity_MAX),
          Intern(in.logged().component()), in.logged().text()};
    case proto::Event::kStatementRun:
      return mad::StatementRun{in.statement_run().line(), in.statement_run().text()};
    case proto::Event::kDataLost:
      return mad::DataLost{DecodePackets(in.data_lost().packets()),
                           Intern(in.data_lost().reason())};
    case proto::Event::kDataDelayed:
      return mad::DataDelayed{DecodePackets(in.data_delayed().packets()),
                              DecodeDuration(in.data_delayed().delay_ns())};
    case proto::Event::kWaiting:
      return DecodeWaiting(in.waiting());
    case proto::Event::BODY_NOT_SET:
      break;
  }
  valid_ = false;
  return {};
}

mad::MadSent EventDecoder::DecodeSent(const proto::MadSent& in) {
  mad::MadSent sent{.mad = DecodeMad(in.mad()),
                    .to = DecodeAddress(in.to()),
                    .port = static_cast<PortNumber>(in.port()),
                    .source_lid = Lid(in.source_lid()),
                    .p_key = PKey(in.p_key())};
  if (in.has_destination()) sent.destination = NodeId(in.destination());
  recent_.Add(id_, sent.mad);
  return sent;
}

mad::MadReceived EventDecoder::DecodeReceived(const proto::MadReceived& in) {
  mad::MadReceived received{.from = DecodeAddress(in.from()),
                            .port = static_cast<PortNumber>(in.port()),
                            .destination_lid = Lid(in.destination_lid()),
                            .p_key = PKey(in.p_key()),
                            .sent = AtDistance(in.sent_distance())};
  if (in.has_mad()) {
    received.mad = DecodeMad(in.mad());
  } else if (const mad::Mad* as_sent = recent_.Find(received.sent)) {
    received.mad = *as_sent;
  } else {
    valid_ = false;
  }
  return received;
}

mad::StaleConnection EventDecoder::DecodeStale(const proto::StaleConnection& in) {
  return {.identifier = DecodeEnum<mad::StaleConnection::Identifier>(
              in.identifier(), proto::StaleConnection::Identifier_MAX),
          .message = Intern(in.message()),
          .remote_ca_guid = Guid(in.remote_ca_guid()),
          .remote_comm_id = CommId(in.remote_comm_id()),
          .remote_qpn = Qpn(in.remote_qpn()),
          .old_id = CommId(in.old_id()),
          .old_state = Intern(in.old_state()),
          .timewait_left = DecodeDuration(in.timewait_left_ns())};
}

mad::DataPackets EventDecoder::DecodePackets(const proto::DataPackets& in) {
  return {.kind = Intern(in.kind()),
          .source_qpn = Qpn(in.source_qpn()),
          .destination_qpn = Qpn(in.destination_qpn()),
          .destination_lid = Lid(in.destination_lid()),
          .psn = Psn(in.psn()),
          .length = in.length()};
}

mad::Waiting EventDecoder::DecodeWaiting(const proto::Waiting& in) {
  return {.subject = DecodeSubject(in.subject()),
          .number = in.number(),
          .outcome = Intern(in.outcome()),
          .left = DecodeDuration(in.left_ns()),
          .attempts = Intern(in.attempts()),
          .missed = in.missed(),
          .limit = in.limit(),
          .next_attempt = DecodeDuration(in.next_attempt_ns())};
}

mad::Mad EventDecoder::DecodeMad(const std::string& bytes) {
  mad::Mad mad;
  valid_ &= bytes.size() <= mad::Mad::kSize;
  if (valid_) std::copy(bytes.begin(), bytes.end(), mad.bytes.begin());
  return mad;
}

Duration EventDecoder::DecodeDuration(int64_t nanoseconds) {
  valid_ &= nanoseconds >= -kMostNanoseconds && nanoseconds <= kMostNanoseconds;
  return Duration(valid_ ? nanoseconds : 0);
}

mad::Subject EventDecoder::DecodeSubject(proto::Subject subject) {
  return DecodeEnum<mad::Subject>(subject, proto::Subject_MAX);
}

mad::EventId EventDecoder::AtDistance(uint64_t distance) const {
  return mad::EventId(distance == 0 ? 0 : id_.value() - distance);
}

absl::string_view EventDecoder::Intern(const std::string& text) {
  return *constants_.insert(text).first;
}

}  // namespace weft::traces
