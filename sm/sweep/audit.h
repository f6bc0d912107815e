// Reads back what a master has written, a share in each timed sweep. A Set that is held up on its
// way, ours or that of an SM that has since died, can undo a newer one at any later time. No trap
// tells of that, and no state of the subnet rules it out, so the audit never ends.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "sm/smp/smp_window.h"
#include "sm/subnet.h"

namespace weft::sm {

class Audit {
 public:
  // A job that reads the next share. What differs is marked in `subnet` as not written, and is
  // described in `change` unless that has a text. The arguments must outlive the job.
  std::unique_ptr<Job> NextShare(SmpWindow& smps, Subnet& subnet, std::string& change);

  // A heavy sweep has written, so the next share is read even in a pause.
  void EndPause() { routes_.pause = keys_.pause = 0; }

  // The progress of one round over the picture.
  struct Round {
    size_t cursor = 0;  // The number of attributes that have been read.
    int pause = 0;      // The number of sweeps before it begins again.
  };

 private:
  // There are two rounds, so that the number of keys does not delay the repair of a route.
  Round routes_;  // Of end ports' addresses, and of unicast and multicast forwarding tables.
  Round keys_;    // Of P_Key tables.
};

}  // namespace weft::sm
