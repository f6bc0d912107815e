#include "sm/discovery/takeover_check.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "sm/plan/lid_assigner.h"
#include "sm/plan/port_findings.h"
#include "sm/smp/port_job.h"

namespace weft::sm {
namespace {

// An objection is for the log, so it names a few ports of thousands.
constexpr size_t kPortsInObjection = 3;

bool WasConfigured(const Port& end_port) {
  return end_port.info.Get(mad::kPortInfo.master_sm_lid) != Lid(0);
}

// An adapter that has rebooted has lost its keys, but the switch port in front of it has not. A
// port whose link is down does not count, since no SM keeps its table up to date.
bool HoldsEvidence(const Subnet& subnet, PortRef ref) {
  const Port& port = subnet.port(ref);
  if (subnet.IsEndPort(ref)) return WasConfigured(port);
  return port.peer && subnet.IsEndPort(*port.peer) && !WasConfigured(subnet.port(*port.peer)) &&
         (port.info.Get(mad::kPortInfo.partition_enforcement_inbound) ||
          port.info.Get(mad::kPortInfo.partition_enforcement_outbound));
}

std::string FormatHeldKeys(std::vector<PKey> keys) {
  while (!keys.empty() && keys.back() == PKey()) keys.pop_back();
  if (keys.empty()) return "none";
  return absl::StrJoin(keys, ",", [](std::string* out, PKey key) {
    absl::StrAppendFormat(out, "0x%04x", key.value());
  });
}

class TakeoverCheck final : public PortJob {
 public:
  TakeoverCheck(const SweepContext& context, const PartitionMap& partitions, TakeoverReport& report)
      : PortJob(context,
                SelectPorts(context.subnet,
                            [&](PortRef ref) { return HoldsEvidence(context.subnet, ref); })),
        partitions_(partitions),
        report_(report) {}

  void Finish() override {
    report_ = TakeoverReport();
    if (!context().options.reconfigure) report_.objections = Objections();
    if (context().options.dry_run) report_.changes = KeyChanges();
  }

 private:
  // Reads the port's next block of keys.
  void Visit(PortRef ref) override {
    const size_t entries = tables_[ref].size();
    if (entries >= subnet().PKeyCapacity(ref)) return;
    const uint32_t port = subnet().node(ref.node).is_switch() ? uint32_t{ref.port} << 16 : 0;
    context().smps.Get<mad::PKeyTable>(
        subnet().PathTo(ref), port | entries / mad::PKeyTable::kKeys,
        [this, ref](const absl::StatusOr<mad::PKeyTable>& block) { OnBlock(ref, block); });
  }

  void OnBlock(PortRef ref, const absl::StatusOr<mad::PKeyTable>& block) {
    constexpr unsigned kKeyBits = 16;
    if (!block.ok()) {
      // A device that refuses has no more table than it has shown.
      if (!absl::IsFailedPrecondition(block.status())) {
        context().Fail(ref, "Get(P_KeyTable)", block.status());
        unread_.insert(ref);
      }
      return;
    }
    std::vector<PKey>& table = tables_[ref];
    const size_t capacity = subnet().PKeyCapacity(ref);
    for (size_t i = 0; i < mad::PKeyTable::kKeys && table.size() < capacity; ++i) {
      table.emplace_back(mad::ReadBits(block->bytes.data(), i * kKeyBits, kKeyBits));
    }
    Visit(ref);
  }

  std::vector<std::string> Objections() const {
    PortFindings unnamed;
    FindUnnamedPartitions(unnamed);
    FindUnnamedAddresses(unnamed);
    for (const PortRef ref : unread_) {
      unnamed.Add("a P_Key table cannot be read, and may hold any partition", ref);
    }
    if (unnamed.empty()) return {};
    std::vector<std::string> lines = unnamed.Lines(subnet(), kPortsInObjection);
    lines.emplace_back(
        "this SM changes nothing and does not become master. To keep these settings, give it the "
        "opensm.conf and partitions.conf that made them (--config, --partitions); to replace them, "
        "start it with --reconfigure");
    return lines;
  }

  void FindUnnamedPartitions(PortFindings& unnamed) const {
    const Options& options = context().options;
    std::set<uint16_t> named = {0};  // Partition 0 marks an empty entry.
    for (const Partition& partition : options.partitions) named.insert(partition.number);
    for (const auto& [ref, table] : tables_) {
      std::set<uint16_t> held;
      for (const PKey key : table) held.insert(PartitionOf(key));
      for (const uint16_t number : held) {
        if (named.contains(number)) continue;
        unnamed.Add(
            absl::StrFormat("the subnet holds partition 0x%04x, which no option names", number),
            ref);
      }
      // Limited members cannot reach each other, and with no rules we would make them all full.
      if (!options.partitions_are_given && held.contains(kDefaultPartition) &&
          std::ranges::count(table, kDefaultPKey) == 0) {
        unnamed.Add(
            "the default partition has limited members (0x7fff), which would become full ones",
            ref);
      }
    }
  }

  // The default prefix and an LMC of 0 are nobody's choice, so an option may replace them.
  void FindUnnamedAddresses(PortFindings& unnamed) const {
    const Options& options = context().options;
    for (const PortRef ref : subnet().EndPorts()) {
      const Port& port = subnet().port(ref);
      if (!WasConfigured(port)) continue;
      const uint64_t prefix = port.info.Get(mad::kPortInfo.gid_prefix);
      if (prefix != options.gid_prefix && prefix != kDefaultGidPrefix && prefix != 0) {
        unnamed.Add(absl::StrFormat("the subnet holds the prefix 0x%016x, and the options say "
                                    "0x%016x",
                                    prefix, options.gid_prefix),
                    ref);
      }
      const int lmc = port.info.Get(mad::kPortInfo.lmc);
      const int wanted = LmcOf(subnet(), ref, options);
      if (lmc != wanted && lmc != 0) {
        unnamed.Add(absl::StrFormat("the subnet holds LMC %d, and the options say %d", lmc, wanted),
                    ref);
      }
    }
  }

  std::vector<std::string> KeyChanges() const {
    PortFindings changes;
    for (const auto& [ref, table] : tables_) {
      if (!subnet().IsEndPort(ref) || table.empty()) continue;
      const std::vector<PKey> keys = partitions_.KeysOf(subnet(), ref);
      const std::string from = FormatHeldKeys(table);
      const std::string to = FormatHeldKeys(
          LayOutKeys(context().options.keep_p_key_indexes ? table : std::vector<PKey>(), keys,
                     subnet().PKeyCapacity(ref), PartitionOf(keys.front()) != kDefaultPartition));
      if (from != to) changes.Add(absl::StrCat("P_Keys from ", from, " to ", to), ref);
    }
    return changes.Lines(subnet());
  }

  const PartitionMap& partitions_;
  TakeoverReport& report_;
  std::map<PortRef, std::vector<PKey>> tables_;  // As far as they have been read.
  std::set<PortRef> unread_;
};

}  // namespace

std::unique_ptr<Job> MakeTakeoverCheck(const SweepContext& context, const PartitionMap& partitions,
                                       TakeoverReport& report) {
  return std::make_unique<TakeoverCheck>(context, partitions, report);
}

}  // namespace weft::sm
