#include "sm/lid_assigner.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_format.h"

namespace weft::sm {
namespace {

// One past the highest LID that the switches can forward. A switch that is too small for the subnet
// whatever we choose has no say, or it would keep the rest down.
size_t LidLimit(const Subnet& subnet, size_t lids_needed) {
  size_t limit = kLastUnicastLid.value() + 1;
  for (const Node& node : subnet.nodes()) {
    const size_t capacity = node.switch_info.Get(mad::kSwitchInfo.linear_fdb_cap);
    if (capacity > lids_needed) limit = std::min(limit, capacity);
  }
  return limit;
}

}  // namespace

absl::Status LidAssigner::Assign(Subnet& subnet, FaultLog& faults) {
  std::vector<PortRef> waiting = subnet.EndPorts();
  if (waiting.size() > kLastUnicastLid.value()) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("the subnet needs %d LIDs, and only %d unicast LIDs exist", waiting.size(),
                        kLastUnicastLid.value()));
  }
  const size_t limit = LidLimit(subnet, waiting.size());

  // Gives each waiting port the LID that `choose` names for it, if that can be used.
  const auto offer = [&](auto choose) {
    for (const PortRef ref : waiting) {
      const Lid lid = choose(ref);
      if (lid != Lid(0) && lid.value() < limit && !subnet.FindLid(lid)) Give(subnet, ref, lid);
    }
    std::erase_if(waiting, [&](PortRef ref) { return subnet.port(ref).lid != Lid(0); });
  };

  offer([&](PortRef ref) {
    const auto remembered = lids_.find(subnet.port(ref).guid);
    return remembered == lids_.end() ? Lid(0) : remembered->second;
  });
  offer([&](PortRef ref) {
    const Lid held = subnet.port(ref).info.Get(mad::kPortInfo.lid);
    if (const std::optional<PortRef> rival = subnet.FindLid(held)) {
      faults.Warn(absl::StrFormat("duplicate LID %d: %s keeps it, and %s gets another",
                                  held.value(), subnet.Describe(*rival), subnet.Describe(ref)));
    }
    return held;
  });
  for (const bool spare_absent_ports : {true, false}) {
    uint16_t next = 1;
    offer([&](PortRef) {
      while (next < limit &&
             (subnet.FindLid(Lid(next)) || (spare_absent_ports && OwnerOf(next) != Guid(0)))) {
        ++next;
      }
      return Lid(next);
    });
  }
  return absl::OkStatus();
}

void LidAssigner::Give(Subnet& subnet, PortRef ref, Lid lid) {
  subnet.AssignLid(ref, lid);
  const Guid guid = subnet.port(ref).guid;
  if (OwnerOf(lid.value()) == guid) return;
  lids_.erase(OwnerOf(lid.value()));
  if (const auto old = lids_.find(guid); old != lids_.end()) owners_[old->second.value()] = Guid(0);
  if (lid.value() >= owners_.size()) owners_.resize(lid.value() + 1);
  owners_[lid.value()] = guid;
  lids_[guid] = lid;
}

}  // namespace weft::sm
