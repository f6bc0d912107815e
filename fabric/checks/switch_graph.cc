#include "fabric/checks/switch_graph.h"

namespace weft::fabric {

SwitchGraph::SwitchGraph(const Topology& topology)
    : indices_(topology.nodes().size(), kNotASwitch) {
  for (uint32_t index = 0; index < indices_.size(); ++index) {
    if (!topology.nodes()[index].is_switch()) continue;
    indices_[index] = nodes_.size();
    nodes_.emplace_back(index);
  }
  for (const NodeId id : nodes_) {
    first_channels_.push_back(senders_.size());
    for (PortNumber port = 0; port <= topology.node(id).port_count(); ++port) {
      const std::optional<PortRef>& peer = topology.port({id, port}).peer;
      senders_.push_back({id, port});
      receivers_.push_back(peer ? IndexOf(peer->node) : kNotASwitch);
      arrival_ports_.push_back(peer ? peer->port : 0);
    }
  }
  first_channels_.push_back(senders_.size());
}

}  // namespace weft::fabric
