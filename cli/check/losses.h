// `weft check --lose` and `--lose-each`: what failures do to a fabric under our SM.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "cli/check/failure.h"
#include "cli/json.h"
#include "fabric/checks/fabric_changes.h"
#include "fabric/checks/route_check.h"
#include "sm/config/options.h"

namespace weft::cli {

// What a failure has done once the SM has dealt with it. Pairs are ordered pairs of hosts' ports,
// on the nodes that are left.
struct Loss {
  std::vector<std::string> lost;  // The nodes, and both ends of each cable.
  uint64_t unreachable_pairs = 0;
  std::vector<std::string> cut_off;  // The hosts' ports that are outside the largest part.
  fabric::Rerouting rerouting;
  uint64_t max_link_load = 0;
  std::string busiest_port;
  std::vector<std::string> loops;  // Forwarding loops, and then credit loops.
  double outage_seconds = 0;       // Until the SM's last write; zero if no pair was rerouted.

  // Only TryFailure gives these, since they would take most of the time of a long search.
  std::optional<double> shift_bandwidth;
  std::optional<fabric::RouteDetails> details;
};

// The failure meets the whole fabric, under an SM in the largest part that it leaves.
// REQUIRES: an SM has started with `options`.
Loss TryFailure(const fabric::Topology& topology, const sm::Options& options,
                const Failure& failure);

// The same for each of `failures` alone, in `jobs` processes. The worst loss comes first.
absl::StatusOr<std::vector<Loss>> TryEachFailure(const fabric::Topology& topology,
                                                 const sm::Options& options,
                                                 absl::Span<const Failure> failures, int jobs);

Json LossAsJson(const Loss& loss);
void PrintLosses(absl::Span<const Loss> losses);

// Adds `rerouted_pairs` and `most_rerouted` to `object`.
void AddRerouting(const fabric::Rerouting& rerouting, Json& object);
// "host2:1 (14 pairs), host3:1 (14 pairs)".
std::string NameMostRerouted(const fabric::Rerouting& rerouting);

}  // namespace weft::cli
