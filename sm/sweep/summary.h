// What the last heavy sweep found and did.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "mad/env.h"

namespace weft::sm {

class Subnet;

struct Summary {
  size_t switches = 0;
  size_t hosts = 0;            // Channel adapters.
  size_t links = 0;            // Cables.
  size_t unreached = 0;        // Ports whose link is up, and whose neighbour could not be read.
  uint64_t requests = 0;       // SMPs since the start, not counting retries.
  bool subnet_up = false;      // Every port that is there is configured, Active and routed.
  std::string routing;         // The engine that was used.
  std::string routing_reason;  // Why, if the engine had a choice.
  bool deadlock_free = false;  // Whether it promises that its routes have no credit loop.
  int lanes = 0;               // The data VLs that its routes need.
  std::string problem;         // Why the subnet is not up. Empty after a dry run that met no fault.
  std::string master;          // The port of another SM that says that it is master, or empty.
  // The settings of the subnet that this SM may not replace, and last how to go on.
  std::vector<std::string> objections;
  std::vector<std::string> changes;  // After a dry run, what a real one would change.
  // It leaves the subnet as it is, because its options allow nothing else.
  bool holds_back = false;
  bool settled = false;  // False while the SM is about to try again, ahead of its interval.
};

// A summary that holds only the counts of a freshly discovered picture.
Summary CountNodes(const Subnet& subnet);

// Logs what `now` says and `before` did not, so that a lasting state does not fill the log.
void LogNews(mad::Env& env, const Summary& before, const Summary& now, bool is_dry_run);

}  // namespace weft::sm
