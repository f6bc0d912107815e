// A standby polls its master at the interval, and gives it up after just so many misses.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "scenarios/invariants/outside/sm/subnet_watch.h"

namespace weft::scenarios::reference {

class StandbyPolls {
 public:
  // All three must outlive it.
  StandbyPolls(const Evidence& evidence, const SubnetWatch& watch, Verdicts& verdicts)
      : evidence_(evidence),
        watch_(watch),
        at_interval_(verdicts, "sm_polls_at_interval"),
        takes_over_(verdicts, "sm_takes_over_in_time") {}

  void OnEvent(const mad::Event& event);
  void OnRefusal(NodeId sender, const mad::MadSent& refused);

 private:
  struct Standby {
    std::shared_ptr<const SubnetOrders> orders;
    uint32_t recablings = 0;
    std::optional<Tid> open_poll;
    // The last poll ends between these two. They differ if it has had no answer.
    Time earliest_end;
    Time latest_end;
    int misses = 0;  // A poll counts as one until its answer shows life.
    int polls = 0;
    bool is_in_doubt = false;    // A MAD has been changed since the last plain answer.
    std::optional<Guid> master;  // An answer from any other SM is a miss.
    std::optional<mad::SmInfo> last_answer;
  };

  void OnChange(const mad::Event& event, const mad::StateChanged& change);
  void OnPoll(const mad::Event& event, const mad::Mad& poll, fabric::PortRef port,
              Standby& standby);
  static void OnAnswer(Time now, const mad::Mad& answer, Standby& standby);
  bool IsStillValid(fabric::PortRef port, const Standby& standby) const;

  const Evidence& evidence_;
  const SubnetWatch& watch_;
  Rule at_interval_;
  Rule takes_over_;
  std::optional<Time> last_line_;  // New options take effect before the rules hear of them.
  // One that is paused, told what to do or given new options is left out until its next term.
  std::map<fabric::PortRef, Standby> standbys_;
  // What a port that was no standby has last heard from the SM at the end of that path.
  std::map<std::pair<fabric::PortRef, std::vector<PortNumber>>, mad::SmInfo> surveyed_;
};

}  // namespace weft::scenarios::reference
