#include "scenarios/runner/trace_header.h"

namespace weft::scenarios {

traces::TraceHeader HeaderOf(const fabric::Topology& topology, uint64_t seed) {
  traces::TraceHeader header{.seed = seed, .node_names = fabric::NodeNames(topology).all()};
  for (uint32_t index = 0; index < topology.nodes().size(); ++index) {
    const fabric::NodeSpec& node = topology.node(NodeId(index));
    if (node.is_switch()) header.switches.emplace_back(index);
    for (int number = 1; number <= node.port_count(); ++number) {
      const fabric::PortRef port{NodeId(index), static_cast<PortNumber>(number)};
      const std::optional<fabric::PortRef>& peer = topology.port(port).peer;
      if (peer && port <= *peer)
        header.cables.push_back({port.node, port.port, peer->node, peer->port});
    }
  }
  return header;
}

}  // namespace weft::scenarios
