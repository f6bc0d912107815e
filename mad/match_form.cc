#include "mad/match_form.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace weft::mad {
namespace {

// A status may hold in two ways, and an RMPP field also decides which kinds of MAD can match. So
// the values of these belong to the form.
bool IsPartOfForm(const FieldValue& value) {
  return value.field.name == absl::string_view(kHeader.status.name) ||
         absl::StartsWith(value.field.name, "rmpp.");
}

void AppendToKey(std::string& key, const FieldValue& value) {
  absl::StrAppend(&key, value.number, " ");
  key.append(value.bytes.begin(), value.bytes.end());
}

}  // namespace

MatchForm::MatchForm(const Match& match)
    : name_(absl::StrCat(match.type.name(), match.from ? " from" : "", match.to ? " to" : "")),
      shared_{.type = match.type},
      names_sender_(match.from.has_value()),
      names_destination_(match.to.has_value()) {
  for (const FieldValue& value : match.fields) {
    const FieldSpec& field = value.field;
    absl::StrAppend(&name_, " ", field.name, "@", field.bit_offset, "+", field.bit_width);
    if (IsPartOfForm(value)) {
      absl::StrAppend(&name_, "=", value.text());
      shared_.fields.push_back(value);
    } else {
      fields_.push_back(field);
    }
  }
}

std::string MatchForm::KeyOf(const Match& match) {
  std::string key;
  if (match.from) absl::StrAppend(&key, match.from->value(), " ");
  if (match.to) absl::StrAppend(&key, match.to->value(), " ");
  for (const FieldValue& value : match.fields) {
    if (!IsPartOfForm(value)) AppendToKey(key, value);
  }
  return key;
}

std::optional<std::string> MatchForm::KeyOf(NodeId sender, const MadSent& sent) const {
  if (!shared_.Matches(sender, sent) || (names_destination_ && !sent.destination)) {
    return std::nullopt;
  }
  std::string key;
  if (names_sender_) absl::StrAppend(&key, sender.value(), " ");
  if (names_destination_) absl::StrAppend(&key, sent.destination->value(), " ");
  for (const FieldSpec& field : fields_) AppendToKey(key, FieldValue::Read(field, sent.mad));
  return key;
}

}  // namespace weft::mad
