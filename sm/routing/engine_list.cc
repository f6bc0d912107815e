#include "sm/routing/engine_list.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "sm/routing/engines/from_file.h"
#include "sm/routing/engines/layered.h"
#include "sm/routing/engines/minhop.h"
#include "sm/routing/engines/up_down.h"

namespace weft::sm::routing {
namespace {

struct EngineEntry {
  absl::string_view name;
  absl::StatusOr<Routes> (*route)(const Graph&, const EngineInputs&);
  const Engine* added = nullptr;  // In place of `route`.
};

using Attempt = absl::StatusOr<Routes>;

constexpr std::array<EngineEntry, 7> kEngines = {{
    {"auto", [](auto& graph, auto& in) -> Attempt { return RouteAuto(graph, in.root_guids); }},
    {"minhop", [](auto& graph, auto&) -> Attempt { return RouteMinHop(graph); }},
    {"updn", [](auto& graph, auto& in) { return RouteUpDown(graph, in.root_guids); }},
    {"ftree", [](auto& graph, auto& in) { return RouteFatTree(graph, in.root_guids); }},
    {"dor", [](auto& graph, auto&) { return RouteDimensionOrder(graph); }},
    {"dfsssp", [](auto& graph, auto&) { return RouteDfsssp(graph); }},
    {"file", [](auto& graph, auto& in) { return RouteFromFile(graph, *in.lfts); }},
}};

// The SM indexes the result without checking it again, so a user's engine is checked here.
Attempt RouteAndCheck(const Engine& engine, const Graph& graph) {
  WEFT_ASSIGN_OR_RETURN(Routes routes, engine.Route(graph));
  const auto has_shape = [&](const auto& rows, size_t columns) {
    return rows.size() == graph.switches.size() &&
           std::ranges::all_of(rows, [&](const auto& row) { return row.size() == columns; });
  };
  if (!has_shape(routes.tables, graph.top_lid.value() + 1)) {
    return absl::InternalError("it must give each switch a table of top_lid + 1 entries");
  }
  const auto keeps_to_lanes = [&](const auto& row) {
    return std::ranges::all_of(row, [&](int lane) { return lane < routes.lanes; });
  };
  if (routes.lanes < 1 || routes.lanes > graph.lanes ||
      (routes.lanes > 1 && !has_shape(routes.pair_lanes, graph.switches.size())) ||
      !std::ranges::all_of(routes.pair_lanes, keeps_to_lanes)) {
    return absl::InternalError("its lanes do not fit the graph");
  }
  const auto covers_switches = [&](const Uplinks& uplinks) {
    return uplinks.size() == graph.switches.size();
  };
  if (!routes.multicast_uplinks.empty() &&
      (std::ssize(routes.multicast_uplinks) != routes.lanes ||
       !std::ranges::all_of(routes.multicast_uplinks, covers_switches))) {
    return absl::InternalError("it must give uplinks for each lane and switch, or none");
  }
  return routes;
}

absl::StatusOr<EngineEntry> FindEngine(absl::string_view name, const EnginesByName& added) {
  const auto* found = std::ranges::find(kEngines, absl::AsciiStrToLower(name), &EngineEntry::name);
  if (found != kEngines.end()) return *found;
  if (const auto own = added.find(name); own != added.end()) {
    return EngineEntry{.name = own->first, .added = own->second};
  }
  std::vector<std::string> names = NamesOfEngines(added);
  names.emplace_back(kNoFallback);
  return absl::InvalidArgumentError(absl::StrCat("unknown routing engine '", Printable(name),
                                                 "' (known: ", absl::StrJoin(names, ", "), ")",
                                                 DidYouMean(name, names)));
}

class EngineList final : public Engine {
 public:
  explicit EngineList(EngineInputs inputs) : inputs_(std::move(inputs)) {}

  bool empty() const { return entries_.empty(); }

  absl::Status Append(absl::string_view name) {
    WEFT_ASSIGN_OR_RETURN(const EngineEntry entry, FindEngine(name, inputs_.added));
    if (entry.name == "file" && inputs_.lfts == nullptr) {
      return absl::InvalidArgumentError("the file engine needs an lfts_file");
    }
    entries_.push_back(entry);
    return absl::OkStatus();
  }

  absl::StatusOr<Routes> Route(const Graph& graph) const override {
    std::vector<std::string> reasons;
    for (const EngineEntry& entry : entries_) {
      Attempt routes =
          entry.added != nullptr ? RouteAndCheck(*entry.added, graph) : entry.route(graph, inputs_);
      if (!routes.ok()) {
        reasons.push_back(absl::StrCat(entry.name, " cannot route: ", routes.status().message()));
        continue;
      }
      if (routes->engine.empty()) routes->engine = std::string(entry.name);
      if (!routes->reason.empty()) reasons.push_back(routes->reason);
      routes->reason = absl::StrJoin(reasons, "; ");
      return routes;
    }
    return absl::FailedPreconditionError(absl::StrJoin(reasons, "; "));
  }

 private:
  const EngineInputs inputs_;
  std::vector<EngineEntry> entries_;  // The names of added engines point into `inputs_`.
};

}  // namespace

std::vector<std::string> BuiltInEngineNames() {
  std::vector<std::string> names;
  names.reserve(kEngines.size());
  for (const EngineEntry& entry : kEngines) names.emplace_back(entry.name);
  return names;
}

std::vector<std::string> NamesOfEngines(const EnginesByName& added) {
  std::vector<std::string> names = BuiltInEngineNames();
  for (const auto& [name, engine] : added) names.push_back(name);
  return names;
}

absl::StatusOr<std::unique_ptr<Engine>> MakeEngineList(absl::string_view names,
                                                       EngineInputs inputs) {
  auto list = std::make_unique<EngineList>(std::move(inputs));
  bool falls_back = true;
  for (const absl::string_view name :
       absl::StrSplit(names, absl::ByAnyChar(", "), absl::SkipEmpty())) {
    if (absl::EqualsIgnoreCase(name, kNoFallback)) {
      falls_back = false;
    } else {
      WEFT_RETURN_IF_ERROR(list->Append(name));
    }
  }
  if (list->empty()) return absl::InvalidArgumentError("no routing engine is named");
  if (falls_back) WEFT_RETURN_IF_ERROR(list->Append("auto"));
  return list;
}

}  // namespace weft::sm::routing
