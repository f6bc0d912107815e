#include "sm/routing/engine.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "sm/routing/from_file.h"
#include "sm/routing/layered.h"
#include "sm/routing/minhop.h"
#include "sm/routing/up_down.h"

namespace weft::sm::routing {
namespace {

constexpr absl::string_view kNoFallback = "no_fallback";

struct EngineInputs {
  std::vector<Guid> roots;
  mad::TableDump dump;
};

struct EngineEntry {
  absl::string_view name;
  absl::StatusOr<Routes> (*route)(const Graph&, const EngineInputs&);
  const Engine* added = nullptr;  // In place of `route`.
};

std::map<std::string, const Engine*, std::less<>>& AddedEngines() {
  static auto& engines = *new std::map<std::string, const Engine*, std::less<>>;
  return engines;
}

using Attempt = absl::StatusOr<Routes>;

constexpr std::array<EngineEntry, 7> kEngines = {{
    {"auto", [](auto& graph, auto& in) -> Attempt { return RouteAuto(graph, in.roots); }},
    {"minhop", [](auto& graph, auto&) -> Attempt { return RouteMinHop(graph); }},
    {"updn", [](auto& graph, auto& in) { return RouteUpDown(graph, in.roots); }},
    {"ftree", [](auto& graph, auto& in) { return RouteFatTree(graph, in.roots); }},
    {"dor", [](auto& graph, auto&) { return RouteDimensionOrder(graph); }},
    {"dfsssp", [](auto& graph, auto&) { return RouteDfsssp(graph); }},
    {"file", [](auto& graph, auto& in) { return RouteFromFile(graph, in.dump); }},
}};

// The SM indexes these without another look.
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
  return routes;
}

class EngineList final : public Engine {
 public:
  EngineList(std::vector<EngineEntry> entries, EngineInputs inputs)
      : entries_(std::move(entries)), inputs_(std::move(inputs)) {}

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
  const std::vector<EngineEntry> entries_;
  const EngineInputs inputs_;
};

absl::StatusOr<EngineEntry> FindEngine(absl::string_view name) {
  const auto* found = std::ranges::find(kEngines, absl::AsciiStrToLower(name), &EngineEntry::name);
  if (found != kEngines.end()) return *found;
  if (const auto added = AddedEngines().find(name); added != AddedEngines().end()) {
    return EngineEntry{.name = added->first, .added = added->second};
  }
  std::vector<std::string> names = EngineNames();
  names.emplace_back(kNoFallback);
  return absl::InvalidArgumentError(absl::StrCat("unknown routing engine '", Printable(name),
                                                 "' (known: ", absl::StrJoin(names, ", "), ")",
                                                 DidYouMean(name, names)));
}

absl::StatusOr<mad::TableDump> LoadLftsFile(const std::string& path) {
  if (path.empty()) return absl::InvalidArgumentError("the file engine needs an lfts_file");
  WEFT_ASSIGN_OR_RETURN(const TextFile file, TextFile::Read(path));
  return mad::ReadTableDump(file);
}

}  // namespace

absl::StatusOr<Handle> AddEngine(const std::string& name, const Engine& engine) {
  if (absl::EqualsIgnoreCase(name, kNoFallback) || FindEngine(name).ok()) {
    return absl::AlreadyExistsError(absl::StrCat("'", Printable(name), "' is taken"));
  }
  AddedEngines()[name] = &engine;
  return Handle([name] { AddedEngines().erase(name); });
}

std::vector<std::string> EngineNames() {
  std::vector<std::string> names;
  names.reserve(kEngines.size());
  for (const EngineEntry& entry : kEngines) names.emplace_back(entry.name);
  for (const auto& [name, engine] : AddedEngines()) names.push_back(name);
  return names;
}

absl::StatusOr<std::unique_ptr<Engine>> MakeEngine(absl::string_view names,
                                                   const Settings& settings) {
  std::vector<EngineEntry> entries;
  EngineInputs inputs{.roots = settings.root_guids};
  bool falls_back = true;
  for (const absl::string_view name :
       absl::StrSplit(names, absl::ByAnyChar(", "), absl::SkipEmpty())) {
    if (absl::EqualsIgnoreCase(name, kNoFallback)) {
      falls_back = false;
      continue;
    }
    WEFT_ASSIGN_OR_RETURN(const EngineEntry entry, FindEngine(name));
    entries.push_back(entry);
    if (entry.name != "file") continue;
    WEFT_ASSIGN_OR_RETURN(inputs.dump, LoadLftsFile(settings.lfts_file));
  }
  if (entries.empty()) return absl::InvalidArgumentError("no routing engine is named");
  if (falls_back) entries.push_back(kEngines.front());
  return std::make_unique<EngineList>(std::move(entries), std::move(inputs));
}

}  // namespace weft::sm::routing
