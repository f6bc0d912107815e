// Multicast routing: for each group, a tree of switches that joins its members.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "mad/ids.h"
#include "sm/subnet.h"

namespace weft::sm {

// What routing needs to know of a group.
struct GroupMembers {
  struct Member {
    Guid port;
    bool receives = true;  // Otherwise it only sends.
  };

  Lid mlid;
  std::vector<Member> members;
  uint8_t sl = 0;
};

// A group's tree is cut from a spanning tree that depends on the switches' uplinks, the MLID and
// the SL alone. So a join only adds ports and a leave only takes some away, and neither disturbs
// the other members.
//
// In a spanning tree each switch takes one of its uplinks, which the routing engine chose so that
// multicast and unicast together close no credit loop. The MLID picks a hub, and each switch takes
// the uplink that brings it nearest to the hub. That spreads the groups over a fat tree's top
// switches.
class MulticastTrees {
 public:
  // `subnet` must be routed, must outlive this, and must keep its nodes and links.
  explicit MulticastTrees(const Subnet& subnet) : subnet_(subnet) {}

  // The switch ports that lead from some member to another that receives, and those of the members
  // that receive. A member that is not in the picture is left out.
  std::vector<PortRef> ExitsOf(const GroupMembers& group);

 private:
  // By node: the port that leads to its parent. Nothing for a root.
  using Parents = std::vector<std::optional<PortNumber>>;

  struct Uplink {
    PortNumber port = 0;
    NodeIndex parent = 0;
    uint64_t cost = 0;  // In inverse proportion to its rate.
  };

  // The switches that forward multicast, as one lane joins them.
  struct Lane {
    std::vector<std::vector<Uplink>> uplinks;  // By node.
    std::vector<NodeIndex> top_down;           // Each comes after all its possible parents.
    std::vector<NodeIndex> hubs;               // Those that are nobody's possible parent.
    std::map<NodeIndex, Parents> trees_by_hub;
  };

  bool Forwards(NodeIndex index) const;
  Lane MakeLane(uint8_t sl) const;
  Parents MakeSpanningTree(const Lane& lane, NodeIndex hub) const;
  // Null if no switch forwards multicast.
  const Parents* SpanningTreeFor(const GroupMembers& group);

  const Subnet& subnet_;
  std::map<uint8_t, Lane> lanes_by_sl_;
};

}  // namespace weft::sm
