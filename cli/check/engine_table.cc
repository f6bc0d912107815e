#include "cli/check/engine_table.h"

#include <iostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/check/forked_tasks.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "sm/routing/engine_list.h"

namespace weft::cli {
namespace {

EngineRow TryEngine(const fabric::Topology& topology, sm::Options options,
                    const std::string& engine) {
  options.routing = absl::StrCat(engine, ",", sm::routing::kNoFallback);
  const absl::StatusOr<RouteVerdict> verdict = JudgeOurSm(topology, options);
  if (!verdict.ok()) return {engine, Printable(verdict.status().message())};
  if (!verdict->sm->routing.empty()) return EngineRowOf(engine, *verdict);
  // The SM's own words come before those of the engine.
  const std::string& problem = verdict->sm->problem;
  const size_t cause = problem.find("cannot route");
  return {engine, Printable(problem.substr(cause == std::string::npos ? 0 : cause))};
}

EngineRow EngineRowFromJson(const Json& object) {
  EngineRow row;
  object.at("engine").get_to(row.engine);
  if (object.contains("refusal")) {
    object.at("refusal").get_to(row.refusal);
    return row;
  }
  object.at("lanes").get_to(row.lanes);
  object.at("unreachable_pairs").get_to(row.unreachable_pairs);
  object.at("credit_loop").get_to(row.credit_loop);
  object.at("max_link_load").get_to(row.max_link_load);
  object.at("shift_bandwidth").get_to(row.shift_bandwidth);
  object.at("max_hops").get_to(row.max_hops);
  return row;
}

}  // namespace

EngineRow EngineRowOf(std::string engine, const RouteVerdict& verdict) {
  return {.engine = std::move(engine),
          .lanes = verdict.sm ? verdict.sm->lanes : 1,
          .unreachable_pairs = verdict.report.host_pairs.unreachable_pairs,
          .credit_loop = !verdict.report.credit_loops.empty(),
          .max_link_load = verdict.report.max_link_load,
          .shift_bandwidth = RoundedShare(verdict.shift_bandwidth),
          .max_hops = verdict.report.max_hops};
}

absl::StatusOr<std::vector<EngineRow>> CompareEngines(const fabric::Topology& topology,
                                                      const sm::Options& options, int jobs) {
  std::vector<std::string> engines = sm::routing::BuiltInEngineNames();
  std::erase(engines, "file");
  const auto try_one = [&](size_t i) {
    return EngineRowAsJson(TryEngine(topology, options, engines[i]));
  };
  WEFT_ASSIGN_OR_RETURN(const std::vector<Json> objects,
                        RunForked(engines.size(), "engines", jobs, try_one));
  std::vector<EngineRow> rows;
  rows.reserve(objects.size());
  for (const Json& object : objects) rows.push_back(EngineRowFromJson(object));
  return rows;
}

Json EngineRowAsJson(const EngineRow& row) {
  if (!row.refusal.empty()) return {{"engine", row.engine}, {"refusal", row.refusal}};
  return {{"engine", row.engine},
          {"lanes", row.lanes},
          {"unreachable_pairs", row.unreachable_pairs},
          {"credit_loop", row.credit_loop},
          {"max_link_load", row.max_link_load},
          {"shift_bandwidth", row.shift_bandwidth},
          {"max_hops", row.max_hops}};
}

void PrintEngineRows(absl::Span<const EngineRow> rows) {
  std::cout
      << "\nEngine  Lanes  Unreachable  Credit loop  Link load  Shift bandwidth  Longest route\n";
  for (const EngineRow& row : rows) {
    if (!row.refusal.empty()) {
      std::cout << absl::StrFormat("%-6s  %s\n", row.engine, row.refusal);
      continue;
    }
    std::cout << absl::StrFormat("%-6s %6d %12d %12s %10d %16.3f %14d\n", row.engine, row.lanes,
                                 row.unreachable_pairs, row.credit_loop ? "yes" : "no",
                                 row.max_link_load, row.shift_bandwidth, row.max_hops);
  }
}

}  // namespace weft::cli
