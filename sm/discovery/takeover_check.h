// Asks, before an SM becomes master, whether it would erase what another SM has set up: partitions,
// a subnet prefix or an LMC that the subnet holds and our options do not name.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sm/plan/partition_map.h"
#include "sm/smp/smp_window.h"
#include "sm/smp/sweep_context.h"

namespace weft::sm {

struct TakeoverReport {
  // What differs, and last how to go on. Unless this is empty, the SM must send no Set. It is
  // always empty with Options::reconfigure.
  std::vector<std::string> objections;
  // In a dry run, the changes to P_Key tables that a takeover would make.
  std::vector<std::string> changes;
};

// A job that sends only Gets, and replaces `report` when it finishes. The context's picture must be
// freshly discovered. A table that cannot be read is a fault in the context's log, and also an
// objection. `partitions` and `report` must outlive the job.
std::unique_ptr<Job> MakeTakeoverCheck(const SweepContext& context, const PartitionMap& partitions,
                                       TakeoverReport& report);

}  // namespace weft::sm
