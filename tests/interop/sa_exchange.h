// One request with the answers of our SA and of OpenSM's.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "mad/wire/sa_records.h"
#include "mad/wire/smp_attributes.h"
#include "mad/wire/subnet_records.h"
#include "tests/interop/sa_requests.h"

namespace weft::test {

struct SaAnswer {
  friend bool operator==(const SaAnswer&, const SaAnswer&) = default;

  std::optional<uint16_t> status;  // Empty for silence.
  std::vector<SaRecord> records;   // Sorted.
};

struct SaExchange {
  SaRequest request;
  SaAnswer ours;
  SaAnswer theirs;
  const SaSubnet* subnet = nullptr;
  // Set by a difference after which the two SAs may hold different things.
  bool splits_state = false;
};

// Reads and rewrites an exchange, which must outlive it, by the names of its fields.
class SaExchangeView {
 public:
  explicit SaExchangeView(SaExchange& exchange)
      : ours(exchange.ours),
        theirs(exchange.theirs),
        request(exchange.request.mad),
        exchange_(exchange) {}

  bool Is(mad::AttributeId id) const { return request.attribute_id() == id; }
  bool Is(mad::AttributeId id, mad::Method method) const {
    return Is(id) && request.method() == method;
  }
  bool IsQuery() const {
    return request.method() != mad::Method::kSet && request.method() != mad::Method::kDelete;
  }
  bool IsPath() const {
    return (Is(mad::PathRecord::kId) || Is(mad::MultiPathRecord::kId)) && IsQuery();
  }
  bool IsPathToGroup() const {
    return Is(mad::PathRecord::kId) && Names("dgid") && Wanted("dgid") >> 56 == 0xff;
  }

  // Of the request. The value of a wider field is its first 64 bits.
  bool Names(absl::string_view name) const {
    return (request.Get(mad::kSa.component_mask) & RequestField(name).component) != 0;
  }
  uint64_t Wanted(absl::string_view name) const {
    return Read(&request.bytes[request.payload_offset()], RequestField(name));
  }
  // Of a record in an answer.
  uint64_t Get(const SaRecord& record, absl::string_view name) const {
    return Read(record.data(), AnswerField(name));
  }
  void Set(SaRecord& record, absl::string_view name, uint64_t value) const {
    const mad::FieldSpec& field = AnswerField(name);
    for (unsigned at = 0; at < field.bit_width; at += 64) {
      mad::WriteBits(record.data(), field.bit_offset + at, std::min(field.bit_width - at, 64U),
                     value);
    }
  }
  bool Matches(const SaRecord& record, const mad::FieldSpec& field) const {
    const uint8_t* wanted = &request.bytes[request.payload_offset()];
    for (unsigned bit = field.bit_offset; bit < field.bit_offset + field.bit_width; ++bit) {
      if (mad::ReadBits(record.data(), bit, 1) != mad::ReadBits(wanted, bit, 1)) return false;
    }
    return true;
  }

  // Clears these fields in both answers, unless they agree in them.
  void Blank(std::initializer_list<absl::string_view> names) {
    for (const absl::string_view name : names) {
      if (ValuesOf(ours, name) == ValuesOf(theirs, name)) continue;
      for (SaAnswer* answer : {&ours, &theirs}) {
        for (SaRecord& record : answer->records) Set(record, name, 0);
      }
    }
  }
  // Removes the records of `answer` that `other` lacks, if `may_be_extra` holds for them.
  static void DropExtra(SaAnswer& answer, const SaAnswer& other,
                        absl::FunctionRef<bool(const SaRecord&)> may_be_extra) {
    std::erase_if(answer.records, [&](const SaRecord& record) {
      return std::ranges::count(other.records, record) == 0 && may_be_extra(record);
    });
  }
  // Lets the statuses be just these two.
  void AllowStatuses(std::optional<uint16_t> our_status, std::optional<uint16_t> their_status) {
    if (ours.status == our_status && theirs.status == their_status) AllowAnything();
  }
  void AllowAnything() {
    if (ours == theirs) return;
    if (ours.status == UMAD_STATUS_SUCCESS || theirs.status == UMAD_STATUS_SUCCESS) SplitState();
    theirs = ours;
  }
  void SplitState() { exchange_.splits_state = true; }

  const SaSubnet& subnet() const { return *exchange_.subnet; }
  bool AskerSeesAll() const { return exchange_.request.port == 1; }
  bool IsSwitch(uint64_t lid) const {
    return std::ranges::any_of(subnet().tables.at(mad::SwitchInfoRecord::kId),
                               [&](const SaRecord& info) { return LidOf(info) == lid; });
  }
  // Nothing unless a port of that number goes by the LID.
  std::optional<mad::PortInfo> InfoOf(uint64_t lid, uint64_t port) const {
    for (const SaRecord& bytes : subnet().tables.at(mad::PortInfoRecord::kId)) {
      mad::PortInfoRecord record;
      std::ranges::copy(bytes, record.bytes.begin());
      if (LidOf(bytes) != lid || record.Get(mad::kPortInfoRecord.port_num) != port) continue;
      return record.Read<mad::PortInfo>(mad::PortInfoRecord::kAttributeAt);
    }
    return std::nullopt;
  }
  // The subnet's records all begin with a LID.
  static uint64_t LidOf(const SaRecord& record) { return mad::ReadBits(record.data(), 0, 16); }

  SaAnswer& ours;
  SaAnswer& theirs;
  const mad::Mad& request;

 private:
  static const mad::FieldSpec& FieldNamed(absl::Span<const mad::FieldSpec> fields,
                                          absl::string_view name) {
    const auto* field = std::ranges::find_if(fields, [&](const auto& f) { return f.name == name; });
    return fields.at(field - fields.begin());
  }
  static uint64_t Read(const uint8_t* bytes, const mad::FieldSpec& field) {
    return mad::ReadBits(bytes, field.bit_offset, std::min<unsigned>(field.bit_width, 64));
  }
  const mad::FieldSpec& AnswerField(absl::string_view name) const {
    return FieldNamed(FieldsOfAnswer(request.attribute_id()), name);
  }
  const mad::FieldSpec& RequestField(absl::string_view name) const {
    if (!Is(mad::MultiPathRecord::kId)) return AnswerField(name);
    return FieldNamed(mad::FieldsOfSubnetRecord(mad::MultiPathRecord::kId), name);
  }
  std::vector<SaRecord> ValuesOf(const SaAnswer& answer, absl::string_view name) const {
    std::vector<SaRecord> values = answer.records;
    for (SaRecord& value : values) {
      const SaRecord whole = value;
      Set(value, name, 0);
      for (size_t i = 0; i < value.size(); ++i) value[i] ^= whole[i];
    }
    return values;
  }

  SaExchange& exchange_;
};

}  // namespace weft::test
