// The terms of a small model of the SA, which works out from docs/sa.md and the fabric's true state
// what each request must get. It shares no code with sm/sa/.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "mad/address.h"
#include "scenarios/invariants/outside/sm/settled_subnet.h"

namespace weft::scenarios::reference {

inline constexpr uint16_t kNoResources = mad::SaStatus(UMAD_SA_STATUS_NO_RESOURCES);
inline constexpr uint16_t kInvalid = mad::SaStatus(UMAD_SA_STATUS_REQ_INVALID);
inline constexpr uint16_t kInvalidGid = mad::SaStatus(UMAD_SA_STATUS_INVALID_GID);
inline constexpr uint16_t kIncomplete = mad::SaStatus(UMAD_SA_STATUS_INSUF_COMPS);

// A request, as it has reached the SA of a settled subnet.
struct Question {
  uint64_t components() const { return mad.Get(mad::kSa.component_mask); }
  template <typename... Fields>
  bool Names(const Fields&... fields) const {
    return (((components() & fields.component) == fields.component) && ...);
  }
  bool wants_table() const {
    return mad.method() == mad::Method::kGetTable || mad.method() == mad::Method::kGetMulti;
  }

  const mad::Mad& mad;
  const mad::Address& from;
  const SettledSubnet& subnet;
  fabric::PortRef asker;
  bool is_trusted = false;
  Time now;
};

struct ModelRecord {
  template <typename Record>
  explicit ModelRecord(const Record& record)
      : bytes(record.bytes.begin(), record.bytes.end()), open(Record::kSize) {}

  // The SA may put anything into these bits. `at` is where the field's attribute begins.
  ModelRecord& LeaveOpen(const mad::FieldSpec& field, size_t at = 0);
  ModelRecord& LeaveOpenFrom(size_t byte);

  std::vector<uint8_t> bytes;
  std::vector<uint8_t> open;
};

struct ModelAnswer {
  // Any one of the reasons to refuse a request may give its status.
  void RefuseIf(bool holds, uint16_t status) {
    if (holds) refusals.push_back(status);
  }
  bool is_refused() const { return !refusals.empty(); }

  // Whether `record` has what `question` asks for in each of `fields` that is among `components`.
  bool Matches(const Question& question, absl::Span<const mad::FieldSpec> of_record,
               uint64_t components, const ModelRecord& record);

  std::vector<uint16_t> refusals;
  std::vector<ModelRecord> records;         // In any order. A Get must match just one.
  absl::Span<const mad::FieldSpec> fields;  // Of the records, for messages.
  bool may_hold_more = false;               // The SA may know of things that the model does not.
  bool is_unknown = false;
};

// Each gives what is wrong with the SA's answer, or "". `response` is the first MAD of the answer.

std::string StatusProblem(const ModelAnswer& model, bool is_table, const mad::Mad& response);
// REQUIRES: the status is right, and is success.
std::string RecordProblem(const ModelAnswer& model, bool is_table, const mad::Mad& response,
                          mad::ByteSpan data);

// The fields of a table such as mad::kPathRecord, in a list that lasts.
template <typename Table>
absl::Span<const mad::FieldSpec> ListOfFields(const Table& table) {
  static const auto kFields = mad::SpecsOf(table);
  return kFields;
}

}  // namespace weft::scenarios::reference
