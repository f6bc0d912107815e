#include "sim/module/solve_schedule.h"

#include <algorithm>
#include <bit>

namespace weft::sim {
namespace {

// These are parts of the shortest lifetime of any flow. No change waits for longer than the first.
// The second bounds, for each link, the sum of its changes' weights times their waits. With these
// values, the ends of random flows are off by well under 1% of their lives.
constexpr double kLongestLag = 0.01;
constexpr double kLongestWeightedLag = 0.004;

// SimGrid counts a link as full when this close to its capacity.
constexpr double kFull = 1 - 1e-4;

// Keeps the three leading bits, so that there are few values and each is at most a fifth too low.
double RoundedDown(double value) {
  constexpr unsigned kDroppedBits = 50;
  return std::bit_cast<double>(std::bit_cast<uint64_t>(value) >> kDroppedBits << kDroppedBits);
}

}  // namespace

void SolveSchedule::SetCapacity(size_t link, double capacity) {
  if (link >= links_.size()) links_.resize(link + 1);
  links_[link].capacity = capacity;
}

void SolveSchedule::NoteStart(FlowShare& flow, double bytes) {
  ++flows_;
  // On each link it can expect what is free, or else as much as the best off of the others.
  double rate = kNever;
  for (const size_t link : flow.links) {
    const LinkUse& use = links_[link];
    rate = std::min(rate, std::max(use.capacity - use.load.total, use.load.largest_share));
  }
  flow.expected_rate = rate;
  const double lifetime = std::min(BeginChange(flow.began), bytes / rate);
  due_ = std::min(due_, flow.began + kLongestLag * lifetime);
  for (const size_t link : flow.links) {
    NoteChange(link, rate / links_[link].capacity, flow.began, lifetime);
  }
}

void SolveSchedule::NoteEnd(const FlowShare& flow, double now) {
  const double lifetime = BeginChange(now);
  --flows_;
  if (flow.rate == 0) return;
  CountLifetime(flow.lifetime(), -1);
  for (const size_t link : flow.links) {
    Load& load = links_[link].load;
    load.total = --load.flows == 0 ? 0 : std::max(load.total - flow.rate, 0.0);
    // What is freed matters only on a link that held others back. If that has lost most of its
    // load, they will end far sooner than it had seemed.
    if (load.flows == 0 || load.solved_total < kFull * links_[link].capacity) continue;
    NoteChange(link, flow.rate / load.solved_total, now, lifetime * load.total / load.solved_total);
  }
}

void SolveSchedule::NoteSuccession(const FlowShare& last, const FlowShare& next) {
  CountLifetime(last.lifetime(), -1);
  CountLifetime(next.lifetime(), 1);
  // The changes that wait may matter more to it than to any flow before.
  if (due_ != kNever) due_ = std::min(due_, next.began + kLongestWeightedLag * next.lifetime());
}

double SolveSchedule::BeginChange(double now) {
  if (due_ == kNever) first_change_ = now;
  const double lifetime = !may_lag() || lifetimes_.empty() ? 0 : lifetimes_.begin()->first;
  due_ = std::min(due_, now + kLongestLag * lifetime);
  return lifetime;
}

void SolveSchedule::NoteChange(size_t link, double weight, double now, double lifetime) {
  Changes& changes = links_[link].changes;
  if (changes.weight == 0) changed_links_.push_back(link);
  const Changes change{weight, weight * (now - first_change_)};
  changes.Add(change);
  all_changes_.Add(change);
  const double wait = (kLongestWeightedLag * lifetime + changes.weighted_time) / changes.weight;
  due_ = std::min(due_, std::max(now, first_change_ + wait));
}

double SolveSchedule::CreditOf(const FlowShare& flow, double new_rate, double now) const {
  Changes changes;
  for (const size_t link : flow.links) changes.Add(links_[link].changes);
  // A share also moves with changes that are further away.
  if (changes.weight == 0) changes = all_changes_;
  if (changes.weight == 0) return 0;
  const double lag = now - first_change_ - changes.weighted_time / changes.weight;
  const double age = now - flow.began;
  if (flow.rate != 0) return (new_rate - flow.rate) * std::min(lag, age);
  return new_rate * std::min(lag, age) +
         std::min(new_rate, flow.expected_rate) * std::max(age - lag, 0.0);
}

void SolveSchedule::NoteShare(const FlowShare& flow, double old_lifetime) {
  if (RoundedDown(old_lifetime) != RoundedDown(flow.lifetime())) {
    CountLifetime(old_lifetime, -1);
    CountLifetime(flow.lifetime(), 1);
  }
  for (const size_t link : flow.links) {
    Load& load = links_[link].load;
    if (load.solve != solve_) load = {.solve = solve_};
    ++load.flows;
    load.solved_total = load.total += flow.rate;
    load.largest_share = std::max(load.largest_share, flow.rate);
  }
}

void SolveSchedule::EndSolve() {
  ++solve_;
  due_ = kNever;
  all_changes_ = {};
  for (const size_t link : changed_links_) links_[link].changes = {};
  changed_links_.clear();
}

void SolveSchedule::CountLifetime(double lifetime, int change) {
  if (lifetime == 0) return;
  const auto entry = lifetimes_.try_emplace(RoundedDown(lifetime)).first;
  entry->second += change;
  if (entry->second == 0) lifetimes_.erase(entry);
}

}  // namespace weft::sim
