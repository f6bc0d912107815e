#include "fabric/data/flow_index.h"

namespace weft::fabric {

void FlowIndex::Add(Id id, Lid destination, const DataPath& path) {
  if (path.cables.empty()) by_exit_.emplace(path.end, id);
  for (const DataPath::Cable& cable : path.cables) {
    by_exit_.emplace(cable.out, id);
    if (cable.in != path.end) by_route_.emplace(cable.in.node, destination, id);
  }
}

void FlowIndex::Remove(Id id, Lid destination, const DataPath& path) {
  if (path.cables.empty()) by_exit_.erase({path.end, id});
  for (const DataPath::Cable& cable : path.cables) {
    by_exit_.erase({cable.out, id});
    if (cable.in != path.end) by_route_.erase({cable.in.node, destination, id});
  }
}

std::vector<FlowIndex::Id> FlowIndex::Leaving(PortRef port) const {
  std::vector<Id> ids;
  for (auto entry = by_exit_.lower_bound({port, 0});
       entry != by_exit_.end() && entry->first == port; ++entry) {
    ids.push_back(entry->second);
  }
  return ids;
}

std::vector<FlowIndex::Id> FlowIndex::RoutedBy(NodeId node, Lid first, Lid last) const {
  std::vector<Id> ids;
  const auto end = by_route_.upper_bound({node, last, UINT64_MAX});
  for (auto entry = by_route_.lower_bound({node, first, 0}); entry != end; ++entry) {
    ids.push_back(std::get<Id>(*entry));
  }
  return ids;
}

}  // namespace weft::fabric
