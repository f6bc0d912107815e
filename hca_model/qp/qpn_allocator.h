// Hands out an adapter's QP numbers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "mad/ids.h"

namespace weft::hca_model {

inline constexpr Qpn kFirstQpn{0x40};
inline constexpr Qpn kLastQpn{0xff'ffff};

enum class QpnReuse : uint8_t {
  kNever,      // Numbers count up, past any that a caller has chosen before.
  kImmediate,  // The lowest number that no live QP has.
};

class QpnAllocator {
 public:
  void set_reuse(QpnReuse reuse) { reuse_ = reuse; }

  // RESOURCE_EXHAUSTED after the last number.
  absl::StatusOr<Qpn> Allocate();
  // Takes any number, whatever the policy. ALREADY_EXISTS if it is live, as QP0 and QP1 always are.
  absl::StatusOr<Qpn> Claim(Qpn number);
  void Free(Qpn number);

  size_t live() const { return live_.size(); }

 private:
  QpnReuse reuse_ = QpnReuse::kNever;
  absl::flat_hash_set<Qpn> live_;
  absl::flat_hash_set<Qpn> claimed_ahead_;     // Of `first_unused_`.
  uint32_t first_unused_ = kFirstQpn.value();  // Allocate has given out none from here on.
  uint32_t first_free_ = kFirstQpn.value();    // All from kFirstQpn up to here are live.
};

}  // namespace weft::hca_model
