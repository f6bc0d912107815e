#include "scenarios/invariants/internals/discoveries.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "mad/wire/common_attributes.h"
#include "scenarios/invariants/outside/sm/orders.h"
#include "scenarios/invariants/outside/subnet.h"

namespace weft::scenarios {
namespace {

// Nothing if an SM there cannot see the part as it is.
std::optional<Part> VisiblePart(const fabric::Fabric& fabric, fabric::PortRef port) {
  Part part = PartAround(fabric, port);
  if (part.is_void() || fabric.topology().switch_count() >= mad::kMaxHops ||
      HasDuplicateGuids(fabric, part)) {
    return std::nullopt;
  }
  return part;
}

std::set<NodeId> NodesOf(const Part& part) {
  std::set<NodeId> nodes;
  for (const fabric::PortRef end : part.end_ports) nodes.insert(end.node);
  return nodes;
}

}  // namespace

void Discoveries::OnEvent(const mad::Event& event) {
  if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    if (change->subject == mad::Subject::kSweep) return OnPhase(event, *change);
    if (IsLinkChange(*change)) NoteChange(event.node);
  } else if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) {
    if (sent->mad.method() != mad::Method::kTrap) return;
    NoteChange(event.node);
    has_other_traps_ |= sent->mad.payload<mad::Notice>().Get(mad::kNotice.trap_number) !=
                        UMAD_SM_LINK_STATE_CHANGED_TRAP;
  } else if (const auto* line = std::get_if<mad::Logged>(&event.body)) {
    if (line->component == "sm") JudgeLine(event, *line);
  }
}

void Discoveries::NoteChange(NodeId node) {
  for (auto& [port, sweep] : sweeps_) sweep.changed.insert(node);
}

void Discoveries::OnPhase(const mad::Event& event, const mad::StateChanged& change) {
  const fabric::PortRef port{event.node, static_cast<PortNumber>(change.number)};
  Sweep& sweep = sweeps_[port];
  if (change.to == "DISCOVER") {
    const uint64_t orders_given = evidence_.sms.orders_given();
    sweep = {.start = event.time,
             .orders_given = orders_given,
             .is_for_trap = change.trigger == "trap",
             .may_be_incremental = sweep.has_brought_subnet_up &&
                                   sweep.orders_given == orders_given &&
                                   !sweep.changed.contains(port.node),
             .nodes_before = sweep.nodes,
             .changed_before = std::move(sweep.changed)};
  } else if (change.from == "DISCOVER" && change.to == "ELECT") {
    JudgeReads(event, port, sweep);
  } else if (change.from == "ACTIVATE") {
    sweep.has_brought_subnet_up = troubles_.is_calm_since(sweep.start);
  }
}

void Discoveries::JudgeReads(const mad::Event& event, fabric::PortRef port, Sweep& sweep) {
  const SmRecord* own = evidence_.sms.Find(port);
  if (own == nullptr || !own->orders || !troubles_.is_calm_since(sweep.start)) return;
  const fabric::Fabric& fabric = evidence_.fabric();
  const std::optional<Part> part = VisiblePart(fabric, port);
  if (!part) return;
  sweep.nodes = NodesOf(*part).size();
  size_t least = sweep.nodes;
  size_t most = sweep.nodes;
  if (sweep.is_for_trap) {
    least = 0;
    if (sweep.may_be_incremental && !troubles_.last_fault() && !has_other_traps_ &&
        fabric.sm_claims().size() == 1 &&
        sweep.nodes_before > own->orders->subnet->incremental_above_nodes) {
      // A changed switch is read with all its adapters, and the SM's own node is always read.
      // A part that has been joined on is new to the SM.
      most = 1 + sweep.nodes - std::min(sweep.nodes, sweep.nodes_before);
      for (const NodeId node : sweep.changed_before) {
        most +=
            1 + std::ranges::count_if(part->cabled_ports, [&](fabric::PortRef end) {
              const std::optional<fabric::PortRef> peer = fabric.port(end).peer;
              return end.node == node && peer && !fabric.topology().node(peer->node).is_switch();
            });
      }
    }
  }
  reads_.Judge(least <= sweep.descriptions && sweep.descriptions <= most, event,
               absl::StrFormat("a sweep has read %d nodes, where %d to %d are due",
                               sweep.descriptions, least, most));
}

void Discoveries::JudgeLine(const mad::Event& event, const mad::Logged& line) {
  const fabric::Fabric& fabric = evidence_.fabric();
  const auto is_here = [&](const auto& entry) { return entry.first.node == event.node; };
  if (!absl::StartsWith(line.text, "subnet up: ") || std::ranges::count_if(sweeps_, is_here) != 1) {
    return;
  }
  const auto& [port, sweep] = *std::ranges::find_if(sweeps_, is_here);
  if (troubles_.last_fault() || !troubles_.is_calm_since(sweep.start)) return;
  const std::optional<Part> part = VisiblePart(fabric, port);
  if (!part) return;
  std::map<mad::NodeType, size_t> counts;
  for (const NodeId node : NodesOf(*part)) ++counts[fabric.topology().node(node).type];
  const std::string size =
      absl::StrFormat("%d switches, %d hosts, %d links", counts[mad::NodeType::kSwitch],
                      counts[mad::NodeType::kCa], part->cabled_ports.size() / 2);
  log_.Judge(absl::StrContains(line.text, ": " + size), event, "the subnet has " + size);
}

}  // namespace weft::scenarios
