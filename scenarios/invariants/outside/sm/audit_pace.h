// What a master reads in the light sweeps of a settled subnet: each switch once, and a share of the
// audit, which goes round all ports and tables and then pauses for two sweeps.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "scenarios/invariants/outside/sm/subnet_watch.h"

namespace weft::scenarios::reference {

class AuditPace {
 public:
  // Both must outlive it.
  AuditPace(const SubnetWatch& watch, Verdicts& verdicts)
      : watch_(watch), rule_(verdicts, "sm_audits_at_its_pace") {}

  // The SM on `port` has had an answer to one of its SMPs.
  void OnAnswer(const mad::Event& event, fabric::PortRef port, const SubnetWatch::Sm& sm,
                mad::AttributeId attribute);
  // Answers to Sets look like those to Gets, so the counts begin again.
  void OnSet(fabric::PortRef port) { masters_.erase(port); }

 private:
  struct Reads {
    size_t switches = 0;
    size_t ports = 0;
    size_t linear_blocks = 0;
    size_t multicast_blocks = 0;
    size_t key_blocks = 0;
    bool discovers = false;
  };
  // One master, for as long as nothing changes.
  struct Master {
    uint64_t revision = 0;
    Time last_answer;
    std::optional<Reads> sweep;  // Nothing for the first, which may have begun earlier.
    std::optional<Reads> round;  // Nothing until a pause has shown where one begins.
    std::optional<int> pauses;   // The sweeps since a round is known to have ended.
    int idle_sweeps = 0;
  };

  // Returns how the sweep that has ended differs from what is due, or "".
  static std::string EndSweep(const SettledSubnet& subnet, Master& master);

  const SubnetWatch& watch_;
  Rule rule_;
  std::map<fabric::PortRef, Master> masters_;
};

}  // namespace weft::scenarios::reference
