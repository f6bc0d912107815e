#include "sm/sweep/publisher.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sm/smp/fault_log.h"

namespace weft::sm {
namespace {

// A table that has been written may be too small for all keys, and keeps them in its own order.
std::vector<PKey> KeysHeldBy(const PartitionMap& partitions, const Subnet& subnet, PortRef ref) {
  std::vector<PKey> ordered = partitions.KeysOf(subnet, ref);
  std::vector<PKey> held = subnet.port(ref).p_keys;
  if (held.empty() || subnet.port(ref).state() != mad::PortState::kActive) return ordered;
  std::erase_if(held, [&](PKey key) { return std::ranges::count(ordered, key) == 0; });
  return held;
}

// The ports that have just left count too, since only their partitions may hear of that.
sa::Partitions PartitionsOfPorts(const PartitionMap& partitions, const Subnet* old,
                                 const Subnet* now) {
  sa::Partitions known;
  if (partitions.is_open()) return known;
  for (const Subnet* picture : {old, now}) {
    if (picture == nullptr) continue;
    for (const PortRef ref : picture->EndPorts()) {
      known.Assign(picture->port(ref).guid, KeysHeldBy(partitions, *picture, ref));
    }
  }
  return known;
}

}  // namespace

const Port* FindKnownPort(const Subnet* subnet, Guid guid) {
  if (subnet == nullptr) return nullptr;
  const std::optional<PortRef> ref = subnet->FindPort(guid);
  return ref && subnet->port(*ref).known ? &subnet->port(*ref) : nullptr;
}

void Publisher::Publish(std::unique_ptr<Subnet> picture, const PartitionMap& partitions) {
  const std::unique_ptr<Subnet> old = std::exchange(subnet_, std::move(picture));
  if (sa_ == nullptr) return;
  sa_->SetSubnet(subnet());
  sa_->SetPartitions(PartitionsOfPorts(partitions, old.get(), subnet()));
  for (const PortRef ref : subnet_->EndPorts()) {
    const Port& port = subnet_->port(ref);
    if (FindKnownPort(old.get(), port.guid) != nullptr) continue;
    new_ports_.push_back({subnet_->gid_prefix(), port.guid});
    if (old == nullptr) continue;
    env_.Log(mad::Severity::kInfo, kLogComponent,
             absl::StrCat(subnet_->Describe(ref), " has joined, with LID ", port.lid.value()));
  }
  if (old == nullptr) return;
  for (const PortRef ref : old->EndPorts()) {
    const Guid guid = old->port(ref).guid;
    if (FindKnownPort(subnet(), guid) != nullptr) continue;
    env_.Log(mad::Severity::kInfo, kLogComponent, absl::StrCat(old->Describe(ref), " has left"));
    sa_->OnPortLeft({old->gid_prefix(), guid});
  }
}

void Publisher::PublishKeys(const PartitionMap& partitions) {
  if (!partitions.is_open()) sa_->SetPartitions(PartitionsOfPorts(partitions, nullptr, subnet()));
}

void Publisher::AnnounceNewPorts() {
  for (const Gid& gid : std::exchange(new_ports_, {})) sa_->OnPortJoined(gid);
}

void Publisher::Withdraw() {
  if (sa_ != nullptr) sa_->SetSubnet(nullptr);
  subnet_.reset();
}

}  // namespace weft::sm
