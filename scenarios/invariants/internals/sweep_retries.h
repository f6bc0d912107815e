// A sweep of our SM meets no fault without a cause, and one that does is repeated after 0.1, 0.4
// and 1.6 s. The wire cannot tell when such a sweep ends, so this reads the SM's phases.
#pragma once

#include <cstddef>
#include <map>
#include <optional>

#include "scenarios/invariants/internals/troubles.h"
#include "scenarios/invariants/verdicts.h"
#include "scenarios/world/subnet_managers.h"

namespace weft::scenarios {

class SweepRetries {
 public:
  // All must outlive it.
  SweepRetries(const Evidence& evidence, const Troubles& troubles, const SubnetManagers& sms,
               Verdicts& verdicts)
      : evidence_(evidence),
        troubles_(troubles),
        sms_(sms),
        repeats_(verdicts, "internal_sm_repeats_sweeps"),
        faults_(verdicts, "internal_sm_faults_have_causes") {}

  void OnEvent(const mad::Event& event);

 private:
  struct Sweeps {
    size_t retries = 0;       // Since the last sweep that had another cause than time.
    Time start;               // Of the last heavy one.
    std::optional<Time> end;  // Of the last one, if that was heavy and its node has run since.
  };

  void OnStart(const mad::Event& event, fabric::PortRef port, absl::string_view cause);
  void JudgeFaults(const mad::Event& event, fabric::PortRef port, Time start, bool has_faults);

  const Evidence& evidence_;
  const Troubles& troubles_;
  const SubnetManagers& sms_;
  Rule repeats_;
  Rule faults_;
  std::map<fabric::PortRef, Sweeps> sweeps_;
};

}  // namespace weft::scenarios
