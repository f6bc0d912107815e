// A fabric under our SM, for the checks that ask what the SM would do.
#pragma once

#include <map>
#include <memory>

#include "absl/status/statusor.h"
#include "fabric/checks/route_check.h"
#include "fabric/fabric.h"
#include "hca_model/host.h"
#include "sm/subnet_manager.h"

namespace weft::cli {

class SimulatedSubnet {
 public:
  // Returns once the SM on `sm_port` has brought the subnet up, or has given up.
  static absl::StatusOr<std::unique_ptr<SimulatedSubnet>> BringUp(fabric::Topology topology,
                                                                  fabric::PortRef sm_port,
                                                                  const sm::Options& options);

  fabric::Fabric& fabric() { return fabric_; }
  const sm::SubnetManager& sm() const { return *sm_; }

  // Runs until the SM has dealt with a change, or cannot have seen it. Returns how long it took
  // until the last write.
  Duration Settle();

  // The lanes of the SM's paths, and the trees that it would give groups of all hosts. They are
  // valid until the next Settle.
  fabric::RouteCheckOptions LanesAndTrees() const;

 private:
  SimulatedSubnet(fabric::Topology topology, NodeId sm_node, Duration sweep_interval);

  const Duration sweep_interval_;
  sim::EventQueue queue_;
  fabric::Fabric fabric_;
  hca_model::Host host_;
  std::map<Guid, NodeId> switches_;
  bool settled_ = false;
  std::unique_ptr<sm::SubnetManager> sm_;
};

}  // namespace weft::cli
