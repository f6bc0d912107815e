// Vendors' attributes that stock tools ask for. Offsets count from the start of the attribute.
#pragma once

#include <cstdint>

#include "mad/wire/field.h"
#include "mad/wire/mad.h"

namespace weft::mad {

// The bit of the speeds below for FDR10, which PortInfo shows as QDR.
inline constexpr uint8_t kMlnxFdr10 = 1;

// The modifier is the port's number.
struct MlnxExtendedPortInfo : Wire<MlnxExtendedPortInfo, 64> {
  static constexpr AttributeId kId = UMAD_SM_ATTR_MLNX_EXT_PORT_INFO;
};
struct MlnxExtendedPortInfoFields {
  template <typename T>
  using F = Field<MlnxExtendedPortInfo, T>;
  F<uint8_t> link_speed_supported{"link_speed_supported", Byte(7), Bits(8)};
  F<uint8_t> link_speed_enabled{"link_speed_enabled", Byte(11), Bits(8)};
  F<uint8_t> link_speed_active{"link_speed_active", Byte(15), Bits(8)};
};
inline constexpr MlnxExtendedPortInfoFields kMlnxExtendedPortInfo;

}  // namespace weft::mad
