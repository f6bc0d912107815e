// An SM that may not reconfigure writes to no subnet that holds settings which its orders do not
// name, and holds back from no other.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "scenarios/invariants/outside/sm/subnet_watch.h"

namespace weft::scenarios::reference {

class TakeoverWatch {
 public:
  // All three must outlive it.
  TakeoverWatch(const Evidence& evidence, const SubnetWatch& watch, Verdicts& verdicts)
      : evidence_(evidence),
        watch_(watch),
        spares_(verdicts, "sm_spares_other_settings"),
        holds_back_(verdicts, "sm_holds_back_only_with_cause") {}

  void OnEvent(const mad::Event& event);
  // `term` is that of the SM that has sent it.
  void OnSet(const mad::Event& event, const mad::MadSent& sent, uint64_t term);

 private:
  // Null unless an SM runs there that must check the subnet, by its first and only orders.
  const SubnetOrders* CarefulOrdersAt(fabric::PortRef port) const;
  // Whether the subnet may have looked otherwise to the SM there when it checked.
  bool MayHaveBeenMisled(fabric::PortRef port, const Part& part, Time now) const;

  const Evidence& evidence_;
  const SubnetWatch& watch_;
  Rule spares_;
  Rule holds_back_;
  std::map<fabric::PortRef, uint64_t> judged_terms_;
  std::map<fabric::PortRef, Time> last_sets_;  // By their sender.
  std::optional<Time> last_change_;
};

}  // namespace weft::scenarios::reference
