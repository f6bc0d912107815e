#include "cli/check/losses.h"

#include <algorithm>
#include <chrono>
#include <iostream>
#include <map>
#include <memory>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/check/simulated_subnet.h"
#include "fabric/checks/fabric_changes.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::cli {
namespace {

using fabric::PortRef;
using fabric::Topology;

// The end ports that outlive a failure, in the order of Topology::EndPorts.
struct Survivors {
  std::vector<PortRef> all;
  std::set<PortRef> largest_part;  // By its hosts, and then by its switches.
};

// The end ports that cables join to `start`, which is one too.
std::set<PortRef> PartOfEndPort(const Topology& topology, PortRef start) {
  std::set<PortRef> part = {start};
  for (std::vector<PortRef> open = {start}; !open.empty();) {
    const PortRef at = open.back();
    open.pop_back();
    const absl::Span<const fabric::PortSpec> ports = topology.node(at.node).ports;
    for (const fabric::PortSpec& port : at.port == 0 ? ports : ports.subspan(at.port, 1)) {
      if (!port.peer) continue;
      const PortRef end =
          topology.node(port.peer->node).is_switch() ? PortRef{port.peer->node, 0} : *port.peer;
      if (part.insert(end).second) open.push_back(end);
    }
  }
  return part;
}

Survivors SurvivorsOf(Topology topology, const Failure& failure) {
  Survivors survivors{topology.EndPorts()};
  for (const PortRef cable : failure.cables) topology.Disconnect(cable);
  for (const NodeId node : failure.nodes) {
    std::erase_if(survivors.all, [&](PortRef end) { return end.node == node; });
    for (int port = 1; port <= topology.node(node).port_count(); ++port) {
      topology.Disconnect({node, static_cast<PortNumber>(port)});
    }
  }
  const auto size_of = [](const std::set<PortRef>& part) {
    return std::pair(part.size() - std::ranges::count(part, 0, &PortRef::port), part.size());
  };
  std::set<PortRef> seen;
  for (const PortRef end : survivors.all) {
    if (seen.contains(end)) continue;
    std::set<PortRef> part = PartOfEndPort(topology, end);
    seen.insert(part.begin(), part.end());
    if (size_of(part) > size_of(survivors.largest_part)) survivors.largest_part = std::move(part);
  }
  return survivors;
}

// The first host, as for the whole fabric, or else the first switch.
PortRef PlaceOfSm(const std::set<PortRef>& part) {
  const auto host = std::ranges::find_if(part, [](PortRef end) { return end.port != 0; });
  return host != part.end() ? *host : *part.begin();
}

// Since a fabric that is whole again has its first routes again, one simulation serves for all the
// failures that leave the SM in the same place.
class FailureTrial {
 public:
  FailureTrial(const Topology& topology, const sm::Options& options)
      : topology_(topology), options_(options), names_(topology) {}

  absl::StatusOr<Loss> Try(const Failure& failure) {
    Loss loss;
    for (const NodeId node : failure.nodes) loss.lost.push_back(QuotedIfNeeded(names_[node]));
    for (const PortRef end : failure.cables) {
      loss.lost.push_back(names_.PortName(end));
      loss.lost.push_back(names_.PortName(*topology_.port(end).peer));
    }
    const Survivors survivors = SurvivorsOf(topology_, failure);
    if (survivors.all.empty()) return loss;
    WEFT_RETURN_IF_ERROR(PrepareSubnet(PlaceOfSm(survivors.largest_part)));

    fabric::Fabric& fabric = subnet_->fabric();
    const Topology whole = fabric.Snapshot();
    const fabric::ForwardingTables whole_tables = fabric.forwarding_tables();
    for (const NodeId node : failure.nodes) fabric.PowerOff(node);
    for (const PortRef end : failure.cables) fabric.LinkDown(end);
    const Duration until_last_write = subnet_->Settle();
    Judge(survivors, whole, whole_tables, loss);
    if (loss.rerouted_pairs != 0) loss.outage = until_last_write;
    to_undo_ = &failure;
    return loss;
  }

 private:
  absl::Status PrepareSubnet(PortRef sm_port) {
    if (subnet_ == nullptr || sm_port != sm_port_) {
      subnet_.reset();
      WEFT_ASSIGN_OR_RETURN(subnet_, SimulatedSubnet::BringUp(topology_, sm_port, options_));
      sm_port_ = sm_port;
      return absl::OkStatus();
    }
    for (const NodeId node : to_undo_->nodes) subnet_->fabric().PowerOn(node);
    for (const PortRef end : to_undo_->cables) subnet_->fabric().LinkUp(end);
    subnet_->Settle();
    return absl::OkStatus();
  }

  void Judge(const Survivors& survivors, const Topology& whole,
             const fabric::ForwardingTables& whole_tables, Loss& loss) const {
    const Topology now = subnet_->fabric().Snapshot();
    const fabric::ForwardingTables& tables = subnet_->fabric().forwarding_tables();
    fabric::RouteCheckOptions options = subnet_->LanesAndTrees();
    options.end_ports = survivors.all;
    const fabric::RouteReport report = fabric::CheckRoutes(now, tables, options);
    loss.unreachable_pairs = report.host_pairs.unreachable_pairs;
    for (const PortRef end : survivors.all) {
      if (end.port != 0 && !survivors.largest_part.contains(end))
        loss.cut_off.push_back(names_.PortName(end));
    }
    loss.rerouted_pairs = fabric::CountReroutedPairs(whole, whole_tables, now, tables);
    loss.max_link_load = report.max_link_load;
    if (report.busiest_port) loss.busiest_port = names_.PortName(*report.busiest_port);
    loss.loops = report.forwarding_loops;
    loss.loops.insert(loss.loops.end(), report.credit_loops.begin(), report.credit_loops.end());
  }

  const Topology& topology_;
  const sm::Options& options_;
  const fabric::NodeNames names_;
  std::unique_ptr<SimulatedSubnet> subnet_;
  PortRef sm_port_;
  const Failure* to_undo_ = nullptr;  // The one that `subnet_` still suffers from.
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
  for (uint32_t index = 0; index < topology.nodes().size(); ++index) {
    for (int port = 1; port <= topology.nodes()[index].port_count(); ++port) {
      const PortRef end{NodeId(index), static_cast<PortNumber>(port)};
      if (topology.port(end).peer >= end) failures.push_back({.cables = {end}});
    }
  }
  return failures;
}

std::vector<Failure> EachSwitch(const Topology& topology) {
  std::vector<Failure> failures;
  for (const PortRef end : topology.EndPorts()) {
    if (end.port == 0) failures.push_back({.nodes = {end.node}});
  }
  return failures;
}

absl::StatusOr<std::vector<Loss>> TryFailures(const Topology& topology, const sm::Options& options,
                                              absl::Span<const Failure> failures) {
  FailureTrial trial(topology, options);
  std::vector<Loss> losses;
  for (const Failure& failure : failures) {
    WEFT_ASSIGN_OR_RETURN(losses.emplace_back(), trial.Try(failure));
  }
  std::ranges::stable_sort(losses, std::greater(), [](const Loss& loss) {
    return std::tuple(loss.unreachable_pairs, loss.max_link_load, loss.rerouted_pairs);
  });
  return losses;
}

Json LossesAsJson(absl::Span<const Loss> losses) {
  Json list = Json::array();
  for (const Loss& loss : losses) {
    list.push_back({{"lost", loss.lost},
                    {"unreachable_pairs", loss.unreachable_pairs},
                    {"cut_off", loss.cut_off},
                    {"rerouted_pairs", loss.rerouted_pairs},
                    {"max_link_load", loss.max_link_load},
                    {"busiest_port", loss.busiest_port},
                    {"loops", loss.loops},
                    {"outage_seconds", std::chrono::duration<double>(loss.outage).count()}});
  }
  return list;
}

void PrintLosses(absl::Span<const Loss> losses) {
  constexpr size_t kMostHosts = fabric::kMaxFindings;
  std::cout << "\nUnreachable  Rerouted  Link load      Outage  Lost\n";
  for (const Loss& loss : losses) {
    std::cout << absl::StrFormat("%11d %9d %10d %10.3fs  %s\n", loss.unreachable_pairs,
                                 loss.rerouted_pairs, loss.max_link_load,
                                 std::chrono::duration<double>(loss.outage).count(),
                                 absl::StrJoin(loss.lost, " "));
    for (const std::string& loop : loss.loops) std::cout << "  loop: " << loop << '\n';
    // That a host's own cable cuts it off needs no line.
    if (loss.cut_off.empty() ||
        (loss.cut_off.size() == 1 && std::ranges::count(loss.lost, loss.cut_off[0]) != 0)) {
      continue;
    }
    std::cout << "  cuts off "
              << absl::StrJoin(absl::MakeSpan(loss.cut_off).subspan(0, kMostHosts), " ");
    if (loss.cut_off.size() > kMostHosts)
      std::cout << " and " << loss.cut_off.size() - kMostHosts << " more";
    std::cout << '\n';
  }
}

}  // namespace weft::cli
