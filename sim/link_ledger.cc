#include "sim/link_ledger.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "absl/numeric/int128.h"

namespace weft::sim {
namespace {

// Rates that differ by less than one part in this many are the same, as far as the engine can tell.
// It is also the part of a link that a starved lane gets, since the engine cannot stop a flow.
constexpr uint64_t kResolution = 10'000;

// The bandwidths settle in about as many rounds as there are bottlenecks that depend on each other.
// If those form a cycle they can swing back and forth, so later rounds go only half of the way.
constexpr int kUndampedRounds = 8;
// From then on lanes get shares by weight alone, which never change and never overfill a link.
constexpr int kMostRounds = 200;

bool ReachesNearly(uint64_t rate, uint64_t target) { return rate >= target - target / kResolution; }

Link LaneOf(uint64_t link, uint8_t lane, uint64_t limit) { return {link * kLanes + lane, limit}; }

}  // namespace

bool LinkLedger::Queue::is_full() const { return ReachesNearly(use, limit); }

LinkLedger::Queue& LinkLedger::Account::queue(uint8_t lane) {
  auto* found = std::ranges::find(queues, lane, &Queue::lane);
  return found != queues.end() ? *found
                               : queues.emplace_back(Queue{.lane = lane, .limit = capacity});
}

void LinkLedger::Add(uint64_t flow, absl::Span<const Link> links) {
  Flow& added = flows_[flow];
  for (const Link& link : links) {
    Account& account = accounts_[link.id];
    account.id = link.id;
    const uint64_t old_capacity = std::exchange(account.capacity, link.bits_per_second);
    const Step step{&account, link.lane, link.is_arbitrated ? link.lane : uint8_t{0}};
    ++account.queue(step.queue).flows;
    added.steps.push_back(step);
    if (old_capacity != 0 && old_capacity != account.capacity) MarkForDivision(account);
  }
}

void LinkLedger::Remove(uint64_t flow, Time now) {
  Flow removed = std::move(flows_.extract(flow).mapped());
  SetHeldSteps(removed, 0, now);
  SetRate(removed, 0, now);
  for (const Step& step : removed.steps) {
    Account& account = *step.account;
    Queue& queue = account.queue(step.queue);
    if (--queue.flows != 0) continue;
    account.queues.erase(&queue);
    if (account.queues.empty()) {
      accounts_.erase(uint64_t{account.id});
    } else {
      MarkForDivision(account);
    }
  }
}

std::vector<Link> LinkLedger::EngineLinks(uint64_t flow) const {
  const auto& steps = flows_.at(flow).steps;
  std::vector<Link> links;
  links.reserve(steps.size());
  for (const Step& step : steps) {
    links.push_back(LaneOf(step.account->id, step.queue, step.account->queue(step.queue).limit));
  }
  return links;
}

void LinkLedger::Update(SharingEngine& engine, Time now) {
  std::vector<Flow*> touched;
  for (int round = 0;; ++round) {
    for (const SharingEngine::Rate& rate : engine.TakeRates()) {
      const auto flow = flows_.find(rate.flow);
      if (flow == flows_.end()) continue;  // It has ended since.
      SetRate(flow->second, static_cast<uint64_t>(std::llround(rate.bits_per_second)), now);
      touched.push_back(&flow->second);
    }
    std::vector<Link> changed;
    for (const uint64_t link : std::exchange(to_divide_, {})) {
      const auto account = accounts_.find(link);
      if (account == accounts_.end()) continue;
      account->second.needs_division = false;
      Divide(account->second, round, changed);
    }
    if (changed.empty()) break;
    engine.SetBandwidths(changed);
  }
  for (Flow* flow : touched) SetHeldSteps(*flow, StepsBeforeBottleneck(*flow), now);
}

bool LinkLedger::RereadArbitration(uint64_t link) {
  const auto account = accounts_.find(link);
  if (account == accounts_.end() || account->second.queues.size() <= 1) return false;
  MarkForDivision(account->second);
  return true;
}

void LinkLedger::ReportWait(uint64_t link, Time now) {
  const auto account = accounts_.find(link);
  if (account != accounts_.end()) CountWait(account->second, now);
}

void LinkLedger::SetRate(Flow& flow, uint64_t rate, Time now) {
  const uint64_t old_rate = std::exchange(flow.rate, rate);
  if (rate == old_rate) return;
  for (const Step& step : flow.steps) {
    Account& account = *step.account;
    CountWait(account, now);
    account.use += rate - old_rate;
    account.queue(step.queue).use += rate - old_rate;
    if (account.queues.size() > 1) MarkForDivision(account);
  }
}

// A flow's bottleneck is the first queue that is full, and in which it is not among the slow ones.
size_t LinkLedger::StepsBeforeBottleneck(const Flow& flow) {
  for (size_t i = 0; i < flow.steps.size(); ++i) {
    const Queue& queue = flow.steps[i].account->queue(flow.steps[i].queue);
    if (queue.is_full() && ReachesNearly(flow.rate * queue.flows, queue.use)) return i;
  }
  return flow.held_steps;  // The engine has yet to share out what another flow has left.
}

void LinkLedger::SetHeldSteps(Flow& flow, size_t count, Time now) {
  const size_t old_count = std::exchange(flow.held_steps, count);
  for (size_t i = std::min(count, old_count); i < std::max(count, old_count); ++i) {
    const Step& step = flow.steps[i];
    Account& account = *step.account;
    CountWait(account, now);
    uint32_t& held = account.held_flows[step.lane];
    held = count > old_count ? held + 1 : held - 1;
    account.held_lanes =
        (account.held_lanes & ~(1U << step.lane)) | (held != 0 ? 1U << step.lane : 0);
  }
}

void LinkLedger::CountWait(Account& account, Time now) {
  const Duration elapsed = now - std::exchange(account.counted_until, now);
  if (account.held_lanes == 0 || elapsed == Duration::zero() || owner_ == nullptr ||
      ReachesNearly(account.use, account.capacity)) {
    return;
  }
  const absl::uint128 idle =
      absl::uint128(elapsed.count()) * (account.capacity - account.use) / account.capacity;
  const Duration before = account.waited;
  account.waited += Duration(static_cast<int64_t>(idle));
  owner_->OnWait(account.id, account.held_lanes, before, account.waited);
}

void LinkLedger::MarkForDivision(Account& account) {
  if (!std::exchange(account.needs_division, true)) to_divide_.push_back(account.id);
}

void LinkLedger::Divide(Account& account, int round, std::vector<Link>& changed) {
  using Demand = Arbitration::Demand;
  const bool by_weights_alone = round >= kMostRounds;
  const bool is_contested = account.queues.size() > 1;
  if (is_contested && account.use <= account.capacity &&
      std::ranges::none_of(account.queues, &Queue::is_full)) {
    return;  // No lane is held back here.
  }
  const Arbitration arbitration = is_contested ? owner_->ArbitrationOf(account.id) : Arbitration();
  std::vector<Demand> demands;
  demands.reserve(account.queues.size());
  for (const Queue& queue : account.queues) {
    demands.push_back(
        {queue.lane, by_weights_alone || queue.is_full() ? Demand::kUnbounded : queue.use});
  }
  for (size_t i = 0; i < demands.size(); ++i) {
    const uint64_t demand = std::exchange(demands[i].bits_per_second, Demand::kUnbounded);
    const uint64_t limit =
        std::max(arbitration.ShareOf(i, demands, account.capacity), account.capacity / kResolution);
    demands[i].bits_per_second = demand;
    Queue& queue = account.queues[i];
    const bool is_close = ReachesNearly(limit, queue.limit) && ReachesNearly(queue.limit, limit);
    if (limit == queue.limit || (is_contested && is_close)) continue;
    const bool is_damped = is_contested && round >= kUndampedRounds && !by_weights_alone;
    queue.limit = is_damped ? std::midpoint(queue.limit, limit) : limit;
    // Even if no rate changes, the next round shows whether the lane can use its new limit.
    MarkForDivision(account);
    changed.push_back(LaneOf(account.id, queue.lane, queue.limit));
  }
}

}  // namespace weft::sim
