// The invariant that no QP takes data from an earlier incarnation of its peer unnoticed.
#pragma once

#include <cstddef>
#include <functional>
#include <utility>

#include "scenarios/invariants/verdicts.h"
#include "scenarios/world/applications.h"
#include "scenarios/world/traffic.h"

namespace weft::scenarios {

class LateDataChecker {
 public:
  // Either is null if the scenario has no name for it.
  using Excuse = std::function<bool(const Application* receiver, const Application* sender)>;

  // All must outlive it.
  LateDataChecker(World& world, Applications& applications, const Traffic& traffic,
                  Verdicts& verdicts)
      : world_(world),
        applications_(applications),
        traffic_(traffic),
        no_late_data_(verdicts, "qp_takes_no_late_data") {}

  // Judges what QPs have taken since the last call.
  void EndStep();
  // The rule has held for a run that sent data, if no QP has taken any late.
  void EndRun();

  // While it is set, what it returns true for has been noticed.
  void set_excuse(Excuse excuse) { excuse_ = std::move(excuse); }
  // The same, for what a scenario provokes on purpose and cannot time.
  void set_provoked(Excuse provoked) { provoked_ = std::move(provoked); }

 private:
  World& world_;
  Applications& applications_;
  const Traffic& traffic_;
  Excuse excuse_;
  Excuse provoked_;
  size_t judged_ = 0;
  Rule no_late_data_;
};

}  // namespace weft::scenarios
