// Puts the checks' findings into words. Sound tables cost it nothing.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fabric/topology/forwarding_tables.h"
#include "fabric/topology/topology.h"

namespace weft::fabric {

class RouteExplainer {
 public:
  // All must outlive it.
  RouteExplainer(const Topology& topology, const ForwardingTables& tables,
                 const std::set<PortRef>& inactive_ports)
      : topology_(topology), tables_(tables), inactive_ports_(inactive_ports) {}

  // Where and why a packet ends. It must be one that does not arrive.
  std::string Loss(PortRef source, PortRef destination, Lid lid);
  // "a:2 > b:1 > a:2".
  std::string Cycle(const std::vector<PortRef>& ports);
  std::string Name(PortRef port);

 private:
  std::string WhereItEnds(PortRef source, Lid lid);
  const NodeNames& names();

  const Topology& topology_;
  const ForwardingTables& tables_;
  const std::set<PortRef>& inactive_ports_;
  std::optional<NodeNames> names_;
};

}  // namespace weft::fabric
