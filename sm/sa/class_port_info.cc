#include "sm/sa/class_port_info.h"

#include "mad/wire/common_attributes.h"

namespace weft::sm::sa {

Answer GetClassPortInfo() {
  using mad::kClassPortInfo;
  constexpr uint8_t kAboutOneSecond = 18;
  // Clients also read bit 12 of the second mask, which rdma-core 44 has no name for.
  constexpr uint32_t kIsSendOnlyFullMemberSupported = 1U << 12;
  return Answer::Of(
      mad::ClassPortInfo()
          .Set(kClassPortInfo.base_version, UMAD_BASE_VERSION)
          .Set(kClassPortInfo.class_version, UMAD_SA_CLASS_VERSION)
          .Set(kClassPortInfo.capability_mask, UMAD_SA_CAP_MASK_IS_UD_MCAST_SUP |
                                                   UMAD_SA_CAP_MASK_IS_MULTIPATH_SUP |
                                                   UMAD_SA_CAP_MASK_IS_PORTINFO_CAP_MASK_MATCH_SUP)
          .Set(kClassPortInfo.capability_mask2,
               UMAD_SA_CAP_MASK2_IS_MCAST_TOP_SUP | UMAD_SA_CAP_MASK2_IS_FULL_PORTINFO_REC_SUP |
                   UMAD_SA_CAP_MASK2_IS_EXT_SPEEDS_SUP |
                   UMAD_SA_CAP_MASK2_IS_PORT_INFO_CAPMASK2_MATCH_SUP |
                   kIsSendOnlyFullMemberSupported)
          .Set(kClassPortInfo.resp_time_value, kAboutOneSecond)
          .Set(kClassPortInfo.redirect_qp, kGsiQpn)
          .Set(kClassPortInfo.redirect_q_key, kGsiQKey)
          .Set(kClassPortInfo.trap_q_key, kGsiQKey));
}

}  // namespace weft::sm::sa
