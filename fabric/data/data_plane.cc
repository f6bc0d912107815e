#include "fabric/data/data_plane.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "fabric/data/packet_bytes.h"
#include "fabric/destination.h"
#include "fabric/multicast.h"
#include "mad/support/check.h"

namespace weft::fabric {
namespace {

constexpr size_t kMostLateDataKept = 65'536;

Fault::Target FaultTargetOf(const Burst& burst) {
  return burst.kind == Burst::Kind::kAck ? Fault::Target::kAck : Fault::Target::kData;
}

// These two count `packets` of `burst`, which have `bytes` together.
void CountBurstSent(Port& port, const Burst& burst, uint64_t packets, uint64_t bytes) {
  port.counters.CountSent(packets, bytes,
                          IsMulticast(burst.destination_lid) ? PortCounters::Cast::kMulticast
                                                             : PortCounters::Cast::kUnicast);
  port.counters.Add(NthCounter(Counter::kXmitWordsOfSl, burst.sl), bytes / 4);
}

void CountBurstReceived(Port& port, const Burst& burst, uint64_t packets, uint64_t bytes) {
  port.counters.CountReceived(packets, bytes,
                              IsMulticast(burst.destination_lid) ? PortCounters::Cast::kMulticast
                                                                 : PortCounters::Cast::kUnicast);
  port.counters.Add(NthCounter(Counter::kRcvWordsOfSl, burst.sl), bytes / 4);
}

}  // namespace

DataPlane::DataPlane(Fabric& fabric, Devices& devices, FaultList& faults)
    : fabric_(fabric),
      queue_(fabric.queue()),
      devices_(devices),
      faults_(faults),
      links_(devices),
      flows_(queue_, &links_),
      sinks_(fabric.topology().nodes().size()) {}

DataPlane::~DataPlane() {
  devices_.set_flow_watcher(nullptr);
  queue_.Cancel(path_check_);
  for (const auto& [id, transfer] : transfers_) queue_.Cancel(transfer.step);
}

Handle DataPlane::Attach(NodeId node, DataSink& sink) {
  DataSink*& attached = sinks_[node.value()];
  WEFT_CHECK(attached == nullptr, "a node has one set of queue pairs at a time");
  attached = &sink;
  return Handle([&attached] { attached = nullptr; });
}

Handle DataPlane::Send(PortRef from, Burst burst, OnSent on_sent) {
  if (watcher_ != nullptr) {
    on_sent = [this, sender = burst.sender, is_response = burst.is_response(),
               tell_sender = std::move(on_sent)](uint32_t packets) mutable {
      watcher_->OnLeft(sender, is_response, packets);
      if (tell_sender) tell_sender(packets);
    };
  }
  return Handle([this, id = Submit(from, std::move(burst), std::move(on_sent))] {
    const auto found = transfers_.find(id);
    if (found == transfers_.end()) return;
    found->second.on_sent = nullptr;
    if (found->second.flow != 0) Cut(id);
  });
}

DataPlane::TransferId DataPlane::Add(Transfer transfer) {
  transfers_.emplace_hint(transfers_.end(), ++last_id_, std::move(transfer));
  return last_id_;
}

DataPlane::TransferId DataPlane::Submit(PortRef from, Burst burst, OnSent on_sent) {
  burst.sent = queue_.now();
  if (watcher_ != nullptr) watcher_->OnSubmitted(from, burst);
  const Fate fate = faults_.ApplyToData(FaultTargetOf(burst), from.node,
                                        devices_.LastHolder(burst.destination_lid));
  const TransferId id = Add({from, burst, std::move(on_sent)});
  if (fate.dropped) {
    RecordLoss(from.node, burst, "dropped by a fault", fate.set_by);
    Abandon(id);
    return id;
  }
  if (fate.delayed) {
    fabric_.Emit(from.node, mad::DataDelayed{burst.summary(), fate.delay}, fate.set_by);
    Abandon(id);
  } else {
    Launch(id);
  }
  for (uint32_t copies = fate.duplicates + (fate.delayed ? 1 : 0); copies > 0; --copies) {
    const TransferId copy = Add({.from = from, .burst = burst, .is_copy = true});
    transfers_.at(copy).step = queue_.After(fate.delay, [this, copy] { Launch(copy); });
  }
  return id;
}

void DataPlane::Abandon(TransferId id) {
  transfers_.at(id).step = queue_.At(queue_.now(), [this, id] {
    Transfer transfer = std::move(transfers_.extract(id).mapped());
    OnLeft(transfer, transfer.burst.packets());
  });
}

void DataPlane::Launch(TransferId id) {
  Transfer& transfer = transfers_.at(id);
  const DataPath& path = transfer.path = Trace(transfer);
  if (faults_.has_cable_faults() && LoseOnPath(transfer)) return Abandon(id);
  if (!path.loss.empty()) {
    // It takes no time, so the counters see only its first packet.
    Count(transfer, 1);
    if (path.loss_counter) devices_.port(path.end).counters.CountLoss(*path.loss_counter);
    RecordLoss(path.end.node, transfer.burst, path.loss, path.condition);
    return Abandon(id);
  }
  const uint32_t packets = transfer.burst.packets();
  auto finish = [this, id, packets] {
    const Transfer& ended = transfers_.at(id);
    WEFT_CHECK(ended.flow == 0 || suspects_.contains(id) || Trace(ended) == ended.path,
               "a flow hears of each change of its path");
    Finish(id, packets);
  };
  if (transfer.burst.length == 0) {  // Headers alone take no share of a link.
    transfer.step = queue_.At(queue_.now(), finish);
    return;
  }
  transfer.flow =
      flows_.Start(links_.Along(transfer.from, path), transfer.burst.WireBytes(packets), finish);
  if (transfer.burst.kind == Burst::Kind::kReadResponse) {
    arriving_reads_.emplace(path.end.node, transfer.burst.destination_qp);
  }
  index_.Add(id, transfer.burst.destination_lid, path);
  devices_.set_flow_watcher(this);
}

DataPath DataPlane::Trace(const Transfer& transfer) const {
  return TraceData(devices_, transfer.from, transfer.burst.destination_lid, transfer.burst.p_key,
                   transfer.burst.sl);
}

bool DataPlane::LoseOnPath(Transfer& transfer) {
  std::vector<DataPath::Cable>& cables = transfer.path.cables;
  const Burst& burst = transfer.burst;
  for (auto cable = cables.begin(); cable != cables.end(); ++cable) {
    if (!LoseOnCable(cable->out, burst)) continue;
    CountBurstSent(devices_.port(cable->out), burst, burst.packets(),
                   burst.CountedBytes(burst.packets()));
    cables.erase(cable, cables.end());
    Count(transfer, burst.packets());
    return true;
  }
  return false;
}

bool DataPlane::LoseOnCable(PortRef exit, const Burst& burst) {
  const std::optional<mad::EventId> set_by = faults_.CorruptsData(
      exit, FaultTargetOf(burst), burst.sender.node, devices_.LastHolder(burst.destination_lid));
  if (!set_by) return false;
  const PortRef entry = *devices_.port(exit).peer;
  RecordLoss(entry.node, burst, "corrupted on the cable by a fault", *set_by);
  devices_.CountCorrupt(entry, burst.packets());
  return true;
}

void DataPlane::Cut(TransferId id) {
  const Transfer& transfer = transfers_.at(id);
  const uint32_t packets = transfer.burst.PacketsWithin(flows_.BytesCarried(transfer.flow));
  flows_.Cancel(transfer.flow);
  Finish(id, packets);
}

void DataPlane::Finish(TransferId id, uint32_t packets) {
  Transfer transfer = std::move(transfers_.extract(id).mapped());
  if (transfer.flow != 0) index_.Remove(id, transfer.burst.destination_lid, transfer.path);
  if (transfer.flow != 0 && transfer.burst.kind == Burst::Kind::kReadResponse) {
    arriving_reads_.extract({transfer.path.end.node, transfer.burst.destination_qp});
  }
  Count(transfer, packets);
  transfer.burst.length = transfer.burst.PayloadOf(packets);
  if (packets != 0 && IsMulticast(transfer.burst.destination_lid)) {
    Replicate(transfer.from, transfer.burst);
  } else if (packets != 0) {
    Deliver(transfer.path.end, transfer.burst, transfer.path.cables.size());
  }
  OnLeft(transfer, packets);
}

void DataPlane::OnLeft(Transfer& transfer, uint32_t packets) {
  if (transfer.is_copy) return;
  CapturePackets(transfer.burst, packets, transfer.from.node, queue_.now(), packet_sinks_);
  if (transfer.on_sent) transfer.on_sent(packets);
}

// Counts those of the first `packets` that are not counted yet. Replicate counts multicast.
void DataPlane::Count(Transfer& transfer, uint32_t packets) {
  const uint32_t before = transfer.packets_counted;
  if (packets <= before || IsMulticast(transfer.burst.destination_lid)) return;
  const uint64_t bytes = transfer.burst.CountedBytes(packets) - transfer.burst.CountedBytes(before);
  for (const DataPath::Cable& cable : transfer.path.cables) {
    CountBurstSent(devices_.port(cable.out), transfer.burst, packets - before, bytes);
    CountBurstReceived(devices_.port(cable.in), transfer.burst, packets - before, bytes);
  }
  transfer.packets_counted = packets;
}

void DataPlane::Replicate(PortRef from, const Burst& burst) {
  const auto cross_cable = [&](PortRef exit) {
    Port& out = devices_.port(exit);
    CountBurstSent(out, burst, 1, burst.CountedBytes(1));
    // The faults on the sender's own cable have had their turn at the launch.
    const bool is_lost = exit != from && LoseOnCable(exit, burst);
    if (!is_lost) CountBurstReceived(devices_.port(*out.peer), burst, 1, burst.CountedBytes(1));
    return is_lost;
  };
  const MulticastReach reach =
      TraceMulticast(fabric_, from, burst.destination_lid, burst.p_key, cross_cable);
  Deliver(from, burst, 0);  // An adapter gives its own members a copy.
  for (const MulticastReach::Arrival& arrival : reach.arrivals) {
    Deliver(arrival.port, burst, arrival.cables);
  }
}

void DataPlane::Deliver(PortRef to, const Burst& burst, size_t cables) {
  const Parameters& costs = fabric_.parameters();
  const auto count = static_cast<int64_t>(cables);
  const Duration latency = cables == 0
                               ? costs.loopback_latency
                               : count * costs.cable_latency + (count - 1) * costs.switch_latency;
  const TransferId id = Add({.burst = burst, .path = {.end = to}});
  transfers_.at(id).step = queue_.After(latency, [this, id] {
    const Transfer arrived = std::move(transfers_.extract(id).mapped());
    const PortRef end = arrived.path.end;
    if (watcher_ != nullptr) watcher_->OnArrived(end, arrived.burst);
    if (DataSink* sink = sinks_[end.node.value()]) return sink->OnBurst(end.port, arrived.burst);
    RecordLoss(end.node, arrived.burst, "no such QP", devices_.node(end.node).changed_by);
  });
}

std::vector<DataPlane::TransferId> DataPlane::FlowsThrough(PortRef port) const {
  std::vector<TransferId> flows = index_.Leaving(port);
  if (const std::optional<PortRef> peer = devices_.port(port).peer) {
    std::ranges::copy(index_.Leaving(*peer), std::back_inserter(flows));
  }
  return flows;
}

void DataPlane::OnPortChanged(PortRef port) {
  const std::vector<TransferId> flows = FlowsThrough(port);
  if (!flows.empty()) changed_ports_.insert(port);
  Suspect(flows);
}

void DataPlane::OnRoutesChanged(NodeId node, Lid first, Lid last) {
  Suspect(index_.RoutedBy(node, first, last));
}

void DataPlane::Suspect(const std::vector<TransferId>& flows) {
  if (transfers_.empty()) return devices_.set_flow_watcher(nullptr);
  suspects_.insert(flows.begin(), flows.end());
  if (flows.empty() || queue_.IsPending(path_check_)) return;
  path_check_ = queue_.At(queue_.now(), [this] { CutChangedPaths(); });
}

void DataPlane::CutChangedPaths() {
  std::vector<TransferId> changed;
  for (const TransferId id : std::exchange(suspects_, {})) {
    const auto found = transfers_.find(id);
    if (found == transfers_.end()) continue;
    if (Trace(found->second) != found->second.path) changed.push_back(id);
  }
  const uint64_t cause = queue_.cause();
  for (const TransferId id : changed) {
    queue_.set_cause(cause);
    if (transfers_.contains(id)) Cut(id);
  }
  for (const PortRef port : std::exchange(changed_ports_, {})) {
    flows_.RereadArbitration(DataLinks::LinkOf(port));
  }
}

bool DataPlane::IsReadResponseArriving(NodeId node, Qpn number) const {
  return arriving_reads_.contains({node, number});
}

void DataPlane::UpdateCounters(PortRef port) {
  for (const TransferId id : FlowsThrough(port)) {
    Transfer& transfer = transfers_.at(id);
    Count(transfer, transfer.burst.PacketsWithin(flows_.BytesCarried(transfer.flow)));
  }
  flows_.ReportWait(DataLinks::LinkOf(port));
}

void DataPlane::CountViolation(PortRef port, const mad::Field<mad::PortInfo, uint16_t>& counter) {
  devices_.port(port).CountViolation(counter);
}

void DataPlane::RecordLoss(NodeId node, const Burst& burst, absl::string_view reason,
                           mad::EventId condition) {
  fabric_.Emit(node, mad::DataLost{burst.summary(), reason}, condition);
}

Stamp DataPlane::BirthOf(PortRef from, Lid lid, Qpn number) const {
  const std::optional<NodeId> node = HolderOf(devices_, from, lid);
  const DataSink* sink = node ? sinks_[node->value()] : nullptr;
  return sink != nullptr ? sink->BirthOf(number) : Stamp();
}

void DataPlane::RecordLateData(const Incarnation& receiver, const Burst& burst) {
  fabric_.Emit(receiver.node,
               mad::Logged{mad::Severity::kError, "data",
                           absl::StrCat(burst.text(), " taken, though sent at ",
                                        FormatTime(burst.sent), " on an earlier connection")});
  if (late_data_.size() < kMostLateDataKept) late_data_.push_back({receiver, burst});
}

}  // namespace weft::fabric
