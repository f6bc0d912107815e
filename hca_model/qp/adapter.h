// A simulated adapter: what its queue pairs share, and the way from the fabric to each.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "fabric/data/data_plane.h"
#include "hca_model/memory/key_table.h"
#include "hca_model/qp/qpn_allocator.h"
#include "mad/verbs.h"

namespace weft::hca_model {

class Qp;

// It must outlive its QPs.
class Adapter final : private fabric::DataSink {
 public:
  static constexpr mad::AdapterLimits kLimits{};
  static constexpr uint64_t kMostBytesInFlight = uint64_t{4} << 30;

  // `fabric` must outlive it.
  Adapter(fabric::Fabric& fabric, NodeId node);

  fabric::Fabric& fabric() const { return fabric_; }
  fabric::DataPlane& data_plane() const { return data_plane_; }
  NodeId node() const { return node_; }
  PortNumber port_count() const { return fabric_.topology().node(node_).port_count(); }
  KeyTable& keys() { return keys_; }

  // A number for a new Qp: `wanted`, or else the adapter's choice. See QpnAllocator.
  absl::StatusOr<Qpn> TakeNumber(std::optional<Qpn> wanted = std::nullopt) {
    return wanted ? numbers_.Claim(*wanted) : numbers_.Allocate();
  }
  void set_qpn_reuse(QpnReuse reuse) { numbers_.set_reuse(reuse); }
  size_t live_qps() const { return numbers_.live(); }
  // Null if no live QP has that number.
  Qp* FindQp(Qpn number) const;
  fabric::Stamp BirthOf(Qpn number) const override;

  // For its QPs.

  void Add(Qpn number, Qp& qp) { qps_[number] = &qp; }
  void Forget(Qpn number);

  // Room for a copy of a message while it travels. Null if the adapter's copies would take more
  // than kMostBytesInFlight, so that no program can use up the machine's memory.
  std::shared_ptr<std::vector<uint8_t>> NewPayload(uint32_t length);

  // A timer of the adapter's, which runs even while the node's software is paused.
  Handle After(Duration delay, sim::EventQueue::Step step);

  // Each is false if it changed nothing.
  bool Attach(Qpn number, const Gid& mgid, Lid mlid) {
    return members_.emplace(mlid, mgid, number).second;
  }
  bool Detach(Qpn number, const Gid& mgid, Lid mlid) {
    return members_.erase({mlid, mgid, number}) != 0;
  }

 private:
  void OnBurst(PortNumber port, const fabric::Burst& burst) override;

  fabric::Fabric& fabric_;
  fabric::DataPlane& data_plane_;
  const NodeId node_;
  QpnAllocator numbers_;
  KeyTable keys_;
  absl::flat_hash_map<Qpn, Qp*> qps_;
  std::set<std::tuple<Lid, Gid, Qpn>> members_;
  // Shared with the payloads, which may outlive the adapter.
  const std::shared_ptr<uint64_t> bytes_in_flight_ = std::make_shared<uint64_t>();
  Handle attachment_;
};

}  // namespace weft::hca_model
