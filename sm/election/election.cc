#include "sm/election/election.h"

#include <utility>

namespace weft::sm {
namespace {

using mad::kSmInfo;
using mad::SmState;

template <typename Predicate>
const PeerSm* BestPeer(const std::vector<PeerSm>& peers, Predicate qualifies) {
  const PeerSm* best = nullptr;
  for (const PeerSm& peer : peers) {
    if (qualifies(peer) && (best == nullptr || Outranks(peer.info, best->info))) best = &peer;
  }
  return best;
}

class Survey final : public Job {
 public:
  Survey(SmpWindow& smps, uint64_t sm_key, std::vector<PeerSm>& peers)
      : smps_(smps), sm_key_(sm_key), peers_(peers) {}

  bool Advance() override {
    if (next_ == peers_.size()) return false;
    PeerSm& peer = peers_[next_++];
    smps_.Get<mad::SmInfo>(peer.path, 0, [this, &peer](const auto& info) {
      const bool is_valid = info.ok() && info->Get(kSmInfo.guid) == peer.guid &&
                            info->Get(kSmInfo.sm_state) <= SmState::kMaster;
      peer.info = is_valid ? *info : mad::SmInfo();
      const uint64_t key = peer.info.Get(kSmInfo.sm_key);
      peer.has_other_key = is_valid && key != sm_key_ && (key != 0 || peer.may_hide_key);
    });
    return true;
  }

 private:
  SmpWindow& smps_;
  const uint64_t sm_key_;
  std::vector<PeerSm>& peers_;
  size_t next_ = 0;
};

class SmControlJob final : public Job {
 public:
  SmControlJob(SmpWindow& smps, DirectedPath path, SmControl control, const mad::SmInfo& self,
               absl::Status& result)
      : smps_(smps), path_(std::move(path)), control_(control), self_(self), result_(result) {}

  bool Advance() override {
    if (std::exchange(sent_, true)) return false;
    smps_.Set(path_, static_cast<uint32_t>(control_), self_,
              [this](const auto& answer) { result_ = answer.status(); });
    return true;
  }

 private:
  SmpWindow& smps_;
  const DirectedPath path_;
  const SmControl control_;
  const mad::SmInfo self_;
  absl::Status& result_;
  bool sent_ = false;
};

}  // namespace

std::vector<PeerSm> FindPeerSms(const Subnet& subnet, bool is_dry_run) {
  std::vector<PeerSm> peers;
  for (const PortRef ref : subnet.EndPorts()) {
    const Port& port = subnet.port(ref);
    const bool is_sm = (port.info.Get(mad::kPortInfo.capability_mask) & mad::kIsSm) != 0;
    if (!is_sm || (ref == subnet.sm_port() && !is_dry_run)) continue;
    peers.push_back({.guid = port.guid,
                     .lid = port.info.Get(mad::kPortInfo.lid),
                     .path = port.path,
                     .name = subnet.Describe(ref),
                     .may_hide_key = port.info.Get(mad::kPortInfo.m_key_protect_bits) != 0});
  }
  return peers;
}

bool Outranks(const mad::SmInfo& a, const mad::SmInfo& b) {
  if (a.Get(kSmInfo.priority) != b.Get(kSmInfo.priority)) {
    return a.Get(kSmInfo.priority) > b.Get(kSmInfo.priority);
  }
  return a.Get(kSmInfo.guid) < b.Get(kSmInfo.guid);
}

const PeerSm* FindMaster(const std::vector<PeerSm>& peers) {
  return BestPeer(peers, [](const PeerSm& peer) { return peer.state() == SmState::kMaster; });
}

const PeerSm* FindSuperior(const mad::SmInfo& self, const std::vector<PeerSm>& peers) {
  if (self.Get(kSmInfo.sm_state) != SmState::kMaster) {
    if (const PeerSm* master = FindMaster(peers)) return master;
    return BestPeer(peers, [&](const PeerSm& peer) {
      return peer.state() >= SmState::kDiscovering && Outranks(peer.info, self);
    });
  }
  const PeerSm* foreign_master = BestPeer(peers, [](const PeerSm& peer) {
    return peer.has_other_key && peer.state() == SmState::kMaster;
  });
  if (foreign_master != nullptr) return foreign_master;
  return BestPeer(peers, [&](const PeerSm& peer) {
    return !peer.has_other_key && peer.state() >= SmState::kStandby && Outranks(peer.info, self);
  });
}

std::unique_ptr<Job> MakeSurvey(SmpWindow& smps, uint64_t sm_key, std::vector<PeerSm>& peers) {
  return std::make_unique<Survey>(smps, sm_key, peers);
}

std::unique_ptr<Job> MakeSmControl(SmpWindow& smps, const PeerSm& peer, SmControl control,
                                   const mad::SmInfo& self, absl::Status& result) {
  mad::SmInfo shown = self;
  // An ACKNOWLEDGE is the standby's answer to a HANDOVER, and OpenSM refuses it from any other
  // state.
  if (control == SmControl::kAcknowledge) shown.Set(kSmInfo.sm_state, SmState::kStandby);
  return std::make_unique<SmControlJob>(smps, peer.path, control, shown, result);
}

}  // namespace weft::sm
