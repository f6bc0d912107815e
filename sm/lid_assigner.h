// Chooses each end port's LID, and remembers it so that a port that comes back gets it again.
#pragma once

#include <cstddef>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "mad/ids.h"
#include "sm/fault_log.h"
#include "sm/subnet.h"

namespace weft::sm {

class LidAssigner {
 public:
  // Gives every known end port a LID in `subnet`, and sends nothing. In order of preference: the
  // one that it was given before; the one that it holds, if that is valid and free; one that nobody
  // has had; that of a port that is absent. RESOURCE_EXHAUSTED if there are more ports than LIDs.
  absl::Status Assign(Subnet& subnet, FaultLog& faults);

 private:
  Guid OwnerOf(size_t lid) const { return lid < owners_.size() ? owners_[lid] : Guid(0); }
  void Give(Subnet& subnet, PortRef ref, Lid lid);

  // Inverses of each other, so neither outgrows the LID space.
  std::vector<Guid> owners_;  // By LID.
  absl::flat_hash_map<Guid, Lid> lids_;
};

}  // namespace weft::sm
