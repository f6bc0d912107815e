// How SMs must behave along the way, judged from their SMPs: whom they heed, whom they tell, and
// what they never do to a port. That the subnet comes up in the end is subnet.h's business.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "fabric/topology/topology.h"
#include "mad/wire/smp_attributes.h"
#include "scenarios/invariants/violation.h"

namespace weft::scenarios {

class World;

class SmConduct {
 public:
  SmConduct(const World& world, const Excuses& excuses, Violation& violation)
      : world_(world), excuses_(excuses), violation_(violation) {}

  void OnEvent(const mad::Event& event);

  // Once the fabric has converged: a port that a master has not asked to register again since its
  // election or the last handover to it. Empty if there is none.
  std::string WhoWasNotAskedToRegister() const;

 private:
  struct Sm {
    absl::string_view state;
    absl::string_view phase;
    std::set<fabric::PortRef> asked_to_register;  // Since its election, or the last handover.
    std::optional<mad::Event> rival_heard;        // In a light sweep.
    bool has_called_for_handover = false;         // As this standby.
  };

  void OnSmInfo(const mad::Event& event, const mad::MadReceived& received);
  void OnSent(const mad::Event& event, const mad::MadSent& sent);
  void OnChange(const mad::Event& event, const mad::StateChanged& change);
  void OnPhase(Sm& sm, absl::string_view phase);
  void OnLog(const mad::Event& event, const mad::Logged& log);
  bool HasDuplicateGuids() const;

  const World& world_;
  const Excuses& excuses_;
  Violation& violation_;
  std::map<fabric::PortRef, Sm> sms_;
  std::optional<mad::Event> owes_call_;  // The answer to a poll, in this instant.
  std::set<NodeId> reset_in_sweep_;      // Switches that have lost the tables of this sweep.
  bool smps_disturbed_ = false;
};

}  // namespace weft::scenarios
