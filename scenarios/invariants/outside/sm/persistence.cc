#include "scenarios/invariants/outside/sm/persistence.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/str_format.h"
#include "scenarios/invariants/outside/sm/device_settings.h"

namespace weft::scenarios::reference {
namespace {

using fabric::PortRef;

// For so long after a Set had to be repeated, an SM fears its late copies and writes again.
constexpr Duration kLifeOfLateSets = std::chrono::minutes(2);

bool IsUndisturbed(const Tally& before, const Tally& now) {
  return before.changes == now.changes && before.faults == now.faults;
}

// Two changes of the settings may have undone each other.
bool HasSameAddressing(const Tally& then, const Settings& before, const SettledSubnet& subnet) {
  const Settings& now = subnet.settings();
  return subnet.tally.settings - then.settings <= 1 && before.lmc == now.lmc &&
         before.lmc_on_enhanced_port0 == now.lmc_on_enhanced_port0 && !now.may_move_lids;
}

// A master with other settings may have come and gone since `then`, and was right to apply them.
bool MayHaveHadOtherSettings(const Tally& then, const Tally& now) {
  return now.plans != then.plans && now.writers - then.writers > 1;
}

std::vector<PKey> KeysInUse(const fabric::Port& port) {
  absl::Span<const PKey> keys = port.p_keys();
  while (!keys.empty() && keys.back() == PKey()) keys.remove_suffix(1);
  return {keys.begin(), keys.end()};
}

// A switch that is short of room may make the SM move LIDs, or give an absent port's away.
bool HasSmallTables(const SettledSubnet& subnet) {
  for (uint32_t node = 0; node < subnet.fabric().topology().nodes().size(); ++node) {
    const uint16_t entries = subnet.fabric().capabilities(NodeId(node)).linear_entries;
    if (entries < fabric::NodeCapabilities().linear_entries) return true;
  }
  return false;
}

size_t HashOfFabric(const SettledSubnet& subnet) {
  size_t hash = 0;
  for (const auto& [lid, end] : subnet.by_lid)
    hash = absl::HashOf(hash, lid, subnet.port(end).guid);
  for (const PortRef port : subnet.part.cabled_ports) {
    const mad::LinkRate rate = subnet.fabric().topology().port(port).rate;
    hash += absl::HashOf(port.node, port.port, rate.data_bits_per_second());
  }
  return hash;
}

}  // namespace

void Persistence::OnSettled(const SettledSubnet& subnet) {
  const auto now = std::make_shared<const Occasion>(
      Occasion{subnet.tally, subnet.term, subnet.orders, subnet.may_be_damaged,
               subnet.report.has_faults, subnet.fabric().recablings()});
  const std::shared_ptr<const Occasion> last = std::exchange(masters_[subnet.master], now);
  if (last != nullptr && last->term == now->term && last->tally.upsets == now->tally.upsets &&
      last->tally.settings == now->tally.settings) {
    writes_only_changes_.Pass();
  }
  JudgeRoutes(subnet, now);
  const bool has_room = !HasSmallTables(subnet);
  for (const auto& [guid, end] : subnet.by_guid) {
    PortMemory& memory = ports_[guid];
    if (memory.seen != nullptr) {
      if (has_room) JudgeLid(subnet, end, memory);
      JudgeKeys(subnet, end, memory);
      // It may have been the last master that took a key away, and this one has never seen it.
      if (memory.seen->term != subnet.term &&
          memory.seen->tally.settings != subnet.tally.settings) {
        memory.last_keys.clear();
        memory.knows_all_indexes = false;
      }
    } else {
      memory.knows_all_indexes = subnet.tally.settings == 0;
    }
    memory.seen = now;
    memory.lid = subnet.port(end).lid();
    memory.boot = {end.node, subnet.fabric().boot_count(end.node)};
    memory.keys = KeysInUse(subnet.port(end));
    memory.last_keys.resize(std::max(memory.last_keys.size(), memory.keys.size()));
    for (size_t i = 0; i < memory.keys.size(); ++i) {
      if (memory.keys[i] != PKey()) memory.last_keys[i] = memory.keys[i];
    }
  }
}

// One SM remembers a port's LID whatever happens. Another keeps the LIDs that it finds.
void Persistence::JudgeLid(const SettledSubnet& subnet, PortRef end, const PortMemory& before) {
  const Occasion& then = *before.seen;
  if (!HasSameAddressing(then.tally, then.orders->settings, subnet) ||
      (subnet.tally.writers > 0 && !IsUndisturbed(then.tally, subnet.tally))) {
    return;
  }
  if (subnet.port(end).lid() == before.lid) return keeps_lids_.Pass();
  if (then.is_in_doubt || subnet.may_be_damaged ||
      MayHaveHadOtherSettings(then.tally, subnet.tally)) {
    return keeps_lids_.Excuse();
  }
  keeps_lids_.Break(absl::StrFormat("%s had LID %d, and now has %d", subnet.evidence.NameOf(end),
                                    before.lid.value(), subnet.port(end).lid().value()));
}

void Persistence::JudgeKeys(const SettledSubnet& subnet, PortRef end, PortMemory& before) {
  const Occasion& then = *before.seen;
  const std::vector<PKey> keys = KeysInUse(subnet.port(end));
  const uint32_t rewrites =
      subnet.tally.settings - then.tally.settings + subnet.tally.writers - then.tally.writers;
  const bool has_rebooted =
      before.boot != std::pair(end.node, subnet.fabric().boot_count(end.node));
  const bool may_start_afresh =
      rewrites > 1 || !subnet.settings().keeps_key_indexes || has_rebooted;
  if (may_start_afresh) {
    before.knows_all_indexes = has_rebooted;
    return before.last_keys.clear();
  }
  if (then.term != subnet.term) before.last_keys = before.keys;
  if (keys == before.keys) return keeps_key_indexes_.Pass();
  // Index 0 is taken by order, and a table that may fill up reuses indexes.
  if (PartitionOf(KeysOrderedFor(subnet, end).front()) != PartitionOf(kDefaultPKey) ||
      before.last_keys.size() + keys.size() > subnet.fabric().capabilities(end.node).p_keys) {
    before.knows_all_indexes = false;
    return before.last_keys.clear();
  }
  for (size_t index = 0; index < keys.size(); ++index) {
    const uint16_t partition = PartitionOf(keys[index]);
    const uint16_t last =
        index < before.last_keys.size() ? PartitionOf(before.last_keys[index]) : 0;
    if (partition == 0 || partition == last) continue;
    // With both keys of a partition, the second is new although the first is not.
    const bool is_new = std::ranges::count(before.last_keys, partition, PartitionOf) <
                        std::ranges::count(keys, partition, PartitionOf);
    // A key that returns may take an index that it had before this rule lost track.
    const bool may_return =
        !before.knows_all_indexes && std::ranges::count(before.keys, partition, PartitionOf) == 0;
    if ((is_new || may_return) && last == 0) continue;
    // A moved cable may take a new master's Set to this port before it has read the table there.
    const bool may_be_overwritten =
        then.term != subnet.term && then.recablings != subnet.fabric().recablings();
    if (then.is_in_doubt || subnet.may_be_damaged || may_be_overwritten) {
      return keeps_key_indexes_.Excuse();
    }
    return keeps_key_indexes_.Break(absl::StrFormat(
        "%s has the P_Key %#06x at index %d, %s", subnet.evidence.NameOf(end), keys[index].value(),
        index, is_new ? "which was another partition's" : "and had it at another"));
  }
  keeps_key_indexes_.Pass();
}

void Persistence::JudgeRoutes(const SettledSubnet& subnet,
                              const std::shared_ptr<const Occasion>& now) {
  const fabric::ForwardingTables& tables = subnet.fabric().forwarding_tables();
  RouteMemory memory{now};
  std::vector<PortRef> switches;
  for (const auto& [guid, end] : subnet.by_guid) {
    if (end.port != 0) continue;
    switches.push_back(end);
    const size_t in_use = tables.top(end.node).value() + size_t{1};
    memory.hashes.push_back(absl::HashOf(absl::MakeConstSpan(tables[end.node]).subspan(0, in_use)));
  }
  if (switches.empty()) return;
  memory.fabric = HashOfFabric(subnet);
  JudgeReturn(subnet, memory);
  const RouteMemory before = std::exchange(routes_[switches.front()], memory);
  if (before.seen == nullptr) return;
  const Occasion& then = *before.seen;
  const Settings& settings = then.orders->settings;
  if (!IsUndisturbed(then.tally, subnet.tally) ||
      !HasSameAddressing(then.tally, settings, subnet) ||
      settings.routing != subnet.settings().routing || settings.reads_route_files ||
      subnet.settings().reads_route_files) {
    return;
  }
  const auto differs = std::ranges::mismatch(memory.hashes, before.hashes).in1;
  if (differs == memory.hashes.end()) return keeps_routes_.Pass();
  if (then.is_in_doubt || subnet.may_be_damaged ||
      MayHaveHadOtherSettings(then.tally, subnet.tally)) {
    return keeps_routes_.Excuse();
  }
  keeps_routes_.Break(
      absl::StrFormat("the routes of %s have moved, although the fabric is as it was",
                      subnet.evidence.NameOf(switches[differs - memory.hashes.begin()])));
}

// Only a fabric that was whole at the start is sure to have been the largest that its SM has seen.
void Persistence::JudgeReturn(const SettledSubnet& subnet, const RouteMemory& now) {
  if (subnet.tally.changes == 0) {
    whole_ = now;
    return;
  }
  if (whole_.seen == nullptr || whole_.fabric != now.fabric || whole_.seen->term != subnet.term ||
      whole_.seen->tally.settings != subnet.tally.settings || subnet.tally.faults != 0) {
    return;
  }
  if (whole_.hashes == now.hashes) return restores_routes_.Pass();
  if (subnet.may_be_damaged) return restores_routes_.Excuse();
  restores_routes_.Break("the fabric is whole again, and does not have the routes that it had");
}

void Persistence::OnSet(const mad::Event& event, const mad::MadSent& sent, uint64_t term) {
  const mad::AttributeId attribute = sent.mad.attribute_id();
  const auto found = masters_.find({event.node, sent.port});
  if (found == masters_.end() || attribute == mad::MulticastForwardingTable::kId ||
      attribute == mad::SwitchInfo::kId || attribute == mad::SmInfo::kId) {
    return;
  }
  const Occasion& then = *found->second;
  const Tally& now = watch_.tally();
  if (then.term != term || then.tally.upsets != now.upsets || then.tally.settings != now.settings) {
    return;
  }
  const Duration fear = kLifeOfLateSets + 2 * then.orders->sweep_interval;
  writes_only_changes_.Judge(
      false, event, "the SM writes to a subnet in which nothing has changed",
      then.is_in_doubt || then.had_faults || watch_.last_loss() >= event.time - fear);
}

}  // namespace weft::scenarios::reference
