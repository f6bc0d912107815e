// Carries bursts between adapters: each is one flow along the switches' current tables.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "fabric/data/burst.h"
#include "fabric/data/data_links.h"
#include "fabric/data/data_path.h"
#include "fabric/data/flow_index.h"
#include "fabric/devices.h"
#include "fabric/fabric.h"
#include "fabric/fault_list.h"
#include "mad/data_packet.h"
#include "mad/support/handle.h"
#include "sim/flow_network.h"

namespace weft::fabric {

// An adapter's queue pairs, as the fabric sees them.
class DataSink {
 public:
  virtual ~DataSink() = default;

  // Runs as a step of its own, so it may send.
  virtual void OnBurst(PortNumber port, const Burst& burst) = 0;
  // Of the QP that has this number now; 0 if none has.
  virtual Stamp BirthOf(Qpn number) const = 0;
};

// Sees what the queue pairs give to the fabric and get from it, just before they act on it.
class BurstWatcher {
 public:
  virtual ~BurstWatcher() = default;

  virtual void OnSubmitted(PortRef from, const Burst& burst) = 0;
  // See DataPlane::OnSent.
  virtual void OnLeft(const Incarnation& sender, bool is_response, uint32_t packets) = 0;
  virtual void OnArrived(PortRef at, const Burst& burst) = 0;
};

class DataPlane final : private FlowWatcher {
 public:
  // Told how many packets have left the sender: all, unless the path changed under them. What is
  // lost or delayed leaves at once.
  using OnSent = absl::AnyInvocable<void(uint32_t packets)>;

  // All must outlive it.
  DataPlane(Fabric& fabric, Devices& devices, FaultList& faults);
  ~DataPlane() override;

  // A node has at most one at a time.
  Handle Attach(NodeId node, DataSink& sink);
  // `watcher` replaces the last, and must live as long as bursts are sent.
  void set_watcher(BurstWatcher& watcher) { watcher_ = &watcher; }

  // Must succeed before the first burst is sent. See FlowNetwork::Prepare.
  absl::Status Prepare() { return flows_.Prepare(); }

  // `from` is an adapter's port. Nothing is called back inside this call. Releasing the handle
  // before `on_sent` stops the burst; the packets that have left still arrive.
  Handle Send(PortRef from, Burst burst, OnSent on_sent);
  // For a burst that its sender neither waits for nor stops.
  void SendAndForget(PortRef from, Burst burst) { Submit(from, std::move(burst), nullptr); }

  // Whether packets of a read response are reaching that QP now. They are delivered only when their
  // flow ends, so a requester asks before it gives up on them.
  bool IsReadResponseArriving(NodeId node, Qpn number) const;

  void UpdateCounters(PortRef port) override;
  void CountViolation(PortRef port, const mad::Field<mad::PortInfo, uint16_t>& counter);
  // `reason` is a constant.
  void RecordLoss(NodeId node, const Burst& burst, absl::string_view reason,
                  mad::EventId condition = {});

  // `sinks` are given the packets that leave their senders, and must outlive the plane.
  void Capture(std::vector<mad::PacketSink*> sinks) { packet_sinks_ = std::move(sinks); }

  size_t bursts_in_flight() const { return transfers_.size(); }

  // The truth about incarnations.

  Stamp NextStamp() { return Stamp(++last_stamp_); }
  // Of the QP that has this address now, as `from` sees it; 0 if none has.
  Stamp BirthOf(PortRef from, Lid lid, Qpn number) const;
  void RecordLateData(const Incarnation& receiver, const Burst& burst);
  // In order, up to a limit.
  const std::vector<LateData>& late_data() const { return late_data_; }

 private:
  using TransferId = FlowIndex::Id;

  // A burst is in a flow, or else waits for a step: at its sender, or on the way to `path.end`.
  struct Transfer {
    PortRef from;
    Burst burst;
    OnSent on_sent;
    DataPath path;
    uint32_t packets_counted = 0;
    sim::FlowNetwork::FlowId flow = 0;
    sim::EventQueue::Ticket step = 0;
    bool is_copy = false;  // A fault has made it, and its sender has not.
  };

  TransferId Add(Transfer transfer);
  TransferId Submit(PortRef from, Burst burst, OnSent on_sent);
  // Tells the sender, in a step of its own, that a burst which will not arrive has left.
  void Abandon(TransferId id);
  void Launch(TransferId id);
  // Whether a fault corrupts the burst on its path. If so, this counts and records that.
  bool LoseOnPath(Transfer& transfer);
  // The same for the one cable at `exit`, whose sending the caller counts.
  bool LoseOnCable(PortRef exit, const Burst& burst);
  // Ends a flow before its time.
  void Cut(TransferId id);
  // Sends the first `packets` on to their destination, and tells the sender.
  void Finish(TransferId id, uint32_t packets);
  void OnLeft(Transfer& transfer, uint32_t packets);
  void Count(Transfer& transfer, uint32_t packets);
  void Replicate(PortRef from, const Burst& burst);
  void Deliver(PortRef to, const Burst& burst, size_t cables);

  // The flows that leave by `port` or arrive at it.
  std::vector<TransferId> FlowsThrough(PortRef port) const;
  void OnPortChanged(PortRef port) override;
  void OnRoutesChanged(NodeId node, Lid first, Lid last) override;
  // Follows their paths again, once all changes of this moment are made.
  void Suspect(const std::vector<TransferId>& flows);
  void CutChangedPaths();
  DataPath Trace(const Transfer& transfer) const;

  Fabric& fabric_;
  sim::EventQueue& queue_;
  Devices& devices_;
  FaultList& faults_;
  DataLinks links_;
  sim::FlowNetwork flows_;
  std::vector<DataSink*> sinks_;  // By node.
  BurstWatcher* watcher_ = nullptr;
  std::vector<mad::PacketSink*> packet_sinks_;
  std::map<TransferId, Transfer> transfers_;
  std::multiset<std::pair<NodeId, Qpn>> arriving_reads_;  // The QP of each response that flows.
  TransferId last_id_ = 0;
  FlowIndex index_;
  std::set<TransferId> suspects_;
  std::set<PortRef> changed_ports_;  // Their arbitration is to be read again.
  sim::EventQueue::Ticket path_check_ = 0;
  uint64_t last_stamp_ = 0;
  std::vector<LateData> late_data_;
};

}  // namespace weft::fabric
