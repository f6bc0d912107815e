// What discovery saw through each port, and the links that follow from it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "sm/smp/fault_log.h"
#include "sm/smp/sweep_context.h"
#include "sm/subnet.h"

namespace weft::sm {

// One port, seen behind two others: a duplicate GUID, or a cable that moved during the sweep.
struct DoubleSighting {
  PortRef port;
  PortRef first_from;
  PortRef second_from;
};

// What one discovery saw that cannot all be true at one time.
struct Contradictions {
  std::vector<DoubleSighting> doubles;
  bool has_link_with_end_down = false;  // An SMP has crossed it all the same.
};

class Sightings {
 public:
  // An SMP that left through `from` came in at `to`.
  void Add(PortRef from, PortRef to);

  // Links the ports that are both known to be up, unless the far end saw something else.
  Contradictions MakeLinks(Subnet& subnet, FaultLog& faults) const;

 private:
  std::optional<PortRef> SeenFrom(PortRef from) const;

  std::vector<std::vector<std::optional<PortRef>>> seen_;  // By node, then by port.
};

// Tells the two causes of a double sighting apart by asking at both places again. Either is a
// fault. `has_changed` is set if a cable has moved or one end of a link was down, and must outlive
// the job.
std::unique_ptr<Job> MakeSecondLook(const SweepContext& context, Contradictions found,
                                    bool& has_changed);

}  // namespace weft::sm
