#include "mad/describe.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mad/match.h"

namespace weft::mad {
namespace {

void AppendField(const FieldValue& value, std::string& text) {
  absl::StrAppend(&text, " ", value.field.name, "=", value.text());
}

void AppendIfSet(const FieldSpec& field, const Mad& mad, std::string& text) {
  if (const FieldValue value = FieldValue::Read(field, mad); !value.is_zero()) {
    AppendField(value, text);
  }
}

// What the type's name already says, and views that would repeat another field's bytes.
bool IsImplied(const FieldSpec& field, const Mad& mad) {
  const absl::string_view name = field.name;
  if (name == kHeader.base_version.name) return mad.Get(kHeader.base_version) == UMAD_BASE_VERSION;
  if (name == kHeader.class_version.name) {
    return mad.Get(kHeader.class_version) == ClassVersion(mad.mgmt_class());
  }
  if (name == kHeader.mgmt_class.name) return mad.mgmt_class() != MgmtClass::kSubnDirected;
  if (name == kHeader.class_specific.name) return mad.is_smp();
  if (name == kRmpp.new_window_last.name) return mad.Get(kRmpp.type) != RmppType::kAck;
  if (name == kRmpp.payload_length.name) return mad.Get(kRmpp.type) == RmppType::kAck;
  return name == kHeader.method.name || name == kHeader.attribute_id.name;
}

void AppendBrief(const MadType& type, const Mad& mad, std::string& text) {
  if (mad.is_rmpp_control()) {
    for (const FieldSpec& field : std::initializer_list<FieldSpec>{
             kRmpp.type, kRmpp.status, kRmpp.segment_number, kRmpp.new_window_last}) {
      AppendIfSet(field, mad, text);
    }
    return;
  }
  // A later segment starts in the middle of some record.
  const bool starts_attribute = !mad.is_rmpp() || mad.Get(kRmpp.first);
  if (!starts_attribute) AppendIfSet(kRmpp.segment_number, mad, text);
  const auto keys = type.key_fields();
  for (const FieldSpec& field : type.fields()) {
    if (starts_attribute && std::find(keys.begin(), keys.end(), field.name) != keys.end()) {
      AppendIfSet(field, mad, text);
    }
  }
  if (mad.status() != 0) AppendField(FieldValue::Read(kHeader.status, mad), text);
  AppendIfSet(kHeader.attribute_modifier, mad, text);
}

}  // namespace

std::string Describe(const Mad& mad, Detail detail) {
  const MadType type = MadType::Of(mad);
  std::string text = type.name();
  if (detail == Detail::kBrief) {
    AppendBrief(type, mad, text);
    return text;
  }
  for (const FieldSpec& field : type.fields()) {
    if (!IsImplied(field, mad)) AppendIfSet(field, mad, text);
  }
  return text;
}

std::string Describe(const DataPackets& packets) {
  return absl::StrFormat("%s from QP %#x to QP %#x at LID %d (PSN %#x, %d bytes)", packets.kind,
                         packets.source_qpn.value(), packets.destination_qpn.value(),
                         packets.destination_lid.value(), packets.psn.value(), packets.length);
}

std::optional<Logged> AsLogLine(const EventBody& body) {
  if (const auto* logged = std::get_if<Logged>(&body)) return *logged;
  if (const auto* lost = std::get_if<DataLost>(&body)) {
    return Logged{Severity::kInfo, "data",
                  absl::StrCat(Describe(lost->packets), " lost: ", lost->reason)};
  }
  const auto* delayed = std::get_if<DataDelayed>(&body);
  if (delayed == nullptr) return std::nullopt;
  return Logged{
      Severity::kInfo, "data",
      absl::StrCat(Describe(delayed->packets), " delayed by ", FormatDuration(delayed->delay))};
}

}  // namespace weft::mad
