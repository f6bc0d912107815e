// `weft check --lose` and `--lose-each`: what failures do to a fabric under our SM.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "cli/json.h"
#include "fabric/topology/topology.h"
#include "mad/support/time.h"
#include "sm/config/options.h"

namespace weft::cli {

// What is lost at one moment.
struct Failure {
  std::vector<NodeId> nodes;
  std::vector<fabric::PortRef> cables;  // One end of each.
};

// What a failure has done once the SM has dealt with it. Pairs are ordered pairs of hosts' ports,
// on the nodes that are left.
struct Loss {
  std::vector<std::string> lost;  // The nodes, and both ends of each cable.
  uint64_t unreachable_pairs = 0;
  std::vector<std::string> cut_off;  // The hosts' ports that are outside the largest part.
  uint64_t rerouted_pairs = 0;
  uint64_t max_link_load = 0;
  std::string busiest_port;
  std::vector<std::string> loops;  // Forwarding loops, and then credit loops.
  Duration outage{};               // Until the SM's last write; zero if no pair was rerouted.
};

// Each of `names` is NODE or NODE:PORT. INVALID_ARGUMENT if there is no such node or cable.
absl::StatusOr<Failure> ParseFailure(const fabric::Topology& topology,
                                     absl::Span<const std::string> names);
std::vector<Failure> EachCable(const fabric::Topology& topology);
std::vector<Failure> EachSwitch(const fabric::Topology& topology);

// Each failure meets the whole fabric, under an SM in the largest part that it leaves. The worst
// loss comes first.
absl::StatusOr<std::vector<Loss>> TryFailures(const fabric::Topology& topology,
                                              const sm::Options& options,
                                              absl::Span<const Failure> failures);

Json LossesAsJson(absl::Span<const Loss> losses);
void PrintLosses(absl::Span<const Loss> losses);

}  // namespace weft::cli
