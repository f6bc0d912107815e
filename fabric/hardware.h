// The state of every node, port and link, and the rules by which links rise and fall. Packets are
// Network's business, and SMPs the SMA's.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/strings/string_view.h"
#include "fabric/port.h"
#include "fabric/recorder.h"
#include "fabric/software.h"
#include "fabric/topology/forwarding_tables.h"
#include "fabric/topology/topology.h"
#include "mad/transport.h"

namespace weft::fabric {

struct Node {
  // Whether it has run without a break since it had booted `boots` times.
  bool UpSince(uint32_t boots) const { return powered && boot_count == boots; }

  uint32_t first_port = 0;  // Where its port 0 is among all ports.
  PortNumber port_count = 0;
  bool is_switch = false;
  bool powered = true;
  bool muted = false;
  NodeCapabilities capabilities;
  uint32_t boot_count = 0;
  Software* software = nullptr;
  mad::EventId changed_by;  // Its last change of power or muting.

  uint32_t sma_queued = 0;
  Time sma_free;

  mad::SwitchInfo switch_info;
  std::vector<mad::EventId> blocks_changed_by;  // Of the linear table, since power came.
  std::map<uint32_t, mad::MulticastForwardingTable> multicast_blocks;  // By attribute modifier.
};

// What carries flows, which take time and so must hear of what happens meanwhile.
class FlowWatcher {
 public:
  virtual ~FlowWatcher() = default;

  // Runs in the middle of the change, so it may not act on the fabric.
  virtual void OnPathsMayHaveChanged() = 0;
  virtual void UpdateCounters() = 0;
};

class Hardware {
 public:
  // Told of a switch, one of whose links has risen or fallen since the fabric was built.
  using LinkWatcher = absl::AnyInvocable<void(NodeId)>;

  // `topology` and `recorder` must outlive it.
  Hardware(const Topology& topology, Recorder& recorder, LinkWatcher on_link_change);

  const Topology& topology() const { return topology_; }
  Node& node(NodeId id) { return nodes_[id.value()]; }
  const Node& node(NodeId id) const { return nodes_[id.value()]; }
  Port& port(PortRef ref) { return ports_[node(ref.node).first_port + ref.port]; }
  const Port& port(PortRef ref) const { return ports_[node(ref.node).first_port + ref.port]; }
  ForwardingTables& tables() { return tables_; }
  const ForwardingTables& tables() const { return tables_; }

  bool HasPort(NodeId id, uint32_t number) const {
    return number <= node(id).port_count && (number != 0 || node(id).is_switch);
  }
  // The port whose addresses and keys `ref` goes by.
  PortRef EndPort(PortRef ref) const {
    return node(ref.node).is_switch ? PortRef{ref.node, 0} : ref;
  }
  // The entries of its P_Key table.
  size_t PKeyCapacity(PortRef ref) const {
    const NodeCapabilities& capabilities = node(ref.node).capabilities;
    return EndPort(ref) == ref ? capabilities.p_keys : capabilities.enforced_p_keys;
  }
  // The node that was last given `lid`, even if it has lost it since.
  std::optional<NodeId> LastHolder(Lid lid) const;

  uint64_t revision() const { return revision_; }
  void NoteChange() {
    ++revision_;
    if (flow_watcher_ != nullptr) flow_watcher_->OnPathsMayHaveChanged();
  }
  // Also tells the node's software, if `ref` is an end port.
  void NoteChange(PortRef ref, mad::PortChange change);

  // As NoteChange, and remembers what changed that block of the switch's linear table.
  void NoteBlockChange(NodeId id, size_t block);
  // What left the switch's entry for `lid` as it is.
  mad::EventId RouteChangedBy(NodeId id, Lid lid) const;

  // Null while nothing flows.
  void set_flow_watcher(FlowWatcher* watcher) { flow_watcher_ = watcher; }
  // Must come before port counters are read or cleared.
  void UpdateCounters() {
    if (flow_watcher_ != nullptr) flow_watcher_->UpdateCounters();
  }

  // Each `trigger` is a constant, for the events.
  void SetLid(PortRef ref, Lid lid, uint8_t lmc);
  void SetState(PortRef ref, mad::PortState state, absl::string_view trigger);
  // Drops the link, which then rises again unless something keeps it down.
  void Retrain(PortRef ref, bool disabled, absl::string_view trigger);
  // Gives a port the cable that the topology has for it. Its link must be down.
  void TakeCable(PortRef ref);
  // As in Fabric.
  void SetCapabilities(PortRef ref, const PortCapabilities& capabilities);
  void SetCapabilities(NodeId id, const NodeCapabilities& capabilities);
  // Trains the cable at `ref` at the rate that the topology now has for it.
  void TakeRate(PortRef ref);
  void SetUnplugged(PortRef ref, bool unplugged);
  void PowerOff(NodeId id);
  void PowerOn(NodeId id);
  void SetMuted(NodeId id, bool muted);

 private:
  void Build(NodeId id);
  mad::PortInfo PowerOnInfo(PortRef ref) const;
  void UpdateCapabilityMasks(PortRef end);
  void RetrainIfArmed(PortRef ref);
  void RememberHolder(PortRef ref);
  bool CanTrain(PortRef ref) const;
  void UpdateLink(PortRef ref, absl::string_view trigger);
  void SetLink(PortRef ref, bool up, absl::string_view trigger);
  void UpdateLinks(NodeId id, absl::string_view trigger);

  const Topology& topology_;
  Recorder& recorder_;
  LinkWatcher on_link_change_;
  std::vector<Node> nodes_;
  std::vector<Port> ports_;
  ForwardingTables tables_;
  std::vector<NodeId> last_holders_;  // By LID.
  uint64_t revision_ = 0;
  FlowWatcher* flow_watcher_ = nullptr;
};

}  // namespace weft::fabric
