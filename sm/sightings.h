// What discovery saw through each port, and the links that follow from it.
#pragma once

#include <optional>
#include <vector>

#include "sm/fault_log.h"
#include "sm/subnet.h"

namespace weft::sm {

class Sightings {
 public:
  // An SMP that left through `from` came in at `to`.
  void Add(PortRef from, PortRef to);

  // Links the ports that are both known to be up, unless the far end saw something else.
  void MakeLinks(Subnet& subnet, FaultLog& faults) const;

 private:
  std::optional<PortRef> SeenFrom(PortRef from) const;
  void MakeLink(PortRef from, PortRef to, Subnet& subnet, FaultLog& faults) const;

  std::vector<std::vector<std::optional<PortRef>>> seen_;  // By node, then by port.
};

}  // namespace weft::sm
