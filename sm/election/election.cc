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
      // An SM may hide its key behind a 0.
      const uint64_t key = is_valid ? info->Get(kSmInfo.sm_key) : 0;
      peer.has_other_key = key != 0 && key != sm_key_;
      peer.info = is_valid && !peer.has_other_key ? *info : mad::SmInfo();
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

std::vector<PeerSm> FindPeerSms(const Subnet& subnet) {
  std::vector<PeerSm> peers;
  for (const PortRef ref : subnet.EndPorts()) {
    const Port& port = subnet.port(ref);
    const bool is_sm = (port.info.Get(mad::kPortInfo.capability_mask) & mad::kIsSm) != 0;
    if (!is_sm || ref == subnet.sm_port()) continue;
    peers.push_back(
        {port.guid, port.info.Get(mad::kPortInfo.lid), port.path, subnet.Describe(ref)});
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
  const bool is_master = self.Get(kSmInfo.sm_state) == SmState::kMaster;
  if (const PeerSm* master = FindMaster(peers); master != nullptr && !is_master) return master;
  const SmState least = is_master ? SmState::kStandby : SmState::kDiscovering;
  return BestPeer(peers, [&](const PeerSm& peer) {
    return peer.state() >= least && Outranks(peer.info, self);
  });
}

std::unique_ptr<Job> MakeSurvey(SmpWindow& smps, uint64_t sm_key, std::vector<PeerSm>& peers) {
  return std::make_unique<Survey>(smps, sm_key, peers);
}

std::unique_ptr<Job> MakeSmControl(SmpWindow& smps, const PeerSm& peer, SmControl control,
                                   const mad::SmInfo& self, absl::Status& result) {
  return std::make_unique<SmControlJob>(smps, peer.path, control, self, result);
}

}  // namespace weft::sm
