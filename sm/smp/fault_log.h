// What went wrong in a heavy sweep. It decides what the next sweep must do, and keeps a fault that
// lasts from filling the log.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "mad/env.h"
#include "sm/subnet.h"

namespace weft::sm {

inline constexpr absl::string_view kLogComponent = "sm";

class FaultLog {
 public:
  explicit FaultLog(mad::Env& env) : env_(env) {}

  void BeginSweep();

  // Something that only another heavy sweep can mend.
  void Add(std::string text);
  // A link that is up, with nothing answering at its far end. Light sweeps can watch for that.
  void AddSilentNode(DirectedPath path, std::string text);
  // A part of the subnet that no sweep can reach, so that trying again is of no use.
  void AddOutOfReach(std::string text);
  // Something that does not keep the subnet from being up.
  void Warn(std::string text);

  bool empty() const { return count_ == 0; }
  size_t count() const { return count_; }
  bool is_worth_a_retry() const { return count_ > out_of_reach_; }
  bool needs_heavy_sweep() const { return count_ > out_of_reach_ + silent_nodes_.size(); }
  const std::vector<DirectedPath>& silent_nodes() const { return silent_nodes_; }
  // The first fault and the number of others, or "".
  std::string Summarize() const;

 private:
  mad::Env& env_;
  size_t count_ = 0;
  size_t out_of_reach_ = 0;
  std::string first_;
  std::vector<DirectedPath> silent_nodes_;
  absl::flat_hash_set<std::string> logged_;
  absl::flat_hash_set<std::string> logged_last_sweep_;
};

}  // namespace weft::sm
