// When a master sweeps, as seen by its Gets to its own port, with which every sweep begins.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "scenarios/invariants/outside/sm/subnet_watch.h"

namespace weft::scenarios::reference {

class SweepTiming {
 public:
  // All three must outlive it.
  SweepTiming(const Evidence& evidence, SubnetWatch& watch, Verdicts& verdicts)
      : evidence_(evidence),
        watch_(watch),
        at_interval_(verdicts, "sm_sweeps_at_interval"),
        after_traps_(verdicts, "sm_sweeps_after_traps") {}

  void OnEvent(const mad::Event& event);

 private:
  // One master, for as long as its state and its orders stay the same.
  struct Master {
    uint64_t term = 0;
    std::shared_ptr<const SubnetOrders> orders;
    std::optional<Time> last_start;
    Time last_request;
    Time busy_until;  // It may wait so long for another SM.
    // Of a sweep that nothing but the timer can have caused.
    std::optional<bool> must_discover;
    bool has_discovered = false;
    // When the sweep for a trap is due, and whether it must wait for that.
    std::optional<Time> due;
    bool may_be_early = true;
    uint32_t traps = 0;
  };

  Master* MasterAt(fabric::PortRef port);
  void OnGet(const mad::Event& event, const mad::MadSent& sent);
  void OnStart(const mad::Event& event, fabric::PortRef port, Master& master);
  void OnTrap(const mad::Event& event, const mad::MadReceived& received);
  void ExpectSweep(Time now, fabric::PortRef port, Master& master);
  void JudgeOverdue(Time now);

  const Evidence& evidence_;
  SubnetWatch& watch_;
  Rule at_interval_;
  Rule after_traps_;
  std::map<fabric::PortRef, Master> masters_;
  Time last_look_;
};

}  // namespace weft::scenarios::reference
