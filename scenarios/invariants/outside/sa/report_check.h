// Each notice goes to just those who have asked for it and may hear of it, and is repeated until it
// is answered.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "scenarios/invariants/outside/sa/subscription_book.h"
#include "scenarios/invariants/outside/sm/retry_watch.h"
#include "scenarios/invariants/outside/sm/subnet_watch.h"

namespace weft::scenarios::reference {

class ReportCheck {
 public:
  // All three must outlive it.
  ReportCheck(const Evidence& evidence, const SubnetWatch& watch, Verdicts& verdicts);

  void OnEvent(const mad::Event& event);
  void OnRefusal(NodeId sender, const mad::MadSent& refused);

  // Just these must leave the SA of `subnet` in this step.
  void ExpectNow(const SettledSubnet& subnet, mad::EventId cause, std::vector<ModelReport> reports);
  void EndStep();

  // Of traps 64 and 65, just these must have left it since the last call.
  void JudgePortNotices(const SettledSubnet& subnet, std::optional<std::vector<ModelReport>> due);

 private:
  struct Expectation {
    fabric::PortRef sa;
    mad::EventId cause;
    std::vector<ModelReport> reports;
    bool is_excused = false;
  };
  struct Sender {
    std::vector<ModelReport> port_notices;
    bool may_have_queued = false;  // Since the last JudgePortNotices.
  };

  void Compare(std::vector<ModelReport> due, const std::vector<ModelReport>& sent,
               mad::EventId cause, bool is_excused);

  const SubnetWatch& watch_;
  Rule reports_;
  RetryWatch repeats_;
  std::map<fabric::PortRef, Sender> senders_;
  std::optional<Expectation> expected_;
  std::vector<mad::Event> new_in_step_;
  bool was_refused_in_step_ = false;
};

}  // namespace weft::scenarios::reference
