#include <algorithm>
#include <array>
#include <variant>

#include "traces/file/event_codec.h"

namespace weft::traces {
namespace {

// In place, so that `out` keeps its memory.
void EncodeText(absl::string_view text, std::string* out) {
  if (text != *out) out->assign(text.data(), text.size());
}

void EncodeMad(const mad::Mad& mad, std::string* out) {
  constexpr std::array<uint8_t, 8> kZeros{};
  const uint8_t* const start = mad.bytes.data();
  const uint8_t* end = start + mad.bytes.size();
  while (end != start && std::equal(kZeros.begin(), kZeros.end(), end - kZeros.size()))
    end -= kZeros.size();
  out->assign(reinterpret_cast<const char*>(start),
              mad::WithoutPadding(absl::MakeSpan(start, end)).size());
}

void EncodeAddress(const mad::Address& address, proto::Address& out) {
  out.set_lid(address.lid.value());
  out.set_qpn(address.qpn.value());
  out.set_q_key(address.q_key.value());
  out.set_sl(address.sl);
  out.set_p_key_index(address.p_key_index);
  out.set_path_bits(address.path_bits);
  if (!address.grh.has_value()) return out.clear_grh();
  proto::Grh& grh = *out.mutable_grh();
  grh.set_gid_prefix(address.grh->gid.prefix);
  grh.set_guid(address.grh->gid.guid.value());
  grh.set_gid_index(address.grh->gid_index);
  grh.set_hop_limit(address.grh->hop_limit);
  grh.set_traffic_class(address.grh->traffic_class);
  grh.set_flow_label(address.grh->flow_label);
}

void EncodePackets(const mad::DataPackets& packets, proto::DataPackets& out) {
  EncodeText(packets.kind, out.mutable_kind());
  out.set_source_qpn(packets.source_qpn.value());
  out.set_destination_qpn(packets.destination_qpn.value());
  out.set_destination_lid(packets.destination_lid.value());
  out.set_psn(packets.psn.value());
  out.set_length(packets.length);
}

}  // namespace

const proto::Record& EventEncoder::Encode(const mad::Event& event) {
  proto::Record& record = records_[event.body.index()];
  proto::Event& out = *record.mutable_event();
  out.set_ids_skipped(event.id.value() - id_.value() - 1);
  out.set_elapsed_ns((event.time - time_).count());
  id_ = event.id;
  time_ = event.time;
  out.set_cause_distance(DistanceTo(event.cause));
  out.set_condition_distance(DistanceTo(event.condition));
  event.node != mad::kNoNode ? out.set_node(event.node.value()) : out.clear_node();
  std::visit([&](const auto& body) { EncodeBody(body, out); }, event.body);
  return record;
}

void EventEncoder::EncodeBody(const mad::MadSent& body, proto::Event& out) {
  proto::MadSent& sent = *out.mutable_mad_sent();
  EncodeMad(body.mad, sent.mutable_mad());
  EncodeAddress(body.to, *sent.mutable_to());
  sent.set_port(body.port);
  sent.set_source_lid(body.source_lid.value());
  sent.set_p_key(body.p_key.value());
  body.destination ? sent.set_destination(body.destination->value()) : sent.clear_destination();
  recent_.Add(id_, body.mad);
}

void EventEncoder::EncodeBody(const mad::MadReceived& body, proto::Event& out) const {
  proto::MadReceived& received = *out.mutable_mad_received();
  const mad::Mad* as_sent = recent_.Find(body.sent);
  if (as_sent == nullptr || as_sent->bytes != body.mad.bytes) {
    EncodeMad(body.mad, received.mutable_mad());
  } else {
    received.clear_mad();
  }
  EncodeAddress(body.from, *received.mutable_from());
  received.set_port(body.port);
  received.set_destination_lid(body.destination_lid.value());
  received.set_p_key(body.p_key.value());
  received.set_sent_distance(DistanceTo(body.sent));
}

void EventEncoder::EncodeBody(const mad::MadLost& body, proto::Event& out) const {
  proto::MadLost& lost = *out.mutable_mad_lost();
  lost.set_sent_distance(DistanceTo(body.sent));
  EncodeText(body.reason, lost.mutable_reason());
}

void EventEncoder::EncodeBody(const mad::MadFaulted& body, proto::Event& out) const {
  proto::MadFaulted& faulted = *out.mutable_mad_faulted();
  faulted.set_sent_distance(DistanceTo(body.sent));
  faulted.set_kind(static_cast<proto::MadFaulted::Kind>(body.kind));
  faulted.set_delay_ns(body.delay.count());
}

void EventEncoder::EncodeBody(const mad::StateChanged& body, proto::Event& out) {
  proto::StateChanged& change = *out.mutable_state_changed();
  change.set_subject(static_cast<proto::Subject>(body.subject));
  change.set_number(body.number);
  EncodeText(body.from, change.mutable_from());
  EncodeText(body.to, change.mutable_to());
  EncodeText(body.trigger, change.mutable_trigger());
}

void EventEncoder::EncodeBody(const mad::Raised& body, proto::Event& out) {
  proto::Raised& raised = *out.mutable_raised();
  raised.set_subject(static_cast<proto::Subject>(body.subject));
  raised.set_number(body.number);
  EncodeText(body.kind, raised.mutable_kind());
  raised.set_code(body.code);
}

void EventEncoder::EncodeBody(const mad::Named& body, proto::Event& out) {
  proto::Named& named = *out.mutable_named();
  named.set_subject(static_cast<proto::Subject>(body.subject));
  named.set_number(body.number);
  named.set_name(body.name);
}

void EventEncoder::EncodeBody(const mad::StaleConnection& body, proto::Event& out) {
  proto::StaleConnection& stale = *out.mutable_stale_connection();
  stale.set_identifier(static_cast<proto::StaleConnection::Identifier>(body.identifier));
  EncodeText(body.message, stale.mutable_message());
  stale.set_remote_ca_guid(body.remote_ca_guid.value());
  stale.set_remote_comm_id(body.remote_comm_id.value());
  stale.set_remote_qpn(body.remote_qpn.value());
  stale.set_old_id(body.old_id.value());
  EncodeText(body.old_state, stale.mutable_old_state());
  stale.set_timewait_left_ns(body.timewait_left.count());
}

void EventEncoder::EncodeBody(const mad::TimerFired& body, proto::Event& out) {
  EncodeText(body.name, out.mutable_timer_fired()->mutable_name());
}

void EventEncoder::EncodeBody(const mad::Logged& body, proto::Event& out) {
  proto::Logged& logged = *out.mutable_logged();
  logged.set_severity(static_cast<proto::Logged::Severity>(body.severity));
  EncodeText(body.component, logged.mutable_component());
  logged.set_text(body.text);
}

void EventEncoder::EncodeBody(const mad::StatementRun& body, proto::Event& out) {
  proto::StatementRun& statement = *out.mutable_statement_run();
  statement.set_line(body.line);
  statement.set_text(body.text);
}

void EventEncoder::EncodeBody(const mad::DataLost& body, proto::Event& out) {
  proto::DataLost& lost = *out.mutable_data_lost();
  EncodePackets(body.packets, *lost.mutable_packets());
  EncodeText(body.reason, lost.mutable_reason());
}

void EventEncoder::EncodeBody(const mad::DataDelayed& body, proto::Event& out) {
  proto::DataDelayed& delayed = *out.mutable_data_delayed();
  EncodePackets(body.packets, *delayed.mutable_packets());
  delayed.set_delay_ns(body.delay.count());
}

void EventEncoder::EncodeBody(const mad::Waiting& body, proto::Event& out) {
  proto::Waiting& waiting = *out.mutable_waiting();
  waiting.set_subject(static_cast<proto::Subject>(body.subject));
  waiting.set_number(body.number);
  EncodeText(body.outcome, waiting.mutable_outcome());
  waiting.set_left_ns(body.left.count());
  EncodeText(body.attempts, waiting.mutable_attempts());
  waiting.set_missed(body.missed);
  waiting.set_limit(body.limit);
  waiting.set_next_attempt_ns(body.next_attempt.count());
}

uint64_t EventEncoder::DistanceTo(mad::EventId other) const {
  return other == mad::EventId() ? 0 : id_.value() - other.value();
}

}  // namespace weft::traces
