// What must hold in each connected part of the fabric that has an SM, once faults have stopped and
// its SMs have had their time.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "scenarios/invariants/outside/subnet.h"
#include "scenarios/invariants/verdicts.h"

namespace weft::scenarios {

class Convergence {
 public:
  // One rule, applied to one part.
  struct Finding {
    bool is_broken() const { return !problem.empty() && !is_excused; }

    Rule* rule = nullptr;
    std::string problem;  // Empty if the rule holds.
    bool is_excused = false;
  };
  struct Result {
    std::vector<Finding> findings;
    // The parts for which every rule holds.
    struct Converged {
      Part part;
      fabric::PortRef master;
      fabric::RouteReport routes;
    };
    std::vector<Converged> converged;
  };

  // What an SM has told its administrator. An SM that tells nothing is owed no excuse.
  struct Reports {
    // Whether it leaves the subnet as it is, because its orders allow nothing else.
    std::function<bool(fabric::PortRef sm)> holds_back;
    // The lanes of its paths, or null if they all take one.
    std::function<fabric::LaneOfRoute(fabric::PortRef sm)> lanes;
  };

  // `evidence` and `verdicts` must outlive it.
  Convergence(const Evidence& evidence, Reports reports, Verdicts& verdicts);

  // Looks at the fabric as it is now. It gives no verdict, so that a caller can wait and look
  // again.
  Result Examine();

 private:
  void ExaminePart(const Part& part, Result& result);
  bool IsBeyondItsSms(const Part& part) const;
  bool IsLockedOut(const Part& part, const SmOrders& orders) const;
  std::string MasterProblem(const Part& part) const;
  std::string BetterStandby(const Part& part, fabric::PortRef master) const;
  std::string UnrepressedTrap(const Part& part) const;

  const Evidence& evidence_;
  const Reports reports_;
  Rule one_master_;
  Rule best_master_;
  Rule ports_active_;
  Rule addresses_;
  Rule routes_;
  Rule traps_repressed_;
};

}  // namespace weft::scenarios
