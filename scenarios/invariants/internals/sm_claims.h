// Whether what our own SM claims, in its log and its summary, is true of the fabric.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "absl/functional/function_ref.h"
#include "scenarios/invariants/outside/convergence.h"
#include "scenarios/invariants/verdicts.h"
#include "scenarios/world/subnet_managers.h"

namespace weft::scenarios {

class SmClaims {
 public:
  // All must outlive it.
  SmClaims(const Evidence& evidence, const SubnetManagers& sms, Verdicts& verdicts);

  void OnEvent(const mad::Event& event);
  // Whether the routes have no credit loop, if their master promises that.
  void JudgeConverged(const Convergence::Result::Converged& subnet);

  // They are valid while this lives.
  Convergence::Reports reports() const;

  // A report for each connected part of the fabric, on the lanes of its master's paths.
  std::vector<fabric::RouteReport> CheckAllRoutes() const;
  // Gives those parts, each with the lanes or null.
  void ForEachPart(absl::FunctionRef<void(const Part&, fabric::LaneOfRoute)> visit) const;
  // Changes whenever an SM may have moved paths to other lanes.
  uint64_t lanes_revision() const { return lanes_revision_; }

 private:
  const sm::SubnetManager* OursAt(fabric::PortRef port) const;
  fabric::LaneOfRoute LanesOf(fabric::PortRef master) const;
  void JudgePath(const mad::Event& event, const mad::MadSent& sent);
  bool HasDuplicateGuids() const;

  const Evidence& evidence_;
  const SubnetManagers& sms_;
  Rule duplicates_;
  Rule no_credit_loop_;
  uint64_t lanes_revision_ = 0;
  // By the node of an SM: how many recablings there had been when its last discovery began.
  std::map<NodeId, uint32_t> recablings_at_discovery_;
};

}  // namespace weft::scenarios
