// A heavy sweep of our SM that nothing disturbs is right the first time. Later sweeps would mend
// most slips, and so hide them from the rules that wait for a subnet to settle.
#pragma once

#include <map>
#include <optional>

#include "scenarios/invariants/internals/troubles.h"
#include "scenarios/invariants/verdicts.h"
#include "scenarios/world/subnet_managers.h"

namespace weft::scenarios {

class SweepResults {
 public:
  // All must outlive it.
  SweepResults(const Evidence& evidence, const Troubles& troubles, const SubnetManagers& sms,
               Verdicts& verdicts)
      : evidence_(evidence),
        troubles_(troubles),
        sms_(sms),
        is_up_(verdicts, "internal_sm_up_when_it_says"),
        is_taken_(verdicts, "internal_sm_smps_are_taken"),
        resets_(verdicts, "internal_sm_resets_links") {}

  void OnEvent(const mad::Event& event);
  void OnSmpAnswer(const mad::Event& event, const mad::MadReceived& answer) {
    if (answer.mad.status() != UMAD_STATUS_SUCCESS) OnRefusedSmp(event, answer);
  }
  void EndStep();

 private:
  struct Sm {
    std::optional<Time> sweep_start;  // While a heavy one runs.
    bool has_announced_reset = false;
    bool has_company = false;  // Somebody else has sent a Set since it started.
  };

  void OnChange(const mad::Event& event, const mad::StateChanged& change);
  void OnSet(const mad::Event& event, const mad::MadSent& sent);
  void OnRefusedSmp(const mad::Event& event, const mad::MadReceived& answer);
  // Whether it alone has written to the fabric, and knows what it has written.
  bool IsInSoleCharge(const Sm& sm) const;
  bool IsUndisturbed(const Sm& sm) const;

  const Evidence& evidence_;
  const Troubles& troubles_;
  const SubnetManagers& sms_;
  Rule is_up_;
  Rule is_taken_;
  Rule resets_;
  std::map<fabric::PortRef, Sm> states_;
  std::optional<fabric::PortRef> ended_;  // The SM whose undisturbed sweep has ended in this step.
};

}  // namespace weft::scenarios
