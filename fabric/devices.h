// The state of every node, port and link, and the rules by which links rise and fall. Packets are
// Network's business, and SMPs the SMA's.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/strings/string_view.h"
#include "fabric/port.h"
#include "fabric/recorder.h"
#include "fabric/route_change.h"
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

  // These two run in the middle of the change, so they may not act on the fabric.
  virtual void OnPortChanged(PortRef port) = 0;
  virtual void OnRoutesChanged(NodeId node, Lid first, Lid last) = 0;
  // Brings the port's counters up to this moment.
  virtual void UpdateCounters(PortRef port) = 0;
};

class Devices {
 public:
  // Is told of each trap that a port raises about its link. For trap 128 that is a switch's port 0.
  using TrapWatcher = absl::AnyInvocable<void(PortRef, uint16_t trap)>;

  // `topology` and `recorder` must outlive it. It keeps the rates in `topology` as the links train.
  Devices(Topology& topology, Recorder& recorder, TrapWatcher on_trap);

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
  // The flows do not hear of it, so what may move one needs one of the other calls too.
  void NoteChange() { Revise(RouteChange()); }
  // For a change of a port's VLs or their arbitration, which concerns only the flows.
  void NoteLaneChange(PortRef ref) {
    if (flow_watcher_ != nullptr) flow_watcher_->OnPortChanged(ref);
  }
  // Also tells the node's software, if `ref` is an end port.
  void NoteChange(PortRef ref, mad::PortChange change);

  // These two change a switch's linear table.
  void SetLinearTop(NodeId id, Lid top);
  void SetLinearBlock(NodeId id, uint32_t number, const mad::LinearForwardingTable& block);
  // What left the switch's entry for `lid` as it is.
  mad::EventId RouteChangedBy(NodeId id, Lid lid) const;

  // It may be null.
  void set_route_watcher(RouteChangeWatcher watcher) { route_watcher_ = std::move(watcher); }
  // Null while nothing flows.
  void set_flow_watcher(FlowWatcher* watcher) { flow_watcher_ = watcher; }
  // Must come before port counters are read or cleared.
  void UpdateCounters(PortRef ref) {
    if (flow_watcher_ != nullptr) flow_watcher_->UpdateCounters(ref);
  }

  // Each `trigger` is a constant, for the events.
  void SetLid(PortRef ref, Lid lid, uint8_t lmc);
  void SetState(PortRef ref, mad::PortState state, absl::string_view trigger);
  // Drops the link, which then rises again unless something keeps it down.
  void Retrain(PortRef ref, bool disabled, absl::string_view trigger);
  // Raises or drops the link, if its ends and their settings now call for that.
  void UpdateLink(PortRef ref, absl::string_view trigger);
  // Gives both ends the cable that the topology has at `ref`. The link must not be Armed or Active.
  void TakeCable(PortRef ref, LinkRates rates);
  // Counts packets that reached `ref` with a bad CRC, and raises trap 129 if they are too many.
  void CountCorrupt(PortRef ref, uint64_t packets);
  // As in Fabric.
  void SetCapabilities(PortRef ref, const PortCapabilities& capabilities);
  void SetCapabilities(NodeId id, const NodeCapabilities& capabilities);
  void SetRate(PortRef ref, mad::LinkRate rate);
  void SetCableRate(PortRef ref, mad::LinkRate rate);
  void SetUnplugged(PortRef ref, bool unplugged);
  void PowerOff(NodeId id);
  void PowerOn(NodeId id);
  void SetMuted(NodeId id, bool muted);

 private:
  void Revise(const std::optional<RouteChange>& change);
  void Build(NodeId id);
  mad::PortInfo PowerOnInfo(PortRef ref) const;
  void UpdateCapabilityMasks(PortRef end);
  void RetrainIfArmed(PortRef ref);
  void RememberHolder(PortRef ref);
  bool CanTrain(PortRef ref) const;
  std::optional<mad::LinkRate> NegotiatedRate(PortRef ref) const;
  void SetActiveRate(PortRef ref, mad::LinkRate rate);
  void SetLink(PortRef ref, bool up, absl::string_view trigger);
  void UpdateLinks(NodeId id, absl::string_view trigger);

  Topology& topology_;
  Recorder& recorder_;
  TrapWatcher on_trap_;
  std::vector<Node> nodes_;
  std::vector<Port> ports_;
  ForwardingTables tables_;
  std::vector<NodeId> last_holders_;  // By LID.
  uint64_t revision_ = 0;
  FlowWatcher* flow_watcher_ = nullptr;
  RouteChangeWatcher route_watcher_;
};

}  // namespace weft::fabric
