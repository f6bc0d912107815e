// OpenSM's structs and masks agree with our tables, where neither tshark nor libibmad can tell.
#include <endian.h>
#include <gtest/gtest.h>
#include <iba/ib_types.h>

#include <cstring>

#include "mad/wire/common_attributes.h"
#include "mad/wire/sa_records.h"
#include "mad/wire/smp_attributes.h"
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
