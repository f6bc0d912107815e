#include "mad/wire/subnet_records.h"

#include <algorithm>
#include <deque>
#include <string>

#include "absl/strings/str_cat.h"
#include "mad/support/check.h"
#include "mad/wire/common_attributes.h"
#include "mad/wire/smp_attributes.h"

namespace weft::mad {
namespace {

// Appends fields to a record's own. Components are numbered in order, and a run of reserved bits
// takes a number too.
class RecordBuilder {
 public:
  template <typename Table>
  explicit RecordBuilder(const Table& own) {
    for (const FieldSpec& field : SpecsOf(own)) fields_.push_back(field);
  }

  template <typename Table>
  RecordBuilder& Embed(const Table& attribute, size_t at) {
    for (FieldSpec field : SpecsOf(attribute)) {
      field.bit_offset += at * 8;
      Append(field);
    }
    return *this;
  }

  // Leaves `bits` that the specification lists apart from the reserved ones after them.
  RecordBuilder& Reserve(unsigned bits) {
    ++reserved_components_;
    reserved_bits_ += bits;
    return *this;
  }

  // `count` numbers from byte `at` on, named `stem` and an index that begins at `first`.
  RecordBuilder& Repeat(const char* stem, int first, int count, Bits width, size_t at) {
    static auto& names = *new std::deque<std::string>;
    for (int i = 0; i < count; ++i) {
      names.push_back(absl::StrCat(stem, first + i));
      Append({names.back().c_str(), static_cast<uint16_t>(at * 8 + size_t{width.count} * i),
              static_cast<uint16_t>(width.count), Notation::kHex, false, 0});
    }
    return *this;
  }

  std::vector<FieldSpec> Take() { return std::move(fields_); }

 private:
  void Append(FieldSpec field) {
    const FieldSpec& last = fields_.back();
    const bool follows_gap = last.bit_offset + last.bit_width + reserved_bits_ < field.bit_offset;
    field.component = last.component << (1 + reserved_components_ + (follows_gap ? 1 : 0));
    fields_.push_back(field);
    reserved_components_ = 0;
    reserved_bits_ = 0;
  }

  std::vector<FieldSpec> fields_;
  unsigned reserved_components_ = 0;
  unsigned reserved_bits_ = 0;
};

// A record that is some fields of its own, and then an attribute.
template <typename Record, typename Own, typename Attribute>
RecordLayout Wrapping(const char* name, const Own& own, const Attribute& attribute,
                      const char* key_fields) {
  return {Record::kId, name, RecordBuilder(own).Embed(attribute, Record::kAttributeAt).Take(),
          key_fields};
}

std::vector<RecordLayout> BuildRecordLayouts() {
  return {
      {NodeRecord::kId, "NodeRecord",
       RecordBuilder(kNodeRecord)
           .Embed(kNodeInfo, NodeRecord::kAttributeAt)
           .Embed(kNodeDescription, NodeRecord::kDescriptionAt)
           .Take(),
       "lid port_guid"},
      Wrapping<PortInfoRecord>("PortInfoRecord", kPortInfoRecord, kPortInfo,
                               "endport_lid port_num"),
      Wrapping<SlToVlRecord>("SLtoVLMappingTableRecord", kSlToVlRecord, kSlToVlTable,
                             "lid input_port_num output_port_num"),
      Wrapping<SwitchInfoRecord>("SwitchInfoRecord", kSwitchInfoRecord, kSwitchInfo, "lid"),
      Wrapping<LftRecord>("LinearForwardingTableRecord", kLftRecord, kLinearForwardingTable,
                          "lid block_num"),
      Wrapping<MftRecord>("MulticastForwardingTableRecord", kMftRecord, kMulticastForwardingTable,
                          "lid position block_num"),
      Wrapping<SmInfoRecord>("SMInfoRecord", kSmInfoRecord, kSmInfo, "lid priority sm_state"),
      {LinkRecord::kId, "LinkRecord", RecordBuilder(kLinkRecord).Take(),
       "from_lid from_port to_port to_lid"},
      {GuidInfoRecord::kId, "GUIDInfoRecord",
       RecordBuilder(kGuidInfoRecord)
           .Reserve(8)
           .Repeat("guid", 0, 8, Bits(64), GuidInfoRecord::kAttributeAt)
           .Take(),
       "lid block_num"},
      {ServiceRecord::kId, "ServiceRecord",
       RecordBuilder(kServiceRecord)
           .Repeat("service_data8_", 1, 16, Bits(8), 112)
           .Repeat("service_data16_", 1, 8, Bits(16), 128)
           .Repeat("service_data32_", 1, 4, Bits(32), 144)
           .Repeat("service_data64_", 1, 2, Bits(64), 160)
           .Take(),
       "service_id service_gid"},
      Wrapping<PKeyTableRecord>("P_KeyTableRecord", kPKeyTableRecord, kPKeyTable,
                                "lid block_num port_num"),
      Wrapping<VlArbitrationRecord>("VLArbitrationTableRecord", kVlArbitrationRecord,
                                    kVlArbitrationTable, "lid output_port_num block_num"),
      Wrapping<InformInfoRecord>("InformInfoRecord", kInformInfoRecord, kInformInfo,
                                 "subscriber_gid trap_number"),
      {MultiPathRecord::kId, "MultiPathRecord", RecordBuilder(kMultiPathRecord).Take(),
       "sgid_count dgid_count"},
  };
}

}  // namespace

absl::Span<const RecordLayout> SubnetRecordLayouts() {
  static const auto& layouts = *new std::vector<RecordLayout>(BuildRecordLayouts());
  return layouts;
}

absl::Span<const FieldSpec> FieldsOfSubnetRecord(AttributeId id) {
  const absl::Span<const RecordLayout> layouts = SubnetRecordLayouts();
  const auto* layout = std::ranges::find(layouts, id, &RecordLayout::id);
  WEFT_CHECK(layout != layouts.end(), "the record has a layout");
  return layout->fields;
}

}  // namespace weft::mad
