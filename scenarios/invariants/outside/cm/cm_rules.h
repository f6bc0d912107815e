// The rules that hold each node's CM to a model of docs/cm.md and docs/timewait.md.
#pragma once

#include <utility>
#include <vector>

#include "scenarios/invariants/outside/first_breach.h"
#include "scenarios/invariants/verdicts.h"
#include "scenarios/world/connection_managers.h"

namespace weft::scenarios {

class CmModel;

class CmRules {
 public:
  // All must outlive it, and it must outlive the world's actors.
  CmRules(World& world, ConnectionManagers& cms, Verdicts& verdicts);

  void OnEvent(const mad::Event& event);
  // Whether a CM has been given something since the last step ended.
  bool has_work() const { return !touched_.empty(); }
  void EndStep();

 private:
  friend class CmModel;

  World& world_;
  FirstBreach breach_;
  Rule calls_;
  Rule arrivals_;
  Rule sends_;
  Rule fields_;
  Rule states_;
  Rule events_;
  Rule timers_;
  Rule queries_;
  Rule qps_;
  Rule diagnoses_;
  Rule counters_;
  std::vector<CmModel*> models_;  // By node. Each belongs to its CM, and ends with it.
  std::vector<NodeId> touched_;
};

}  // namespace weft::scenarios
