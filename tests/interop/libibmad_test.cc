// libibmad, which the diagnostic tools use, finds fields where we do. These are the headers, and
// the fields that tshark lacks or misreads.
#include <gtest/gtest.h>
#include <infiniband/mad.h>

#include "mad/match.h"
#include "sim/random.h"
#include "tests/interop/random_mads.h"

namespace weft::test {
namespace {

struct IbmadField {
  const char* ours;
  MAD_FIELDS theirs;
};

// `base` is where libibmad's offsets for this field count from.
void ExpectSameValue(const mad::FieldSpec& ours, MAD_FIELDS theirs, mad::Mad mad, size_t base) {
  SCOPED_TRACE(ours.name);
  const mad::FieldValue value = mad::FieldValue::Read(ours, mad);
  uint8_t* start = &mad.bytes[base];
  if (!value.bytes.empty()) {
    std::vector<uint8_t> expected = value.bytes;
    expected.resize(mad::Mad::kSize);
    std::vector<uint8_t> bytes(mad::Mad::kSize);
    mad_get_array(start, 0, theirs, bytes.data());
    EXPECT_EQ(bytes, expected);
  } else if (ours.bit_width > 32) {
    EXPECT_EQ(mad_get_field64(start, 0, theirs), value.number);
  } else {
    EXPECT_EQ(mad_get_field(start, 0, theirs), value.number);
  }
}

TEST(Libibmad, ReadsHeadersAsWeDo) {
  const std::vector<std::pair<mad::FieldSpec, MAD_FIELDS>> fields = {
      {mad::kHeader.base_version, IB_MAD_BASEVER_F},
      {mad::kHeader.mgmt_class, IB_MAD_MGMTCLASS_F},
      {mad::kHeader.class_version, IB_MAD_CLASSVER_F},
      {mad::kHeader.status, IB_MAD_STATUS_F},
      {mad::kHeader.tid, IB_MAD_TRID_F},
      {mad::kHeader.attribute_id, IB_MAD_ATTRID_F},
      {mad::kHeader.attribute_modifier, IB_MAD_ATTRMOD_F},
      {mad::kSmp.returning, IB_DRSMP_DIRECTION_F},
      {mad::kSmp.hop_pointer, IB_DRSMP_HOPPTR_F},
      {mad::kSmp.hop_count, IB_DRSMP_HOPCNT_F},
      {mad::kSmp.m_key, IB_MAD_MKEY_F},
      {mad::kSmp.dr_slid, IB_DRSMP_DRSLID_F},
      {mad::kSmp.dr_dlid, IB_DRSMP_DRDLID_F},
      {mad::kSmp.initial_path, IB_DRSMP_PATH_F},
      {mad::kSmp.return_path, IB_DRSMP_RPATH_F},
      {mad::kRmpp.version, IB_SA_RMPP_VERS_F},
      {mad::kRmpp.type, IB_SA_RMPP_TYPE_F},
      {mad::kRmpp.resp_time, IB_SA_RMPP_RESP_F},
      {mad::kRmpp.status, IB_SA_RMPP_STATUS_F},
      {mad::kRmpp.segment_number, IB_SA_RMPP_SEGNUM_F},
      {mad::kRmpp.payload_length, IB_SA_RMPP_LEN_F},
      {mad::kRmpp.new_window_last, IB_SA_RMPP_NEWWIN_F},
      {mad::kSa.sm_key, IB_SA_MKEY_F},
      {mad::kSa.attribute_offset, IB_SA_ATTROFFS_F},
      {mad::kSa.component_mask, IB_SA_COMPMASK_F}};
  sim::Random random(1, "headers");
  for (int round = 0; round < 32; ++round) {
    mad::Mad mad;
    for (uint8_t& byte : mad.bytes) byte = random.Next();
    for (const auto& [ours, theirs] : fields) ExpectSameValue(ours, theirs, mad, 0);
    const uint32_t flags = mad_get_field(mad.bytes.data(), 0, IB_SA_RMPP_FLAGS_F);
    EXPECT_EQ(mad.Get(mad::kRmpp.active), (flags & IB_RMPP_FLAG_ACTIVE) != 0);
    EXPECT_EQ(mad.Get(mad::kRmpp.first), (flags & IB_RMPP_FLAG_FIRST) != 0);
    EXPECT_EQ(mad.Get(mad::kRmpp.last), (flags & IB_RMPP_FLAG_LAST) != 0);
  }
}

TEST(Libibmad, ReadsAttributesAsWeDo) {
  const std::vector<std::pair<const char*, std::vector<IbmadField>>> attributes = {
      {"SubnGetResp.NodeDescription", {{"node_string", IB_NODE_DESC_F}}},
      {"SubnGetResp.SwitchInfo", {{"multicast_fdb_top", IB_SW_MCAST_FDB_TOP_F}}},
      {"SubnGetResp.PortInfo",
       {{"multicast_p_key_trap_suppression_enabled", IB_PORT_MCAST_PKEY_SUPR_ENAB_F},
        {"capability_mask2", IB_PORT_CAPMASK2_F},
        {"link_speed_ext_active", IB_PORT_LINK_SPEED_EXT_ACTIVE_F},
        {"link_speed_ext_supported", IB_PORT_LINK_SPEED_EXT_SUPPORTED_F},
        {"link_speed_ext_enabled", IB_PORT_LINK_SPEED_EXT_ENABLED_F}}},
      {"SubnTrap.Notice", {{"data_details", IB_NOTICE_DATA_DETAILS_F}}},
      {"SubnAdmGetResp.ClassPortInfo",
       {{"base_version", IB_CPI_BASEVER_F},
        {"class_version", IB_CPI_CLASSVER_F},
        {"capability_mask", IB_CPI_CAPMASK_F},
        {"capability_mask2", IB_CPI_CAPMASK2_F},
        {"resp_time_value", IB_CPI_RESP_TIME_VALUE_F},
        {"redirect_gid", IB_CPI_REDIRECT_GID_F},
        {"redirect_lid", IB_CPI_REDIRECT_LID_F},
        {"redirect_p_key", IB_CPI_REDIRECT_PKEY_F},
        {"redirect_qp", IB_CPI_REDIRECT_QP_F},
        {"redirect_q_key", IB_CPI_REDIRECT_QKEY_F},
        {"trap_gid", IB_CPI_TRAP_GID_F},
        {"trap_lid", IB_CPI_TRAP_LID_F},
        {"trap_p_key", IB_CPI_TRAP_PKEY_F},
        {"trap_qp", IB_CPI_TRAP_QP_F},
        {"trap_q_key", IB_CPI_TRAP_QKEY_F}}}};
  for (const auto& [name, fields] : attributes) {
    SCOPED_TRACE(name);
    const mad::MadType type = TypeNamed(name);
    for (const mad::Mad& mad : RandomMads(type)) {
      for (const auto& [ours, theirs] : fields) {
        ExpectSameValue(FieldNamed(type, ours), theirs, mad, mad.payload_offset());
      }
    }
  }
}

}  // namespace
}  // namespace weft::test
