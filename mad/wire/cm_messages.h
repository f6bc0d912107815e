// The Communication Manager's messages. Offsets count from the start of the MAD.
#pragma once

#include <infiniband/umad_cm.h>

#include <cstdint>

#include "mad/ids.h"
#include "mad/wire/field.h"
#include "mad/wire/mad.h"

namespace weft::mad {

struct ReqFields {
  MadField<CommId> local_comm_id{"local_comm_id", Byte(24), Bits(32)};
  MadField<ServiceId> service_id{"service_id", Byte(32), Bits(64)};
  MadField<Guid> local_ca_guid{"local_ca_guid", Byte(40), Bits(64)};
  MadField<QKey> local_q_key{"local_q_key", Byte(52), Bits(32)};
  MadField<Qpn> local_qpn{"local_qpn", Byte(56), Bits(24)};
  MadField<uint8_t> responder_resources{"responder_resources", Byte(59), Bits(8)};
  MadField<Hex<uint32_t>> local_eecn{"local_eecn", Byte(60), Bits(24)};
  MadField<uint8_t> initiator_depth{"initiator_depth", Byte(63), Bits(8)};
  MadField<Hex<uint32_t>> remote_eecn{"remote_eecn", Byte(64), Bits(24)};
  MadField<uint8_t> remote_cm_response_timeout{"remote_cm_response_timeout", Byte(67), Bits(5)};
  MadField<uint8_t> transport_service_type{"transport_service_type", Byte(67, 5), Bits(2)};
  MadField<bool> end_to_end_flow_control{"end_to_end_flow_control", Byte(67, 7), Bits(1)};
  MadField<Psn> starting_psn{"starting_psn", Byte(68), Bits(24)};
  MadField<uint8_t> local_cm_response_timeout{"local_cm_response_timeout", Byte(71), Bits(5)};
  MadField<uint8_t> retry_count{"retry_count", Byte(71, 5), Bits(3)};
  MadField<PKey> partition_key{"partition_key", Byte(72), Bits(16)};
  MadField<uint8_t> path_packet_payload_mtu{"path_packet_payload_mtu", Byte(74), Bits(4)};
  MadField<bool> rdc_exists{"rdc_exists", Byte(74, 4), Bits(1)};
  MadField<uint8_t> rnr_retry_count{"rnr_retry_count", Byte(74, 5), Bits(3)};
  MadField<uint8_t> max_cm_retries{"max_cm_retries", Byte(75), Bits(4)};
  MadField<bool> srq{"srq", Byte(75, 4), Bits(1)};
  MadField<uint8_t> extended_transport_type{"extended_transport_type", Byte(75, 5), Bits(3)};
  MadField<Lid> primary_local_port_lid{"primary_local_port_lid", Byte(76), Bits(16)};
  MadField<Lid> primary_remote_port_lid{"primary_remote_port_lid", Byte(78), Bits(16)};
  MadField<Gid> primary_local_port_gid{"primary_local_port_gid", Byte(80), Bits(128)};
  MadField<Gid> primary_remote_port_gid{"primary_remote_port_gid", Byte(96), Bits(128)};
  MadField<Hex<uint32_t>> primary_flow_label{"primary_flow_label", Byte(112), Bits(20)};
  MadField<uint8_t> primary_packet_rate{"primary_packet_rate", Byte(115, 2), Bits(6)};
  MadField<uint8_t> primary_traffic_class{"primary_traffic_class", Byte(116), Bits(8)};
  MadField<uint8_t> primary_hop_limit{"primary_hop_limit", Byte(117), Bits(8)};
  MadField<uint8_t> primary_sl{"primary_sl", Byte(118), Bits(4)};
  MadField<bool> primary_subnet_local{"primary_subnet_local", Byte(118, 4), Bits(1)};
  MadField<uint8_t> primary_local_ack_timeout{"primary_local_ack_timeout", Byte(119), Bits(5)};
  MadField<Lid> alternate_local_port_lid{"alternate_local_port_lid", Byte(120), Bits(16)};
  MadField<Lid> alternate_remote_port_lid{"alternate_remote_port_lid", Byte(122), Bits(16)};
  MadField<Gid> alternate_local_port_gid{"alternate_local_port_gid", Byte(124), Bits(128)};
  MadField<Gid> alternate_remote_port_gid{"alternate_remote_port_gid", Byte(140), Bits(128)};
  MadField<Hex<uint32_t>> alternate_flow_label{"alternate_flow_label", Byte(156), Bits(20)};
  MadField<uint8_t> alternate_packet_rate{"alternate_packet_rate", Byte(159, 2), Bits(6)};
  MadField<uint8_t> alternate_traffic_class{"alternate_traffic_class", Byte(160), Bits(8)};
  MadField<uint8_t> alternate_hop_limit{"alternate_hop_limit", Byte(161), Bits(8)};
  MadField<uint8_t> alternate_sl{"alternate_sl", Byte(162), Bits(4)};
  MadField<bool> alternate_subnet_local{"alternate_subnet_local", Byte(162, 4), Bits(1)};
  MadField<uint8_t> alternate_local_ack_timeout{"alternate_local_ack_timeout", Byte(163), Bits(5)};
  MadField<ByteSpan> private_data{"private_data", Byte(164), Bytes(92)};
};
inline constexpr ReqFields kReq;

struct MraFields {
  MadField<CommId> local_comm_id{"local_comm_id", Byte(24), Bits(32)};
  MadField<CommId> remote_comm_id{"remote_comm_id", Byte(28), Bits(32)};
  MadField<uint8_t> message_mraed{"message_mraed", Byte(32), Bits(2)};
  MadField<uint8_t> service_timeout{"service_timeout", Byte(33), Bits(5)};
  MadField<ByteSpan> private_data{"private_data", Byte(34), Bytes(222)};
};
inline constexpr MraFields kMra;

struct RejFields {
  MadField<CommId> local_comm_id{"local_comm_id", Byte(24), Bits(32)};
  MadField<CommId> remote_comm_id{"remote_comm_id", Byte(28), Bits(32)};
  MadField<uint8_t> message_rejected{"message_rejected", Byte(32), Bits(2)};
  MadField<uint8_t> reject_info_length{"reject_info_length", Byte(33), Bits(7)};
  MadField<uint16_t> reason{"reason", Byte(34), Bits(16)};
  MadField<ByteSpan> ari{"ari", Byte(36), Bytes(72)};
  MadField<ByteSpan> private_data{"private_data", Byte(108), Bytes(148)};
};
inline constexpr RejFields kRej;

struct RepFields {
  MadField<CommId> local_comm_id{"local_comm_id", Byte(24), Bits(32)};
  MadField<CommId> remote_comm_id{"remote_comm_id", Byte(28), Bits(32)};
  MadField<QKey> local_q_key{"local_q_key", Byte(32), Bits(32)};
  MadField<Qpn> local_qpn{"local_qpn", Byte(36), Bits(24)};
  MadField<Hex<uint32_t>> local_eecn{"local_eecn", Byte(40), Bits(24)};
  MadField<Psn> starting_psn{"starting_psn", Byte(44), Bits(24)};
  MadField<uint8_t> responder_resources{"responder_resources", Byte(48), Bits(8)};
  MadField<uint8_t> initiator_depth{"initiator_depth", Byte(49), Bits(8)};
  MadField<uint8_t> target_ack_delay{"target_ack_delay", Byte(50), Bits(5)};
  MadField<uint8_t> failover_accepted{"failover_accepted", Byte(50, 5), Bits(2)};
  MadField<bool> end_to_end_flow_control{"end_to_end_flow_control", Byte(50, 7), Bits(1)};
  MadField<uint8_t> rnr_retry_count{"rnr_retry_count", Byte(51), Bits(3)};
  MadField<bool> srq{"srq", Byte(51, 3), Bits(1)};
  MadField<Guid> local_ca_guid{"local_ca_guid", Byte(52), Bits(64)};
  MadField<ByteSpan> private_data{"private_data", Byte(60), Bytes(196)};
};
inline constexpr RepFields kRep;

struct RtuFields {
  MadField<CommId> local_comm_id{"local_comm_id", Byte(24), Bits(32)};
  MadField<CommId> remote_comm_id{"remote_comm_id", Byte(28), Bits(32)};
  MadField<ByteSpan> private_data{"private_data", Byte(32), Bytes(224)};
};
inline constexpr RtuFields kRtu;

struct DreqFields {
  MadField<CommId> local_comm_id{"local_comm_id", Byte(24), Bits(32)};
  MadField<CommId> remote_comm_id{"remote_comm_id", Byte(28), Bits(32)};
  MadField<Qpn> remote_qpn{"remote_qpn", Byte(32), Bits(24)};
  MadField<ByteSpan> private_data{"private_data", Byte(36), Bytes(220)};
};
inline constexpr DreqFields kDreq;

struct DrepFields {
  MadField<CommId> local_comm_id{"local_comm_id", Byte(24), Bits(32)};
  MadField<CommId> remote_comm_id{"remote_comm_id", Byte(28), Bits(32)};
  MadField<ByteSpan> private_data{"private_data", Byte(32), Bytes(224)};
};
inline constexpr DrepFields kDrep;

struct LapFields {
  MadField<CommId> local_comm_id{"local_comm_id", Byte(24), Bits(32)};
  MadField<CommId> remote_comm_id{"remote_comm_id", Byte(28), Bits(32)};
  MadField<Qpn> remote_qpn{"remote_qpn", Byte(36), Bits(24)};
  MadField<uint8_t> remote_cm_response_timeout{"remote_cm_response_timeout", Byte(39), Bits(5)};
  MadField<Lid> alternate_local_port_lid{"alternate_local_port_lid", Byte(44), Bits(16)};
  MadField<Lid> alternate_remote_port_lid{"alternate_remote_port_lid", Byte(46), Bits(16)};
  MadField<Gid> alternate_local_port_gid{"alternate_local_port_gid", Byte(48), Bits(128)};
  MadField<Gid> alternate_remote_port_gid{"alternate_remote_port_gid", Byte(64), Bits(128)};
  MadField<Hex<uint32_t>> alternate_flow_label{"alternate_flow_label", Byte(80), Bits(20)};
  MadField<uint8_t> alternate_traffic_class{"alternate_traffic_class", Byte(83), Bits(8)};
  MadField<uint8_t> alternate_hop_limit{"alternate_hop_limit", Byte(84), Bits(8)};
  MadField<uint8_t> alternate_packet_rate{"alternate_packet_rate", Byte(85, 2), Bits(6)};
  MadField<uint8_t> alternate_sl{"alternate_sl", Byte(86), Bits(4)};
  MadField<bool> alternate_subnet_local{"alternate_subnet_local", Byte(86, 4), Bits(1)};
  MadField<uint8_t> alternate_local_ack_timeout{"alternate_local_ack_timeout", Byte(87), Bits(5)};
  MadField<ByteSpan> private_data{"private_data", Byte(88), Bytes(168)};
};
inline constexpr LapFields kLap;

struct AprFields {
  MadField<CommId> local_comm_id{"local_comm_id", Byte(24), Bits(32)};
  MadField<CommId> remote_comm_id{"remote_comm_id", Byte(28), Bits(32)};
  MadField<uint8_t> additional_information_length{"additional_information_length", Byte(32),
                                                  Bits(8)};
  MadField<uint8_t> ap_status{"ap_status", Byte(33), Bits(8)};
  MadField<ByteSpan> additional_information{"additional_information", Byte(36), Bytes(72)};
  MadField<ByteSpan> private_data{"private_data", Byte(108), Bytes(148)};
};
inline constexpr AprFields kApr;

struct SidrReqFields {
  MadField<CommId> request_id{"request_id", Byte(24), Bits(32)};
  MadField<PKey> partition_key{"partition_key", Byte(28), Bits(16)};
  MadField<ServiceId> service_id{"service_id", Byte(32), Bits(64)};
  MadField<ByteSpan> private_data{"private_data", Byte(40), Bytes(216)};
};
inline constexpr SidrReqFields kSidrReq;

struct SidrRepFields {
  MadField<CommId> request_id{"request_id", Byte(24), Bits(32)};
  MadField<uint8_t> status{"status", Byte(28), Bits(8)};
  MadField<uint8_t> additional_information_length{"additional_information_length", Byte(29),
                                                  Bits(8)};
  MadField<Qpn> qpn{"qpn", Byte(32), Bits(24)};
  MadField<ServiceId> service_id{"service_id", Byte(36), Bits(64)};
  MadField<QKey> q_key{"q_key", Byte(44), Bits(32)};
  MadField<ByteSpan> additional_information{"additional_information", Byte(48), Bytes(72)};
  MadField<ByteSpan> private_data{"private_data", Byte(120), Bytes(136)};
};
inline constexpr SidrRepFields kSidrRep;

}  // namespace weft::mad
