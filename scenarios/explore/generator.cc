#include "scenarios/explore/generator.h"

#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "mad/support/status_macros.h"
#include "scenarios/explore/disturbances.h"
#include "scenarios/explore/draft.h"
#include "scenarios/explore/management.h"
#include "scenarios/explore/workloads/administration.h"
#include "scenarios/explore/workloads/cm_workload.h"
#include "scenarios/explore/workloads/commissioning.h"
#include "scenarios/explore/workloads/data_workload.h"

namespace weft::scenarios {
namespace {

constexpr const char* kGeneratedFile = "explored.weft";

// What applications do, mixed with management.
class Workload {
 public:
  explicit Workload(Draft& draft) : draft_(draft), actions_(draft.random()) {
    OfferManagement(draft, actions_);
  }

  void AddSettings() {
    cm_.AddSettings();
    ChooseSubnetSettings(draft_);
  }

  void AddOne() { actions_.AddOne(); }

 private:
  Draft& draft_;
  Repertoire actions_;
  CmWorkload cm_{draft_, actions_};
  DataWorkload data_{draft_, actions_, cm_};
};

bool IsAboutAdministration(uint64_t seed) { return sim::Random(seed, "subject").Chance(1, 4); }

bool IsAboutCommissioning(uint64_t seed) { return sim::Random(seed, "first day").Chance(1, 25); }

absl::StatusOr<Plan> GenerateCommissioning(uint64_t seed, const Plan& fabric) {
  Draft draft(fabric.topology, seed);
  draft.Add({std::string(absl::StripSuffix(fabric.text, "\n"))});
  AddCommissioning(draft);
  return draft.Finish(kGeneratedFile, fabric);
}

absl::StatusOr<Plan> AnySmallFabric(uint64_t seed) {
  if (IsAboutCommissioning(seed)) return Plan::OfFabric(kCommissionedFabric);
  std::vector<const char*> fabrics = {"pair",
                                      "pair",
                                      "star:hosts=2",
                                      "star:hosts=3",
                                      "star:hosts=3",
                                      "star:hosts=4",
                                      "star:hosts=2,ports=2",
                                      "ring:switches=3",
                                      "ring:switches=3",
                                      "ring:switches=5",
                                      "ring:switches=2,hosts=2",
                                      "ring:switches=4,hosts=2",
                                      "fattree:radix=2",
                                      "torus:dims=2x3"};
  // A multicast mask holds 16 ports, and few switches leave a router no choice.
  if (IsAboutAdministration(seed))
    fabrics.insert(fabrics.end(), {"star:hosts=17", "fattree:radix=4", "fattree:radix=4"});
  return Plan::OfFabric(fabrics[sim::Random(seed, "fabric").Below(fabrics.size())]);
}

}  // namespace

absl::StatusOr<Plan> GenerateScenario(uint64_t seed, const Plan* fabric) {
  if (fabric == nullptr) {
    WEFT_ASSIGN_OR_RETURN(const Plan small, AnySmallFabric(seed));
    WEFT_ASSIGN_OR_RETURN(Plan plan, IsAboutCommissioning(seed) ? GenerateCommissioning(seed, small)
                                                                : GenerateScenario(seed, &small));
    // These fabrics have all that any line needs, so only a reboot may spoil one.
    for (const std::string& mistake : plan.mistakes) {
      if (!absl::StrContains(mistake, "is gone since line")) return absl::InternalError(mistake);
    }
    // The SM knows every option that is drawn, but a partition's SL may meet a subnet with no QoS.
    for (const std::string& warning : plan.warnings) {
      if (!absl::StrContains(warning, "while qos is off")) return absl::InternalError(warning);
    }
    return plan;
  }
  Draft draft(fabric->topology, seed);
  sim::Random& random = draft.random();
  draft.Add({std::string(absl::StripSuffix(fabric->text, "\n"))});
  if (IsAboutAdministration(seed)) {
    AddAdministration(draft);
    return draft.Finish(kGeneratedFile, *fabric);
  }
  Workload workload(draft);
  Disturbances disturbances(draft);
  workload.AddSettings();
  // A fault excuses some rules, so some runs have none, and others go on after a `restore`.
  const bool is_calm = random.Chance(1, 8);
  if (!is_calm && random.Chance(1, 4)) disturbances.AddOne();
  for (uint64_t sms = random.Chance(2, 3) ? 1 : random.Between(2, 3); sms > 0; --sms)
    AddSmStart(draft);
  const uint64_t aimed_percent = !is_calm && random.Chance(1, 3) ? random.Between(10, 40) : 0;
  if (random.Chance(aimed_percent, 50)) disturbances.AddAimed();
  draft.Add({"sleep ", random.Chance(1, 6) ? draft.AnyDuration() : "1s"});

  const uint64_t fault_percent = is_calm ? 0 : random.Between(5, 50);
  const uint64_t sleep_percent = random.Between(30, 90);
  for (uint64_t left = random.Between(5, 40); left > 0; --left) {
    random.Chance(fault_percent, 100) ? disturbances.AddOne() : workload.AddOne();
    if (random.Chance(aimed_percent, 100)) disturbances.AddAimed();
    if (random.Chance(sleep_percent, 100)) draft.Add({"sleep ", draft.AnyDuration()});
  }
  if (!is_calm && random.Chance(1, 4)) {
    disturbances.AddRestore();
    draft.Add({"expect subnet up within=2min optional=1"});
    for (uint64_t left = random.Between(2, 10); left > 0; --left) {
      workload.AddOne();
      if (random.Chance(sleep_percent, 100)) draft.Add({"sleep ", draft.AnyDuration()});
    }
  }
  return draft.Finish(kGeneratedFile, *fabric);
}

}  // namespace weft::scenarios
