// The rules that hold an SM, its SA and their RMPP to their orders, as one sink. They follow the
// SMs that a scenario has started, since only those have orders that the run knows.
#pragma once

#include <functional>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "mad/agent.h"
#include "scenarios/invariants/outside/evidence.h"
#include "scenarios/invariants/verdicts.h"

namespace weft::scenarios {

namespace reference {
struct SmReport;
}  // namespace reference

class ManagementRules {
 public:
  using OnOutcome = std::function<void(const absl::StatusOr<mad::Message>&)>;

  // The first two must outlive it. `report_of` is asked only of an SM that has orders.
  ManagementRules(const Evidence& evidence, Verdicts& verdicts,
                  std::function<reference::SmReport(fabric::PortRef)> report_of);
  ~ManagementRules();

  void OnEvent(const mad::Event& event);
  // For the answers to SMPs that OnEvent is spared.
  void OnSmpAnswer(const mad::Event& event, const mad::MadReceived& answer);
  void OnRefusal(NodeId sender, const mad::MadSent& refused);
  void EndStep();
  // Judges all that is due by now.
  void JudgeSettled();

  // Calls `ask`, which must give one query to the SaClient of `port`, and pass its outcome on.
  void WatchSaCall(fabric::PortRef port, absl::FunctionRef<void(OnOutcome)> ask);

 private:
  struct Checkers;

  const std::unique_ptr<Checkers> checkers_;
};

}  // namespace weft::scenarios
