// Remembers which partition each index of an adapter's P_Key table last stood for. A QP names its
// partition by that index, so the QP of a tenant who has lost its key must not find another there.
#pragma once

#include <cstddef>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "mad/ids.h"

namespace weft::sm {

class PKeyHistory {
 public:
  // The table, less its trailing zeros, with which a port that holds `held` has `wanted`. A key
  // stays at its index, or returns to the one that it had. A new key takes an index that no key has
  // had, as long as there is one. Where `capacity` is too small, new keys are left out first.
  std::vector<PKey> LayOut(Guid port, absl::Span<const PKey> held, std::vector<PKey> wanted,
                           size_t capacity);

  // For a port that has been reset, and so has no QPs.
  void Forget(Guid port) { removed_.erase(port); }

 private:
  // By index, the keys that were taken away. Only ports that have lost one are listed.
  absl::flat_hash_map<Guid, std::vector<PKey>> removed_;
};

}  // namespace weft::sm
