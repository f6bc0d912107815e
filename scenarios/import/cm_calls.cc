#include "scenarios/import/cm_calls.h"

#include <algorithm>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cm/protocol.h"
#include "mad/match.h"
#include "mad/verbs.h"
#include "mad/wire/cm_messages.h"
#include "scenarios/import/cm_fields.h"
#include "scenarios/import/recorded_cm.h"

namespace weft::scenarios {
namespace {

using cm::Message;

// Writes a call's options, and then names each field of its message that it has not accounted for.
class CallWriter {
 public:
  CallWriter(const ReportedMad& ours, Script& script) : ours_(ours), script_(script) {}

  // The field's value, which the caller keeps in some way.
  template <typename T>
  T Take(const mad::MadField<T>& field) {
    accounted_.insert(field.name);
    return ours_.mad.Get(field);
  }

  // Our CM writes `own` into this field, whatever the call says.
  template <typename T, typename Own>
  void Fixed(const mad::MadField<T>& field, Own own) {
    if (Take(field) != static_cast<T>(own)) NoteField(field);
  }

  void Append(absl::string_view text) { absl::StrAppend(&options_, text); }

  void Option(absl::string_view key, unsigned value, unsigned usual) {
    if (value != usual) absl::StrAppend(&options_, " ", key, "=", value);
  }

  void Depth(const mad::MadField<uint8_t>& field, uint8_t limit, uint8_t usual) {
    if (Take(field) > limit) NoteField(field, absl::StrCat(", as the adapter's limit is ", limit));
    Option(field.name, std::min(Take(field), limit), std::min(usual, limit));
  }

  // A REQ and a REP give their QP's values in fields of the same names.
  template <typename Fields>
  void Qp(const Fields& fields, uint8_t usual_responder_resources, uint8_t usual_initiator_depth) {
    const mad::AdapterLimits limits;
    Append(absl::StrFormat(" psn=%#x", Take(fields.starting_psn).value()));
    Option("rnr_retry", Take(fields.rnr_retry_count), cm::kMaxQpRetries);
    Depth(fields.responder_resources, limits.max_responder_resources, usual_responder_resources);
    Depth(fields.initiator_depth, limits.max_initiator_depth, usual_initiator_depth);
    Option("srq", Take(fields.srq) ? 1 : 0, 0);
    Option("flow_control", Take(fields.end_to_end_flow_control) ? 1 : 0, 1);
  }

  void PrivateData() {
    accounted_.insert("private_data");
    const mad::ByteSpan data = mad::WithoutPadding(cm::PrivateDataOf(ours_.mad));
    if (data.empty()) return;
    Append(" private=hex:" + absl::BytesToHexString(std::string(data.begin(), data.end())));
  }

  void NoteField(const mad::FieldSpec& field, absl::string_view reason = "") {
    NoteFieldNotKept(ours_, field, reason, script_.report());
  }

  // Returns the options.
  std::string Finish() {
    const mad::MadType type = mad::MadType::Of(ours_.mad);
    for (const mad::FieldSpec& field : type.fields()) {
      if (!accounted_.contains(field.name) && !IsIdentifier(field.name) &&
          !IsOfTheFabric(field.name) && !mad::FieldValue::Read(field, ours_.mad).is_zero()) {
        NoteField(field);
      }
    }
    return std::move(options_);
  }

 private:
  const ReportedMad& ours_;
  Script& script_;
  std::string options_;
  std::set<absl::string_view> accounted_;
};

void WriteConnect(uint8_t packet_life_time, const std::string& peer, CallWriter& call) {
  using mad::kReq;
  call.Append(absl::StrFormat(" service=%#x", call.Take(kReq.service_id).value()));
  call.Option("retry_count", call.Take(kReq.retry_count), cm::kMaxQpRetries);
  call.Qp(kReq, UINT8_MAX, UINT8_MAX);
  const uint8_t usual_timeout = cm::AckTimeout(packet_life_time, mad::AdapterLimits().ack_delay);
  if (const uint8_t timeout = call.Take(kReq.primary_local_ack_timeout); timeout != 0) {
    call.Option("ack_timeout", timeout, usual_timeout);
  } else {
    call.NoteField(kReq.primary_local_ack_timeout);
  }
  const uint8_t mtu = call.Take(kReq.path_packet_payload_mtu);
  if (mtu >= IBV_MTU_256 && mtu <= IBV_MTU_4096) {
    call.Append(absl::StrCat(" mtu=", 128U << mtu));
  } else {
    call.NoteField(kReq.path_packet_payload_mtu);
  }
  call.Option("sl", call.Take(kReq.primary_sl), 0);
  call.Fixed(kReq.partition_key, kDefaultPKey);
  // A `cm` line gives these.
  call.Take(kReq.max_cm_retries);
  call.Fixed(kReq.local_cm_response_timeout, call.Take(kReq.remote_cm_response_timeout));
  if (call.Take(kReq.alternate_local_port_lid) != Lid()) {
    call.Append(" alt_to=" + peer);
    call.Fixed(kReq.alternate_sl, call.Take(kReq.primary_sl));
    call.Fixed(kReq.alternate_local_ack_timeout, usual_timeout);
  }
  call.Append(" confirm=manual apr=manual");
}

// Our CM adds the same information to these three reasons as any other does.
void TakeRejection(CallWriter& call) {
  using cm::RejectReason;
  call.Take(mad::kRej.message_rejected);
  const RejectReason reason{call.Take(mad::kRej.reason)};
  if (reason == RejectReason::kTimeout || reason == RejectReason::kInvalidGid ||
      reason == RejectReason::kInvalidAlternateGid) {
    call.Take(mad::kRej.reject_info_length);
    call.Take(mad::kRej.ari);
  }
}

// Returns the verb.
absl::string_view WriteCall(const ReportedMad& ours, const CallContext& context,
                            const Script& script, CallWriter& call) {
  const std::string& peer = script.node(ours.to);
  const uint8_t ack_delay = mad::AdapterLimits().ack_delay;
  if (IsRequest(ours)) call.Append(absl::StrCat(" on=", script.node(ours.from), " to=", peer));
  switch (TypeOf(ours)) {
    case Message::kReq:
      WriteConnect(context.packet_life_time, peer, call);
      return "connect";
    case Message::kSidrReq:
      call.Append(absl::StrFormat(" service=%#x", call.Take(mad::kSidrReq.service_id).value()));
      call.Fixed(mad::kSidrReq.partition_key, kDefaultPKey);
      return "sidr";
    case Message::kRep:
      call.Qp(mad::kRep, context.req->mad.Get(mad::kReq.initiator_depth),
              context.req->mad.Get(mad::kReq.responder_resources));
      call.Fixed(mad::kRep.target_ack_delay, ack_delay);
      return "accept";
    case Message::kSidrRep:
      call.Take(mad::kSidrRep.service_id);
      if (call.Take(mad::kSidrRep.status) == 0) {
        call.Fixed(mad::kSidrRep.q_key, cm::kDatagramQKey);
        return "accept";
      }
      if (cm::SidrStatus{call.Take(mad::kSidrRep.status)} != cm::SidrStatus::kRejected) {
        call.NoteField(mad::kSidrRep.status, kRunStopsHere);
      }
      return "reject";
    case Message::kRtu:
      return "confirm";
    case Message::kMra:
      call.Take(mad::kMra.message_mraed);
      call.Append(absl::StrFormat(" timeout=%d", call.Take(mad::kMra.service_timeout)));
      return "mra";
    case Message::kRej:
      TakeRejection(call);
      call.Append(absl::StrCat(" reason=", call.Take(mad::kRej.reason)));
      return "reject";
    case Message::kLap:
      call.Append(" to=" + peer);
      call.Take(mad::kLap.remote_cm_response_timeout);
      call.Fixed(mad::kLap.alternate_local_ack_timeout,
                 cm::AckTimeout(context.packet_life_time, ack_delay));
      return "lap";
    case Message::kApr:
      call.Append(absl::StrFormat(" status=%d", call.Take(mad::kApr.ap_status)));
      return "apr";
    case Message::kDreq:
    case Message::kDrep:
      break;
  }
  return "disconnect";
}

}  // namespace

std::string CallFor(const ReportedMad& ours, const CallContext& context, Script& script) {
  CallWriter call(ours, script);
  const absl::string_view verb = WriteCall(ours, context, script, call);
  call.PrivateData();
  return absl::StrCat(verb, " ", context.id, call.Finish());
}

void NoteValuesOfReply(const ReportedMad& ours, Script& script) {
  // These two only repeat what a call has given, or what a `cm` line does.
  if (TypeOf(ours) == Message::kRtu || TypeOf(ours) == Message::kMra) return;
  CallWriter reply(ours, script);
  if (TypeOf(ours) == Message::kRej) TakeRejection(reply);
  if (TypeOf(ours) == Message::kSidrRep) {
    reply.Take(mad::kSidrRep.status);
    reply.Take(mad::kSidrRep.service_id);
  }
  reply.Finish();
}

}  // namespace weft::scenarios
