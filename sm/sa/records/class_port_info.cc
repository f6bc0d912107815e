#include "sm/sa/records/class_port_info.h"

#include "mad/wire/common_attributes.h"

namespace weft::sm::sa {

Answer GetClassPortInfo(const Request& request) {
  using mad::kClassPortInfo;
  constexpr uint8_t kAboutOneSecond = 18;
  // Clients also read these bits of the second mask, which rdma-core 44 has no names for.
  constexpr uint32_t kIsSendOnlyFullMemberSupported = 1U << 12;
  constexpr uint32_t kAre2xHdrAndNdrSupported = 1U << 13 | 1U << 15 | 1U << 17;

  uint16_t mask =
      UMAD_SA_CAP_MASK_IS_MULTIPATH_SUP | UMAD_SA_CAP_MASK_IS_PORTINFO_CAP_MASK_MATCH_SUP;
  if (request.options.multicast) mask |= UMAD_SA_CAP_MASK_IS_UD_MCAST_SUP;
  uint32_t mask2 = UMAD_SA_CAP_MASK2_IS_FULL_PORTINFO_REC_SUP |
                   UMAD_SA_CAP_MASK2_IS_EXT_SPEEDS_SUP |
                   UMAD_SA_CAP_MASK2_IS_MCAST_SERVICE_REC_SUP |
                   UMAD_SA_CAP_MASK2_IS_PORT_INFO_CAPMASK2_MATCH_SUP |
                   kIsSendOnlyFullMemberSupported | kAre2xHdrAndNdrSupported;
  if (request.options.use_multicast_top) mask2 |= UMAD_SA_CAP_MASK2_IS_MCAST_TOP_SUP;
  if (request.options.qos.enabled) mask2 |= UMAD_SA_CAP_MASK2_IS_QOS_SUP;
  return Answer::Of(mad::ClassPortInfo()
                        .Set(kClassPortInfo.base_version, UMAD_BASE_VERSION)
                        .Set(kClassPortInfo.class_version, UMAD_SA_CLASS_VERSION)
                        .Set(kClassPortInfo.capability_mask, mask)
                        .Set(kClassPortInfo.capability_mask2, mask2)
                        .Set(kClassPortInfo.resp_time_value, kAboutOneSecond)
                        .Set(kClassPortInfo.redirect_qp, kGsiQpn)
                        .Set(kClassPortInfo.redirect_q_key, kGsiQKey)
                        .Set(kClassPortInfo.trap_q_key, kGsiQKey));
}

}  // namespace weft::sm::sa
