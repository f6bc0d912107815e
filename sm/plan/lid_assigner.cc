#include "sm/plan/lid_assigner.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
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

// The port that has been assigned one of the `count` LIDs from `first` on.
std::optional<PortRef> FindAssignee(const Subnet& subnet, size_t first, size_t count) {
  for (size_t lid = first; lid < first + count; ++lid) {
    if (const std::optional<PortRef> holder = subnet.FindLid(Lid(lid))) return holder;
  }
  return std::nullopt;
}

Lid HeldLid(const Port& port) { return port.info.Get(mad::kPortInfo.lid); }

// Whether the port answered to `lid` when it was found.
bool HeldWhenFound(const Port& port, Lid lid) {
  const int lmc = port.info.Get(mad::kPortInfo.lmc);
  return HeldLid(port).value() >> lmc == lid.value() >> lmc;
}

// Whether the port is in service under an SM that is not at `own_lid`. A port that has only just
// been cabled to this subnet is in Init.
bool ServesAnotherSm(const Subnet& subnet, PortRef ref, Lid own_lid) {
  const Port& port = subnet.port(ref);
  const Lid master = port.info.Get(mad::kPortInfo.master_sm_lid);
  return master != Lid(0) && master != own_lid &&
         (ref.port == 0 || port.state() >= mad::PortState::kArmed);
}

}  // namespace

uint8_t LmcOf(const Subnet& subnet, PortRef end_port, const Options& options) {
  const bool takes_lmc =
      end_port.port != 0 ||
      (options.lmc_on_enhanced_port0 &&
       subnet.node(end_port.node).switch_info.Get(mad::kSwitchInfo.enhanced_port0));
  return takes_lmc ? options.lmc : 0;
}

absl::Status LidAssigner::Assign(const SweepContext& context) {
  Subnet& subnet = context.subnet;
  const Options& options = context.options;
  if (!std::exchange(is_loaded_, true)) Load(context);

  const auto count_of = [&](PortRef ref) { return size_t{1} << LmcOf(subnet, ref, options); };
  std::vector<PortRef> waiting = subnet.EndPorts();
  size_t needed = 0;
  for (const PortRef ref : waiting) needed += count_of(ref);
  const size_t limit = LidLimit(subnet, needed);

  // Gives each waiting port the LIDs from the one that `choose` names, if those can be used.
  const auto offer = [&](auto choose) {
    for (const PortRef ref : waiting) {
      const size_t first = choose(ref).value();
      const size_t count = count_of(ref);
      if (first != 0 && first % count == 0 && first + count <= limit &&
          !FindAssignee(subnet, first, count)) {
        subnet.AssignLid(ref, Lid(first), LmcOf(subnet, ref, options));
        Remember(subnet.port(ref).guid, {Lid(first)}, count);
      }
    }
    std::erase_if(waiting, [&](PortRef ref) { return subnet.port(ref).lid != Lid(0); });
  };

  const Port& own = subnet.port(subnet.sm_port());
  const Lid own_lid = HeldLid(own) != Lid(0) ? HeldLid(own) : MemoryOf(own.guid).first;
  offer([&](PortRef ref) {
    const Port& port = subnet.port(ref);
    const Memory memory = MemoryOf(port.guid);
    const bool is_certain =
        !memory.is_only_stored || options.honor_stored_lids || memory.first == HeldLid(port);
    return is_certain ? memory.first : Lid(0);
  });
  if (!options.reassign_lids) {
    offer([&](PortRef ref) {
      return ServesAnotherSm(subnet, ref, own_lid) ? HeldLid(subnet.port(ref)) : Lid(0);
    });
    offer([&](PortRef ref) { return MemoryOf(subnet.port(ref).guid).first; });
    offer([&](PortRef ref) {
      const Lid held = HeldLid(subnet.port(ref));
      const std::optional<PortRef> rival = subnet.FindLid(held);
      if (rival && HeldWhenFound(subnet.port(*rival), held)) {
        context.faults.Warn(absl::StrFormat("duplicate LID %d: %s keeps it, and %s gets another",
                                            held.value(), subnet.Describe(*rival),
                                            subnet.Describe(ref)));
      }
      return held;
    });
  }
  for (const bool spare_absent_ports : {true, false}) {
    const auto is_free = [&](size_t first, size_t count) {
      for (size_t lid = first; spare_absent_ports && lid < first + count; ++lid) {
        if (OwnerOf(lid) != Guid(0)) return false;
      }
      return !FindAssignee(subnet, first, count);
    };
    size_t next_single = 1;
    size_t next_range = size_t{1} << options.lmc;
    offer([&](PortRef ref) {
      const size_t count = count_of(ref);
      size_t& next = count == 1 ? next_single : next_range;
      while (next < limit && !is_free(next, count)) next += count;
      return Lid(next);
    });
  }
  if (!waiting.empty()) {
    return absl::ResourceExhaustedError(absl::StrFormat(
        "the subnet needs %d LIDs at LMC %d, which do not fit into the %d that exist", needed,
        options.lmc, limit - 1));
  }
  if (!options.dry_run) Save(context);
  return absl::OkStatus();
}

void LidAssigner::Load(const SweepContext& context) {
  constexpr size_t kMostLidsOfPort = 128;
  if (context.options.lid_store == nullptr || context.options.reassign_lids) return;
  saved_ = context.options.lid_store->Load();
  for (const auto& [guid, first, last] : saved_) {
    const size_t count = size_t{last.value()} - first.value() + 1;
    bool is_usable = guid != Guid(0) && first != Lid(0) && first <= last &&
                     last <= kLastUnicastLid && count <= kMostLidsOfPort;
    for (size_t lid = first.value(); is_usable && lid <= last.value(); ++lid) {
      is_usable = OwnerOf(lid) == Guid(0);
    }
    if (is_usable) {
      Remember(guid, {.first = first, .is_only_stored = true}, count);
    } else {
      context.faults.Warn(absl::StrFormat(
          "the stored LIDs %d to %d of port 0x%016x are invalid or another port's, and are dropped",
          first.value(), last.value(), guid.value()));
    }
  }
}

void LidAssigner::Save(const SweepContext& context) {
  if (context.options.lid_store == nullptr) return;
  std::vector<LidRange> ranges;
  for (size_t lid = 1; lid < owners_.size(); ++lid) {
    if (owners_[lid] == Guid(0)) continue;
    if (owners_[lid] != owners_[lid - 1]) ranges.push_back({owners_[lid], Lid(lid)});
    ranges.back().last = Lid(lid);
  }
  if (ranges == saved_) return;
  const absl::Status status = context.options.lid_store->Save(ranges);
  if (status.ok()) {
    saved_ = std::move(ranges);
  } else {
    context.faults.Warn(absl::StrCat("LIDs will not outlast a restart: ", status.message()));
  }
}

LidAssigner::Memory LidAssigner::MemoryOf(Guid guid) const {
  const auto found = memories_.find(guid);
  return found == memories_.end() ? Memory() : found->second;
}

void LidAssigner::Remember(Guid guid, Memory memory, size_t count) {
  Release(guid);
  const size_t end = memory.first.value() + count;
  if (end > owners_.size()) owners_.resize(end);
  for (size_t lid = memory.first.value(); lid < end; ++lid) {
    Release(owners_[lid]);
    owners_[lid] = guid;
  }
  memories_[guid] = memory;
}

void LidAssigner::Release(Guid guid) {
  const auto found = memories_.find(guid);
  if (found == memories_.end()) return;
  for (size_t lid = found->second.first.value(); OwnerOf(lid) == guid; ++lid) {
    owners_[lid] = Guid(0);
  }
  memories_.erase(found);
}

}  // namespace weft::sm
