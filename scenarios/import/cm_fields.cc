#include "scenarios/import/cm_fields.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace weft::scenarios {
namespace {

// Of `send`, where it is not 0. No value stands for one that depends on the run.
const std::map<absl::string_view, std::optional<uint64_t>>& SendDefaults() {
  static const auto& defaults =
      *new std::map<absl::string_view, std::optional<uint64_t>>{{"local_comm_id", {}},
                                                                {"request_id", {}},
                                                                {"local_qpn", {}},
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

// The simulated fabric has its own, or the CM only passes it on to the QP.
bool IsLeftToTheRun(absl::string_view name) {
  for (const char* ending : {"_lid", "_gid", "partition_key", "packet_rate", "subnet_local",
                             "hop_limit", "flow_label", "traffic_class", "_sl", "starting_psn"}) {
    if (absl::EndsWith(name, ending)) return true;
  }
  return absl::StrContains(name, '.');
}

}  // namespace

std::string PrivateOption(const mad::Mad& mad) {
  const mad::ByteSpan data = mad::WithoutPadding(cm::PrivateDataOf(mad));
  if (data.empty()) return "";
  return " private=hex:" + absl::BytesToHexString(std::string(data.begin(), data.end()));
}

std::string CmFields::TextOf(const mad::FieldValue& value, Kind kind) const {
  const auto found = references_.find({kind, value.number});
  return absl::StrCat(" ", value.field.name, "=",
                      found == references_.end() ? value.text() : found->second);
}

std::string CmFields::ToSend(const ReportedMad& reported) const {
  const mad::Mad& mad = reported.mad;
  const cm::Message message = *cm::MessageOf(mad);
  const bool is_timeout = message == cm::Message::kRej &&
                          cm::RejectReason{mad.Get(mad::kRej.reason)} == cm::RejectReason::kTimeout;
  const Guid own_guid = script_.report().parties[reported.from].ca_guid;
  const mad::MadType type = mad::MadType::Of(mad);
  std::string text;
  for (const mad::FieldSpec& field : type.fields()) {
    const mad::FieldValue value = mad::FieldValue::Read(field, mad);
    const absl::string_view name = field.name;
    const auto usual = SendDefaults().find(name);
    if (name == "remote_comm_id" || (name == "request_id" && message == cm::Message::kSidrRep)) {
      text += TextOf(value, Kind::kCommId);
    } else if (name == "remote_qpn") {
      text += TextOf(value, Kind::kQpn);
    } else if (name == "local_ca_guid" ? Guid(value.number) != own_guid
               : usual != SendDefaults().end()
                   ? usual->second != value.number
                   : !value.is_zero() && !IsLeftToTheRun(name) && !(is_timeout && name == "ari")) {
      absl::StrAppend(&text, " ", name, "=", value.text());
    }
  }
  if (message == cm::Message::kReq && mad.Get(mad::kReq.alternate_local_port_lid) != Lid()) {
    for (const char* address : {"lid", "gid"}) {
      for (const auto& [end, party] :
           {std::pair("local", reported.from), std::pair("remote", reported.to)}) {
        const std::string reference = script_.Reference(party, address, "");
        if (!reference.empty())
          absl::StrAppend(&text, " alternate_", end, "_port_", address, "=", reference);
      }
    }
  }
  return text + TextOf(mad::FieldValue::Read(mad::kHeader.tid, mad), Kind::kTid);
}

std::string CmFields::ToExpect(const ReportedMad& reported, const std::string& connection) {
  const mad::Mad& mad = reported.mad;
  const cm::Message message = *cm::MessageOf(mad);
  const std::string label = absl::StrCat(connection, "_", absl::AsciiStrToLower(cm::Name(message)));
  bool is_named = false;
  const auto introduces = [&](const mad::FieldValue& value, Kind kind) {
    const std::string reference = absl::StrCat("$", label, ".", value.field.name);
    const auto known = references_.find({kind, value.number});
    // A later connection may use a QPN again.
    const bool is_new =
        known == references_.end() || (kind == Kind::kQpn && known->second != reference);
    if (connection.empty() || value.is_zero() || !is_new) return false;
    references_[{kind, value.number}] = reference;
    return is_named = true;
  };
  const mad::MadType type = mad::MadType::Of(mad);
  std::string text;
  for (const mad::FieldSpec& field : type.fields()) {
    const mad::FieldValue value = mad::FieldValue::Read(field, mad);
    const absl::string_view name = field.name;
    if (name == "local_comm_id" || (name == "request_id" && message == cm::Message::kSidrReq)) {
      if (!introduces(value, Kind::kCommId)) text += TextOf(value, Kind::kCommId);
    } else if (name == "local_qpn") {
      introduces(value, Kind::kQpn);
    } else if (absl::c_linear_search(
                   std::initializer_list<absl::string_view>{
                       "remote_comm_id", "request_id", "remote_qpn", "service_id", "reason",
                       "message_rejected", "message_mraed", "service_timeout", "ap_status",
                       "status"},
                   name)) {
      absl::StrAppend(&text, " ", name, "=", value.text());
    }
  }
  const bool asks = message == cm::Message::kReq || message == cm::Message::kSidrReq ||
                    message == cm::Message::kDreq || message == cm::Message::kLap;
  if (asks) introduces(mad::FieldValue::Read(mad::kHeader.tid, mad), Kind::kTid);
  return is_named ? absl::StrCat(text, " as=", label) : text;
}

}  // namespace weft::scenarios
