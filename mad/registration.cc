#include "mad/registration.h"

#include <algorithm>

namespace weft::mad {
namespace {

constexpr MadField<uint32_t> kVendorOui{"vendor.oui", Byte(37), Bits(24)};

bool HoldsMethod(const Registration& registration, MgmtClass mgmt_class, uint8_t version,
                 uint32_t oui, Method method) {
  return registration.mgmt_class == mgmt_class && registration.class_version == version &&
         (!HasOui(mgmt_class) || registration.oui == oui) &&
         std::ranges::find(registration.methods, method) != registration.methods.end();
}

}  // namespace

absl::Status CheckRegistration(const Registration& registration) {
  if (HasOui(registration.mgmt_class) && registration.oui == 0) {
    return absl::InvalidArgumentError("this vendor class needs an OUI");
  }
  for (const Method method : registration.methods) {
    if ((static_cast<uint8_t>(method) & UMAD_METHOD_RESP_MASK) != 0) {
      return absl::InvalidArgumentError("a response's method cannot be registered");
    }
  }
  return absl::OkStatus();
}

bool Overlap(const Registration& a, const Registration& b) {
  return std::ranges::any_of(b.methods, [&](Method method) {
    return HoldsMethod(a, b.mgmt_class, b.class_version, b.oui, method);
  });
}

bool Claims(const Registration& registration, const Mad& request) {
  return HoldsMethod(registration, request.mgmt_class(), request.Get(kHeader.class_version),
                     request.Get(kVendorOui), request.method());
}

}  // namespace weft::mad
