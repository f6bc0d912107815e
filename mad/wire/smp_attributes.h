// The attributes of subnet management. Offsets count from the start of the attribute.
#pragma once

#include <cstdint>

#include "mad/ids.h"
#include "mad/wire/field.h"
#include "mad/wire/mad.h"

namespace weft::mad {

enum class NodeType : uint8_t { kCa = 1, kSwitch = 2, kRouter = 3 };

// In a Set, kNoChange leaves a port's state or physical state as it is.
enum class PortState : uint8_t { kNoChange = 0, kDown = 1, kInit = 2, kArmed = 3, kActive = 4 };
enum class PhysicalState : uint8_t {
  kNoChange = 0,
  kSleep = 1,
  kPolling = 2,
  kDisabled = 3,
  kLinkUp = 5,
};

enum class SmState : uint8_t { kNotActive = 0, kDiscovering = 1, kStandby = 2, kMaster = 3 };

// Bits of PortInfo's capability mask.
inline constexpr uint32_t kIsSm = 1U << 1;
inline constexpr uint32_t kIsTrapSupported = 1U << 3;
inline constexpr uint32_t kIsAutomaticMigrationSupported = 1U << 5;
inline constexpr uint32_t kIsSlMappingSupported = 1U << 6;
inline constexpr uint32_t kIsSmDisabled = 1U << 10;
inline constexpr uint32_t kIsSystemImageGuidSupported = 1U << 11;
inline constexpr uint32_t kIsExtendedSpeedsSupported = 1U << 14;
inline constexpr uint32_t kIsCapabilityMask2Supported = 1U << 15;
inline constexpr uint32_t kIsCmSupported = 1U << 16;
inline constexpr uint32_t kIsCapabilityMaskNoticeSupported = 1U << 22;
inline constexpr uint32_t kIsClientReregistrationSupported = 1U << 25;
inline constexpr uint32_t kIsMulticastFdbTopSupported = 1U << 30;

// The forwarding table entry of a LID that has no route.
inline constexpr PortNumber kNoRoute = 0xff;

struct NodeDescription : Wire<NodeDescription, 64> {
  static constexpr AttributeId kId = UMAD_SM_ATTR_NODE_DESC;
};
struct NodeDescriptionFields {
  template <typename T>
  using F = Field<NodeDescription, T>;
  F<ByteSpan> node_string{"node_string", Byte(0), Bytes(64)};
};
inline constexpr NodeDescriptionFields kNodeDescription;

struct NodeInfo : Wire<NodeInfo, 40> {
  static constexpr AttributeId kId = UMAD_SM_ATTR_NODE_INFO;
};
struct NodeInfoFields {
  template <typename T>
  using F = Field<NodeInfo, T>;
  F<uint8_t> base_version{"base_version", Byte(0), Bits(8)};
  F<uint8_t> class_version{"class_version", Byte(1), Bits(8)};
  F<NodeType> node_type{"node_type", Byte(2), Bits(8)};
  F<uint8_t> num_ports{"num_ports", Byte(3), Bits(8)};
  F<Guid> system_image_guid{"system_image_guid", Byte(4), Bits(64)};
  F<Guid> node_guid{"node_guid", Byte(12), Bits(64)};
  F<Guid> port_guid{"port_guid", Byte(20), Bits(64)};
  F<uint16_t> partition_cap{"partition_cap", Byte(28), Bits(16)};
  F<Hex<uint16_t>> device_id{"device_id", Byte(30), Bits(16)};
  F<Hex<uint32_t>> revision{"revision", Byte(32), Bits(32)};
  F<PortNumber> local_port_num{"local_port_num", Byte(36), Bits(8)};
  F<Hex<uint32_t>> vendor_id{"vendor_id", Byte(37), Bits(24)};
};
inline constexpr NodeInfoFields kNodeInfo;

struct SwitchInfo : Wire<SwitchInfo, 20> {
  static constexpr AttributeId kId = UMAD_SM_ATTR_SWITCH_INFO;
};
struct SwitchInfoFields {
  template <typename T>
  using F = Field<SwitchInfo, T>;
  F<uint16_t> linear_fdb_cap{"linear_fdb_cap", Byte(0), Bits(16)};
  F<uint16_t> random_fdb_cap{"random_fdb_cap", Byte(2), Bits(16)};
  F<uint16_t> multicast_fdb_cap{"multicast_fdb_cap", Byte(4), Bits(16)};
  F<Lid> linear_fdb_top{"linear_fdb_top", Byte(6), Bits(16)};
  F<PortNumber> default_port{"default_port", Byte(8), Bits(8)};
  F<PortNumber> default_multicast_primary_port{"default_multicast_primary_port", Byte(9), Bits(8)};
  F<PortNumber> default_multicast_not_primary_port{"default_multicast_not_primary_port", Byte(10),
                                                   Bits(8)};
  F<uint8_t> life_time_value{"life_time_value", Byte(11), Bits(5)};
  // A Set of 1 clears it.
  F<bool> port_state_change{"port_state_change", Byte(11, 5), Bits(1)};
  F<uint8_t> optimized_sl_to_vl_mapping_programming{"optimized_sl_to_vl_mapping_programming",
                                                    Byte(11, 6), Bits(2)};
  F<uint16_t> lids_per_port{"lids_per_port", Byte(12), Bits(16)};
  F<uint16_t> partition_enforcement_cap{"partition_enforcement_cap", Byte(14), Bits(16)};
  F<bool> inbound_enforcement_cap{"inbound_enforcement_cap", Byte(16), Bits(1)};
  F<bool> outbound_enforcement_cap{"outbound_enforcement_cap", Byte(16, 1), Bits(1)};
  F<bool> filter_raw_inbound_cap{"filter_raw_inbound_cap", Byte(16, 2), Bits(1)};
  F<bool> filter_raw_outbound_cap{"filter_raw_outbound_cap", Byte(16, 3), Bits(1)};
  F<bool> enhanced_port0{"enhanced_port0", Byte(16, 4), Bits(1)};
  F<Lid> multicast_fdb_top{"multicast_fdb_top", Byte(18), Bits(16)};
};
inline constexpr SwitchInfoFields kSwitchInfo;

// With this bit of PortInfo's modifier an SM says that it knows the extended speeds. It is only for
// nodes that have kIsExtendedSpeedsSupported.
inline constexpr uint32_t kSmSupportsExtendedSpeeds = 1U << 31;

// The modifier is the port's number.
struct PortInfo : Wire<PortInfo, 64> {
  static constexpr AttributeId kId = UMAD_SM_ATTR_PORT_INFO;
};
struct PortInfoFields {
  template <typename T>
  using F = Field<PortInfo, T>;
  F<MKey> m_key{"m_key", Byte(0), Bits(64)};
  F<Hex<uint64_t>> gid_prefix{"gid_prefix", Byte(8), Bits(64)};
  F<Lid> lid{"lid", Byte(16), Bits(16)};
  F<Lid> master_sm_lid{"master_sm_lid", Byte(18), Bits(16)};
  F<Hex<uint32_t>> capability_mask{"capability_mask", Byte(20), Bits(32)};
  F<Hex<uint16_t>> diag_code{"diag_code", Byte(24), Bits(16)};
  F<uint16_t> m_key_lease_period{"m_key_lease_period", Byte(26), Bits(16)};
  F<PortNumber> local_port_num{"local_port_num", Byte(28), Bits(8)};
  F<uint8_t> link_width_enabled{"link_width_enabled", Byte(29), Bits(8)};
  F<uint8_t> link_width_supported{"link_width_supported", Byte(30), Bits(8)};
  F<uint8_t> link_width_active{"link_width_active", Byte(31), Bits(8)};
  F<uint8_t> link_speed_supported{"link_speed_supported", Byte(32), Bits(4)};
  F<PortState> port_state{"port_state", Byte(32, 4), Bits(4)};
  F<PhysicalState> port_physical_state{"port_physical_state", Byte(33), Bits(4)};
  F<uint8_t> link_down_default_state{"link_down_default_state", Byte(33, 4), Bits(4)};
  F<uint8_t> m_key_protect_bits{"m_key_protect_bits", Byte(34), Bits(2)};
  F<uint8_t> lmc{"lmc", Byte(34, 5), Bits(3)};
  F<uint8_t> link_speed_active{"link_speed_active", Byte(35), Bits(4)};
  F<uint8_t> link_speed_enabled{"link_speed_enabled", Byte(35, 4), Bits(4)};
  F<uint8_t> neighbor_mtu{"neighbor_mtu", Byte(36), Bits(4)};
  F<uint8_t> master_sm_sl{"master_sm_sl", Byte(36, 4), Bits(4)};
  F<uint8_t> vl_cap{"vl_cap", Byte(37), Bits(4)};
  F<uint8_t> init_type{"init_type", Byte(37, 4), Bits(4)};
  F<uint8_t> vl_high_limit{"vl_high_limit", Byte(38), Bits(8)};
  F<uint8_t> vl_arbitration_high_cap{"vl_arbitration_high_cap", Byte(39), Bits(8)};
  F<uint8_t> vl_arbitration_low_cap{"vl_arbitration_low_cap", Byte(40), Bits(8)};
  F<uint8_t> init_type_reply{"init_type_reply", Byte(41), Bits(4)};
  F<uint8_t> mtu_cap{"mtu_cap", Byte(41, 4), Bits(4)};
  F<uint8_t> vl_stall_count{"vl_stall_count", Byte(42), Bits(3)};
  F<uint8_t> hoq_life{"hoq_life", Byte(42, 3), Bits(5)};
  F<uint8_t> operational_vls{"operational_vls", Byte(43), Bits(4)};
  F<bool> partition_enforcement_inbound{"partition_enforcement_inbound", Byte(43, 4), Bits(1)};
  F<bool> partition_enforcement_outbound{"partition_enforcement_outbound", Byte(43, 5), Bits(1)};
  F<bool> filter_raw_inbound{"filter_raw_inbound", Byte(43, 6), Bits(1)};
  F<bool> filter_raw_outbound{"filter_raw_outbound", Byte(43, 7), Bits(1)};
  F<uint16_t> m_key_violations{"m_key_violations", Byte(44), Bits(16)};
  F<uint16_t> p_key_violations{"p_key_violations", Byte(46), Bits(16)};
  F<uint16_t> q_key_violations{"q_key_violations", Byte(48), Bits(16)};
  F<uint8_t> guid_cap{"guid_cap", Byte(50), Bits(8)};
  F<bool> client_reregister{"client_reregister", Byte(51), Bits(1)};
  F<uint8_t> multicast_p_key_trap_suppression_enabled{"multicast_p_key_trap_suppression_enabled",
                                                      Byte(51, 1), Bits(2)};
  F<uint8_t> subnet_timeout{"subnet_timeout", Byte(51, 3), Bits(5)};
  F<uint8_t> resp_time_value{"resp_time_value", Byte(52, 3), Bits(5)};
  F<uint8_t> local_phy_errors{"local_phy_errors", Byte(53), Bits(4)};
  F<uint8_t> overrun_errors{"overrun_errors", Byte(53, 4), Bits(4)};
  F<uint16_t> max_credit_hint{"max_credit_hint", Byte(54), Bits(16)};
  F<uint32_t> link_round_trip_latency{"link_round_trip_latency", Byte(57), Bits(24)};
  F<Hex<uint16_t>> capability_mask2{"capability_mask2", Byte(60), Bits(16)};
  F<uint8_t> link_speed_ext_active{"link_speed_ext_active", Byte(62), Bits(4)};
  F<uint8_t> link_speed_ext_supported{"link_speed_ext_supported", Byte(62, 4), Bits(4)};
  F<uint8_t> link_speed_ext_enabled{"link_speed_ext_enabled", Byte(63, 3), Bits(5)};
};
inline constexpr PortInfoFields kPortInfo;

// 8 GUIDs; the modifier is the block's number.
struct GuidInfo : Wire<GuidInfo, 64> {
  static constexpr AttributeId kId = UMAD_SM_ATTR_GUID_INFO;
};
struct GuidInfoFields {
  template <typename T>
  using F = Field<GuidInfo, T>;
  F<ByteSpan> guid_block{"guid_block", Byte(0), Bytes(64)};
};
inline constexpr GuidInfoFields kGuidInfo;

// The modifier is the block's number, with a switch's port in its high half.
struct PKeyTable : Wire<PKeyTable, 64> {
  static constexpr AttributeId kId = UMAD_SM_ATTR_PKEY_TABLE;
  static constexpr size_t kKeys = kSize / sizeof(PKey);
};
struct PKeyTableFields {
  template <typename T>
  using F = Field<PKeyTable, T>;
  F<ByteSpan> p_key_block{"p_key_block", Byte(0), Bytes(64)};
};
inline constexpr PKeyTableFields kPKeyTable;

// Four bits for each SL; on a switch the modifier is (input port << 8 | output port).
struct SlToVlTable : Wire<SlToVlTable, 8> {
  static constexpr AttributeId kId = UMAD_SM_ATTR_SLVL_TABLE;
};
struct SlToVlTableFields {
  template <typename T>
  using F = Field<SlToVlTable, T>;
  F<ByteSpan> sl_to_vl{"sl_to_vl", Byte(0), Bytes(8)};
};
inline constexpr SlToVlTableFields kSlToVlTable;

// 32 pairs of VL and weight; the modifier is (block << 16 | port).
struct VlArbitrationTable : Wire<VlArbitrationTable, 64> {
  static constexpr AttributeId kId = UMAD_SM_ATTR_VL_ARB_TABLE;
};
struct VlArbitrationTableFields {
  template <typename T>
  using F = Field<VlArbitrationTable, T>;
  F<ByteSpan> vl_weight_pairs{"vl_weight_pairs", Byte(0), Bytes(64)};
};
inline constexpr VlArbitrationTableFields kVlArbitrationTable;

// The output ports of 64 LIDs; the modifier is the block's number.
struct LinearForwardingTable : Wire<LinearForwardingTable, 64> {
  static constexpr AttributeId kId = UMAD_SM_ATTR_LINEAR_FT;
};
struct LinearForwardingTableFields {
  template <typename T>
  using F = Field<LinearForwardingTable, T>;
  F<ByteSpan> port_block{"port_block", Byte(0), Bytes(64)};
};
inline constexpr LinearForwardingTableFields kLinearForwardingTable;

// The 16-port masks of 32 MLIDs; the modifier is (group of 16 ports << 28 | block).
struct MulticastForwardingTable : Wire<MulticastForwardingTable, 64> {
  static constexpr AttributeId kId = UMAD_SM_ATTR_MCAST_FT;
};
struct MulticastForwardingTableFields {
  template <typename T>
  using F = Field<MulticastForwardingTable, T>;
  F<ByteSpan> port_mask_block{"port_mask_block", Byte(0), Bytes(64)};
};
inline constexpr MulticastForwardingTableFields kMulticastForwardingTable;

struct SmInfo : Wire<SmInfo, 21> {
  static constexpr AttributeId kId = UMAD_SM_ATTR_SM_INFO;
};
struct SmInfoFields {
  template <typename T>
  using F = Field<SmInfo, T>;
  F<Guid> guid{"guid", Byte(0), Bits(64)};
  F<Hex<uint64_t>> sm_key{"sm_key", Byte(8), Bits(64)};
  F<uint32_t> act_count{"act_count", Byte(16), Bits(32)};
  F<uint8_t> priority{"priority", Byte(20), Bits(4)};
  F<SmState> sm_state{"sm_state", Byte(20, 4), Bits(4)};
};
inline constexpr SmInfoFields kSmInfo;

}  // namespace weft::mad
