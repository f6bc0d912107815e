// The SA's records of nodes, ports, tables, services and subscriptions. Offsets count from the
// start of the record. Most are a few fields that say where, and then an attribute, which has its
// own table: Read and Write it at the record's kAttributeAt.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "mad/ids.h"
#include "mad/wire/field.h"
#include "mad/wire/mad.h"

namespace weft::mad {

struct NodeRecord : Wire<NodeRecord, 108> {
  static constexpr AttributeId kId = UMAD_SA_ATTR_NODE_REC;
  static constexpr size_t kAttributeAt = 4;  // NodeInfo.
  static constexpr size_t kDescriptionAt = 44;
};
struct NodeRecordFields {
  Field<NodeRecord, Lid> lid{"lid", Byte(0), Bits(16), Component(0)};
};
inline constexpr NodeRecordFields kNodeRecord;

struct PortInfoRecord : Wire<PortInfoRecord, 68> {
  static constexpr AttributeId kId = UMAD_SA_ATTR_PORT_INFO_REC;
  static constexpr size_t kAttributeAt = 4;
};
struct PortInfoRecordFields {
  template <typename T>
  using F = Field<PortInfoRecord, T>;
  F<Lid> lid{"endport_lid", Byte(0), Bits(16), Component(0)};
  F<PortNumber> port_num{"port_num", Byte(2), Bits(8), Component(1)};
  F<Hex<uint8_t>> options{"options", Byte(3), Bits(8), Component(2)};
};
inline constexpr PortInfoRecordFields kPortInfoRecord;

struct SlToVlRecord : Wire<SlToVlRecord, 16> {
  static constexpr AttributeId kId = UMAD_SA_ATTR_SLVL_REC;
  static constexpr size_t kAttributeAt = 8;
};
struct SlToVlRecordFields {
  template <typename T>
  using F = Field<SlToVlRecord, T>;
  F<Lid> lid{"lid", Byte(0), Bits(16), Component(0)};
  F<PortNumber> input_port_num{"input_port_num", Byte(2), Bits(8), Component(1)};
  F<PortNumber> output_port_num{"output_port_num", Byte(3), Bits(8), Component(2)};
};
inline constexpr SlToVlRecordFields kSlToVlRecord;

struct SwitchInfoRecord : Wire<SwitchInfoRecord, 24> {
  static constexpr AttributeId kId = UMAD_SA_ATTR_SWITCH_INFO_REC;
  static constexpr size_t kAttributeAt = 4;
};
struct SwitchInfoRecordFields {
  Field<SwitchInfoRecord, Lid> lid{"lid", Byte(0), Bits(16), Component(0)};
};
inline constexpr SwitchInfoRecordFields kSwitchInfoRecord;

struct LftRecord : Wire<LftRecord, 72> {
  static constexpr AttributeId kId = UMAD_SA_ATTR_LINEAR_FT_REC;
  static constexpr size_t kAttributeAt = 8;
};
struct LftRecordFields {
  Field<LftRecord, Lid> lid{"lid", Byte(0), Bits(16), Component(0)};
  Field<LftRecord, uint16_t> block_num{"block_num", Byte(2), Bits(16), Component(1)};
};
inline constexpr LftRecordFields kLftRecord;

struct MftRecord : Wire<MftRecord, 72> {
  static constexpr AttributeId kId = UMAD_SA_ATTR_MCAST_FT_REC;
  static constexpr size_t kAttributeAt = 8;
};
struct MftRecordFields {
  template <typename T>
  using F = Field<MftRecord, T>;
  F<Lid> lid{"lid", Byte(0), Bits(16), Component(0)};
  F<uint8_t> position{"position", Byte(2), Bits(4), Component(1)};
  F<uint16_t> block_num{"block_num", Byte(2, 7), Bits(9), Component(3)};
};
inline constexpr MftRecordFields kMftRecord;

struct SmInfoRecord : Wire<SmInfoRecord, 25> {
  static constexpr AttributeId kId = UMAD_SA_ATTR_SM_INFO_REC;
  static constexpr size_t kAttributeAt = 4;
};
struct SmInfoRecordFields {
  Field<SmInfoRecord, Lid> lid{"lid", Byte(0), Bits(16), Component(0)};
};
inline constexpr SmInfoRecordFields kSmInfoRecord;

struct LinkRecord : Wire<LinkRecord, 6> {
  static constexpr AttributeId kId = UMAD_SA_ATTR_LINK_REC;
};
struct LinkRecordFields {
  template <typename T>
  using F = Field<LinkRecord, T>;
  F<Lid> from_lid{"from_lid", Byte(0), Bits(16), Component(0)};
  F<PortNumber> from_port{"from_port", Byte(2), Bits(8), Component(1)};
  F<PortNumber> to_port{"to_port", Byte(3), Bits(8), Component(2)};
  F<Lid> to_lid{"to_lid", Byte(4), Bits(16), Component(3)};
};
inline constexpr LinkRecordFields kLinkRecord;

// Each of the block's GUIDs is a component.
struct GuidInfoRecord : Wire<GuidInfoRecord, 72> {
  static constexpr AttributeId kId = UMAD_SA_ATTR_GUID_INFO_REC;
  static constexpr size_t kAttributeAt = 8;
};
struct GuidInfoRecordFields {
  Field<GuidInfoRecord, Lid> lid{"lid", Byte(0), Bits(16), Component(0)};
  Field<GuidInfoRecord, uint8_t> block_num{"block_num", Byte(2), Bits(8), Component(1)};
};
inline constexpr GuidInfoRecordFields kGuidInfoRecord;

// Its last 64 bytes are the service's data: 30 numbers of four widths, each a component.
struct ServiceRecord : Wire<ServiceRecord, 176> {
  static constexpr AttributeId kId = UMAD_SA_ATTR_SERVICE_REC;
  static constexpr uint32_t kEndlessLease = 0xffff'ffff;
};
struct ServiceRecordFields {
  template <typename T>
  using F = Field<ServiceRecord, T>;
  F<ServiceId> service_id{"service_id", Byte(0), Bits(64), Component(0)};
  F<Gid> service_gid{"service_gid", Byte(8), Bits(128), Component(1)};
  F<PKey> service_p_key{"service_p_key", Byte(24), Bits(16), Component(2)};
  F<uint32_t> service_lease{"service_lease", Byte(28), Bits(32), Component(4)};  // In seconds.
  F<ByteSpan> service_key{"service_key", Byte(32), Bytes(16), Component(5)};
  F<ByteSpan> service_name{"service_name", Byte(48), Bytes(64), Component(6)};
};
inline constexpr ServiceRecordFields kServiceRecord;

struct PKeyTableRecord : Wire<PKeyTableRecord, 72> {
  static constexpr AttributeId kId = UMAD_SA_ATTR_PKEY_TABLE_REC;
  static constexpr size_t kAttributeAt = 8;
};
struct PKeyTableRecordFields {
  template <typename T>
  using F = Field<PKeyTableRecord, T>;
  F<Lid> lid{"lid", Byte(0), Bits(16), Component(0)};
  F<uint16_t> block_num{"block_num", Byte(2), Bits(16), Component(1)};
  F<PortNumber> port_num{"port_num", Byte(4), Bits(8), Component(2)};
};
inline constexpr PKeyTableRecordFields kPKeyTableRecord;

struct VlArbitrationRecord : Wire<VlArbitrationRecord, 72> {
  static constexpr AttributeId kId = UMAD_SA_ATTR_VL_ARB_REC;
  static constexpr size_t kAttributeAt = 8;
};
struct VlArbitrationRecordFields {
  template <typename T>
  using F = Field<VlArbitrationRecord, T>;
  F<Lid> lid{"lid", Byte(0), Bits(16), Component(0)};
  F<PortNumber> output_port_num{"output_port_num", Byte(2), Bits(8), Component(1)};
  F<uint8_t> block_num{"block_num", Byte(3), Bits(8), Component(2)};
};
inline constexpr VlArbitrationRecordFields kVlArbitrationRecord;

struct InformInfoRecord : Wire<InformInfoRecord, 60> {
  static constexpr AttributeId kId = UMAD_SA_ATTR_INFORM_INFO_REC;
  static constexpr size_t kAttributeAt = 24;
};
struct InformInfoRecordFields {
  Field<InformInfoRecord, Gid> subscriber_gid{"subscriber_gid", Byte(0), Bits(128), Component(0)};
  Field<InformInfoRecord, uint16_t> enumeration{"enum", Byte(16), Bits(16), Component(1)};
};
inline constexpr InformInfoRecordFields kInformInfoRecord;

// A query only: PathRecords answer it. The fields that it shares with those have their names.
struct MultiPathRecord : Wire<MultiPathRecord, 200> {
  static constexpr AttributeId kId = UMAD_SA_ATTR_MULTI_PATH_REC;
  static constexpr size_t kMaxGids = 11;  // What one MAD holds.
};
struct MultiPathRecordFields {
  template <typename T>
  using F = Field<MultiPathRecord, T>;
  F<bool> raw_traffic{"raw_traffic", Byte(0), Bits(1), Component(0)};
  F<Hex<uint32_t>> flow_label{"flow_label", Byte(0, 4), Bits(20), Component(2)};
  F<uint8_t> hop_limit{"hop_limit", Byte(3), Bits(8), Component(3)};
  F<uint8_t> tclass{"tclass", Byte(4), Bits(8), Component(4)};
  F<bool> reversible{"reversible", Byte(5), Bits(1), Component(5)};
  F<uint8_t> numb_path{"numb_path", Byte(5, 1), Bits(7), Component(6)};
  F<PKey> p_key{"p_key", Byte(6), Bits(16), Component(7)};
  F<uint16_t> qos_class{"qos_class", Byte(8), Bits(12), Component(8)};
  F<uint8_t> sl{"sl", Byte(9, 4), Bits(4), Component(9)};
  F<uint8_t> mtu_selector{"mtu_selector", Byte(10), Bits(2), Component(10)};
  F<uint8_t> mtu{"mtu", Byte(10, 2), Bits(6), Component(11)};
  F<uint8_t> rate_selector{"rate_selector", Byte(11), Bits(2), Component(12)};
  F<uint8_t> rate{"rate", Byte(11, 2), Bits(6), Component(13)};
  F<uint8_t> packet_life_time_selector{"packet_life_time_selector", Byte(12), Bits(2),
                                       Component(14)};
  F<uint8_t> packet_life_time{"packet_life_time", Byte(12, 2), Bits(6), Component(15)};
  F<Hex<uint8_t>> service_id_high{"service_id_8_msb", Byte(13), Bits(8), Component(16)};
  F<uint8_t> independence_selector{"independence_selector", Byte(14), Bits(2), Component(17)};
  F<uint8_t> sgid_count{"sgid_count", Byte(15), Bits(8), Component(19)};
  F<uint8_t> dgid_count{"dgid_count", Byte(16), Bits(8), Component(20)};
  F<Hex<uint64_t>> service_id_low{"service_id_56_lsb", Byte(17), Bits(56), Component(21)};
  F<ByteSpan> gids{"gids", Byte(24), Bytes(176)};  // The sources, then the destinations.
};
inline constexpr MultiPathRecordFields kMultiPathRecord;

struct RecordLayout {
  AttributeId id;
  const char* name;
  std::vector<FieldSpec> fields;  // Its own and its attribute's, each with its component.
  const char* key_fields;         // With spaces between them.
};

// All the records of this file.
absl::Span<const RecordLayout> SubnetRecordLayouts();

// `id` must be that of one of them.
absl::Span<const FieldSpec> FieldsOfSubnetRecord(AttributeId id);

}  // namespace weft::mad
