#include "fabric/data/data_path.h"

#include "fabric/hop.h"

namespace weft::fabric {

DataPath TraceData(const Devices& devices, PortRef from, Lid destination, PKey p_key, uint8_t sl) {
  DataPath path{.end = from};
  const Port& source = devices.port(from);
  if (source.Holds(destination) && source.state() == mad::PortState::kActive) return path;

  const RoutingHeader header{destination, p_key};
  Hop hop = HopThrough(source, from.port, header);
  while (hop.action == Hop::Action::kLeave) {
    const PortRef exit{path.end.node, hop.port};
    const Port& port = devices.port(exit);
    const std::optional<uint8_t> vl = port.VlOf(path.end.port, sl);
    if (!vl) {
      hop = Hop::Lose(path.end.port, "its SL maps to no data VL", port.changed_by,
                      path.cables.empty() ? Counter::kXmitDiscards : Counter::kVlMappingErrors);
      break;
    }
    path.end = *port.peer;
    path.cables.push_back({exit, path.end, port.link_epoch, *vl, port.arbitrates()});
    hop = IsMulticast(destination) ? RefusalAtEntry(devices.port(path.end), path.end.port, header)
                                         .value_or(Hop{Hop::Action::kDeliver, path.end.port})
                                   : NextHop(devices, path.end, header, path.cables.size() - 1);
  }
  if (hop.action == Hop::Action::kDeliver && hop.port == 0) {
    hop = Hop::Lose(path.end.port, "a switch has no such QP",
                    devices.RouteChangedBy(path.end.node, destination));
  }
  path.end.port = hop.port;
  path.loss = hop.reason;
  path.loss_counter = hop.counter;
  path.condition = hop.condition;
  return path;
}

}  // namespace weft::fabric
