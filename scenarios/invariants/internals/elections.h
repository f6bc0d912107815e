// After each survey of the other SMs, ours takes the part that their answers call for.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "mad/wire/smp_attributes.h"
#include "scenarios/invariants/internals/troubles.h"
#include "scenarios/invariants/verdicts.h"

namespace weft::scenarios {

class Elections {
 public:
  // All must outlive it.
  Elections(const Evidence& evidence, const Troubles& troubles, Verdicts& verdicts)
      : evidence_(evidence), troubles_(troubles), rule_(verdicts, "internal_sm_elects_by_rank") {}

  void OnEvent(const mad::Event& event);

 private:
  // It lasts from the start of a heavy sweep to the end of its phase ELECT.
  struct Election {
    Time start;
    uint64_t orders_given = 0;
    bool is_of_master = false;
    std::set<Tid> questions;
    std::vector<mad::SmInfo> answers;
    bool has_handed_over = false;
    bool has_blamed_key = false;  // It has logged that some SM has another SM_Key.
  };

  void OnSmInfo(const mad::Event& event, const mad::Mad& smp);
  void JudgeOutcome(const mad::Event& event, fabric::PortRef port, const Election& election);

  const Evidence& evidence_;
  const Troubles& troubles_;
  Rule rule_;
  std::map<fabric::PortRef, Election> elections_;
  // The last answer that each port has had from each SM.
  std::map<std::pair<fabric::PortRef, Guid>, mad::SmInfo> last_answers_;
};

}  // namespace weft::scenarios
