#include "mad/wire/attribute_list.h"

#include "absl/strings/str_split.h"
#include "mad/wire/cm_messages.h"
#include "mad/wire/common_attributes.h"
#include "mad/wire/perf_attributes.h"
#include "mad/wire/sa_records.h"
#include "mad/wire/smp_attributes.h"
#include "mad/wire/subnet_records.h"

namespace weft::mad {
namespace {

using Specs = std::vector<FieldSpec>;

template <typename... Tables>
Specs Join(const Tables&... tables) {
  Specs all;
  const auto append = [&](const auto& specs) { all.insert(all.end(), specs.begin(), specs.end()); };
  (append(SpecsOf(tables)), ...);
  return all;
}

class ListBuilder {
 public:
  // `own` counts from the start of the attribute; a CM message's, from the start of the MAD.
  void Add(std::optional<MgmtClass> mgmt_class, AttributeId id, const char* name, Specs own,
           const char* key_fields = "") {
    if (mgmt_class == MgmtClass::kSubnLidRouted) {
      std::erase_if(own, [](const FieldSpec& f) { return f.bit_offset >= UMAD_LEN_SMP_DATA * 8; });
    }
    for (FieldSpec& field : own) {
      field.floats = !mgmt_class;
      if (mgmt_class && mgmt_class != MgmtClass::kCm) {
        field.bit_offset += PayloadOffset(*mgmt_class) * 8;
      }
    }
    const Specs& headers = HeaderFieldsOf(mgmt_class);
    own.insert(own.end(), headers.begin(), headers.end());
    list_.push_back(
        {mgmt_class, id, name, std::move(own), absl::StrSplit(key_fields, ' ', absl::SkipEmpty())});
  }

  void AddCommon(AttributeId id, const char* name, const Specs& own, const char* key_fields = "") {
    Add(MgmtClass::kSubnLidRouted, id, name, own, key_fields);
    Add(MgmtClass::kSubnAdm, id, name, own, key_fields);
    Add(std::nullopt, id, name, own, key_fields);
  }

  std::vector<AttributeEntry> Take() { return std::move(list_); }

 private:
  std::vector<AttributeEntry> list_;
};

void AddCmMessages(ListBuilder& list) {
  constexpr MgmtClass kCm = MgmtClass::kCm;
  constexpr const char* kBothIds = "local_comm_id remote_comm_id";
  list.Add(kCm, UMAD_CM_ATTR_REQ, "REQ", Join(kReq), "local_comm_id service_id local_qpn");
  list.Add(kCm, UMAD_CM_ATTR_MRA, "MRA", Join(kMra),
           "local_comm_id remote_comm_id service_timeout");
  list.Add(kCm, UMAD_CM_ATTR_REJ, "REJ", Join(kRej), "local_comm_id remote_comm_id reason");
  list.Add(kCm, UMAD_CM_ATTR_REP, "REP", Join(kRep), "local_comm_id remote_comm_id local_qpn");
  list.Add(kCm, UMAD_CM_ATTR_RTU, "RTU", Join(kRtu), kBothIds);
  list.Add(kCm, UMAD_CM_ATTR_DREQ, "DREQ", Join(kDreq), "local_comm_id remote_comm_id remote_qpn");
  list.Add(kCm, UMAD_CM_ATTR_DREP, "DREP", Join(kDrep), kBothIds);
  list.Add(kCm, UMAD_CM_ATTR_SIDR_REQ, "SIDR_REQ", Join(kSidrReq), "request_id service_id");
  list.Add(kCm, UMAD_CM_ATTR_SIDR_REP, "SIDR_REP", Join(kSidrRep), "request_id status qpn");
  list.Add(kCm, UMAD_CM_ATTR_LAP, "LAP", Join(kLap), kBothIds);
  list.Add(kCm, UMAD_CM_ATTR_APR, "APR", Join(kApr), "local_comm_id remote_comm_id ap_status");
}

void AddSmpAttributes(ListBuilder& list) {
  constexpr MgmtClass kSubn = MgmtClass::kSubnLidRouted;
  list.Add(kSubn, NodeDescription::kId, "NodeDescription", Join(kNodeDescription), "node_string");
  list.Add(kSubn, NodeInfo::kId, "NodeInfo", Join(kNodeInfo), "node_guid");
  list.Add(kSubn, SwitchInfo::kId, "SwitchInfo", Join(kSwitchInfo), "port_state_change");
  list.Add(kSubn, GuidInfo::kId, "GUIDInfo", Join(kGuidInfo));
  list.Add(kSubn, PortInfo::kId, "PortInfo", Join(kPortInfo), "lid port_state");
  list.Add(kSubn, PKeyTable::kId, "P_KeyTable", Join(kPKeyTable));
  list.Add(kSubn, SlToVlTable::kId, "SLtoVLMappingTable", Join(kSlToVlTable));
  list.Add(kSubn, VlArbitrationTable::kId, "VLArbitrationTable", Join(kVlArbitrationTable));
  list.Add(kSubn, LinearForwardingTable::kId, "LinearForwardingTable",
           Join(kLinearForwardingTable));
  list.Add(kSubn, MulticastForwardingTable::kId, "MulticastForwardingTable",
           Join(kMulticastForwardingTable));
  list.Add(kSubn, SmInfo::kId, "SMInfo", Join(kSmInfo), "priority sm_state");
}

void AddSaRecords(ListBuilder& list) {
  constexpr MgmtClass kAdm = MgmtClass::kSubnAdm;
  list.Add(kAdm, PathRecord::kId, "PathRecord", Join(kPathRecord), "dgid dlid slid");
  list.Add(kAdm, McMemberRecord::kId, "MCMemberRecord", Join(kMcMemberRecord),
           "mgid mlid join_state");
  for (const RecordLayout& record : SubnetRecordLayouts()) {
    list.Add(kAdm, record.id, record.name, record.fields, record.key_fields);
  }
}

std::vector<AttributeEntry> BuildAttributeList() {
  ListBuilder list;
  AddCmMessages(list);
  AddSmpAttributes(list);
  AddSaRecords(list);
  list.Add(MgmtClass::kPerf, PortCounters::kId, "PortCounters", Join(kPortCounters), "port_select");
  list.Add(MgmtClass::kPerf, PortCountersExtended::kId, "PortCountersExtended",
           Join(kPortCountersExtended), "port_select");
  list.AddCommon(ClassPortInfo::kId, "ClassPortInfo", Join(kClassPortInfo));
  list.AddCommon(Notice::kId, "Notice", Join(kNotice, kNoticeDetail), "trap_number issuer_lid");
  list.AddCommon(InformInfo::kId, "InformInfo", Join(kInformInfo), "subscribe trap_number");
  return list.Take();
}

}  // namespace

const std::vector<AttributeEntry>& AttributeList() {
  static const auto& list = *new std::vector<AttributeEntry>(BuildAttributeList());
  return list;
}

const std::vector<FieldSpec>& HeaderFieldsOf(std::optional<MgmtClass> mgmt_class) {
  static const auto& smp = *new Specs(Join(kHeader, kSmp));
  static const auto& sa = *new Specs(Join(kHeader, kRmpp, kSa));
  static const auto& common = *new Specs(Join(kHeader));
  if (mgmt_class == MgmtClass::kSubnLidRouted) return smp;
  return mgmt_class == MgmtClass::kSubnAdm ? sa : common;
}

}  // namespace weft::mad
