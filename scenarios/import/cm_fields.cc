#include "scenarios/import/cm_fields.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cm/protocol.h"
#include "mad/wire/cm_messages.h"
#include "scenarios/import/recorded_cm.h"

namespace weft::scenarios {
namespace {

// The defaults of `send` that are not 0. One without a value depends on the run.
const std::map<absl::string_view, std::optional<uint64_t>>& SendDefaults() {
  static const auto& defaults =
      *new std::map<absl::string_view, std::optional<uint64_t>>{{"local_comm_id", {}},
                                                                {"request_id", {}},
                                                                {"local_qpn", {}},
                                                                {"local_ca_guid", {}},
                                                                {"alternate_local_ack_timeout", {}},
                                                                {"reject_info_length", {}},
                                                                {"qpn", {}},
                                                                {"service_timeout", {}},
                                                                {"path_packet_payload_mtu", {}},
                                                                {"target_ack_delay", {}},
                                                                {"primary_local_ack_timeout", {}},
                                                                {"remote_cm_response_timeout", 20},
                                                                {"local_cm_response_timeout", 20},
                                                                {"max_cm_retries", 15},
                                                                {"retry_count", 7},
                                                                {"rnr_retry_count", 7}};
  return defaults;
}

bool IsOneOf(absl::string_view name, std::initializer_list<absl::string_view> names) {
  return absl::c_linear_search(names, name);
}

std::string AsOption(const mad::FieldValue& value) {
  return absl::StrCat(" ", value.field.name, "=", value.text());
}

}  // namespace

bool IsIdentifier(absl::string_view name) {
  return absl::StrContains(name, '.') ||
         IsOneOf(name, {"local_comm_id", "remote_comm_id", "request_id", "local_qpn", "remote_qpn",
                        "qpn", "local_ca_guid"});
}

bool IsOfTheFabric(absl::string_view name) {
  return absl::EndsWith(name, "_lid") || absl::EndsWith(name, "_gid") ||
         absl::EndsWith(name, "packet_rate") || absl::EndsWith(name, "subnet_local");
}

void NoteFieldNotKept(const ReportedMad& reported, const mad::FieldSpec& field,
                      absl::string_view reason, Report& report) {
  // Flow labels and bytes differ from one connection to the next, and would give a note each.
  const mad::FieldValue value = mad::FieldValue::Read(field, reported.mad);
  const bool is_shown = value.bytes.empty() && !absl::EndsWith(field.name, "flow_label");
  report.NotKept(reported, absl::StrCat("the ", cm::Name(TypeOf(reported)), "'s ", field.name,
                                        is_shown ? "=" + value.text() : "", reason));
}

std::string CmFields::TextOf(const mad::FieldValue& value, Kind kind, CommId ours) const {
  const auto found = references_.find({kind, ours, value.number});
  if (found == references_.end()) return AsOption(value);
  return absl::StrCat(" ", value.field.name, "=", found->second);
}

std::string CmFields::ToSend(const ReportedMad& theirs, const ReportedMad* refusal) const {
  const mad::Mad& mad = theirs.mad;
  const CommId ours = ReceiverIdOf(theirs);
  const mad::MadType type = mad::MadType::Of(mad);
  std::string text;
  for (const mad::FieldSpec& field : type.fields()) {
    const mad::FieldValue value = mad::FieldValue::Read(field, mad);
    const absl::string_view name = field.name;
    const auto usual = SendDefaults().find(name);
    if (name == "remote_comm_id" || (name == "request_id" && !IsRequest(theirs))) {
      text += TextOf(value, Kind::kCommId, ours);
    } else if (name == "remote_qpn") {
      text += TextOf(value, Kind::kQpn, ours);
    } else if (name == "partition_key" || absl::EndsWith(name, "hop_limit")) {
      // The scenario's fabric has one partition and no router.
      const bool is_usual = value.number == (name == "partition_key" ? kDefaultPKey.value() : 0);
      if (!is_usual && refusal == nullptr) NoteFieldNotKept(theirs, field, "", script_.report());
    } else if (usual != SendDefaults().end()) {
      const bool is_unused = value.is_zero() &&
                             IsOneOf(name, {"reject_info_length", "alternate_local_ack_timeout"}) &&
                             TypeOf(theirs) != cm::Message::kLap;
      if (usual->second != value.number && !is_unused) text += AsOption(value);
    } else if (!value.is_zero() && !IsOfTheFabric(name) && !absl::StrContains(name, '.')) {
      text += AsOption(value);
    }
  }
  if (TypeOf(theirs) == cm::Message::kReq) text += PathToSend(theirs, refusal);
  return text + TextOf(mad::FieldValue::Read(mad::kHeader.tid, mad), Kind::kTid, ours);
}

// A REQ that was refused for its path keeps the address and the partition that it was refused for.
std::string CmFields::PathToSend(const ReportedMad& req, const ReportedMad* refusal) const {
  const auto recorded = [&](const mad::FieldSpec& field) {
    return AsOption(mad::FieldValue::Read(field, req.mad));
  };
  const auto is_refused_for = [&](cm::RejectReason reason) {
    return refusal != nullptr && IsRejection(*refusal, reason);
  };
  std::string text;
  if (is_refused_for(cm::RejectReason::kInvalidGid)) {
    text = recorded(mad::kReq.primary_remote_port_gid) + recorded(mad::kReq.partition_key);
  }
  if (req.mad.Get(mad::kReq.alternate_local_port_lid) == Lid()) return text;
  const auto add = [&](const mad::FieldSpec& field, size_t party, absl::string_view address) {
    const std::string reference = script_.Reference(party, address, "");
    text += reference.empty() ? recorded(field) : absl::StrCat(" ", field.name, "=", reference);
  };
  add(mad::kReq.alternate_local_port_lid, req.from, "lid");
  add(mad::kReq.alternate_remote_port_lid, req.to, "lid");
  add(mad::kReq.alternate_local_port_gid, req.from, "gid");
  if (is_refused_for(cm::RejectReason::kInvalidAlternateGid)) {
    return text + recorded(mad::kReq.alternate_remote_port_gid);
  }
  add(mad::kReq.alternate_remote_port_gid, req.to, "gid");
  return text;
}

std::string CmFields::ToExpect(const ReportedMad& ours) const {
  const CommId sender = SenderIdOf(ours);
  const mad::MadType type = mad::MadType::Of(ours.mad);
  std::string text;
  for (const mad::FieldSpec& field : type.fields()) {
    const mad::FieldValue value = mad::FieldValue::Read(field, ours.mad);
    const absl::string_view name = field.name;
    if (name == "local_comm_id" || (name == "request_id" && IsRequest(ours))) {
      if (references_.contains({Kind::kCommId, sender, value.number})) {
        text += TextOf(value, Kind::kCommId, sender);
      }
    } else if (IsOneOf(name, {"remote_comm_id", "request_id", "remote_qpn", "service_id", "reason",
                              "message_rejected", "message_mraed", "service_timeout", "ap_status",
                              "status"})) {
      text += AsOption(value);
    }
  }
  return text;
}

void CmFields::Introduce(const ReportedMad& ours, const std::string& label) {
  const CommId sender = SenderIdOf(ours);
  const cm::Message message = TypeOf(ours);
  const auto introduce = [&](const mad::FieldSpec& field, Kind kind) {
    references_[{kind, sender, mad::FieldValue::Read(field, ours.mad).number}] =
        absl::StrCat("$", label, ".", field.name);
  };
  introduce(message == cm::Message::kSidrReq ? mad::kSidrReq.request_id : mad::kRtu.local_comm_id,
            Kind::kCommId);
  if (message == cm::Message::kReq) introduce(mad::kReq.local_qpn, Kind::kQpn);
  if (message == cm::Message::kRep) introduce(mad::kRep.local_qpn, Kind::kQpn);
  if (IsRequest(ours) || message == cm::Message::kDreq || message == cm::Message::kLap) {
    introduce(mad::kHeader.tid, Kind::kTid);
  }
}

std::string CmFields::ReferenceTo(CommId ours) const {
  const auto found = references_.find({Kind::kCommId, ours, ours.value()});
  return found == references_.end() ? absl::StrCat(ours.value()) : found->second;
}

void CmFields::Forget(CommId ours) { references_.erase({Kind::kCommId, ours, ours.value()}); }

}  // namespace weft::scenarios
