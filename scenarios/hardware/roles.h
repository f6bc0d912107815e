// Who plays what when a scenario runs against hardware: one of its nodes is this machine's port,
// and one other is the real peer.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "scenarios/runner/plan.h"

namespace weft::scenarios {

enum class Role : uint8_t {
  kOurs,      // Runs as in simulation.
  kPeers,     // An action of the peer's, which the real one must take by itself.
  kSubnets,   // `sm start`: the real subnet has an SM already, or needs none.
  kSubnetUp,  // `expect subnet up`, which is checked as far as the port can see.
};

struct RoleOptions {
  // The node that the port plays. If empty: the scripted one, else the first to connect, send or
  // listen, in that order.
  std::string local;
  bool may_choose_qpns = false;
};

struct Roles {
  // INVALID_ARGUMENT, as "file:line: cause", for the first line that hardware cannot carry out or
  // check. Touches no device.
  static absl::StatusOr<Roles> Assign(const Plan& plan, const RoleOptions& options);

  NodeId local;
  NodeId peer;
  std::map<uint32_t, Role> by_line;  // Of each statement that Plan::Runs.
};

}  // namespace weft::scenarios
