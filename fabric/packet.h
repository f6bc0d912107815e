// A MAD on its way, and the pool that all of them live in.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "fabric/port.h"
#include "fabric/recorder.h"
#include "fabric/topology/topology.h"
#include "mad/address.h"
#include "mad/events.h"
#include "mad/wire/mad.h"
#include "sim/event_queue.h"

namespace weft::fabric {

struct Packet {
  // Whether it travels on VL15, as all that is for QP0 does.
  bool is_management() const { return destination_qp == kSmiQpn; }
  bool is_directed() const {
    return is_management() && mad.mgmt_class() == mad::MgmtClass::kSubnDirected;
  }

  // As far as the local route header tells it to the port that receives it.
  mad::Address ReturnAddress(const Port& port) const {
    return {
        .lid = source_lid,
        .qpn = is_management() ? kSmiQpn : kGsiQpn,
        .q_key = is_management() ? QKey(0) : kGsiQKey,
        .sl = sl,
        .path_bits = IsUnicast(destination_lid) ? port.PathBitsOf(destination_lid) : uint8_t{0}};
  }

  PortRef at;                 // The port that it has reached, or is on the way to.
  Port* cable_end = nullptr;  // The same, while it is on a cable: a hop need not look it up.
  uint32_t epoch = 0;         // That port's link epoch; inside a node, the node's boot count.
  uint8_t switches_passed = 0;
  uint8_t sl = 0;
  bool is_recorded = true;  // False if the Recorder skipped its sending.
  Lid source_lid;
  Lid destination_lid;
  PKey p_key;
  Qpn destination_qp;
  QKey q_key;
  mad::EventId sent;
  sim::EventQueue::Ticket next_step = 0;
  mad::Mad mad;
  std::optional<mad::Grh> grh;  // As its sender gave it.
  Gid source_gid;               // With a GRH.
  // The event of its sending, which the faults on cables match. Null if there were none then.
  std::shared_ptr<const mad::Event> sending;
};

// A packet stays in one place in memory from New until Free or Lose.
class PacketPool {
 public:
  explicit PacketPool(Recorder& recorder) : recorder_(recorder) {}
  PacketPool(const PacketPool&) = delete;
  PacketPool& operator=(const PacketPool&) = delete;
  ~PacketPool() {
    for (const auto& packet : all_) recorder_.queue().Cancel(packet->next_step);
  }

  // Its fields hold whatever they held last.
  Packet& New() {
    if (free_.empty()) return *all_.emplace_back(std::make_unique<Packet>());
    Packet* packet = free_.back();
    free_.pop_back();
    return *packet;
  }

  void Free(Packet& packet) { free_.push_back(&packet); }

  // Frees it, and records why it went no further. `reason` is a constant.
  [[gnu::cold, gnu::noinline]] void Lose(Packet& packet, absl::string_view reason,
                                         mad::EventId condition = {}) {
    recorder_.Emit(packet.at.node, mad::MadLost{packet.sent, reason}, condition);
    Free(packet);
  }

  // Hands it to that method of `owner` at `time`, unless the pool is gone by then.
  template <auto Method, typename Owner>
  void Schedule(Owner& owner, Packet& packet, Time time) {
    packet.next_step = recorder_.queue().CallAt<Method>(time, owner, packet);
  }

  size_t in_use() const { return all_.size() - free_.size(); }

 private:
  Recorder& recorder_;
  std::vector<std::unique_ptr<Packet>> all_;
  std::vector<Packet*> free_;
};

}  // namespace weft::fabric
