// The unicast forwarding tables of a whole fabric. Running switches keep theirs here, so the checks
// and dumps read the very bytes that packets follow.
#pragma once

#include <cstddef>
#include <vector>

#include "mad/ids.h"
#include "mad/wire/smp_attributes.h"

namespace weft::fabric {

using mad::kNoRoute;

class ForwardingTables {
 public:
  // Every table starts empty, and those of adapters stay so.
  explicit ForwardingTables(size_t node_count) : tables_(node_count) {}

  // Output ports by LID, of any length. Grow it with kNoRoute.
  std::vector<PortNumber>& operator[](NodeId node) { return tables_[node.value()].ports; }
  const std::vector<PortNumber>& operator[](NodeId node) const {
    return tables_[node.value()].ports;
  }

  // SwitchInfo's LinearFDBTop: entries above it are kept, but route nothing. No limit until set.
  Lid top(NodeId node) const { return tables_[node.value()].top; }
  void SetTop(NodeId node, Lid top) { tables_[node.value()].top = top; }

  // May be kNoRoute, or a port that the switch does not have.
  PortNumber OutputPort(NodeId node, Lid lid) const {
    const Table& table = tables_[node.value()];
    return lid <= table.top && lid.value() < table.ports.size() ? table.ports[lid.value()]
                                                                : kNoRoute;
  }

 private:
  struct Table {
    std::vector<PortNumber> ports;
    Lid top = kLastUnicastLid;
  };

  std::vector<Table> tables_;
};

}  // namespace weft::fabric
