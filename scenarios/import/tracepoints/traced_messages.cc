#include "scenarios/import/tracepoints/traced_messages.h"

#include "absl/strings/str_cat.h"
#include "mad/verbs.h"
#include "mad/wire/cm_messages.h"

namespace weft::scenarios {
namespace {

template <typename Fields>
void SetUsualQp(const Fields& fields, Qpn qpn, mad::Mad& mad) {
  const mad::AdapterLimits limits;
  mad.Set(fields.local_qpn, qpn)
      .Set(fields.responder_resources, limits.max_responder_resources)
      .Set(fields.initiator_depth, limits.max_initiator_depth)
      .Set(fields.rnr_retry_count, cm::kMaxQpRetries)
      .Set(fields.end_to_end_flow_control, true);
}

}  // namespace

void TracedMessages::MoveTo(size_t line, Duration recorded) {
  place_ = absl::StrCat("line ", line);
  if (!report_.mads.empty())
    now_ += report_.Gap(recorded - last_recorded_.value_or(recorded), place_);
  last_recorded_ = recorded;
}

mad::Mad& TracedMessages::Add(cm::Message message, Sender from, const Connection& connection) {
  const bool is_ours = from == Sender::kTraced;
  mad::Mad mad = mad::MakeMad(mad::MgmtClass::kCm, mad::Method::kSend, cm::AttributeOf(message));
  mad.Set(mad::kHeader.tid, Tid(connection.ours.value()))
      .Set(mad::kRtu.local_comm_id, is_ours ? connection.ours : connection.theirs);
  if (message != cm::Message::kReq) {
    mad.Set(mad::kRtu.remote_comm_id, is_ours ? connection.theirs : connection.ours);
  }
  const size_t party = is_ours ? 0 : 1;
  return report_.mads.emplace_back(ReportedMad{place_, now_, party, 1 - party, mad}).mad;
}

void TracedMessages::AddReq(Sender from, Connection& connection) {
  constexpr uint8_t kUsualAckTimeout = 19;
  connection.req = report_.mads.size();
  SetUsualQp(mad::kReq, connection.qpn,
             Add(cm::Message::kReq, from, connection)
                 .Set(mad::kReq.service_id, connection.service)
                 .Set(mad::kReq.retry_count, cm::kMaxQpRetries)
                 .Set(mad::kReq.max_cm_retries, cm::Options().retries)
                 .Set(mad::kReq.partition_key, kDefaultPKey)
                 .Set(mad::kReq.path_packet_payload_mtu, uint8_t{IBV_MTU_1024})
                 .Set(mad::kReq.primary_local_ack_timeout, kUsualAckTimeout));
  SetResponseTimeout(connection, cm::kMaxTimeout);
}

void TracedMessages::SetResponseTimeout(const Connection& connection, uint8_t timeout) {
  report_.mads[*connection.req]
      .mad.Set(mad::kReq.remote_cm_response_timeout, timeout)
      .Set(mad::kReq.local_cm_response_timeout, timeout);
}

void TracedMessages::AddRep(Sender from, const Connection& connection) {
  SetUsualQp(mad::kRep, connection.qpn,
             Add(cm::Message::kRep, from, connection)
                 .Set(mad::kRep.target_ack_delay, mad::AdapterLimits().ack_delay));
}

void TracedMessages::AddRej(Sender from, uint16_t reason, Answered answered,
                            const Connection& connection) {
  Add(cm::Message::kRej, from, connection)
      .Set(mad::kRej.message_rejected, static_cast<uint8_t>(answered))
      .Set(mad::kRej.reason, reason);
}

void TracedMessages::AddDreq(Sender from, const Connection& connection) {
  Add(cm::Message::kDreq, from, connection).Set(mad::kDreq.remote_qpn, connection.qpn);
}

}  // namespace weft::scenarios
