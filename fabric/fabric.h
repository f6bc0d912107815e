// A running fabric: switches and adapters with their SMAs, the cables between them, and the faults
// that a scenario sets. It is also where a run's events are stamped and handed to the sinks.
//
// Every NodeId and PortRef that is passed in must exist in the topology.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "fabric/fault.h"
#include "fabric/parameters.h"
#include "fabric/port.h"
#include "fabric/recorder.h"
#include "fabric/route_change.h"
#include "fabric/software.h"
#include "fabric/topology/forwarding_tables.h"
#include "fabric/topology/topology.h"
#include "mad/address.h"
#include "mad/events.h"
#include "mad/support/handle.h"
#include "mad/transport.h"
#include "sim/event_queue.h"

namespace weft::fabric {

class DataPlane;
struct Fate;

class Fabric {
 public:
  // All nodes start powered. Cabled ports are in Init and hold the topology's LIDs; forwarding
  // tables are empty. `queue` must outlive the Fabric, which leaves no step behind in it.
  Fabric(sim::EventQueue& queue, Topology topology, uint64_t seed,
         const Parameters& parameters = {});
  ~Fabric();

  sim::EventQueue& queue() const { return recorder_.queue(); }
  uint64_t seed() const { return seed_; }
  const Parameters& parameters() const { return parameters_; }
  // As it was built, but for Recable, SetGuid and the rates that links train at; see Snapshot.
  const Topology& topology() const { return topology_; }

  // Events. `sink` must live as long as anything emits.

  void AddSink(mad::EventSink& sink) { recorder_.AddSink(sink); }
  // See Recorder.
  void FilterSendings(absl::AnyInvocable<bool(const mad::Mad&) const> is_wanted) {
    recorder_.FilterSendings(std::move(is_wanted));
  }
  template <typename Body>
  mad::EventId Emit(NodeId node, Body&& body, mad::EventId condition = {}) {
    return recorder_.Emit(node, std::forward<Body>(body), condition);
  }

  // Actions. Each takes effect at once, and does nothing if it is in effect already.

  // Pulls the cable at `port`, which must have one. It stays out across reboots, until LinkUp is
  // called for either end.
  void LinkDown(PortRef port);
  void LinkUp(PortRef port);
  // Swaps the plugs in two ports that have cables. A cable that is pulled stays so.
  void Recable(PortRef a, PortRef b);
  // Gives a node that is off another GUID; those of its ports move by as much.
  void SetGuid(NodeId node, Guid guid);
  // These three stand for a change of device or cable, and outlast a loss of power. The links that
  // they concern fall, if an SM has armed them, and rise again in Init. A port loses its link
  // settings and QoS tables, and a switch its forwarding tables. SetRate needs a cable at `port`.
  void SetCapabilities(PortRef port, const PortCapabilities& capabilities);
  void SetCapabilities(NodeId node, const NodeCapabilities& capabilities);
  void SetRate(PortRef port, mad::LinkRate rate);
  // From now on the cable at `port` trains at no more than `rate`, and its link falls and rises if
  // that changes its rate. Ports that do not support it get its width, and lose no speed.
  void SetCableRate(PortRef port, mad::LinkRate rate);
  // While its link is up, the port's node sends `trap` about it every `interval`, repressed or not.
  // That ends with Heal or PowerOff.
  void Babble(PortRef port, uint16_t trap, Duration interval);

  // The node loses all its state. To reboot one: PowerOff, destroy its software, PowerOn, and
  // attach new software.
  void PowerOff(NodeId node);
  void PowerOn(NodeId node);

  // Its SMA answers nothing and sends no traps, and a switch passes on no directed SMPs.
  void Mute(NodeId node);

  FaultId AddFault(Fault fault);
  // Also after Heal.
  uint64_t times_fired(FaultId fault) const;
  // `watcher` hears of each MAD that a fault refuses, which no event shows. It replaces the last.
  void WatchRefusals(RefusalWatcher watcher);
  // The same for each MAD that a fault corrupts on a cable, whose event does not name its sender.
  void WatchCableLosses(LossWatcher watcher);
  // The same for each burst of data that a fault could act on.
  void WatchData(DataWatcher watcher);
  // Removes all faults and unmutes all nodes. What is being delayed still arrives.
  void Heal();

  // Forgets the traps that wait to be repressed and raises no more, so that the queue can drain.
  void QuietTraps();

  // Sends `mad` as it is from an end port: an adapter's, or a switch's port 0. INVALID_ARGUMENT
  // for a directed route that cannot start there, or if the port requires a GRH that `to` lacks;
  // FAILED_PRECONDITION if the node is off; neither
  // is recorded. Nothing is delivered inside this call.
  absl::Status Transmit(PortRef from, const mad::Mad& mad, const mad::Address& to);

  // For a run against hardware, whose MADs travel outside the model.

  // Gives an end port the addresses of a real one, and the attributes of a real path.
  void Mirror(PortRef port, Lid lid, const Gid& gid, uint8_t mtu, uint8_t packet_life_time);
  // Records `sent` and what the faults make of it, as Transmit does. Rewrites go into `on_wire`.
  Fate RecordAndFault(NodeId sender, const mad::MadSent& sent, mad::Mad& on_wire);

  // For a node's software.

  // A node has at most one at a time, and needs none to answer SMPs.
  Handle Attach(NodeId node, Software& software);
  // Raises trap 144 if it changes the end port's capability mask.
  void SetIsSm(PortRef port, bool is_sm);

  // Carries what its queue pairs send.
  DataPlane& data_plane();

  // The true state.

  const Port& port(PortRef ref) const;
  // Of an end port.
  mad::PortStatus StatusOf(PortRef ref) const;
  const NodeCapabilities& capabilities(NodeId node) const;
  bool powered(NodeId node) const;
  bool muted(NodeId node) const;
  // 0 until its first reboot.
  uint32_t boot_count(NodeId node) const;
  // Whether an end port has a trap that it goes on repeating.
  bool awaits_repress(PortRef end) const;
  // The end ports that have IsSM, each with a number that is new whenever the bit is set.
  const std::map<PortRef, uint64_t>& sm_claims() const { return sm_claims_; }
  // How often Recable has moved plugs.
  uint32_t recablings() const { return recablings_; }
  const ForwardingTables& forwarding_tables() const;
  const mad::SwitchInfo& switch_info(NodeId node) const;
  // The ports that a switch's multicast table names for `mlid`, which must be a multicast LID.
  std::vector<PortNumber> MulticastPorts(NodeId node, Lid mlid) const;
  // The MLIDs for which a switch's multicast table names some port, in rising order.
  std::vector<Lid> MulticastLids(NodeId node) const;
  // The same nodes under the same IDs, with the LIDs that they hold and the cables that are up.
  Topology Snapshot() const;

  // Changes whenever a port's state, LID, SM LID, P_Keys or IsSM, a forwarding table, a link, or a
  // node's power or muting does.
  uint64_t revision() const;
  // `watcher` hears of those changes that bear on routes. There is at most one at a time.
  Handle WatchRouteChanges(RouteChangeWatcher watcher);
  // On cables, in SMAs' queues, or held by a delay.
  size_t mads_in_flight() const;
  uint64_t mads_sent() const;

 private:
  struct Parts;

  Topology topology_;
  const uint64_t seed_;
  const Parameters parameters_;
  Recorder recorder_;
  std::unique_ptr<Parts> parts_;
  uint32_t recablings_ = 0;
  std::map<PortRef, uint64_t> sm_claims_;
  uint64_t last_sm_claim_ = 0;
};

}  // namespace weft::fabric
