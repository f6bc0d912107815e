#include "mad/match.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::mad {
namespace {

unsigned BitOffsetIn(const Mad& mad, const FieldSpec& field) {
  return field.bit_offset + (field.floats ? mad.payload_offset() * 8 : 0);
}

}  // namespace

absl::StatusOr<std::vector<uint8_t>> ParseBytes(absl::string_view text, bool quoted) {
  if (quoted) return std::vector<uint8_t>(text.begin(), text.end());
  absl::string_view digits = text;
  if (!absl::ConsumePrefix(&digits, "hex:") || digits.size() % 2 != 0 ||
      !std::all_of(digits.begin(), digits.end(), absl::ascii_isxdigit)) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", Printable(text),
                     "' is not bytes; write \"text\", or hex: and two digits for each byte"));
  }
  const std::string bytes = absl::HexStringToBytes(digits);
  return std::vector<uint8_t>(bytes.begin(), bytes.end());
}

absl::StatusOr<FieldValue> FieldValue::Parse(const FieldSpec& field, absl::string_view text,
                                             bool quoted) {
  FieldValue value{.field = field};
  if (field.holds_number()) {
    const std::optional<uint64_t> number = ParseNumber(text);
    if (!number) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "%s takes a number of %d bits, not '%s'", field.name, field.bit_width, Printable(text)));
    }
    if (field.bit_width < 64 && *number >> field.bit_width != 0) {
      return absl::InvalidArgumentError(absl::StrFormat("%s is too wide for %s, which has %d bits",
                                                        text, field.name, field.bit_width));
    }
    value.number = *number;
    return value;
  }
  const size_t size = field.bit_width / 8;
  // A GID may also fill bytes, as it does in a REJ's ARI.
  if (const std::optional<Gid> gid = quoted ? std::nullopt : ParseGid(text)) {
    value.bytes.resize(sizeof(Gid));
    WriteGid(value.bytes.data(), *gid);
  } else if (field.notation == Notation::kGid) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s takes a GID such as fe80::2:c903:0:5, not '%s'", field.name, Printable(text)));
  } else {
    WEFT_ASSIGN_OR_RETURN(value.bytes, ParseBytes(text, quoted));
  }
  if (value.bytes.size() > size) {
    return absl::InvalidArgumentError(absl::StrFormat("%d bytes are too wide for %s, which has %d",
                                                      value.bytes.size(), field.name, size));
  }
  value.bytes.resize(size);
  return value;
}

FieldValue FieldValue::Read(const FieldSpec& field, const Mad& mad) {
  FieldValue value{.field = field};
  const unsigned offset = BitOffsetIn(mad, field);
  if (field.holds_number()) {
    value.number = ReadBits(mad.bytes.data(), offset, field.bit_width);
  } else {
    const uint8_t* start = &mad.bytes[offset / 8];
    value.bytes.assign(start, start + field.bit_width / 8);
  }
  return value;
}

bool FieldValue::HoldsIn(const Mad& mad) const {
  const unsigned offset = BitOffsetIn(mad, field);
  if (!field.holds_number()) return std::equal(bytes.begin(), bytes.end(), &mad.bytes[offset / 8]);
  // The direction bit shares the status's word, but no one means it by `mad.status=0`.
  if (field.name == absl::string_view(kHeader.status.name) && number == mad.status()) return true;
  return number == ReadBits(mad.bytes.data(), offset, field.bit_width);
}

void FieldValue::WriteTo(Mad& mad) const {
  const unsigned offset = BitOffsetIn(mad, field);
  if (!field.holds_number()) {
    std::copy(bytes.begin(), bytes.end(), &mad.bytes[offset / 8]);
    return;
  }
  const bool keeps_direction = field.name == absl::string_view(kHeader.status.name) &&
                               mad.mgmt_class() == MgmtClass::kSubnDirected &&
                               mad.Get(kSmp.returning);
  WriteBits(mad.bytes.data(), offset, field.bit_width, number);
  if (keeps_direction) mad.Set(kSmp.returning, true);
}

bool FieldValue::is_zero() const {
  return number == 0 && std::all_of(bytes.begin(), bytes.end(), [](uint8_t b) { return b == 0; });
}

std::string FieldValue::text() const {
  if (field.notation == Notation::kDecimal) return absl::StrCat(number);
  if (field.notation == Notation::kHex) return absl::StrFormat("0x%x", number);
  if (field.notation == Notation::kGid) return FormatGid(ReadGid(bytes.data()));
  const std::string used(bytes.data(), WithoutPadding(bytes).end());
  if (std::all_of(used.begin(), used.end(), absl::ascii_isprint)) return Quoted(used);
  return "hex:" + absl::BytesToHexString(used);
}

bool Match::Matches(NodeId sender, const MadSent& sent) const {
  if (!type.Includes(sent.mad) || from.value_or(sender) != sender) return false;
  if (to && to != sent.destination) return false;
  const auto holds = [&](const FieldValue& value) { return value.HoldsIn(sent.mad); };
  if (!std::all_of(fields.begin(), fields.end(), holds)) return false;
  return !sent.mad.is_rmpp_control() || type.is_any() ||
         std::any_of(fields.begin(), fields.end(), [](const FieldValue& value) {
           return absl::StartsWith(value.field.name, "rmpp.");
         });
}

}  // namespace weft::mad
