#include "sm/routing/engines/from_file.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "mad/wire/smp_attributes.h"

namespace weft::sm::routing {
namespace {

// Each LID of the graph, and the one that stands for it in the dump.
std::vector<std::pair<size_t, size_t>> MatchLids(const Graph& graph, const mad::TableDump& dump) {
  std::vector<std::pair<size_t, size_t>> matches;
  for (const Switch& node : graph.switches) {
    const Destination* base = nullptr;
    for (const Destination& destination : node.destinations) {
      if (base == nullptr || base->port != destination.port) base = &destination;
      const auto named = dump.lids.find(destination.port_guid);
      const Lid dumped_base = named == dump.lids.end() ? base->lid : named->second;
      matches.emplace_back(destination.lid.value(), dumped_base.value() + (&destination - base));
    }
  }
  return matches;
}

}  // namespace

absl::StatusOr<Routes> RouteFromFile(const Graph& graph, const mad::TableDump& dump) {
  const std::vector<std::pair<size_t, size_t>> matches = MatchLids(graph, dump);
  Routes routes;
  for (const Switch& node : graph.switches) {
    const auto found = dump.tables.find(node.guid);
    if (found == dump.tables.end()) {
      return absl::FailedPreconditionError(
          absl::StrCat("the file has no table for switch ", FormatGuid(node.guid)));
    }
    const std::vector<PortNumber>& dumped = found->second.ports;
    auto& table = routes.tables.emplace_back(graph.top_lid.value() + 1, mad::kNoRoute);
    for (const auto& [lid, dumped_lid] : matches) {
      if (dumped_lid < dumped.size()) table[lid] = dumped[dumped_lid];
    }
  }
  return routes;
}

}  // namespace weft::sm::routing
