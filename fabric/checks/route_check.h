// Judges forwarding tables by where they take packets. It shares no code with the routing engines.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fabric/topology/forwarding_tables.h"
#include "fabric/topology/topology.h"

namespace weft::fabric {

// How many findings of each kind a report spells out.
inline constexpr size_t kMaxFindings = 5;

// The virtual lane, below 16, of a route.
using LaneOfRoute = std::function<uint8_t(PortRef source, Lid destination)>;

// By MLID and then by switch: the ports that get a copy of each packet.
using MulticastTables = std::map<Lid, std::map<NodeId, std::vector<PortNumber>>>;

struct RouteCheckOptions {
  // The sources and destinations to judge, each once: adapters' ports and switches' port 0. By
  // default, Topology::EndPorts(). Packets may cross switches that are not listed.
  std::optional<std::vector<PortRef>> end_ports;
  // Whether routes to and from switches' own ports, which carry next to no data, count towards
  // credit loops.
  bool management_routes_hold_credits = false;
  // Whether one switch's own port must reach another's.
  bool needs_routes_between_switches = true;
  // By default all routes share lane 0.
  LaneOfRoute lane_of;
  // These trees hold credits too, in the switches that `end_ports` lists.
  MulticastTables multicast;
  // The virtual lane, below 16, of each group. One that is not listed is on lane 0.
  std::map<Lid, uint8_t> group_lanes;
  // The ports whose cables the topology lacks only because they are not Active. Findings say so.
  std::set<PortRef> inactive_ports;
  bool wants_details = false;
};

// Where the findings are, for a picture.
struct RouteDetails {
  std::map<PortRef, uint64_t> loads;      // The routes that leave each port for another switch.
  std::set<PortRef> looping_ports;        // Those of the loops that are spelt out.
  std::map<PortRef, uint64_t> missed_by;  // For each host: how many others cannot reach it, if any.
};

// Of ordered pairs of end ports. A pair is reachable if both have LIDs, and every LID of the
// destination's LMC range leads from the source to that very port.
struct Reachability {
  uint64_t pairs = 0;
  uint64_t unreachable_pairs = 0;
  // "host0:1 cannot reach host5:1 (LID 9): spine0 has no route for it".
  std::vector<std::string> examples;
};

// Every string is one line, and safe to print.
struct RouteReport {
  bool all_reachable() const {
    return host_pairs.unreachable_pairs == 0 && switch_pairs.unreachable_pairs == 0;
  }
  bool is_sound() const {
    return all_reachable() && duplicate_lids.empty() && forwarding_loops.empty() &&
           credit_loops.empty();
  }

  Reachability host_pairs;    // Routers count as hosts.
  Reachability switch_pairs;  // Those with a switch's own port at either end.
  // "host1:1 and host2:1 both hold LID 9".
  std::vector<std::string> duplicate_lids;
  // Circles that a multicast tree has, or that a judged source's packets enter: "LID 9 (host5:1)
  // circles: a:2 > b:1 > a:2".
  std::vector<std::string> forwarding_loops;

  // One cycle of output ports for each lane that has any: "lane 0: a:2 > b:2 > c:2 > a:2". If the
  // unicast routes alone close none, it ends in the groups that do: " (with MLID 0xc000)".
  std::vector<std::string> credit_loops;

  // The rest is of delivered routes between hosts.

  // The most routes to base LIDs that leave one port for another switch, and that port.
  uint64_t max_link_load = 0;
  std::optional<PortRef> busiest_port;
  // Over all the directed links between switches, those that are idle too.
  uint64_t min_link_load = 0;
  uint64_t mean_link_load = 0;
  // Cables on the longest route, those of both hosts included.
  int max_hops = 0;

  std::optional<RouteDetails> details;  // If the options want them.
};

// `topology` holds the present LIDs, and only the cables that carry packets. Takes time in
// proportion to LIDs x switches; `lane_of` adds a call for each pair of hosts.
RouteReport CheckRoutes(const Topology& topology, const ForwardingTables& tables,
                        const RouteCheckOptions& options = {});

// CheckRoutes for tables that go on changing, while the topology does not.
class RouteMonitor {
 public:
  // `tables` must outlive it.
  RouteMonitor(Topology topology, const ForwardingTables& tables, RouteCheckOptions options);
  ~RouteMonitor();

  // Follows the routes to that block's LIDs as they now are, and adds what it finds to the report.
  // The old routes still count towards credit loops, and the report's figures lose their meaning.
  void AddBlock(uint32_t block);
  const RouteReport& report() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weft::fabric
