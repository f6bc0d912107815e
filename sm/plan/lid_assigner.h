// Chooses each end port's LIDs, and remembers them so that a port that comes back gets them again.
// Options::lid_store, if there is one, carries that memory over a restart.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "mad/ids.h"
#include "sm/config/lid_store.h"
#include "sm/smp/sweep_context.h"

namespace weft::sm {

// The LMC that `options` give an end port. A switch has 0, unless they ask for more.
uint8_t LmcOf(const Subnet& subnet, PortRef end_port, const Options& options);

class LidAssigner {
 public:
  // Gives every known end port its 2^LMC aligned LIDs in the picture, and sends nothing. In order
  // of preference, a port gets:
  //   1. those that this master gave it, or that it holds and the store confirms;
  //   2. those that another SM gave it and that it is using, since the store may be older;
  //   3. those in the store;
  //   4. those that it holds;
  //   5. some that nobody has had;
  //   6. those of ports that are absent.
  // RESOURCE_EXHAUSTED if there are too few. Except in a dry run, it saves what has changed.
  absl::Status Assign(const SweepContext& context);

  // Another SM assigns LIDs from now on, so what this one has assigned is no more than a hint.
  void OnStandby() { *this = LidAssigner(); }

 private:
  struct Memory {
    Lid first;
    bool is_only_stored = false;  // This master has not yet given it to the port.
  };

  void Load(const SweepContext& context);
  void Save(const SweepContext& context);

  // Its `first` is 0 if there is none.
  Memory MemoryOf(Guid guid) const;
  Guid OwnerOf(size_t lid) const { return lid < owners_.size() ? owners_[lid] : Guid(0); }
  void Remember(Guid guid, Memory memory, size_t count);
  void Release(Guid guid);

  // These are inverses of each other, so neither outgrows the LID space.
  std::vector<Guid> owners_;  // By LID.
  absl::flat_hash_map<Guid, Memory> memories_;

  bool is_loaded_ = false;
  std::vector<LidRange> saved_;
};

}  // namespace weft::sm
