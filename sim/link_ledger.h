// Keeps account of what flows over each link, for two things that max-min sharing does not give.
//
// Arbitration: to the engine, each lane of an arbitrated link is a link of its own. The ledger sets
// its bandwidth to what the lane would get if it wanted all, given what the other lanes use. That
// is repeated until no bandwidth changes.
//
// Waiting: a flow is held back at each link before its bottleneck. While a link has such a flow,
// the time that it does not spend on sending is time spent waiting for credits.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/container/node_hash_map.h"
#include "absl/types/span.h"
#include "sim/arbitration.h"
#include "sim/event_queue.h"
#include "sim/sharing_engine.h"

namespace weft::sim {

// Knows the ports behind the links. It is called in the middle of the ledger's work.
class LinkOwner {
 public:
  virtual ~LinkOwner() = default;

  // Is asked only about a link whose flows have said that it is arbitrated.
  virtual Arbitration ArbitrationOf(uint64_t link) const = 0;
  // The link has waited until its total, which was `before`, has become `now`. `lanes` has a bit
  // for each lane that had data meanwhile. The total starts at zero whenever the link has no flows.
  virtual void OnWait(uint64_t link, uint32_t lanes, Duration before, Duration now) = 0;
};

// Each `now` is no earlier than the last. Rates are whole bits a second, so that sums are exact.
class LinkLedger {
 public:
  // `owner` must outlive it. It may be null if no link is arbitrated.
  explicit LinkLedger(LinkOwner* owner) : owner_(owner) {}

  // The flow has no rate until Update gives it one. The IDs of `links` are below 2^60.
  void Add(uint64_t flow, absl::Span<const Link> links);
  void Remove(uint64_t flow, Time now);
  // The links of `flow` as the engine is to see them.
  std::vector<Link> EngineLinks(uint64_t flow) const;

  // Takes the rates from `engine`, and has it share again until the lanes have their due.
  void Update(SharingEngine& engine, Time now);
  // The next Update asks the owner again. Returns false if the link has no lanes that compete.
  bool RereadArbitration(uint64_t link);

  // Tells the owner of the link's waiting up to `now`.
  void ReportWait(uint64_t link, Time now);

 private:
  // The flows that share one lane, or all flows of a link that is not arbitrated.
  struct Queue {
    bool is_full() const;

    uint8_t lane = 0;
    uint32_t flows = 0;
    uint64_t use = 0;
    uint64_t limit = 0;
  };
  struct Account {
    Queue& queue(uint8_t lane);

    uint64_t id = 0;
    uint64_t capacity = 0;
    uint64_t use = 0;
    absl::InlinedVector<Queue, 1> queues;
    bool needs_division = false;                // It is in `to_divide_`.
    std::array<uint32_t, kLanes> held_flows{};  // By lane.
    uint32_t held_lanes = 0;                    // A bit for each of those that is not zero.
    Time counted_until;
    Duration waited{};
  };
  struct Step {
    Account* account;
    uint8_t lane;
    uint8_t queue;  // The lane of its Queue.
  };
  struct Flow {
    absl::InlinedVector<Step, 6> steps;
    uint64_t rate = 0;
    size_t held_steps = 0;  // The first so many steps lie before its bottleneck.
  };

  void SetRate(Flow& flow, uint64_t rate, Time now);
  void SetHeldSteps(Flow& flow, size_t count, Time now);
  static size_t StepsBeforeBottleneck(const Flow& flow);
  void CountWait(Account& account, Time now);
  void MarkForDivision(Account& account);
  // Appends the lanes whose bandwidth changes. `round` counts from the start of the Update.
  void Divide(Account& account, int round, std::vector<Link>& changed);

  LinkOwner* const owner_;
  absl::node_hash_map<uint64_t, Account> accounts_;  // By link.
  absl::flat_hash_map<uint64_t, Flow> flows_;
  std::vector<uint64_t> to_divide_;
};

}  // namespace weft::sim
