// A simulated adapter's queue pairs and memory regions, and what they share.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <tuple>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "fabric/data/data_plane.h"
#include "hca_model/backlog.h"
#include "hca_model/qp/qpn_allocator.h"
#include "mad/verbs.h"

namespace weft::hca_model {

class Qp;

class Adapter final : public mad::Verbs, private fabric::DataSink {
 public:
  // What a QP has for its application.
  using Notice = std::variant<mad::Completion, ibv_event_type>;

  // Both must outlive it.
  Adapter(fabric::Fabric& fabric, NodeId node, Backlog& backlog);

  mad::AdapterLimits limits() const override { return {}; }
  // UNIMPLEMENTED for a type other than RC and UD.
  absl::StatusOr<std::unique_ptr<mad::QueuePair>> CreateQp(const mad::QpOptions& options) override;
  absl::StatusOr<std::unique_ptr<mad::MemoryRegion>> RegisterMemory(uint32_t length) override;

  void set_qpn_reuse(QpnReuse reuse) { numbers_.set_reuse(reuse); }
  size_t live_qps() const { return numbers_.live(); }
  // Null if no live QP has that number.
  Qp* FindQp(Qpn number) const;

  // For its QPs.

  fabric::Fabric& fabric() const { return fabric_; }
  fabric::DataPlane& data_plane() const { return data_plane_; }
  NodeId node() const { return node_; }

  // A timer of the hardware's, which runs even while the node's software is paused.
  Handle After(Duration delay, sim::EventQueue::Step step);
  // Gives it to `qp` in a later step, once software runs, unless `qp` is reset or gone by then.
  void Notify(const Qp& qp, Notice notice);
  // Nothing unless all `length` bytes at `remote` are registered under its key.
  std::optional<absl::Span<uint8_t>> Memory(const mad::RemoteMemory& remote, uint32_t length) const;

  void Attach(Qpn number, const Gid& mgid, Lid mlid) { members_.emplace(mlid, mgid, number); }
  // False if it was not attached.
  bool Detach(Qpn number, const Gid& mgid, Lid mlid) {
    return members_.erase({mlid, mgid, number}) != 0;
  }
  void Forget(Qpn number);

 private:
  class Region;

  struct PendingNotice {
    Qpn number;
    fabric::Stamp born;
    uint64_t cause = 0;
    Notice notice;
  };

  void OnBurst(PortNumber port, const fabric::Burst& burst) override;
  fabric::Stamp BirthOf(Qpn number) const override;
  void DeliverNotices();

  fabric::Fabric& fabric_;
  fabric::DataPlane& data_plane_;
  const NodeId node_;
  Backlog& backlog_;
  QpnAllocator numbers_;
  absl::flat_hash_map<Qpn, Qp*> qps_;
  std::set<std::tuple<Lid, Gid, Qpn>> members_;
  std::map<uint32_t, Region*> regions_;  // By R_Key.
  uint32_t last_r_key_ = 0;
  std::vector<PendingNotice> notices_;  // The depths of the QPs' queues bound it.
  Handle notice_step_;
  Handle attachment_;
};

}  // namespace weft::hca_model
