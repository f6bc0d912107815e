#include "sm/smp/port_job.h"

namespace weft::sm {

std::vector<PortRef> SelectPorts(const Subnet& subnet, absl::FunctionRef<bool(PortRef)> wanted) {
  std::vector<PortRef> ports;
  for (const bool switches : {true, false}) {
    for (NodeIndex index = 0; index < subnet.nodes().size(); ++index) {
      const Node& node = subnet.node(index);
      if (node.is_switch() != switches) continue;
      for (PortNumber port = 0; port <= node.port_count(); ++port) {
        if (node.ports[port].known && wanted({index, port})) ports.push_back({index, port});
      }
    }
  }
  return ports;
}

std::vector<PortRef> SelectPorts(const Subnet& subnet, PortStage stage) {
  const mad::PortState state =
      stage == PortStage::kActive ? mad::PortState::kActive : mad::PortState::kArmed;
  return SelectPorts(subnet, [&](PortRef ref) {
    const Port& port = subnet.port(ref);
    return ref.port == 0 ? stage == PortStage::kActive : port.peer && port.state() == state;
  });
}

}  // namespace weft::sm
