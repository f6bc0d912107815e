#include <variant>

#include "traces/event_codec.h"

namespace weft::traces {
namespace {

std::string WithoutTrailingZeros(const mad::Mad& mad) {
  size_t size = mad.bytes.size();
  while (size > 0 && mad.bytes[size - 1] == 0) --size;
  return {reinterpret_cast<const char*>(mad.bytes.data()), size};
}

void EncodeAddress(const mad::Address& address, proto::Address& out) {
  out.set_lid(address.lid.value());
  out.set_qpn(address.qpn.value());
  out.set_q_key(address.q_key.value());
  out.set_sl(address.sl);
  out.set_p_key_index(address.p_key_index);
  out.set_path_bits(address.path_bits);
  if (!address.grh.has_value()) return;
  proto::Grh& grh = *out.mutable_grh();
  grh.set_gid_prefix(address.grh->gid.prefix);
  grh.set_guid(address.grh->gid.guid.value());
  grh.set_gid_index(address.grh->gid_index);
  grh.set_hop_limit(address.grh->hop_limit);
  grh.set_traffic_class(address.grh->traffic_class);
  grh.set_flow_label(address.grh->flow_label);
}

}  // namespace

void EventEncoder::Encode(const mad::Event& event, proto::Event& out) {
  out.set_ids_skipped(event.id.value() - id_.value() - 1);
  out.set_elapsed_ns((event.time - time_).count());
  id_ = event.id;
  time_ = event.time;
  out.set_cause_distance(DistanceTo(event.cause));
  out.set_condition_distance(DistanceTo(event.condition));
  if (event.node != mad::kNoNode) out.set_node(event.node.value());
  std::visit([&](const auto& body) { EncodeBody(body, out); }, event.body);
}

void EventEncoder::EncodeBody(const mad::MadSent& body, proto::Event& out) {
  proto::MadSent& sent = *out.mutable_mad_sent();
  sent.set_mad(WithoutTrailingZeros(body.mad));
  EncodeAddress(body.to, *sent.mutable_to());
  sent.set_port(body.port);
  sent.set_source_lid(body.source_lid.value());
  sent.set_p_key(body.p_key.value());
  if (body.destination.has_value()) sent.set_destination(body.destination->value());
  recent_.Add(id_, body.mad);
}

void EventEncoder::EncodeBody(const mad::MadReceived& body, proto::Event& out) const {
  proto::MadReceived& received = *out.mutable_mad_received();
  const mad::Mad* as_sent = recent_.Find(body.sent);
  if (as_sent == nullptr || as_sent->bytes != body.mad.bytes) {
    received.set_mad(WithoutTrailingZeros(body.mad));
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
  lost.set_reason(std::string(body.reason));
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
  change.set_from(std::string(body.from));
  change.set_to(std::string(body.to));
  change.set_trigger(std::string(body.trigger));
}

void EventEncoder::EncodeBody(const mad::Raised& body, proto::Event& out) {
  proto::Raised& raised = *out.mutable_raised();
  raised.set_subject(static_cast<proto::Subject>(body.subject));
  raised.set_number(body.number);
  raised.set_kind(std::string(body.kind));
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
  stale.set_message(std::string(body.message));
  stale.set_remote_ca_guid(body.remote_ca_guid.value());
  stale.set_remote_comm_id(body.remote_comm_id.value());
  stale.set_remote_qpn(body.remote_qpn.value());
  stale.set_old_id(body.old_id.value());
  stale.set_old_state(std::string(body.old_state));
  stale.set_timewait_left_ns(body.timewait_left.count());
}

void EventEncoder::EncodeBody(const mad::TimerFired& body, proto::Event& out) {
  out.mutable_timer_fired()->set_name(std::string(body.name));
}

void EventEncoder::EncodeBody(const mad::Logged& body, proto::Event& out) {
  proto::Logged& logged = *out.mutable_logged();
  logged.set_severity(static_cast<proto::Logged::Severity>(body.severity));
  logged.set_component(std::string(body.component));
  logged.set_text(body.text);
}

void EventEncoder::EncodeBody(const mad::StatementRun& body, proto::Event& out) {
  proto::StatementRun& statement = *out.mutable_statement_run();
  statement.set_line(body.line);
  statement.set_text(body.text);
}

uint64_t EventEncoder::DistanceTo(mad::EventId other) const {
  return other == mad::EventId() ? 0 : id_.value() - other.value();
}

}  // namespace weft::traces
