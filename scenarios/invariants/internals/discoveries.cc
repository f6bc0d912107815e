#include "scenarios/invariants/internals/discoveries.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "mad/wire/common_attributes.h"
#include "scenarios/invariants/outside/sm/orders.h"
#include "scenarios/invariants/outside/subnet.h"

namespace weft::scenarios {
namespace {

constexpr Duration kTrapsJourney = std::chrono::milliseconds(1);
constexpr Duration kLongestLateness = std::chrono::minutes(2);  // Of a Set, as docs/sm.md says.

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
    if (IsLinkChange(*change)) last_changes_[event.node] = event.time;
  } else if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) {
    if (sent->mad.method() == mad::Method::kSet &&
        sent->mad.attribute_id() == mad::MulticastForwardingTable::kId) {
      multicast_sets_.emplace(event.node, sent->mad.tid());
    }
    if (sent->mad.method() != mad::Method::kTrap) return;
    last_changes_[event.node] = event.time;
    has_other_traps_ |= sent->mad.payload<mad::Notice>().Get(mad::kNotice.trap_number) !=
                        UMAD_SM_LINK_STATE_CHANGED_TRAP;
  } else if (const auto* line = std::get_if<mad::Logged>(&event.body)) {
    if (line->component == "sm") JudgeLine(event, *line);
  }
}

void Discoveries::OnPhase(const mad::Event& event, const mad::StateChanged& change) {
  const fabric::PortRef port{event.node, static_cast<PortNumber>(change.number)};
  Sweep& sweep = sweeps_[port];
  if (!std::exchange(multicast_sets_, {}).empty()) last_abandoned_set_ = event.time;
  if (change.to == "DISCOVER") {
    const uint64_t orders_given = evidence_.sms.orders_given();
    sweep = {
        .start = event.time,
        .start_before = sweep.start,
        .orders_given = orders_given,
        .is_for_trap = change.trigger == "trap",
        .follows_clean_sweep = sweep.has_brought_subnet_up && sweep.orders_given == orders_given,
        .nodes_before = sweep.nodes};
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
  const size_t least = sweep.is_for_trap ? 0 : sweep.nodes;
  const size_t most = MustBeIncremental(port, sweep) ? MostNewReads(*part, sweep) : sweep.nodes;
  // A Set that the SM has given up may still arrive, so it is right to read everything.
  const bool fears_late_set = last_abandoned_set_ >= sweep.start - kLongestLateness;
  reads_.Judge(least <= sweep.descriptions && sweep.descriptions <= most, event,
               absl::StrFormat("a sweep has read %d nodes, where %d to %d are due",
                               sweep.descriptions, least, most),
               fears_late_set && sweep.descriptions == sweep.nodes);
}

bool Discoveries::MustBeIncremental(fabric::PortRef port, const Sweep& sweep) const {
  const auto own_change = last_changes_.find(port.node);
  return sweep.is_for_trap && sweep.follows_clean_sweep && !troubles_.last_fault() &&
         !has_other_traps_ && evidence_.fabric().sm_claims().size() == 1 &&
         (own_change == last_changes_.end() || own_change->second < sweep.start_before) &&
         sweep.nodes_before > evidence_.sms.Find(port)->orders->subnet->incremental_above_nodes;
}

// The SM's own node, those that are new to it, and each changed switch with its adapters.
size_t Discoveries::MostNewReads(const Part& part, const Sweep& sweep) const {
  const fabric::Fabric& fabric = evidence_.fabric();
  const auto has_changed = [&](NodeId node) {
    const auto change = last_changes_.find(node);
    return change != last_changes_.end() && change->second >= sweep.start_before - kTrapsJourney;
  };
  const auto is_due = [&](fabric::PortRef end) {
    return has_changed(end.node) || (end.port != 0 && has_changed(fabric.port(end).peer->node));
  };
  return 1 + sweep.nodes - std::min(sweep.nodes, sweep.nodes_before) +
         std::ranges::count_if(part.end_ports, is_due);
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
  // A loopback plug has one end.
  const auto is_first_end = [&](fabric::PortRef end) { return end <= *fabric.port(end).peer; };
  const std::string size = absl::StrFormat(
      "%d switches, %d hosts, %d links", counts[mad::NodeType::kSwitch], counts[mad::NodeType::kCa],
      std::ranges::count_if(part->cabled_ports, is_first_end));
  log_.Judge(absl::StrContains(line.text, ": " + size), event, "the subnet has " + size);
}

}  // namespace weft::scenarios
