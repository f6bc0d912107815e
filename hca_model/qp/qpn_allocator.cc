#include "hca_model/qp/qpn_allocator.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "mad/support/check.h"

namespace weft::hca_model {

absl::StatusOr<Qpn> QpnAllocator::Allocate() {
  uint32_t number = 0;
  if (reuse_ == QpnReuse::kImmediate) {
    while (live_.contains(Qpn(first_free_))) ++first_free_;
    number = first_free_;
  } else {
    while (claimed_ahead_.erase(Qpn(first_unused_)) != 0) ++first_unused_;
    number = first_unused_;
  }
  if (number > kLastQpn.value()) return absl::ResourceExhaustedError("no QPN is left");
  first_unused_ = std::max(first_unused_, number + 1);
  live_.insert(Qpn(number));
  return Qpn(number);
}

absl::StatusOr<Qpn> QpnAllocator::Claim(Qpn number) {
  if (number > kLastQpn) {
    return absl::InvalidArgumentError(
        absl::StrFormat("QPN %#x is wider than 24 bits", number.value()));
  }
  if (number <= kGsiQpn || !live_.insert(number).second) {
    return absl::AlreadyExistsError(absl::StrFormat("QPN %#x is in use", number.value()));
  }
  if (number.value() >= first_unused_) claimed_ahead_.insert(number);
  return number;
}

void QpnAllocator::Free(Qpn number) {
  WEFT_CHECK(live_.erase(number) == 1, "a freed QPN was allocated");
  if (number >= kFirstQpn) first_free_ = std::min(first_free_, number.value());
}

}  // namespace weft::hca_model
