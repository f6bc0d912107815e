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
};

// A group's tree is cut from a spanning tree that depends on the cables and the MLID alone. So a
// join only adds ports and a leave only takes some away, and neither disturbs the other members.
class MulticastTrees {
 public:
  // `subnet` must outlive this, and keep its nodes and links.
  explicit MulticastTrees(const Subnet& subnet);

  // The switch ports that lead from some member to another that receives, and those of the members
  // that receive. A member that is not in the picture is left out.
  std::vector<PortRef> ExitsOf(const GroupMembers& group);

 private:
  // By node: the port that leads to its parent. Nothing for a root.
  using Parents = std::vector<std::optional<PortNumber>>;

  bool Forwards(NodeIndex index) const;
  // Searches breadth first from `roots` through the switches that are not `reached` yet. Returns
  // those that it reached last.
  std::vector<NodeIndex> Spread(std::vector<NodeIndex> roots, std::vector<bool>& reached,
                                Parents& parents) const;
  const Parents& SpanningTreeFor(Lid mlid);

  const Subnet& subnet_;
  std::vector<NodeIndex> switches_;  // Those that forward multicast.
  std::vector<NodeIndex> roots_;     // The farthest from any host: the top of a fat tree.
  std::map<NodeIndex, Parents> trees_by_root_;
};

}  // namespace weft::sm
