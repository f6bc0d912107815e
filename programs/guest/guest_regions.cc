#include "programs/guest/guest_regions.h"

#include <utility>

#include "mad/support/status_macros.h"

namespace weft::programs {

GuestRegions::~GuestRegions() {
  for (const uint32_t key : held_) keys_.Free(key).IgnoreError();
}

absl::StatusOr<uint32_t> GuestRegions::Register(const weft_region& region,
                                                std::vector<uint32_t> pages) {
  WEFT_ASSIGN_OR_RETURN(const uint32_t key, NewKey(region, std::move(pages)));
  held_.insert(key);
  return key;
}

absl::StatusOr<uint32_t> GuestRegions::NewKey(const weft_region& region,
                                              std::vector<uint32_t> pages) {
  const hca_model::ProtectionDomain domain = Domain(region.domain);
  switch (region.kind) {
    case WEFT_ALL_MEMORY:
      return keys_.Register({domain, memory_, 0, region.iova, memory_->size(), region.access});
    case WEFT_PAGES:
      return keys_.Register({domain, std::make_shared<GuestPages>(memory_, std::move(pages)),
                             region.offset, region.iova, region.length, region.access});
    case WEFT_FAST:
      return keys_.AllocateFastRegion(domain);
    default:
      return absl::InvalidArgumentError("no such kind of region");
  }
}

absl::Status GuestRegions::Deregister(uint32_t key) {
  return held_.erase(key) != 0 ? keys_.Free(key) : absl::InvalidArgumentError("no such key");
}

hca_model::WindowBinding GuestRegions::BindingOf(uint32_t key, const weft_region& region,
                                                 std::vector<uint32_t> pages) const {
  return {.window_key = key,
          .new_key = key,
          .address = region.iova,
          .length = region.length,
          .access = region.access,
          .pages = std::make_shared<GuestPages>(memory_, std::move(pages)),
          .offset = region.offset};
}

}  // namespace weft::programs
