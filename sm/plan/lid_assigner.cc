#include "sm/plan/lid_assigner.h"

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

// The holder of one of the `count` LIDs from `first` on.
std::optional<PortRef> FindHolder(const Subnet& subnet, size_t first, size_t count) {
  for (size_t lid = first; lid < first + count; ++lid) {
    if (const std::optional<PortRef> holder = subnet.FindLid(Lid(lid))) return holder;
  }
  return std::nullopt;
}

}  // namespace

absl::Status LidAssigner::Assign(const SweepContext& context) {
  Subnet& subnet = context.subnet;
  const auto lmc_of = [&](PortRef ref) { return ref.port == 0 ? 0 : context.options.lmc; };
  const auto count_of = [&](PortRef ref) { return size_t{1} << lmc_of(ref); };
  std::vector<PortRef> waiting = subnet.EndPorts();
  size_t needed = 0;
  for (const PortRef ref : waiting) needed += count_of(ref);
  const size_t limit = LidLimit(subnet, needed);

  // Gives each waiting port the LIDs from the one that `choose` names, if those can be used.
  const auto offer = [&](auto choose) {
    for (const PortRef ref : waiting) {
      const size_t first = choose(ref);
      const size_t count = count_of(ref);
      if (first != 0 && first % count == 0 && first + count <= limit &&
          !FindHolder(subnet, first, count)) {
        subnet.AssignLid(ref, Lid(first), lmc_of(ref));
        Remember(subnet.port(ref));
      }
    }
    std::erase_if(waiting, [&](PortRef ref) { return subnet.port(ref).lid != Lid(0); });
  };

  offer([&](PortRef ref) {
    const auto remembered = lids_.find(subnet.port(ref).guid);
    return remembered == lids_.end() ? 0 : remembered->second.value();
  });
  offer([&](PortRef ref) {
    if (context.options.reassign_lids) return 0;
    const int held = subnet.port(ref).info.Get(mad::kPortInfo.lid).value();
    if (const std::optional<PortRef> rival = FindHolder(subnet, held, 1)) {
      context.faults.Warn(absl::StrFormat("duplicate LID %d: %s keeps it, and %s gets another",
                                          held, subnet.Describe(*rival), subnet.Describe(ref)));
    }
    return held;
  });
  for (const bool spare_absent_ports : {true, false}) {
    const auto is_free = [&](size_t first, size_t count) {
      for (size_t lid = first; spare_absent_ports && lid < first + count; ++lid) {
        if (OwnerOf(lid) != Guid(0)) return false;
      }
      return !FindHolder(subnet, first, count);
    };
    size_t next_single = 1;
    size_t next_range = size_t{1} << context.options.lmc;
    offer([&](PortRef ref) {
      const size_t count = count_of(ref);
      size_t& next = count == 1 ? next_single : next_range;
      while (next < limit && !is_free(next, count)) next += count;
      return next;
    });
  }
  if (waiting.empty()) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrFormat("the subnet needs %d LIDs at LMC %d, which do not fit into the %d that exist",
                      needed, context.options.lmc, limit - 1));
}

void LidAssigner::Remember(const Port& port) {
  Release(port.guid);
  const size_t end = size_t{port.lid.value()} + port.lid_count();
  if (end > owners_.size()) owners_.resize(end);
  for (size_t lid = port.lid.value(); lid < end; ++lid) {
    Release(owners_[lid]);
    owners_[lid] = port.guid;
  }
  lids_[port.guid] = port.lid;
}

void LidAssigner::Release(Guid guid) {
  const auto found = lids_.find(guid);
  if (found == lids_.end()) return;
  for (size_t lid = found->second.value(); OwnerOf(lid) == guid; ++lid) owners_[lid] = Guid(0);
  lids_.erase(found);
}

}  // namespace weft::sm
