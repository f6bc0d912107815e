// A Set that had to be repeated may not be lost but only late, and arrive after a newer one for the
// same forwarding block. This finds the blocks to which that can have happened.
#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "mad/env.h"
#include "mad/wire/smp_attributes.h"

namespace weft::sm {

// Far more than a packet may live in a fabric, since a stalled SMA or host can hold one too.
inline constexpr Duration kLongestLateness = std::chrono::minutes(2);

class LateWrites {
 public:
  using Block = std::pair<Guid, uint32_t>;  // A switch, and a block's number.

  // `env` must outlive it. An SMP that is answered within `timeout` was sent only once.
  LateWrites(mad::Env& env, Duration timeout) : env_(env), timeout_(timeout) {}

  Time now() const { return env_.Now(); }
  // A Set that was first sent at `sent` has ended, answered or not.
  void Note(const Block& block, const mad::LinearForwardingTable& content, Time sent);

  // Whether an older Set may yet overwrite a newer one, or has done so.
  bool has_doubts() const;
  // Forgets the Sets that can no longer be under way. Returns the blocks to write once more.
  std::vector<Block> TakeDoubts();

 private:
  struct Straggler {
    mad::LinearForwardingTable content;
    Time given_up;
    bool is_outdated = false;
  };

  mad::Env& env_;
  const Duration timeout_;
  std::map<Block, Straggler> stragglers_;
};

}  // namespace weft::sm
