// One port's MAD layer, after Linux's ib_mad and ib_umad: the simulated Transport.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "fabric/fabric.h"
#include "hca_model/backlog.h"
#include "mad/transport.h"

namespace weft::hca_model {

class MadChannel;

class MadPort final : public mad::Transport {
 public:
  // Both must outlive it.
  MadPort(fabric::Fabric& fabric, fabric::PortRef ref, Backlog& backlog);
  MadPort(const MadPort&) = delete;
  MadPort& operator=(const MadPort&) = delete;
  ~MadPort() override;

  const mad::PortStatus& port() const override { return status_; }
  absl::StatusOr<std::unique_ptr<mad::Channel>> Register(const mad::Registration& registration,
                                                         mad::Receiver& receiver) override;
  Handle WatchPort(absl::AnyInvocable<void(mad::PortChange)> watcher) override;
  absl::StatusOr<Handle> ClaimIsSm() override;

  // From the hardware; see fabric::Software.
  fabric::Software::Verdict OnMad(const mad::Mad& mad, const mad::Address& from);
  void OnChange(mad::PortChange change);
  // See Host::Divert.
  void set_diverted(bool diverted) { diverted_ = diverted; }

  size_t channel_count() const { return channels_.size(); }
  size_t pending_sends() const;
  size_t pending_sends(Tid of_same_channel) const;
  bool awaits_smp() const;

  // For its channels. A channel's ID is the high half of its TIDs, and is never used again.
  fabric::Fabric& fabric() const { return fabric_; }
  fabric::PortRef ref() const { return ref_; }
  void ReportTimeout(Tid tid, uint32_t channel_id);
  void Unregister(const MadChannel& channel) { std::erase(channels_, &channel); }

 private:
  using Watcher = absl::AnyInvocable<void(mad::PortChange)>;
  static constexpr size_t kChangeKinds = static_cast<size_t>(mad::PortChange::kRemoved) + 1;

  MadChannel* FindChannel(uint32_t id) const;
  MadChannel* FindListener(const mad::Mad& request) const;
  void Announce(mad::PortChange change);

  fabric::Fabric& fabric_;
  const fabric::PortRef ref_;
  Backlog& backlog_;
  mad::PortStatus status_;
  bool diverted_ = false;
  uint32_t last_channel_id_;
  std::vector<MadChannel*> channels_;
  // Shared, so that a watcher can release its own Handle.
  std::map<uint64_t, std::shared_ptr<Watcher>> watchers_;
  uint64_t last_watcher_id_ = 0;
  // By kind of change; not 0 from the change until the watchers hear of it.
  std::array<sim::EventQueue::Ticket, kChangeKinds> announcements_{};
};

}  // namespace weft::hca_model
