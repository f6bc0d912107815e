#include "cli/check/outcome.h"

#include <iostream>
#include <string>

namespace weft::cli {
namespace {

struct ChangeKind {
  const char* key;
  const char* heading;
  std::vector<std::string> fabric::FabricChanges::*lines;
};

constexpr ChangeKind kChangeKinds[] = {
    {"nodes_removed", "Nodes removed:", &fabric::FabricChanges::nodes_removed},
    {"nodes_added", "Nodes added:", &fabric::FabricChanges::nodes_added},
    {"cables_removed", "Cables removed:", &fabric::FabricChanges::cables_removed},
    {"cables_added", "Cables added:", &fabric::FabricChanges::cables_added},
    {"rates_changed", "Rates changed:", &fabric::FabricChanges::rates_changed},
    {"lids_changed", "LIDs changed:", &fabric::FabricChanges::lids_changed},
};

void PrintChanges(const fabric::FabricChanges& changes) {
  std::cout << '\n';
  if (changes == fabric::FabricChanges()) std::cout << "No node, cable, rate or LID has changed\n";
  for (const ChangeKind& kind : kChangeKinds) {
    const std::vector<std::string>& lines = changes.*kind.lines;
    if (!lines.empty()) PrintFindings(kind.heading, lines, lines.size());
  }
}

}  // namespace

Json OutcomeAsJson(const CheckOutcome& outcome) {
  Json object = VerdictAsJson(outcome.verdict);
  object["passed"] = outcome.passed;
  object.update(CablingAsJson(outcome.cabling));
  if (outcome.losses) {
    Json& rows = object["losses"] = Json::array();
    for (const Loss& loss : *outcome.losses) rows.push_back(LossAsJson(loss));
  }
  for (const EngineRow& row : outcome.engines) object["engines"].push_back(EngineRowAsJson(row));
  if (outcome.changes) {
    for (const ChangeKind& kind : kChangeKinds) {
      object["changes"][kind.key] = *outcome.changes.*kind.lines;
    }
  }
  if (outcome.rerouting) AddRerouting(*outcome.rerouting, object["changes"]);
  return object;
}

void PrintOutcome(const CheckOutcome& outcome) {
  PrintVerdict(outcome.verdict);
  PrintCabling(outcome.cabling);
  if (!outcome.engines.empty()) PrintEngineRows(outcome.engines);
  if (outcome.changes) PrintChanges(*outcome.changes);
  if (outcome.rerouting) {
    std::cout << "Rerouted pairs of hosts: " << outcome.rerouting->pairs << '\n';
    if (outcome.rerouting->pairs != 0) {
      std::cout << "  above all " << NameMostRerouted(*outcome.rerouting) << '\n';
    }
  }
  if (outcome.losses) PrintLosses(*outcome.losses);
}

}  // namespace weft::cli
