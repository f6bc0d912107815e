#include "cli/check/failure.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "fabric/checks/fabric_changes.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::cli {
namespace {

using fabric::PortRef;
using fabric::Topology;

// The connected parts that a failure leaves. Each is known by one of its end ports.
class RemainingParts {
 public:
  // Both must outlive it.
  RemainingParts(const Topology& topology, const Failure& failure)
      : topology_(topology), failure_(failure), first_switches_(topology.nodes().size()) {}

  bool IsLost(NodeId node) const { return std::ranges::count(failure_.nodes, node) != 0; }

  PortRef PartOf(PortRef end) {
    if (end.port == 0) return {FirstSwitchOf(end.node), 0};
    const std::optional<PortRef> peer = PeerOf(end);
    if (!peer) return end;
    return topology_.node(peer->node).is_switch() ? PortRef{FirstSwitchOf(peer->node), 0}
                                                  : std::min(end, *peer);
  }

 private:
  std::optional<PortRef> PeerOf(PortRef port) const {
    const std::optional<PortRef>& peer = topology_.port(port).peer;
    const auto is_this_cable = [&](PortRef lost) { return lost == port || lost == *peer; };
    if (!peer || IsLost(peer->node) || std::ranges::any_of(failure_.cables, is_this_cable)) {
      return std::nullopt;
    }
    return peer;
  }

  NodeId FirstSwitchOf(NodeId start) {
    if (const std::optional<NodeId> known = first_switches_[start.value()]) return *known;
    first_switches_[start.value()] = start;
    for (std::vector<NodeId> open = {start}; !open.empty();) {
      const NodeId at = open.back();
      open.pop_back();
      for (int port = 1; port <= topology_.node(at).port_count(); ++port) {
        const std::optional<PortRef> peer = PeerOf({at, static_cast<PortNumber>(port)});
        if (!peer || first_switches_[peer->node.value()]) continue;
        if (!topology_.node(peer->node).is_switch()) continue;
        first_switches_[peer->node.value()] = start;
        open.push_back(peer->node);
      }
    }
    return start;
  }

  const Topology& topology_;
  const Failure& failure_;
  std::vector<std::optional<NodeId>> first_switches_;  // By node, for the switches that were met.
};

}  // namespace

absl::StatusOr<Failure> ParseFailure(const Topology& topology,
                                     absl::Span<const std::string> names) {
  const fabric::NodeNames known(topology);
  Failure failure;
  for (const std::string& name : names) {
    // A description may hold a colon, so the whole word is tried as a name first.
    const size_t colon = name.rfind(':');
    const std::optional<uint64_t> port = colon == std::string::npos || known.Lookup(name)
                                             ? std::nullopt
                                             : ParseNumber(name.substr(colon + 1));
    absl::string_view node_name = absl::string_view(name).substr(0, port ? colon : name.size());
    // The report itself puts quotes round a name that has spaces.
    if (node_name.size() > 2 && node_name.front() == '"' && node_name.back() == '"') {
      node_name = node_name.substr(1, node_name.size() - 2);
    }
    WEFT_ASSIGN_OR_RETURN(const NodeId node, known.Find(node_name));
    if (!port) {
      if (std::ranges::count(failure.nodes, node) == 0) failure.nodes.push_back(node);
      continue;
    }
    const PortRef end{node, static_cast<PortNumber>(*port)};
    if (*port > topology.node(node).port_count() || !topology.port(end).peer) {
      return absl::InvalidArgumentError(absl::StrCat("--lose: ", Printable(name), " has no cable"));
    }
    const auto is_same_cable = [&](PortRef other) {
      return other == end || other == topology.port(end).peer;
    };
    if (std::ranges::none_of(failure.cables, is_same_cable)) failure.cables.push_back(end);
  }
  return failure;
}

std::vector<Failure> EachCable(const Topology& topology) {
  std::vector<Failure> failures;
  for (const PortRef end : fabric::EachCableEnd(topology)) failures.push_back({.cables = {end}});
  return failures;
}

std::vector<Failure> EachSwitch(const Topology& topology) {
  std::vector<Failure> failures;
  for (const PortRef end : topology.EndPorts()) {
    if (end.port == 0) failures.push_back({.nodes = {end.node}});
  }
  return failures;
}

std::vector<std::string> NamesOfLost(const Topology& topology, const fabric::NodeNames& names,
                                     const Failure& failure) {
  std::vector<std::string> lost;
  lost.reserve(failure.nodes.size() + 2 * failure.cables.size());
  for (const NodeId node : failure.nodes) lost.push_back(QuotedIfNeeded(names[node]));
  for (const PortRef end : failure.cables) {
    lost.push_back(names.PortName(end));
    lost.push_back(names.PortName(*topology.port(end).peer));
  }
  return lost;
}

Survivors SurvivorsOf(const Topology& topology, const Failure& failure) {
  RemainingParts parts(topology, failure);
  Survivors survivors{topology.EndPorts()};
  std::erase_if(survivors.all, [&](PortRef end) { return parts.IsLost(end.node); });
  if (survivors.all.empty()) return survivors;

  std::map<PortRef, std::pair<size_t, size_t>> sizes;  // The hosts and switches of each part.
  for (const PortRef end : survivors.all) {
    auto& [hosts, switches] = sizes[parts.PartOf(end)];
    ++(end.port != 0 ? hosts : switches);
  }
  const PortRef largest = parts.PartOf(*std::ranges::max_element(
      survivors.all, {}, [&](PortRef end) { return sizes[parts.PartOf(end)]; }));
  // If the largest part is a host with no cable left, that host is cut off as the others are.
  const bool is_lone_host = sizes[largest].first == 1 && sizes[largest].second == 0;
  for (const PortRef end : survivors.all) {
    if (end.port == 0) continue;
    if (is_lone_host || parts.PartOf(end) != largest) {
      survivors.cut_off.push_back(end);
    } else if (!survivors.sm_port) {
      survivors.sm_port = end;
    }
  }
  if (!survivors.sm_port) survivors.sm_port = largest;
  return survivors;
}

}  // namespace weft::cli
