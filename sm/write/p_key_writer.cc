#include "sm/write/p_key_writer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace weft::sm {
namespace {

constexpr unsigned kKeyBits = 16;

mad::PKeyTable KeyBlockOf(const std::vector<PKey>& table, size_t number) {
  mad::PKeyTable block;
  for (size_t i = 0; i < mad::PKeyTable::kKeys && number * mad::PKeyTable::kKeys + i < table.size();
       ++i) {
    mad::WriteBits(block.bytes.data(), i * kKeyBits, kKeyBits,
                   table[number * mad::PKeyTable::kKeys + i].value());
  }
  return block;
}

// The keys that the switch port in front of `adapter` must hold. A full key also lets through the
// packets of limited members, so the limited one beside it would only take up room.
std::vector<PKey> KeysToEnforce(const Subnet& subnet, const PartitionMap& partitions,
                                PortRef adapter) {
  const std::vector<PKey> all = partitions.KeysOf(subnet, adapter);
  std::vector<PKey> keys;
  for (const PKey key : all) {
    if (key == AsFullMember(key) || std::ranges::count(all, AsFullMember(key)) == 0) {
      keys.push_back(key);
    }
  }
  return keys;
}

// Whether `ref` is a switch port that enforces the partitions of a neighbour that no longer
// answers. Nothing says whether that neighbour may keep its keys, and it could go on sending with
// them.
bool EnforcesForSilentNode(const Subnet& subnet, PortRef ref) {
  const Port& port = subnet.port(ref);
  return !subnet.IsEndPort(ref) && !port.peer && port.state() == mad::PortState::kActive &&
         port.info.Get(mad::kPortInfo.partition_enforcement_inbound);
}

std::vector<PortRef> PortsWithKeys(const Subnet& subnet, const PartitionMap& partitions,
                                   PortStage stage) {
  std::vector<PortRef> ports = SelectPorts(subnet, stage);
  std::erase_if(ports, [&](PortRef ref) {
    return !subnet.IsEndPort(ref) && !subnet.port(ref).enforces_p_keys;
  });
  if (stage != PortStage::kActive || partitions.is_open()) return ports;
  const std::vector<PortRef> silent =
      SelectPorts(subnet, [&](PortRef ref) { return EnforcesForSilentNode(subnet, ref); });
  ports.insert(ports.end(), silent.begin(), silent.end());
  return ports;
}

class PKeyWriter final : public PortJob {
 public:
  PKeyWriter(const SweepContext& context, const PartitionMap& partitions, PortStage stage,
             PKeyHistory* history)
      : PortJob(context, PortsWithKeys(context.subnet, partitions, stage)),
        partitions_(partitions),
        history_(history != nullptr ? *history : own_history_) {}

 private:
  // One port's progress, which passes from each SMP's handler to the next.
  struct Update {
    PortRef ref;
    std::vector<PKey> held;    // What the port holds, as far as that is known.
    std::vector<PKey> wanted;  // Laid out once `held` is complete.
  };

  void Visit(PortRef ref) override {
    const Port& port = subnet().port(ref);
    auto update = std::make_shared<Update>(Update{ref, port.p_keys});
    if (!port.p_keys.empty() || subnet().port(subnet().EndPortOf(ref)).never_had_sm) {
      LayOut(update);
    } else {
      Read(update);
    }
  }

  static uint32_t ModifierOf(const Subnet& subnet, PortRef ref, size_t block) {
    return (subnet.node(ref.node).is_switch() ? uint32_t{ref.port} << 16 : 0) | block;
  }

  void Read(const std::shared_ptr<Update>& update) {
    const PortRef ref = update->ref;
    if (update->held.size() >= subnet().PKeyCapacity(ref)) {
      // The rest of the last block is no part of the table, and may read as anything.
      update->held.resize(subnet().PKeyCapacity(ref));
      LayOut(update);
      return;
    }
    context().smps.Get<mad::PKeyTable>(
        subnet().PathTo(ref),
        ModifierOf(subnet(), ref, update->held.size() / mad::PKeyTable::kKeys),
        [this, update](const auto& block) {
          if (!block.ok()) return Fail(update->ref, "Get(P_KeyTable)", block.status());
          for (size_t i = 0; i < mad::PKeyTable::kKeys; ++i) {
            update->held.emplace_back(mad::ReadBits(block->bytes.data(), i * kKeyBits, kKeyBits));
          }
          Read(update);
        });
  }

  std::vector<PKey> KeysFor(PortRef ref) const {
    if (subnet().IsEndPort(ref)) return partitions_.KeysOf(subnet(), ref);
    const std::optional<PortRef> adapter = subnet().port(ref).peer;
    if (!adapter) return {PKey(kDefaultPartition)};
    return KeysToEnforce(subnet(), partitions_, *adapter);
  }

  void LayOut(const std::shared_ptr<Update>& update) {
    const PortRef ref = update->ref;
    const size_t capacity = subnet().PKeyCapacity(ref);
    const Port& port = subnet().port(ref);
    std::vector<PKey> keys = KeysFor(ref);
    if (keys.size() > capacity) {
      context().faults.Warn(absl::StrFormat("%s has room for only %d of its %d P_Keys",
                                            subnet().Describe(ref), capacity, keys.size()));
    }
    if (subnet().IsEndPort(ref)) {
      const bool starts_afresh = port.p_keys.empty() && !context().options.keep_p_key_indexes;
      if (starts_afresh || port.never_had_sm) history_.Forget(port.guid);
      update->wanted =
          history_.LayOut(port.guid, starts_afresh ? absl::Span<const PKey>() : update->held,
                          std::move(keys), capacity);
    } else {
      update->wanted = LayOutKeys(update->held, keys, capacity, /*first_is_fixed=*/false);
    }
    Write(update, 0);
  }

  // Writes the next block that differs, from `number` on.
  void Write(const std::shared_ptr<Update>& update, size_t number) {
    const PortRef ref = update->ref;
    const size_t entries = std::max(update->held.size(), update->wanted.size());
    while (number * mad::PKeyTable::kKeys < entries &&
           KeyBlockOf(update->held, number) == KeyBlockOf(update->wanted, number)) {
      ++number;
    }
    if (number * mad::PKeyTable::kKeys >= entries) {
      subnet().port(ref).p_keys = std::move(update->wanted);
      return;
    }
    context().smps.Set(
        subnet().PathTo(ref), ModifierOf(subnet(), ref, number), KeyBlockOf(update->wanted, number),
        [this, update, number](const auto& echo) {
          const absl::Status status =
              CheckEcho(WithinTable(echo, update->ref, number), KeyBlockOf(update->wanted, number));
          if (!status.ok()) return Fail(update->ref, "Set(P_KeyTable)", status);
          Write(update, number + 1);
        });
  }

  // Block `number` with zeros in the entries that lie beyond the end of the port's table.
  absl::StatusOr<mad::PKeyTable> WithinTable(absl::StatusOr<mad::PKeyTable> block, PortRef ref,
                                             size_t number) const {
    const size_t entries = subnet().PKeyCapacity(ref) - number * mad::PKeyTable::kKeys;
    if (block.ok() && entries < mad::PKeyTable::kKeys) {
      std::fill(block->bytes.begin() + entries * sizeof(PKey), block->bytes.end(), 0);
    }
    return block;
  }

  void Fail(PortRef ref, absl::string_view action, const absl::Status& status) {
    subnet().port(ref).p_keys.clear();
    if (partitions_.is_open() && absl::IsFailedPrecondition(status)) {
      // A device that refuses has only the default key, which is all that it needs.
      subnet().port(ref).p_keys = {kDefaultPKey};
      context().faults.Warn(
          absl::StrCat(action, " of ", subnet().Describe(ref), ": ", status.message()));
      return;
    }
    if (!partitions_.is_open()) subnet().port(ref).hold_in_armed = true;
    context().Fail(ref, action, status);
  }

  const PartitionMap& partitions_;
  PKeyHistory own_history_;
  PKeyHistory& history_;
};

}  // namespace

void PlanEnforcement(const SweepContext& context, const PartitionMap& partitions) {
  Subnet& subnet = context.subnet;
  if (!context.options.enforce_inbound && !context.options.enforce_outbound) return;
  for (const PortRef adapter : subnet.EndPorts()) {
    const std::optional<PortRef> ref = subnet.port(adapter).peer;
    if (!ref || subnet.IsEndPort(*ref)) continue;
    Port& port = subnet.port(*ref);
    // With one partition there is nothing to keep apart, but nothing to gain by a change either.
    if (partitions.is_open() && !port.info.Get(mad::kPortInfo.partition_enforcement_inbound) &&
        !port.info.Get(mad::kPortInfo.partition_enforcement_outbound)) {
      continue;
    }
    const size_t capacity = subnet.PKeyCapacity(*ref);
    port.enforces_p_keys = KeysToEnforce(subnet, partitions, adapter).size() <= capacity;
    if (capacity == 0 || port.enforces_p_keys) continue;
    context.faults.Warn(
        absl::StrFormat("%s holds only %d P_Keys, too few to enforce its neighbour's partitions",
                        subnet.Describe(*ref), capacity));
  }
}

std::unique_ptr<Job> MakePKeyWriter(const SweepContext& context, const PartitionMap& partitions,
                                    PortStage stage, PKeyHistory* history) {
  return std::make_unique<PKeyWriter>(context, partitions, stage, history);
}

}  // namespace weft::sm
