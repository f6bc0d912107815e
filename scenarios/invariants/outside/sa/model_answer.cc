#include "scenarios/invariants/outside/sa/model_answer.h"

#include <algorithm>
#include <list>

#include "absl/strings/str_format.h"

namespace weft::scenarios::reference {
namespace {

bool BitOf(const uint8_t* bytes, size_t bit) { return (bytes[bit / 8] >> (7 - bit % 8) & 1) != 0; }

size_t BytesThatDiffer(const ModelRecord& model, const uint8_t* actual) {
  size_t count = 0;
  for (size_t i = 0; i < model.bytes.size(); ++i) {
    count += ((model.bytes[i] ^ actual[i]) & ~model.open[i]) != 0 ? 1 : 0;
  }
  return count;
}

// "mtu=0x5 where 0x4 is true", of the first field that differs.
std::string FirstDifference(absl::Span<const mad::FieldSpec> fields, const ModelRecord& model,
                            const uint8_t* actual) {
  size_t bit = 0;
  while (BitOf(model.open.data(), bit) || BitOf(model.bytes.data(), bit) == BitOf(actual, bit)) {
    ++bit;
  }
  const auto* field = std::ranges::find_if(fields, [&](const mad::FieldSpec& candidate) {
    return candidate.bit_offset <= bit && bit < size_t{candidate.bit_offset} + candidate.bit_width;
  });
  if (field == fields.end() || !field->holds_number()) {
    return absl::StrFormat("byte.%d=%#x%s%s where %#x is true", bit / 8, actual[bit / 8],
                           field == fields.end() ? "" : " in ",
                           field == fields.end() ? "" : field->name, model.bytes[bit / 8]);
  }
  return absl::StrFormat("%s=%#x where %#x is true", field->name,
                         mad::ReadBits(actual, field->bit_offset, field->bit_width),
                         mad::ReadBits(model.bytes.data(), field->bit_offset, field->bit_width));
}

}  // namespace

ModelRecord& ModelRecord::LeaveOpen(const mad::FieldSpec& field, size_t at) {
  for (unsigned bit = 0; bit < field.bit_width; ++bit) {
    mad::WriteBits(&open[at], field.bit_offset + bit, 1, 1);
  }
  return *this;
}

ModelRecord& ModelRecord::LeaveOpenFrom(size_t byte) {
  std::fill(open.begin() + static_cast<ptrdiff_t>(byte), open.end(), UINT8_MAX);
  return *this;
}

bool ModelAnswer::Matches(const Question& question, absl::Span<const mad::FieldSpec> of_record,
                          uint64_t components, const ModelRecord& record) {
  const uint8_t* wanted = &question.mad.bytes[question.mad.payload_offset()];
  const uint64_t named = components & question.components();
  bool is_open = false;
  for (const mad::FieldSpec& field : of_record) {
    for (size_t i = 0; (field.component & named) != 0 && i < field.bit_width; ++i) {
      const size_t bit = field.bit_offset + i;
      if (BitOf(record.open.data(), bit)) {
        is_open = true;
      } else if (BitOf(record.bytes.data(), bit) != BitOf(wanted, bit)) {
        return false;
      }
    }
  }
  is_unknown |= is_open;
  return true;
}

std::string StatusProblem(const ModelAnswer& model, bool is_table, const mad::Mad& response) {
  std::vector<uint16_t> due = model.refusals;
  if (due.empty() && (is_table || model.records.size() == 1)) due = {UMAD_STATUS_SUCCESS};
  if (due.empty()) {
    due = {mad::SaStatus(model.records.empty() ? UMAD_SA_STATUS_NO_RECORDS
                                               : UMAD_SA_STATUS_TOO_MANY_RECORDS)};
  }
  if (std::ranges::count(due, response.status()) == 0) {
    return absl::StrFormat("the SA answers with status 0x%04x where 0x%04x is due",
                           response.status(), due.front());
  }
  if (response.Get(mad::kSa.sm_key) != 0) return "the SA's answer shows an SM_Key";
  const bool is_transfer = is_table && response.status() == UMAD_STATUS_SUCCESS;
  return response.is_rmpp() == is_transfer ? "" : "the SA uses RMPP for other things than tables";
}

std::string RecordProblem(const ModelAnswer& model, bool is_table, const mad::Mad& response,
                          mad::ByteSpan data) {
  const size_t stride =
      is_table ? size_t{response.Get(mad::kSa.attribute_offset)} * 8 : data.size();
  const size_t size = model.records.empty() ? 1 : model.records.front().bytes.size();
  if (!data.empty() && (stride < size || data.size() % stride != 0)) {
    return absl::StrFormat("the SA's table of %d bytes does not hold whole records", data.size());
  }
  const size_t count = data.empty() ? 0 : data.size() / stride;
  if (count < model.records.size() || (count > model.records.size() && !model.may_hold_more)) {
    return absl::StrFormat("the SA gives %d record(s) where %d are due", count,
                           model.records.size());
  }
  // Both lists are mostly in one order, so the first that is left is mostly the one.
  std::list<const uint8_t*> left;
  for (size_t i = 0; i < count; ++i) left.push_back(&data[i * stride]);
  for (const ModelRecord& record : model.records) {
    const auto distance = [&](const uint8_t* actual) { return BytesThatDiffer(record, actual); };
    const auto same = std::ranges::find(left, size_t{0}, distance);
    if (same == left.end()) {
      return "the SA gives a record with " +
             FirstDifference(model.fields, record, std::ranges::min(left, {}, distance));
    }
    left.erase(same);
  }
  return "";
}

}  // namespace weft::scenarios::reference
