// What differs between two states of one fabric. Nodes are matched by their GUIDs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fabric/topology/forwarding_tables.h"
#include "fabric/topology/topology.h"

namespace weft::fabric {

// Every string is one line, and safe to print.
struct FabricChanges {
  friend bool operator==(const FabricChanges&, const FabricChanges&) = default;

  std::vector<std::string> nodes_removed;
  std::vector<std::string> nodes_added;
  std::vector<std::string> cables_removed;  // "a:7 to b:7".
  std::vector<std::string> cables_added;
  std::vector<std::string> rates_changed;  // "a:7 to b:7: 4xEDR, now 1xSDR".
  std::vector<std::string> lids_changed;   // "host0:1: 4, now 9". Only of ports with a LID in both.
};

// The lower end of each cable.
std::vector<PortRef> EachCableEnd(const Topology& topology);

FabricChanges CompareFabrics(const Topology& before, const Topology& after);

// The ordered pairs of hosts' ports whose route to the base LID arrives in both states, but by
// other cables.
struct Rerouting {
  struct Host {
    std::string port;
    uint64_t pairs = 0;  // Those of which it is either end.
  };

  uint64_t pairs = 0;
  std::vector<Host> most_affected;  // At most kMaxFindings, with the most pairs first.
};

// `names` are those of `after`.
Rerouting FindRerouting(const Topology& before, const ForwardingTables& tables_before,
                        const Topology& after, const ForwardingTables& tables_after,
                        const NodeNames& names);

}  // namespace weft::fabric
