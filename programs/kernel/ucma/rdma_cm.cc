#include "programs/kernel/ucma/rdma_cm.h"

#include <algorithm>
#include <cerrno>

#include "mad/support/status_macros.h"
#include "programs/kernel/ucma/channel.h"
#include "programs/kernel/ucma/cm_id.h"
#include "sim/random.h"

namespace weft::programs {
namespace {

// Linux's default ip_local_port_range.
constexpr uint16_t kFirstChosenPort = 32768;
constexpr uint16_t kChosenPortCount = 28232;

bool ShareANode(const CmId& a, const CmId& b) {
  return std::ranges::any_of(a.places(), [&](const Place& place) { return b.MayUse(place.node); });
}

}  // namespace

// The CM has one listener for a service, and rdma_cm may have one for each address.
class RdmaCm::Listener final : public cm::Id::Observer {
 public:
  Listener(mad::Env& env, NodeId node, cm::ConnectionManager& manager)
      : env_(env), node_(node), id_(manager.CreateId(*this)) {}
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() override { id_->Destroy(); }

  absl::Status Listen(ServiceId service) {
    return id_->Listen({.service = service, .has_room = [this] {
                          return std::ranges::any_of(owners_, &CmId::has_room_in_backlog);
                        }});
  }

  std::vector<CmId*>& owners() { return owners_; }

 private:
  // A request that no owner takes is rejected.
  void OnEvent(cm::Id& id, cm::IdEvent& event) override {
    if (event.kind == cm::IdEvent::Kind::kDeviceRemoval) {
      for (CmId* owner : owners_) owner->OnDeviceRemoval();
    }
    if (event.request == nullptr) return;
    env_.Emit(mad::Raised{mad::Subject::kCmId, id.local_comm_id().value(), "CONNECT_REQUEST",
                          event.request->local_comm_id().value()});
    for (CmId* owner : owners_) {
      if (owner->TakeRequest(node_, event)) return;
    }
  }

  mad::Env& env_;
  const NodeId node_;
  const std::unique_ptr<cm::Id> id_;
  std::vector<CmId*> owners_;
};

RdmaCm::RdmaCm(Site& site, const IpAddresses& addresses)
    : site_(site),
      addresses_(addresses),
      psn_state_(sim::DeriveSeed(site.fabric().seed(), "rdma_cm PSN")) {}

RdmaCm::~RdmaCm() = default;

CmId& RdmaCm::NewId(std::vector<Place> places, uint16_t port_space, ibv_qp_type qp_type) {
  const uint32_t handle = NewHandle();
  ids_[handle] = std::make_unique<CmId>(*this, handle, std::move(places), port_space, qp_type);
  return *ids_[handle];
}

CmId* RdmaCm::Find(uint32_t handle) const {
  const auto found = ids_.find(handle);
  return found == ids_.end() ? nullptr : found->second.get();
}

void RdmaCm::Destroy(CmId& id) {
  if (id.channel() != nullptr) {
    for (const CmEvent& event : id.channel()->Release(id)) {
      CmId* request = event.response.id != id.handle() ? Find(event.response.id) : nullptr;
      if (request != nullptr) Destroy(*request);
    }
  }
  ReleasePort(id);
  ids_.erase(id.handle());
}

bool RdmaCm::HasIds(NodeId node) const {
  return std::ranges::any_of(ids_, [&](const auto& entry) { return entry.second->UsesCmOf(node); });
}

void RdmaCm::Forget(NodeId node) {
  const auto is_on_node = [&](const auto& entry) { return entry.first.node == node; };
  for (const auto& entry : sa_ports_) {
    if (is_on_node(entry)) entry.second->Abandon();
  }
  std::vector<uint32_t> doomed;
  for (const auto& [handle, id] : ids_) {
    if (!id->MayUse(node)) continue;
    id->DropConnectionOn(node);
    doomed.push_back(handle);
  }
  for (const uint32_t handle : doomed) {
    if (CmId* id = Find(handle)) Destroy(*id);
  }
  std::erase_if(sa_ports_, is_on_node);
}

int RdmaCm::ClaimPort(CmId& id, uint16_t& port) {
  uint16_t chosen = port;
  if (port != 0) {
    DestroyIdsOfClosedChannels(id, port);
    if (const int error = CheckPort(id, port, id.shares_port())) return error;
  }
  for (uint16_t tries = 0; chosen == 0; ++tries) {
    if (tries == kChosenPortCount) return EADDRNOTAVAIL;
    const uint16_t next = kFirstChosenPort + last_chosen_port_;
    last_chosen_port_ = (last_chosen_port_ + 1) % kChosenPortCount;
    if (CheckPort(id, next, /*may_share=*/false) == 0) chosen = next;
  }
  port = chosen;
  bound_.emplace(id.ServiceAt(port), &id);
  return 0;
}

void RdmaCm::DestroyIdsOfClosedChannels(const CmId& asker, uint16_t port) {
  std::vector<uint32_t> closed;
  for (auto [next, end] = bound_.equal_range(asker.ServiceAt(port)); next != end; ++next) {
    if (next->second->channel()->is_closed()) closed.push_back(next->second->handle());
  }
  for (const uint32_t handle : closed) Destroy(*Find(handle));
}

int RdmaCm::CheckPort(const CmId& id, uint16_t port, bool may_share) const {
  for (auto [next, end] = bound_.equal_range(id.ServiceAt(port)); next != end; ++next) {
    const CmId& other = *next->second;
    const bool families_differ = id.source().family != other.source().family;
    if (&other == &id || !ShareANode(id, other) || (may_share && other.shares_port()) ||
        (families_differ && id.keeps_to_family() && other.keeps_to_family())) {
      continue;
    }
    if (id.source().is_any() || other.source().is_any()) return EADDRNOTAVAIL;
    if (id.source().host == other.source().host) return EADDRINUSE;
  }
  return 0;
}

void RdmaCm::ReleasePort(CmId& id) {
  for (auto [next, end] = bound_.equal_range(id.ServiceAt(id.source().port)); next != end; ++next) {
    if (next->second != &id) continue;
    bound_.erase(next);
    return;
  }
}

int RdmaCm::Listen(CmId& id, NodeId node, Handle& claim) {
  const std::pair key(node, id.ServiceAt(id.source().port));
  if (!listeners_.contains(key)) {
    cm::Host* cm = site_.cm(node);
    if (cm == nullptr) return ENODEV;
    auto listener = std::make_unique<Listener>(site_.host(node)->env(), node, cm->manager());
    if (const int error = ErrnoOf(listener->Listen(key.second))) return error;
    listeners_[key] = std::move(listener);
  }
  listeners_[key]->owners().push_back(&id);
  claim = Handle([this, key, &id] {
    std::vector<CmId*>& owners = listeners_.at(key)->owners();
    std::erase(owners, &id);
    if (owners.empty()) listeners_.erase(key);
  });
  return 0;
}

absl::StatusOr<SaPort*> RdmaCm::SaPortAt(fabric::PortRef port) {
  if (!sa_ports_.contains(port)) {
    hca_model::Host& host = *site_.host(port.node);
    WEFT_ASSIGN_OR_RETURN(auto made, SaPort::Create(host.env(), host.transport(port.port)));
    sa_ports_[port] = std::move(made);
  }
  return sa_ports_[port].get();
}

// Steps of the golden ratio keep each PSN far from the last few.
Psn RdmaCm::DrawPsn() {
  psn_state_ += 0x9e37'79b9'7f4a'7c15;
  return Psn(static_cast<uint32_t>(psn_state_ >> 40));
}

CmChannel* RdmaCm::FindChannel(FileId file) const {
  const auto found = std::ranges::find(channels_, file, &CmChannel::file_id);
  return found == channels_.end() ? nullptr : *found;
}

}  // namespace weft::programs
