// Decides when the flows' shares are worked out anew.
//
// One solve takes time in proportion to the flows, so a solve at each start and end would take the
// square of their number. Among many flows, one solve therefore serves all the changes of a short
// while. Until then the old shares hold and a new flow waits. The solve then credits each flow with
// the bytes that its new share would have carried since the changes on its path.
//
// That while is shorter the more the changes matter: one flow of a hundred that leaves a link
// hardly moves the others' ends, and one of two halves what is left of the other's life.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <vector>

namespace weft::sim {

// Times are in nanoseconds, and rates in bytes a nanosecond.
struct FlowShare {
  // From its start to its end, or 0 if it has no rate yet.
  double lifetime() const { return rate == 0 ? 0 : end - began; }

  std::vector<size_t> links;  // Numbered densely.
  double began = 0;
  double expected_rate = 0;  // NoteStart's guess.
  double rate = 0;
  double end = 0;  // When it ends if its rate holds.
};

class SolveSchedule {
 public:
  // Up to this many flows, each change is solved at once.
  static constexpr size_t kMostExactFlows = 256;

  // When the next solve is due. That is never if nothing has changed since the last.
  double due() const { return due_; }

  bool may_lag() const { return flows_ > kMostExactFlows; }

  // A link must have its capacity before a flow uses it.
  void SetCapacity(size_t link, double capacity);
  void NoteStart(FlowShare& flow, double bytes);
  // For a flow that has ended or is cancelled.
  void NoteEnd(const FlowShare& flow, double now);
  // In place of both, for a flow that begins as `last` ends, with its links and its rate.
  void NoteSuccession(const FlowShare& last, const FlowShare& next);

  // A solve calls these two for every flow on each link whose shares it has worked out.

  // The bytes that the flow has missed, or has carried too many. It must still have its old rate.
  double CreditOf(const FlowShare& flow, double new_rate, double now) const;
  void NoteShare(const FlowShare& flow, double old_lifetime);
  void EndSolve();

 private:
  static constexpr double kNever = std::numeric_limits<double>::infinity();

  // Starts and ends that wait for a solve. Each weighs as much as the part of a link that it moves.
  struct Changes {
    void Add(const Changes& more) {
      weight += more.weight;
      weighted_time += more.weighted_time;
    }

    double weight = 0;
    double weighted_time = 0;  // Times count from the first change since the last solve.
  };

  // Of the flows that have a rate.
  struct Load {
    uint64_t solve = 0;  // The one that worked it out.
    double solved_total = 0;
    double largest_share = 0;
    size_t flows = 0;  // This and `total` go down as flows end.
    double total = 0;
  };

  struct LinkUse {
    double capacity = 0;
    Load load;
    Changes changes;
  };

  // Returns the shortest lifetime of any flow, or 0 if the change is to be solved at once.
  double BeginChange(double now);
  void NoteChange(size_t link, double weight, double now, double lifetime);
  void CountLifetime(double lifetime, int change);

  std::vector<LinkUse> links_;
  std::map<double, int> lifetimes_;  // How many flows have each, rounded down.
  size_t flows_ = 0;
  uint64_t solve_ = 1;  // The number of the next.
  double due_ = kNever;
  double first_change_ = 0;
  Changes all_changes_;
  std::vector<size_t> changed_links_;
};

}  // namespace weft::sim
