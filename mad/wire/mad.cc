#include "mad/wire/mad.h"

#include <algorithm>

#include "mad/support/check.h"

namespace weft::mad {
namespace {

bool IsDeviceClass(MgmtClass mgmt_class) {
  const auto number = static_cast<uint8_t>(mgmt_class);
  return number == UMAD_CLASS_DEVICE_MGMT || number == UMAD_CLASS_DEVICE_ADM ||
         number == UMAD_CLASS_BIS;
}

Method ResponseMethod(Method request) {
  if (request == Method::kSet) return Method::kGetResp;
  if (request == Method::kTrap) return Method::kTrapRepress;
  if (request == Method::kGetTraceTable) return Method::kGetTableResp;
  return static_cast<Method>(static_cast<uint8_t>(request) | UMAD_METHOD_RESP_MASK);
}

}  // namespace

bool HasOui(MgmtClass mgmt_class) {
  const auto number = static_cast<uint8_t>(mgmt_class);
  return number >= UMAD_CLASS_VENDOR_RANGE2_START && number <= UMAD_CLASS_VENDOR_RANGE2_END;
}

size_t PayloadOffset(MgmtClass mgmt_class) {
  switch (mgmt_class) {
    case MgmtClass::kSubnLidRouted:
    case MgmtClass::kSubnDirected:
      return offsetof(umad_smp, data);
    case MgmtClass::kSubnAdm:
      return offsetof(umad_sa_packet, data);
    case MgmtClass::kPerf:
      return offsetof(umad_dm_packet, data);
    case MgmtClass::kCm:
      break;
  }
  if (IsDeviceClass(mgmt_class)) return offsetof(umad_dm_packet, data);
  if (HasOui(mgmt_class)) return offsetof(umad_vendor_packet, data);
  return sizeof(umad_hdr);
}

bool UsesRmpp(MgmtClass mgmt_class) {
  return mgmt_class == MgmtClass::kSubnAdm || IsDeviceClass(mgmt_class) || HasOui(mgmt_class);
}

Mad MakeMad(MgmtClass mgmt_class, Method method, AttributeId attribute, uint32_t modifier) {
  Mad mad;
  mad.Set(kHeader.base_version, UMAD_BASE_VERSION)
      .Set(kHeader.mgmt_class, mgmt_class)
      .Set(kHeader.class_version, ClassVersion(mgmt_class))
      .Set(kHeader.method, method)
      .Set(kHeader.attribute_id, attribute)
      .Set(kHeader.attribute_modifier, modifier);
  return mad;
}

Mad MakeDirectedSmp(Method method, AttributeId attribute, uint32_t modifier, ByteSpan path) {
  WEFT_CHECK(path.size() <= kMaxHops, "a directed path fits its SMP");
  Mad smp = MakeMad(MgmtClass::kSubnDirected, method, attribute, modifier);
  smp.Set(kSmp.hop_count, static_cast<uint8_t>(path.size()))
      .Set(kSmp.dr_slid, kPermissiveLid)
      .Set(kSmp.dr_dlid, kPermissiveLid);
  std::copy(path.begin(), path.end(), &smp.bytes[kSmp.initial_path.bit_offset / 8 + 1]);
  return smp;
}

Mad MakeResponse(const Mad& request, uint16_t status) {
  Mad response = request;
  response.Set(kHeader.method, ResponseMethod(request.method())).Set(kHeader.status, status);
  if (request.mgmt_class() == MgmtClass::kSubnDirected) response.Set(kSmp.returning, true);
  return response;
}

}  // namespace weft::mad
