// All that a rule in this folder may read besides the run's events. None of it is an SM's or a CM's
// own picture, so such a rule judges other people's software as it judges ours.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/match.h"
#include "fabric/checks/route_check.h"
#include "scenarios/invariants/excuses.h"
#include "scenarios/invariants/outside/sm_directory.h"
#include "scenarios/world/world.h"

namespace weft::scenarios {

struct Evidence {
  const fabric::Fabric& fabric() const { return world.fabric(); }
  std::string NameOf(fabric::PortRef port) const { return world.names().PortName(port); }

  const World& world;
  const SmDirectory& sms;
  const Excuses& excuses;

  // The last result of CheckPart on one lane. Most runs ask again about a fabric that is unchanged.
  struct CheckedRoutes {
    uint64_t revision = 0;
    std::vector<fabric::PortRef> end_ports;
    std::vector<fabric::PortRef> cabled_ports;
    fabric::RouteReport report;
  };
  mutable std::optional<CheckedRoutes> checked_routes;
};

// Such a line can change a device in ways that no link shows.
inline bool IsDeviceLine(const mad::StatementRun& line) {
  return absl::StartsWithIgnoreCase(line.text, "device");
}

}  // namespace weft::scenarios
