// `weft check --compare-engines`: one row for each built-in engine that computes routes.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "cli/check/verdict.h"
#include "cli/json.h"
#include "sm/config/options.h"

namespace weft::cli {

struct EngineRow {
  std::string engine;
  std::string refusal;  // Why it gave no routes. The rest is then empty.
  int lanes = 0;
  uint64_t unreachable_pairs = 0;
  bool credit_loop = false;
  uint64_t max_link_load = 0;
  double shift_bandwidth = 0;
  int max_hops = 0;
};

EngineRow EngineRowOf(std::string engine, const RouteVerdict& verdict);

// Each engine brings the fabric up with no fallback, and with the rest of `options`.
absl::StatusOr<std::vector<EngineRow>> CompareEngines(const fabric::Topology& topology,
                                                      const sm::Options& options, int jobs);

Json EngineRowAsJson(const EngineRow& row);
void PrintEngineRows(absl::Span<const EngineRow> rows);

}  // namespace weft::cli
