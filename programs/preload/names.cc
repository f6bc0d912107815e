// The functions of libibumad that name classes, methods, attributes and statuses.
#include <infiniband/umad_cm.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sm.h>
#include <infiniband/umad_str.h>
#include <infiniband/umad_types.h>

#include <span>

namespace {

struct Name {
  unsigned number;
  const char* text;
};

constexpr const char* kUnknown = "<unknown>";

constexpr Name kClasses[] = {{UMAD_CLASS_SUBN_LID_ROUTED, "Subn"},
                             {UMAD_CLASS_SUBN_DIRECTED_ROUTE, "Subn"},
                             {UMAD_CLASS_SUBN_ADM, "SubnAdm"},
                             {UMAD_CLASS_PERF_MGMT, "Perf"},
                             {UMAD_CLASS_BM, "BM"},
                             {UMAD_CLASS_DEVICE_MGMT, "DevMgt"},
                             {UMAD_CLASS_CM, "ComMgt"},
                             {UMAD_CLASS_SNMP, "SNMP"},
                             {UMAD_CLASS_DEVICE_ADM, "DevAdm"},
                             {UMAD_CLASS_BOOT_MGMT, "BootMgt"},
                             {UMAD_CLASS_BIS, "BIS"},
                             {UMAD_CLASS_CONG_MGMT, "CongestionManagement"}};

constexpr Name kMethods[] = {{UMAD_METHOD_GET, "Get"},
                             {UMAD_METHOD_SET, "Set"},
                             {UMAD_METHOD_GET_RESP, "GetResp"},
                             {UMAD_METHOD_SEND, "Send"},
                             {UMAD_METHOD_TRAP, "Trap"},
                             {UMAD_METHOD_REPORT, "Report"},
                             {UMAD_METHOD_REPORT_RESP, "ReportResp"},
                             {UMAD_METHOD_TRAP_REPRESS, "TrapRepress"}};

constexpr Name kSaMethods[] = {{UMAD_SA_METHOD_GET_TABLE, "GetTable"},
                               {UMAD_SA_METHOD_GET_TABLE_RESP, "GetTableResp"},
                               {UMAD_SA_METHOD_DELETE, "Delete"},
                               {UMAD_SA_METHOD_DELETE_RESP, "DeleteResp"},
                               {UMAD_SA_METHOD_GET_MULTI, "GetMulti"},
                               {UMAD_SA_METHOD_GET_MULTI_RESP, "GetMultiResp"},
                               {UMAD_SA_METHOD_GET_TRACE_TABLE, "GetTraceTable"}};

constexpr Name kCommonAttributes[] = {{UMAD_ATTR_CLASS_PORT_INFO, "ClassPortInfo"},
                                      {UMAD_ATTR_NOTICE, "Notice"},
                                      {UMAD_ATTR_INFORM_INFO, "InformInfo"}};

constexpr Name kSmAttributes[] = {{UMAD_SM_ATTR_NODE_DESC, "NodeDescription"},
                                  {UMAD_SM_ATTR_NODE_INFO, "NodeInfo"},
                                  {UMAD_SM_ATTR_SWITCH_INFO, "SwitchInfo"},
                                  {UMAD_SM_ATTR_GUID_INFO, "GUIDInfo"},
                                  {UMAD_SM_ATTR_PORT_INFO, "PortInfo"},
                                  {UMAD_SM_ATTR_PKEY_TABLE, "P_KeyTable"},
                                  {UMAD_SM_ATTR_SLVL_TABLE, "SLtoVLMappingTable"},
                                  {UMAD_SM_ATTR_VL_ARB_TABLE, "VLArbitrationTable"},
                                  {UMAD_SM_ATTR_LINEAR_FT, "LinearForwardingTable"},
                                  {UMAD_SM_ATTR_RANDOM_FT, "RandomForwardingTable"},
                                  {UMAD_SM_ATTR_MCAST_FT, "MulticastForwardingTable"},
                                  {UMAD_SM_ATTR_SM_INFO, "SMInfo"},
                                  {UMAD_SM_ATTR_VENDOR_DIAG, "VendorDiag"},
                                  {UMAD_SM_ATTR_LED_INFO, "LedInfo"}};

constexpr Name kSaAttributes[] = {{UMAD_SA_ATTR_NODE_REC, "NodeRecord"},
                                  {UMAD_SA_ATTR_PORT_INFO_REC, "PortInfoRecord"},
                                  {UMAD_SA_ATTR_SLVL_REC, "SLtoVLMappingTableRecord"},
                                  {UMAD_SA_ATTR_SWITCH_INFO_REC, "SwitchInfoRecord"},
                                  {UMAD_SA_ATTR_LINEAR_FT_REC, "LinearForwardingTableRecord"},
                                  {UMAD_SA_ATTR_MCAST_FT_REC, "MulticastForwardingTableRecord"},
                                  {UMAD_SA_ATTR_SM_INFO_REC, "SMInfoRecord"},
                                  {UMAD_SA_ATTR_INFORM_INFO_REC, "InformInfoRecord"},
                                  {UMAD_SA_ATTR_LINK_REC, "LinkRecord"},
                                  {UMAD_SA_ATTR_GUID_INFO_REC, "GuidInfoRecord"},
                                  {UMAD_SA_ATTR_SERVICE_REC, "ServiceRecord"},
                                  {UMAD_SA_ATTR_PKEY_TABLE_REC, "P_KeyTableRecord"},
                                  {UMAD_SA_ATTR_PATH_REC, "PathRecord"},
                                  {UMAD_SA_ATTR_VL_ARB_REC, "VLArbitrationTableRecord"},
                                  {UMAD_SA_ATTR_MCMEMBER_REC, "MCMemberRecord"},
                                  {UMAD_SA_ATTR_TRACE_REC, "TraceRecord"},
                                  {UMAD_SA_ATTR_MULTI_PATH_REC, "MultiPathRecord"}};

constexpr Name kCmAttributes[] = {{UMAD_CM_ATTR_REQ, "ConnectRequest"},
                                  {UMAD_CM_ATTR_MRA, "MsgRcptAck"},
                                  {UMAD_CM_ATTR_REJ, "ConnectReject"},
                                  {UMAD_CM_ATTR_REP, "ConnectReply"},
                                  {UMAD_CM_ATTR_RTU, "ReadyToUse"},
                                  {UMAD_CM_ATTR_DREQ, "DisconnectRequest"},
                                  {UMAD_CM_ATTR_DREP, "DisconnectReply"},
                                  {UMAD_CM_ATTR_SIDR_REQ, "ServiceIDResReq"},
                                  {UMAD_CM_ATTR_SIDR_REP, "ServiceIDResReqResp"},
                                  {UMAD_CM_ATTR_LAP, "LoadAlternatePath"},
                                  {UMAD_CM_ATTR_APR, "AlternatePathResponse"}};

constexpr Name kStatuses[] = {
    {UMAD_STATUS_SUCCESS, "Success"},
    {UMAD_STATUS_BAD_VERSION, "Bad version"},
    {UMAD_STATUS_METHOD_NOT_SUPPORTED, "Method not supported"},
    {UMAD_STATUS_ATTR_NOT_SUPPORTED, "Attribute not supported with this method"},
    {UMAD_STATUS_INVALID_ATTR_VALUE, "Invalid attribute or modifier"}};

constexpr Name kSaStatuses[] = {{UMAD_SA_STATUS_SUCCESS, "Success"},
                                {UMAD_SA_STATUS_NO_RESOURCES, "No resources"},
                                {UMAD_SA_STATUS_REQ_INVALID, "Invalid request"},
                                {UMAD_SA_STATUS_NO_RECORDS, "No records"},
                                {UMAD_SA_STATUS_TOO_MANY_RECORDS, "Too many records"},
                                {UMAD_SA_STATUS_INVALID_GID, "Invalid GID"},
                                {UMAD_SA_STATUS_INSUF_COMPS, "Insufficient components"},
                                {UMAD_SA_STATUS_REQ_DENIED, "Request denied"}};

const char* Find(std::span<const Name> names, unsigned number, const char* otherwise = kUnknown) {
  for (const Name& name : names) {
    if (name.number == number) return name.text;
  }
  return otherwise;
}

std::span<const Name> AttributesOf(uint8_t mgmt_class) {
  if (mgmt_class == UMAD_CLASS_SUBN_ADM) return kSaAttributes;
  if (mgmt_class == UMAD_CLASS_CM) return kCmAttributes;
  if (mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED || mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE) {
    return kSmAttributes;
  }
  return {};
}

}  // namespace

extern "C" {

const char* umad_class_str(uint8_t mgmt_class) {
  const auto within = [&](int first, int last) {
    return first <= mgmt_class && mgmt_class <= last;
  };
  if (within(UMAD_CLASS_VENDOR_RANGE1_START, UMAD_CLASS_VENDOR_RANGE1_END) ||
      within(UMAD_CLASS_VENDOR_RANGE2_START, UMAD_CLASS_VENDOR_RANGE2_END)) {
    return "Vendor";
  }
  const bool is_application = within(UMAD_CLASS_APPLICATION_START, UMAD_CLASS_APPLICATION_END);
  return Find(kClasses, mgmt_class, is_application ? "Application" : kUnknown);
}

const char* umad_method_str(uint8_t mgmt_class, uint8_t method) {
  const char* common = Find(kMethods, method);
  return mgmt_class == UMAD_CLASS_SUBN_ADM ? Find(kSaMethods, method, common) : common;
}

const char* umad_attribute_str(uint8_t mgmt_class, __be16 attr_id) {
  const unsigned id = be16toh(attr_id);
  return Find(AttributesOf(mgmt_class), id, Find(kCommonAttributes, id));
}

const char* umad_common_mad_status_str(__be16 status) {
  const unsigned bits = be16toh(status);
  if ((bits & UMAD_STATUS_BUSY) != 0) return "Busy";
  if ((bits & UMAD_STATUS_REDIRECT) != 0) return "Redirect";
  return Find(kStatuses, bits & UMAD_STATUS_INVALID_FIELD_MASK);
}

const char* umad_sa_mad_status_str(__be16 status) {
  return Find(kSaStatuses, be16toh(status) >> 8);
}

}  // extern "C"
