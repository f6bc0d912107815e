// Finds the flows that pass a port or follow a route, so that its change costs the rest nothing.
#pragma once

#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "fabric/data/data_path.h"

namespace weft::fabric {

class FlowIndex {
 public:
  using Id = uint64_t;

  // A flow is removed with the arguments that it was added with.
  void Add(Id id, Lid destination, const DataPath& path);
  void Remove(Id id, Lid destination, const DataPath& path);

  // Those that leave by `port`, or that it sends to itself.
  std::vector<Id> Leaving(PortRef port) const;
  // Those that the switch forwards to a LID from `first` to `last`.
  std::vector<Id> RoutedBy(NodeId node, Lid first, Lid last) const;

 private:
  absl::btree_set<std::pair<PortRef, Id>> by_exit_;
  absl::btree_set<std::tuple<NodeId, Lid, Id>> by_route_;
};

}  // namespace weft::fabric
