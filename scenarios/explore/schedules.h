// The schedules of an exhaustive search. A schedule is a workload with some deviations, and its
// children are the schedules that add one more.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace weft::scenarios {

struct Schedule {
  // How many children it has if its own run lists `listed` deviations.
  size_t ChildCount(size_t listed) const {
    return listed > next_deviation ? listed - next_deviation : 0;
  }

  std::vector<std::string> deviations;
  // An index into the deviations that its own run lists. A child adds none that comes before this,
  // so no set of deviations is tried twice.
  size_t next_deviation = 0;
};

// The children of a few schedules, in order. It stores each parent, and makes a child on demand.
class ScheduleBatch {
 public:
  // Returns the batch whose one schedule has no deviation.
  static ScheduleBatch Undisturbed();

  // `listed` is what the parent's own run lists.
  void AddChildrenOf(const Schedule& parent, std::vector<std::string> listed);

  uint64_t size() const { return size_; }
  // REQUIRES: index < size().
  Schedule operator[](uint64_t index) const;

 private:
  struct Family {
    Schedule parent;
    std::vector<std::string> choices;
  };

  uint64_t size_ = 0;
  std::map<uint64_t, Family> families_;  // By the index of their last child.
};

// Returns how many schedules have 0, 1, ... `most` deviations, if the undisturbed run lists
// `listed`. From 2 on these are estimates, because a deviation changes which MADs follow it.
std::vector<double> EstimateSchedules(const std::vector<std::string>& listed, int most);

}  // namespace weft::scenarios
