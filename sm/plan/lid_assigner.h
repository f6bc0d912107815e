// Chooses each end port's LIDs, and remembers them so that a port that comes back gets them again.
#pragma once

#include <cstddef>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "mad/ids.h"
#include "sm/smp/sweep_context.h"

namespace weft::sm {

class LidAssigner {
 public:
  // Gives every known end port its LIDs in the picture, and sends nothing: a switch one, and any
  // other 2^LMC, aligned. In order of preference: those that it was given before; those that it
  // holds, if they are valid and free; some that nobody has had; those of ports that are absent.
  // RESOURCE_EXHAUSTED if there are too few.
  absl::Status Assign(const SweepContext& context);

 private:
  Guid OwnerOf(size_t lid) const { return lid < owners_.size() ? owners_[lid] : Guid(0); }
  void Remember(const Port& port);
  void Release(Guid guid);

  // Inverses of each other, so neither outgrows the LID space.
  std::vector<Guid> owners_;             // By LID.
  absl::flat_hash_map<Guid, Lid> lids_;  // The first of each port.
};

}  // namespace weft::sm
