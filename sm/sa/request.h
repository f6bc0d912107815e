// What the SA's core hands to a record family, and what it takes back. A family decides which
// records there are; the core turns their number into a status, and sends them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "mad/address.h"
#include "mad/support/time.h"
#include "mad/wire/mad.h"
#include "sm/config/options.h"
#include "sm/sa/partitions.h"
#include "sm/sa/qos_rules.h"
#include "sm/subnet.h"

namespace weft::sm::sa {

// Valid only while it is being answered.
struct Request {
  uint64_t components() const { return mad.Get(mad::kSa.component_mask); }
  bool Has(uint64_t mask) const { return (components() & mask) == mask; }
  bool Has(const mad::FieldSpec& field) const { return Has(field.component); }

  const mad::Mad& mad;
  const mad::Address& from;
  Guid requester;   // An end port of `subnet`.
  bool is_trusted;  // It carries the SA's key.
  const Subnet& subnet;
  const Partitions& partitions;
  const Options& options;
  const QosRules& qos;
  Time now;
};

// A refusal, or any number of records of one type.
class Answer {
 public:
  static constexpr size_t kMaxRecords = 1 << 20;

  // `status` is as it stands in the header. `reason` is a constant for the log, or empty.
  static Answer Refusal(uint16_t status, absl::string_view reason = {}) {
    Answer answer;
    answer.status_ = status;
    answer.reason_ = reason;
    return answer;
  }
  static Answer Invalid(absl::string_view reason) {
    return Refusal(mad::SaStatus(UMAD_SA_STATUS_REQ_INVALID), reason);
  }
  static Answer InvalidGid(absl::string_view reason) {
    return Refusal(mad::SaStatus(UMAD_SA_STATUS_INVALID_GID), reason);
  }
  static Answer Incomplete(absl::string_view reason) {
    return Refusal(mad::SaStatus(UMAD_SA_STATUS_INSUF_COMPS), reason);
  }
  static Answer NoResources(absl::string_view reason) {
    return Refusal(mad::SaStatus(UMAD_SA_STATUS_NO_RESOURCES), reason);
  }

  template <typename Record>
  static Answer Of(const Record& record) {
    Answer answer;
    answer.Add(record);
    return answer;
  }

  // One more than kMaxRecords turns the answer into a refusal.
  template <typename Record>
  void Add(const Record& record) {
    static_assert(Record::kSize <= UMAD_LEN_SA_DATA);
    if (count() == kMaxRecords) *this = NoResources("the table is too large");
    if (status_ != UMAD_STATUS_SUCCESS) return;
    stride_ = (Record::kSize + 7) / 8 * 8;
    data_.insert(data_.end(), record.bytes.begin(), record.bytes.end());
    data_.resize(data_.size() + stride_ - Record::kSize);
  }

  // Adds the records of `more`, which are of the same type, or becomes its refusal.
  void Append(Answer more) {
    if (more.status_ != UMAD_STATUS_SUCCESS || count() == 0) {
      *this = std::move(more);
    } else {
      data_.insert(data_.end(), more.data_.begin(), more.data_.end());
    }
  }

  uint16_t status() const { return status_; }
  absl::string_view reason() const { return reason_; }
  size_t count() const { return stride_ == 0 ? 0 : data_.size() / stride_; }
  // The distance between records in bytes; 0 if there are none.
  size_t stride() const { return stride_; }
  std::vector<uint8_t> TakeData() && { return std::move(data_); }

 private:
  uint16_t status_ = UMAD_STATUS_SUCCESS;
  absl::string_view reason_;
  size_t stride_ = 0;
  std::vector<uint8_t> data_;
};

}  // namespace weft::sm::sa
