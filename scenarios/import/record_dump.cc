#include "scenarios/import/record_dump.h"

#include <infiniband/umad_sa.h>

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "mad/match.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::scenarios {
namespace {

using mad::Notation;

// OpenSM prints whole bytes and words, which often hold several of the record's fields.
struct DumpedValue {
  const char* label;
  uint16_t byte;
  uint16_t bits;
  uint8_t first_bit = 0;
  Notation notation = Notation::kHex;
};

constexpr DumpedValue GidAt(const char* label, uint16_t byte) {
  return {label, byte, 128, 0, Notation::kGid};
}

struct DumpedRecord {
  absl::string_view title;
  mad::AttributeId attribute;
  std::vector<DumpedValue> values;
};

const std::vector<DumpedRecord>& DumpedRecords() {
  // clang-format off
  static const auto& records = *new std::vector<DumpedRecord>{
      {"MCMember Record dump:", UMAD_SA_ATTR_MCMEMBER_REC,
       {GidAt("MGID", 0), GidAt("PortGid", 16), {"qkey", 32, 32}, {"mlid", 36, 16}, {"mtu", 38, 8},
        {"TClass", 39, 8}, {"pkey", 40, 16}, {"rate", 42, 8}, {"pkt_life", 43, 8},
        {"SLFlowLabelHopLimit", 44, 32}, {"ScopeState", 48, 8}, {"ProxyJoin", 49, 1}}},
      {"PathRecord dump:", UMAD_SA_ATTR_PATH_REC,
       {{"service_id", 0, 64}, GidAt("dgid", 8), GidAt("sgid", 24), {"dlid", 40, 16},
        {"slid", 42, 16}, {"hop_flow_raw", 44, 32}, {"tclass", 48, 8}, {"num_path_revers", 49, 8},
        {"pkey", 50, 16}, {"qos_class", 52, 12}, {"sl", 53, 4, 4}, {"mtu", 54, 8}, {"rate", 55, 8},
        {"pkt_life", 56, 8}, {"preference", 57, 8}}},
      {"Service Record dump:", UMAD_SA_ATTR_SERVICE_REC,
       {{"ServiceID", 0, 64}, GidAt("ServiceGID", 8), {"ServiceP_Key", 24, 16},
        {"ServiceLease", 28, 32}, {"ServiceKey", 32, 128, 0, Notation::kBytes},
        {"ServiceName", 48, 512, 0, Notation::kBytes}}},
      {"InformInfo dump:", UMAD_ATTR_INFORM_INFO,
       {GidAt("gid", 0), {"lid_range_begin", 16, 16}, {"lid_range_end", 18, 16},
        {"is_generic", 22, 8}, {"subscribe", 23, 8}, {"trap_type", 24, 16}, {"trap_num", 26, 16},
        {"dev_id", 26, 16}, {"qpn", 28, 24}, {"resp_time_val", 31, 5, 3}, {"node_type", 33, 24},
        {"vendor_id", 33, 24}}},
      {"InformInfo Record dump:", UMAD_SA_ATTR_INFORM_INFO_REC,
       {GidAt("SubscriberGID", 0), {"SubscriberEnum", 16, 16}}},
      {"Node Record dump:", UMAD_SA_ATTR_NODE_REC,
       {{"Lid", 0, 16}, {"base_version", 4, 8}, {"class_version", 5, 8}, {"num_ports", 7, 8},
        {"sys_guid", 8, 64}, {"node_guid", 16, 64}, {"port_guid", 24, 64},
        {"partition_cap", 32, 16}, {"device_id", 34, 16}, {"revision", 36, 32}, {"port_num", 40, 8},
        {"vendor_id", 41, 24}}},
      {"PortInfo Record dump:", UMAD_SA_ATTR_PORT_INFO_REC,
       {{"EndPortLid", 0, 16}, {"PortNum", 2, 8}, {"Options", 3, 8}, {"base_lid", 20, 16},
        {"capability_mask", 24, 32}}},
      {"Link Record dump:", UMAD_SA_ATTR_LINK_REC,
       {{"from_lid", 0, 16}, {"from_port_num", 2, 8}, {"to_port_num", 3, 8}, {"to_lid", 4, 16}}},
      {"GUIDInfo Record dump:", UMAD_SA_ATTR_GUID_INFO_REC,
       {{"Lid", 0, 16}, {"BlockNum", 2, 8}, {"GUID 0", 8, 64}, {"GUID 1", 16, 64},
        {"GUID 2", 24, 64}, {"GUID 3", 32, 64}, {"GUID 4", 40, 64}, {"GUID 5", 48, 64},
        {"GUID 6", 56, 64}, {"GUID 7", 64, 64}}}};
  // clang-format on
  return records;
}

// Older versions print a GID as "0xfe80000000000000 : 0x0002c90300000009".
std::string GidInColons(absl::string_view text) {
  const std::pair<absl::string_view, absl::string_view> halves = absl::StrSplit(text, " : ");
  const std::optional<uint64_t> prefix = ParseNumber(halves.first);
  const std::optional<uint64_t> guid = ParseNumber(halves.second);
  return prefix && guid ? FormatGid({*prefix, Guid(*guid)}) : std::string(text);
}

absl::StatusOr<mad::FieldValue> ParseDumped(const mad::FieldSpec& field, absl::string_view text) {
  if (field.notation == Notation::kGid) return mad::FieldValue::Parse(field, GidInColons(text));
  if (field.notation != Notation::kBytes) return mad::FieldValue::Parse(field, text);
  // A service's key is printed in hex, and its name as it is.
  if (absl::string_view(field.name) == "ServiceKey") {
    return mad::FieldValue::Parse(field, absl::StrCat("hex:", absl::StripPrefix(text, "0x")));
  }
  return mad::FieldValue::Parse(field, text, /*quoted=*/true);
}

}  // namespace

std::optional<mad::AttributeId> AttributeOfDump(absl::string_view line) {
  for (const DumpedRecord& record : DumpedRecords()) {
    if (line == record.title || absl::EndsWith(line, absl::StrCat(": ", record.title)) ||
        absl::EndsWith(line, absl::StrCat("-> ", record.title))) {
      return record.attribute;
    }
  }
  return std::nullopt;
}

absl::StatusOr<bool> WriteDumpedValue(absl::string_view label, absl::string_view value,
                                      mad::Mad& request) {
  const auto record =
      std::ranges::find(DumpedRecords(), request.attribute_id(), &DumpedRecord::attribute);
  if (record == DumpedRecords().end()) return false;
  const auto dumped = std::ranges::find_if(
      record->values, [&](const DumpedValue& known) { return label == known.label; });
  if (dumped == record->values.end()) return false;
  const mad::FieldSpec field{.name = dumped->label,
                             .bit_offset = static_cast<uint16_t>(
                                 (request.payload_offset() + dumped->byte) * 8 + dumped->first_bit),
                             .bit_width = dumped->bits,
                             .notation = dumped->notation};
  WEFT_ASSIGN_OR_RETURN(const mad::FieldValue parsed, ParseDumped(field, value));
  parsed.WriteTo(request);
  return true;
}

}  // namespace weft::scenarios
