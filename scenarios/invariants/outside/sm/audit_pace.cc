#include "scenarios/invariants/outside/sm/audit_pace.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"

namespace weft::scenarios::reference {
namespace {

constexpr size_t kSmallestShare = 16;
constexpr int kSweepsOfPause = 2;

struct Extent {
  size_t switches = 0;
  size_t linear_blocks = 0;
};

Extent ExtentOf(const SettledSubnet& subnet) {
  Extent extent;
  for (const fabric::PortRef end : subnet.part.end_ports) {
    if (end.port != 0) continue;
    ++extent.switches;
    extent.linear_blocks += subnet.fabric().forwarding_tables().top(end.node).value() /
                                mad::LinearForwardingTable::kSize +
                            1;
  }
  return extent;
}

}  // namespace

void AuditPace::OnAnswer(const mad::Event& event, fabric::PortRef port, const SubnetWatch::Sm& sm,
                         mad::AttributeId attribute) {
  if (sm.settled == nullptr || sm.settled->may_be_damaged || sm.settled->report.has_faults) return;
  Master& master = masters_.try_emplace(port, Master{watch_.revision(), event.time}).first->second;
  if (master.revision != watch_.revision()) master = {watch_.revision(), event.time};
  if (event.time - std::exchange(master.last_answer, event.time) >= sm.orders->sweep_interval) {
    if (master.sweep && master.sweep->discovers) {
      master = {watch_.revision(), event.time};
    } else if (master.sweep) {
      const std::string problem = EndSweep(*sm.settled, master);
      rule_.Judge(problem.empty(), event, problem);
    }
    master.sweep = Reads{};
  }
  if (!master.sweep) return;
  Reads& reads = *master.sweep;
  reads.switches += attribute == mad::SwitchInfo::kId ? 1 : 0;
  reads.ports += attribute == mad::PortInfo::kId ? 1 : 0;
  reads.linear_blocks += attribute == mad::LinearForwardingTable::kId ? 1 : 0;
  reads.multicast_blocks += attribute == mad::MulticastForwardingTable::kId ? 1 : 0;
  reads.key_blocks += attribute == mad::PKeyTable::kId ? 1 : 0;
  reads.discovers |= attribute == mad::NodeDescription::kId;
}

std::string AuditPace::EndSweep(const SettledSubnet& subnet, Master& master) {
  const Reads& sweep = *master.sweep;
  const Extent extent = ExtentOf(subnet);
  if (sweep.switches != extent.switches || sweep.ports == 0) {
    return absl::StrFormat("the last light sweep read %d of %d switches, and %d ports",
                           sweep.switches, extent.switches, sweep.ports);
  }
  const size_t share = std::max(kSmallestShare, extent.switches);
  const size_t ports = sweep.ports - 1;  // The SM's own is read in every sweep.
  const size_t reads = ports + sweep.linear_blocks + sweep.multicast_blocks;
  if (reads > share || sweep.key_blocks > share / 4) {
    return absl::StrFormat(
        "the last light sweep read %d attributes and %d blocks of keys, of a share of %d", reads,
        sweep.key_blocks, share);
  }
  if (reads != 0) {
    if (master.pauses.value_or(kSweepsOfPause) != kSweepsOfPause) {
      return absl::StrFormat("the audit has paused for %d sweeps", *master.pauses);
    }
    if (std::exchange(master.idle_sweeps, 0) > 0) master.round = Reads{};
    master.pauses = reads < share ? std::optional(0) : std::nullopt;
    if (master.round) {
      master.round->ports += ports;
      master.round->linear_blocks += sweep.linear_blocks;
    }
    return "";
  }
  if (++master.idle_sweeps > kSweepsOfPause) return "the audit has stopped";
  const std::optional<Reads> round = std::exchange(master.round, std::nullopt);
  if (master.pauses || round) master.pauses = master.idle_sweeps;
  if (!round || (round->ports == subnet.part.end_ports.size() &&
                 round->linear_blocks == extent.linear_blocks)) {
    return "";
  }
  return absl::StrFormat("a round of the audit has read %d of %d ports and %d of %d table blocks",
                         round->ports, subnet.part.end_ports.size(), round->linear_blocks,
                         extent.linear_blocks);
}

}  // namespace weft::scenarios::reference
