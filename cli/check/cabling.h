// What `weft check` says of the cables alone, whatever the tables.
#pragma once

#include <string>
#include <vector>

#include "cli/json.h"
#include "fabric/checks/port_check.h"

namespace weft::cli {

struct CablingFindings {
  struct SinglePoint {
    std::vector<std::string> lost;  // A switch, or both ends of a cable.
    uint64_t hosts = 0;
  };

  std::vector<fabric::SlowLink> slow_links;
  std::vector<SinglePoint> single_points;
};

CablingFindings JudgeCabling(const fabric::Topology& topology);

Json CablingAsJson(const CablingFindings& findings);
void PrintCabling(const CablingFindings& findings);

}  // namespace weft::cli
