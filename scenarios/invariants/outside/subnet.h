// Whether a subnet is up, judged from the model's true state.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "fabric/checks/route_check.h"
#include "scenarios/invariants/outside/evidence.h"

namespace weft::scenarios {

// A connected part of the fabric: what an SM on one of its ports can manage.
struct Part {
  // The SM's own node does not answer, or is an adapter with no link.
  bool is_void() const {
    return end_ports.empty() || (end_ports[0].port != 0 && cabled_ports.empty());
  }

  std::vector<fabric::PortRef> end_ports;
  std::vector<fabric::PortRef> cabled_ports;  // Both ends of each cable between its nodes.
};

// No SM can manage a muted or `silenced` node, or what lies behind it.
Part PartAround(const fabric::Fabric& fabric, fabric::PortRef origin,
                absl::Span<const NodeId> silenced = {});

bool HasDuplicateGuids(const fabric::Fabric& fabric, const Part& part);

// The ports of `part` that have an SM, and those of them whose SM is master.
std::vector<fabric::PortRef> SmsIn(const Evidence& evidence, const Part& part);
std::vector<fabric::PortRef> MastersIn(const Evidence& evidence, const Part& part);

// Follows every route and multicast tree of `part` through the switches' tables. `lane_of` may be
// null. Otherwise it is also asked for the lane of each MLID.
fabric::RouteReport CheckPart(const Evidence& evidence, const Part& part,
                              fabric::LaneOfRoute lane_of = nullptr);

// The cables that routes may take. CheckPart counts only those that are Active.
enum class Cables : uint8_t { kActive, kUp };

// As CheckPart, for a caller that goes on to follow the writes of tables.
std::unique_ptr<fabric::RouteMonitor> MonitorPart(const Evidence& evidence, const Part& part,
                                                  fabric::LaneOfRoute lane_of, Cables cables);

// Each of these gives the first problem that it finds, or "" if there is none.

// Every cabled port is Active.
std::string PortStateProblem(const Evidence& evidence, const Part& part);
// Every end port has LIDs of its own, and takes a master for its SM.
std::string AddressProblem(const Evidence& evidence, const Part& part);
// All end ports reach each other, and no packet runs in a loop.
std::string RouteProblem(const fabric::RouteReport& routes);
// An SM is master, and the three above hold for all that each master can manage.
std::string WhySubnetIsNotUp(const Evidence& evidence, absl::Span<const NodeId> silenced);

}  // namespace weft::scenarios
