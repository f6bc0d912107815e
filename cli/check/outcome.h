// All that one `weft check` has found, as text and as JSON.
#pragma once

#include <optional>
#include <vector>

#include "cli/check/cabling.h"
#include "cli/check/engine_table.h"
#include "cli/check/losses.h"
#include "cli/check/verdict.h"
#include "cli/json.h"
#include "fabric/checks/fabric_changes.h"

namespace weft::cli {

struct CheckOutcome {
  bool passed = false;
  RouteVerdict verdict;
  CablingFindings cabling;
  std::optional<std::vector<Loss>> losses;
  std::vector<EngineRow> engines;
  std::optional<fabric::FabricChanges> changes;
  std::optional<fabric::Rerouting> rerouting;  // Since the older tables.
};

Json OutcomeAsJson(const CheckOutcome& outcome);
void PrintOutcome(const CheckOutcome& outcome);

}  // namespace weft::cli
