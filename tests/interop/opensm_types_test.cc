// OpenSM's structs and masks agree with our tables, where neither tshark nor libibmad can tell.
#include <endian.h>
#include <gtest/gtest.h>
#include <iba/ib_types.h>

#include <cstring>

#include "mad/wire/common_attributes.h"
#include "mad/wire/sa_records.h"
#include "mad/wire/smp_attributes.h"
#include "mad/wire/subnet_records.h"
#include "tests/interop/random_mads.h"

namespace weft::test {
namespace {

template <typename Struct>
Struct PayloadAs(const mad::Mad& mad) {
  Struct payload{};
  std::memcpy(&payload, &mad.bytes[mad.payload_offset()], sizeof payload);
  return payload;
}

// Expects the components of `table`, in order, to be OpenSM's big-endian `masks`.
template <typename Table>
void ExpectComponents(const Table& table, const std::vector<uint64_t>& masks) {
  const auto fields = SpecsOf(table);
  ASSERT_EQ(fields.size(), masks.size());
  for (size_t i = 0; i < masks.size(); ++i) {
    EXPECT_EQ(fields[i].component, be64toh(masks[i])) << fields[i].name;
  }
}

TEST(OpenSmTypes, PathRecord) {
  for (const mad::Mad& mad : RandomMads(TypeNamed("SubnAdmGetResp.PathRecord"))) {
    const auto ours = mad.payload<mad::PathRecord>();
    const auto theirs = PayloadAs<ib_path_rec_t>(mad);
    EXPECT_EQ(ours.Get(mad::kPathRecord.service_id).value(), be64toh(theirs.service_id));
    EXPECT_EQ(ours.Get(mad::kPathRecord.qos_class), ib_path_rec_qos_class(&theirs));
  }
  constexpr uint64_t kPreference = CL_HTON64(uint64_t{1} << 22);  // OpenSM has no name for it.
  ExpectComponents(mad::kPathRecord, {IB_PR_COMPMASK_SERVICEID,
                                      IB_PR_COMPMASK_DGID,
                                      IB_PR_COMPMASK_SGID,
                                      IB_PR_COMPMASK_DLID,
                                      IB_PR_COMPMASK_SLID,
                                      IB_PR_COMPMASK_RAWTRAFFIC,
                                      IB_PR_COMPMASK_FLOWLABEL,
                                      IB_PR_COMPMASK_HOPLIMIT,
                                      IB_PR_COMPMASK_TCLASS,
                                      IB_PR_COMPMASK_REVERSIBLE,
                                      IB_PR_COMPMASK_NUMBPATH,
                                      IB_PR_COMPMASK_PKEY,
                                      IB_PR_COMPMASK_QOS_CLASS,
                                      IB_PR_COMPMASK_SL,
                                      IB_PR_COMPMASK_MTUSELEC,
                                      IB_PR_COMPMASK_MTU,
                                      IB_PR_COMPMASK_RATESELEC,
                                      IB_PR_COMPMASK_RATE,
                                      IB_PR_COMPMASK_PKTLIFETIMESELEC,
                                      IB_PR_COMPMASK_PKTLIFETIME,
                                      kPreference});
}

TEST(OpenSmTypes, McMemberRecord) {
  ExpectComponents(
      mad::kMcMemberRecord,
      {IB_MCR_COMPMASK_MGID, IB_MCR_COMPMASK_PORT_GID, IB_MCR_COMPMASK_QKEY, IB_MCR_COMPMASK_MLID,
       IB_MCR_COMPMASK_MTU_SEL, IB_MCR_COMPMASK_MTU, IB_MCR_COMPMASK_TCLASS, IB_MCR_COMPMASK_PKEY,
       IB_MCR_COMPMASK_RATE_SEL, IB_MCR_COMPMASK_RATE, IB_MCR_COMPMASK_LIFE_SEL,
       IB_MCR_COMPMASK_LIFE, IB_MCR_COMPMASK_SL, IB_MCR_COMPMASK_FLOW, IB_MCR_COMPMASK_HOP,
       IB_MCR_COMPMASK_SCOPE, IB_MCR_COMPMASK_JOIN_STATE, IB_MCR_COMPMASK_PROXY});
}

// Expects the first fields of `Record` to have OpenSM's `masks`, and the record its size.
template <typename Record, typename Struct>
void ExpectRecord(const std::vector<uint64_t>& masks) {
  static_assert((Record::kSize + 7) / 8 * 8 == sizeof(Struct));
  const auto fields = mad::FieldsOfSubnetRecord(Record::kId);
  ASSERT_GE(fields.size(), masks.size());
  for (size_t i = 0; i < masks.size(); ++i) {
    EXPECT_EQ(fields[i].component, be64toh(masks[i])) << fields[i].name;
  }
}

TEST(OpenSmTypes, ComponentsOfNodesAndPorts) {
  ExpectRecord<mad::NodeRecord, ib_node_record_t>(
      {IB_NR_COMPMASK_LID, IB_NR_COMPMASK_BASEVERSION, IB_NR_COMPMASK_CLASSVERSION,
       IB_NR_COMPMASK_NODETYPE, IB_NR_COMPMASK_NUMPORTS, IB_NR_COMPMASK_SYSIMAGEGUID,
       IB_NR_COMPMASK_NODEGUID, IB_NR_COMPMASK_PORTGUID, IB_NR_COMPMASK_PARTCAP,
       IB_NR_COMPMASK_DEVID, IB_NR_COMPMASK_REV, IB_NR_COMPMASK_PORTNUM, IB_NR_COMPMASK_VENDID,
       IB_NR_COMPMASK_NODEDESC});
  ExpectRecord<mad::PortInfoRecord, ib_portinfo_record_t>({IB_PIR_COMPMASK_LID,
                                                           IB_PIR_COMPMASK_PORTNUM,
                                                           IB_PIR_COMPMASK_OPTIONS,
                                                           IB_PIR_COMPMASK_MKEY,
                                                           IB_PIR_COMPMASK_GIDPRE,
                                                           IB_PIR_COMPMASK_BASELID,
                                                           IB_PIR_COMPMASK_SMLID,
                                                           IB_PIR_COMPMASK_CAPMASK,
                                                           IB_PIR_COMPMASK_DIAGCODE,
                                                           IB_PIR_COMPMASK_MKEYLEASEPRD,
                                                           IB_PIR_COMPMASK_LOCALPORTNUM,
                                                           IB_PIR_COMPMASK_LINKWIDTHENABLED,
                                                           IB_PIR_COMPMASK_LNKWIDTHSUPPORT,
                                                           IB_PIR_COMPMASK_LNKWIDTHACTIVE,
                                                           IB_PIR_COMPMASK_LNKSPEEDSUPPORT,
                                                           IB_PIR_COMPMASK_PORTSTATE,
                                                           IB_PIR_COMPMASK_PORTPHYSTATE,
                                                           IB_PIR_COMPMASK_LINKDWNDFLTSTATE,
                                                           IB_PIR_COMPMASK_MKEYPROTBITS,
                                                           IB_PIR_COMPMASK_LMC,
                                                           IB_PIR_COMPMASK_LINKSPEEDACTIVE,
                                                           IB_PIR_COMPMASK_LINKSPEEDENABLE,
                                                           IB_PIR_COMPMASK_NEIGHBORMTU,
                                                           IB_PIR_COMPMASK_MASTERSMSL,
                                                           IB_PIR_COMPMASK_VLCAP,
                                                           IB_PIR_COMPMASK_INITTYPE,
                                                           IB_PIR_COMPMASK_VLHIGHLIMIT,
                                                           IB_PIR_COMPMASK_VLARBHIGHCAP,
                                                           IB_PIR_COMPMASK_VLARBLOWCAP,
                                                           IB_PIR_COMPMASK_INITTYPEREPLY,
                                                           IB_PIR_COMPMASK_MTUCAP,
                                                           IB_PIR_COMPMASK_VLSTALLCNT,
                                                           IB_PIR_COMPMASK_HOQLIFE,
                                                           IB_PIR_COMPMASK_OPVLS,
                                                           IB_PIR_COMPMASK_PARENFIN,
                                                           IB_PIR_COMPMASK_PARENFOUT,
                                                           IB_PIR_COMPMASK_FILTERRAWIN,
                                                           IB_PIR_COMPMASK_FILTERRAWOUT,
                                                           IB_PIR_COMPMASK_MKEYVIO,
                                                           IB_PIR_COMPMASK_PKEYVIO,
                                                           IB_PIR_COMPMASK_QKEYVIO,
                                                           IB_PIR_COMPMASK_GUIDCAP,
                                                           IB_PIR_COMPMASK_CLIENTREREG,
                                                           IB_PIR_COMPMASK_RESV3,
                                                           IB_PIR_COMPMASK_SUBNTO,
                                                           IB_PIR_COMPMASK_RESPTIME,
                                                           IB_PIR_COMPMASK_LOCALPHYERR,
                                                           IB_PIR_COMPMASK_OVERRUNERR,
                                                           IB_PIR_COMPMASK_MAXCREDHINT,
                                                           IB_PIR_COMPMASK_LINKRTLAT,
                                                           IB_PIR_COMPMASK_CAPMASK2,
                                                           IB_PIR_COMPMASK_LINKSPDEXTACT,
                                                           IB_PIR_COMPMASK_LINKSPDEXTSUPP,
                                                           IB_PIR_COMPMASK_LINKSPDEXTENAB});
}

TEST(OpenSmTypes, ComponentsOfTheOtherRecords) {
  ExpectRecord<mad::SwitchInfoRecord, ib_switch_info_record_t>({IB_SWIR_COMPMASK_LID});
  ExpectRecord<mad::LinkRecord, ib_link_record_t>({IB_LR_COMPMASK_FROM_LID,
                                                   IB_LR_COMPMASK_FROM_PORT, IB_LR_COMPMASK_TO_PORT,
                                                   IB_LR_COMPMASK_TO_LID});
  ExpectRecord<mad::LftRecord, ib_lft_record_t>({IB_LFTR_COMPMASK_LID, IB_LFTR_COMPMASK_BLOCK});
  ExpectRecord<mad::MftRecord, ib_mft_record_t>(
      {IB_MFTR_COMPMASK_LID, IB_MFTR_COMPMASK_POSITION, IB_MFTR_COMPMASK_BLOCK});
  ExpectRecord<mad::SlToVlRecord, ib_slvl_table_record_t>(
      {IB_SLVL_COMPMASK_LID, IB_SLVL_COMPMASK_IN_PORT, IB_SLVL_COMPMASK_OUT_PORT});
  ExpectRecord<mad::VlArbitrationRecord, ib_vl_arb_table_record_t>(
      {IB_VLA_COMPMASK_LID, IB_VLA_COMPMASK_OUT_PORT, IB_VLA_COMPMASK_BLOCK});
  ExpectRecord<mad::PKeyTableRecord, ib_pkey_table_record_t>(
      {IB_PKEY_COMPMASK_LID, IB_PKEY_COMPMASK_BLOCK, IB_PKEY_COMPMASK_PORT});
  ExpectRecord<mad::GuidInfoRecord, ib_guidinfo_record_t>(
      {IB_GIR_COMPMASK_LID, IB_GIR_COMPMASK_BLOCKNUM, IB_GIR_COMPMASK_GID0, IB_GIR_COMPMASK_GID1,
       IB_GIR_COMPMASK_GID2, IB_GIR_COMPMASK_GID3, IB_GIR_COMPMASK_GID4, IB_GIR_COMPMASK_GID5,
       IB_GIR_COMPMASK_GID6, IB_GIR_COMPMASK_GID7});
  ExpectRecord<mad::SmInfoRecord, ib_sminfo_record_t>(
      {IB_SMIR_COMPMASK_LID, IB_SMIR_COMPMASK_GUID, IB_SMIR_COMPMASK_SMKEY,
       IB_SMIR_COMPMASK_ACTCOUNT, IB_SMIR_COMPMASK_PRIORITY, IB_SMIR_COMPMASK_SMSTATE});
  ExpectRecord<mad::InformInfoRecord, ib_inform_info_record_t>(
      {IB_IIR_COMPMASK_SUBSCRIBERGID, IB_IIR_COMPMASK_ENUM, IB_IIR_COMPMASK_GID,
       IB_IIR_COMPMASK_LIDRANGEBEGIN, IB_IIR_COMPMASK_LIDRANGEEND, IB_IIR_COMPMASK_ISGENERIC,
       IB_IIR_COMPMASK_SUBSCRIBE, IB_IIR_COMPMASK_TYPE, IB_IIR_COMPMASK_TRAPNUMB,
       IB_IIR_COMPMASK_QPN, IB_IIR_COMPMASK_RESPTIME, IB_IIR_COMPMASK_PRODTYPE});
  ExpectRecord<mad::ServiceRecord, ib_service_record_t>(
      {IB_SR_COMPMASK_SID,       IB_SR_COMPMASK_SGID,      IB_SR_COMPMASK_SPKEY,
       IB_SR_COMPMASK_SLEASE,    IB_SR_COMPMASK_SKEY,      IB_SR_COMPMASK_SNAME,
       IB_SR_COMPMASK_SDATA8_0,  IB_SR_COMPMASK_SDATA8_1,  IB_SR_COMPMASK_SDATA8_2,
       IB_SR_COMPMASK_SDATA8_3,  IB_SR_COMPMASK_SDATA8_4,  IB_SR_COMPMASK_SDATA8_5,
       IB_SR_COMPMASK_SDATA8_6,  IB_SR_COMPMASK_SDATA8_7,  IB_SR_COMPMASK_SDATA8_8,
       IB_SR_COMPMASK_SDATA8_9,  IB_SR_COMPMASK_SDATA8_10, IB_SR_COMPMASK_SDATA8_11,
       IB_SR_COMPMASK_SDATA8_12, IB_SR_COMPMASK_SDATA8_13, IB_SR_COMPMASK_SDATA8_14,
       IB_SR_COMPMASK_SDATA8_15, IB_SR_COMPMASK_SDATA16_0, IB_SR_COMPMASK_SDATA16_1,
       IB_SR_COMPMASK_SDATA16_2, IB_SR_COMPMASK_SDATA16_3, IB_SR_COMPMASK_SDATA16_4,
       IB_SR_COMPMASK_SDATA16_5, IB_SR_COMPMASK_SDATA16_6, IB_SR_COMPMASK_SDATA16_7,
       IB_SR_COMPMASK_SDATA32_0, IB_SR_COMPMASK_SDATA32_1, IB_SR_COMPMASK_SDATA32_2,
       IB_SR_COMPMASK_SDATA32_3, IB_SR_COMPMASK_SDATA64_0, IB_SR_COMPMASK_SDATA64_1});
}

TEST(OpenSmTypes, ComponentsOfMultiplePaths) {
  ExpectRecord<mad::MultiPathRecord, ib_multipath_rec_t>(
      {IB_MPR_COMPMASK_RAWTRAFFIC,  IB_MPR_COMPMASK_FLOWLABEL,
       IB_MPR_COMPMASK_HOPLIMIT,    IB_MPR_COMPMASK_TCLASS,
       IB_MPR_COMPMASK_REVERSIBLE,  IB_MPR_COMPMASK_NUMBPATH,
       IB_MPR_COMPMASK_PKEY,        IB_MPR_COMPMASK_QOS_CLASS,
       IB_MPR_COMPMASK_SL,          IB_MPR_COMPMASK_MTUSELEC,
       IB_MPR_COMPMASK_MTU,         IB_MPR_COMPMASK_RATESELEC,
       IB_MPR_COMPMASK_RATE,        IB_MPR_COMPMASK_PKTLIFETIMESELEC,
       IB_MPR_COMPMASK_PKTLIFETIME, IB_MPR_COMPMASK_SERVICEID_MSB,
       IB_MPR_COMPMASK_INDEPSELEC,  IB_MPR_COMPMASK_SGIDCOUNT,
       IB_MPR_COMPMASK_DGIDCOUNT,   IB_MPR_COMPMASK_SERVICEID_LSB});
}

TEST(OpenSmTypes, OffsetsInRecords) {
  const auto offset = [](const char* record, const char* field) {
    const mad::MadType type = TypeNamed(std::string("SubnAdmGet.") + record);
    return type.FindField(field).value().bit_offset / 8 - offsetof(ib_sa_mad_t, data);
  };
  EXPECT_EQ(offset("NodeRecord", "base_version"), offsetof(ib_node_record_t, node_info));
  EXPECT_EQ(offset("NodeRecord", "node_string"), offsetof(ib_node_record_t, node_desc));
  EXPECT_EQ(offset("PortInfoRecord", "port_num"), offsetof(ib_portinfo_record_t, port_num));
  EXPECT_EQ(offset("PortInfoRecord", "options"), offsetof(ib_portinfo_record_t, options));
  EXPECT_EQ(offset("PortInfoRecord", "m_key"), offsetof(ib_portinfo_record_t, port_info));
  EXPECT_EQ(offset("SwitchInfoRecord", "linear_fdb_cap"),
            offsetof(ib_switch_info_record_t, switch_info));
  EXPECT_EQ(offset("LinkRecord", "from_port"), offsetof(ib_link_record_t, from_port_num));
  EXPECT_EQ(offset("LinkRecord", "to_port"), offsetof(ib_link_record_t, to_port_num));
  EXPECT_EQ(offset("LinkRecord", "to_lid"), offsetof(ib_link_record_t, to_lid));
  EXPECT_EQ(offset("LinearForwardingTableRecord", "block_num"),
            offsetof(ib_lft_record_t, block_num));
  EXPECT_EQ(offset("LinearForwardingTableRecord", "port_block"), offsetof(ib_lft_record_t, lft));
  EXPECT_EQ(offset("MulticastForwardingTableRecord", "position"),
            offsetof(ib_mft_record_t, position_block_num));
  EXPECT_EQ(offset("MulticastForwardingTableRecord", "port_mask_block"),
            offsetof(ib_mft_record_t, mft));
  EXPECT_EQ(offset("SLtoVLMappingTableRecord", "input_port_num"),
            offsetof(ib_slvl_table_record_t, in_port_num));
  EXPECT_EQ(offset("SLtoVLMappingTableRecord", "output_port_num"),
            offsetof(ib_slvl_table_record_t, out_port_num));
  EXPECT_EQ(offset("SLtoVLMappingTableRecord", "sl_to_vl"),
            offsetof(ib_slvl_table_record_t, slvl_tbl));
  EXPECT_EQ(offset("VLArbitrationTableRecord", "output_port_num"),
            offsetof(ib_vl_arb_table_record_t, port_num));
  EXPECT_EQ(offset("VLArbitrationTableRecord", "block_num"),
            offsetof(ib_vl_arb_table_record_t, block_num));
  EXPECT_EQ(offset("VLArbitrationTableRecord", "vl_weight_pairs"),
            offsetof(ib_vl_arb_table_record_t, vl_arb_tbl));
  EXPECT_EQ(offset("P_KeyTableRecord", "block_num"), offsetof(ib_pkey_table_record_t, block_num));
  EXPECT_EQ(offset("P_KeyTableRecord", "port_num"), offsetof(ib_pkey_table_record_t, port_num));
  EXPECT_EQ(offset("P_KeyTableRecord", "p_key_block"), offsetof(ib_pkey_table_record_t, pkey_tbl));
  EXPECT_EQ(offset("GUIDInfoRecord", "block_num"), offsetof(ib_guidinfo_record_t, block_num));
  EXPECT_EQ(offset("GUIDInfoRecord", "guid0"), offsetof(ib_guidinfo_record_t, guid_info));
  EXPECT_EQ(offset("SMInfoRecord", "guid"), offsetof(ib_sminfo_record_t, sm_info));
  EXPECT_EQ(offset("InformInfoRecord", "enum"), offsetof(ib_inform_info_record_t, subscriber_enum));
  EXPECT_EQ(offset("InformInfoRecord", "gid"), offsetof(ib_inform_info_record_t, inform_info));
  EXPECT_EQ(offset("MultiPathRecord", "p_key"), offsetof(ib_multipath_rec_t, pkey));
  EXPECT_EQ(offset("MultiPathRecord", "mtu"), offsetof(ib_multipath_rec_t, mtu));
  EXPECT_EQ(offset("MultiPathRecord", "sgid_count"), offsetof(ib_multipath_rec_t, sgid_count));
  EXPECT_EQ(offset("MultiPathRecord", "gids"), offsetof(ib_multipath_rec_t, gids));
  EXPECT_EQ(offset("ServiceRecord", "service_gid"), offsetof(ib_service_record_t, service_gid));
  EXPECT_EQ(offset("ServiceRecord", "service_p_key"), offsetof(ib_service_record_t, service_pkey));
  EXPECT_EQ(offset("ServiceRecord", "service_lease"), offsetof(ib_service_record_t, service_lease));
  EXPECT_EQ(offset("ServiceRecord", "service_key"), offsetof(ib_service_record_t, service_key));
  EXPECT_EQ(offset("ServiceRecord", "service_name"), offsetof(ib_service_record_t, service_name));
  EXPECT_EQ(offset("ServiceRecord", "service_data8_1"),
            offsetof(ib_service_record_t, service_data8));
  EXPECT_EQ(offset("ServiceRecord", "service_data16_1"),
            offsetof(ib_service_record_t, service_data16));
  EXPECT_EQ(offset("ServiceRecord", "service_data32_1"),
            offsetof(ib_service_record_t, service_data32));
  EXPECT_EQ(offset("ServiceRecord", "service_data64_1"),
            offsetof(ib_service_record_t, service_data64));
}

TEST(OpenSmTypes, Notice) {
  for (const mad::Mad& mad : RandomMads(TypeNamed("SubnAdmReport.Notice"))) {
    const auto ours = mad.payload<mad::Notice>();
    const auto theirs = PayloadAs<ib_mad_notice_attr_t>(mad);
    EXPECT_EQ(ours.Get(mad::kNotice.issuer_gid), mad::ReadGid(theirs.issuer_gid.raw));
    EXPECT_EQ(ours.Get(mad::kNoticeDetail.change_flags),
              be16toh(theirs.data_details.ntc_144.change_flgs));
  }
}

// These are runs of entries, so their size is all that our tables say of them.
static_assert(mad::GuidInfo::kSize == sizeof(ib_guid_info_t));
static_assert(mad::PKeyTable::kSize == sizeof(ib_pkey_table_t));
static_assert(mad::SlToVlTable::kSize == sizeof(ib_slvl_table_t));
static_assert(mad::VlArbitrationTable::kSize == sizeof(ib_vl_arb_table_t));
static_assert(mad::LinearForwardingTable::kSize == sizeof(ib_lft_record_t::lft));
static_assert(mad::MulticastForwardingTable::kSize == sizeof(ib_mft_record_t::mft));

TEST(OpenSmTypes, PortCapabilities) {
  const std::vector<std::pair<uint32_t, uint32_t>> bits = {
      {mad::kIsSm, IB_PORT_CAP_IS_SM},
      {mad::kIsTrapSupported, IB_PORT_CAP_HAS_TRAP},
      {mad::kIsAutomaticMigrationSupported, IB_PORT_CAP_HAS_AUTO_MIG},
      {mad::kIsSlMappingSupported, IB_PORT_CAP_HAS_SL_MAP},
      {mad::kIsSystemImageGuidSupported, IB_PORT_CAP_HAS_SYS_IMG_GUID},
      {mad::kIsExtendedSpeedsSupported, IB_PORT_CAP_HAS_EXT_SPEEDS},
      {mad::kIsCapabilityMask2Supported, IB_PORT_CAP_HAS_CAP_MASK2},
      {mad::kIsCmSupported, IB_PORT_CAP_HAS_COM_MGT},
      {mad::kIsCapabilityMaskNoticeSupported, IB_PORT_CAP_HAS_CAP_NTC},
      {mad::kIsClientReregistrationSupported, IB_PORT_CAP_HAS_CLIENT_REREG}};
  for (const auto& [ours, theirs] : bits) EXPECT_EQ(ours, be32toh(theirs));
}

}  // namespace
}  // namespace weft::test
