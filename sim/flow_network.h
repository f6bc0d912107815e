// Flows of bytes that share links max-min fairly, and end as steps of an EventQueue. Among very
// many flows the shares may lag a little; see sim/module/solve_schedule.h.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "absl/status/status.h"
#include "sim/event_queue.h"
#include "sim/link_ledger.h"
#include "sim/sharing_engine.h"

namespace weft::sim {

// It costs nothing until Prepare. A process may have several, all on one thread. They take turns
// at its one engine, which can move a flow's end by a rounding if two have flows at once.
class FlowNetwork {
 public:
  // Never 0, and never used twice.
  using FlowId = uint64_t;

  // `queue` must outlive it, and holds a step of its only while there are flows.
  // So must `owner`, which may be null if no link is arbitrated.
  explicit FlowNetwork(EventQueue& queue, LinkOwner* owner = nullptr)
      : queue_(queue), ledger_(owner) {}
  FlowNetwork(const FlowNetwork&) = delete;
  FlowNetwork& operator=(const FlowNetwork&) = delete;
  ~FlowNetwork();

  // Must succeed before the first Start. UNAVAILABLE if SimGrid cannot be loaded.
  absl::Status Prepare();

  // Neither `links` nor `bytes` is empty. `on_end` runs in the nanosecond in which the last byte
  // passes, under the present cause. Flows that end together do so in the order of their start.
  FlowId Start(const std::vector<Link>& links, uint64_t bytes, EventQueue::Step on_end);

  // For a flow that is not cancelled, and whose `on_end` has not begun.
  uint64_t BytesCarried(FlowId id);
  void Cancel(FlowId id);

  // To be called when the owner's answer about the link's arbitration may have changed.
  void RereadArbitration(uint64_t link);
  // Tells the owner of the link's waiting up to this moment.
  void ReportWait(uint64_t link) { ledger_.ReportWait(link, queue_.now()); }

 private:
  struct Flow {
    uint64_t bytes = 0;
    uint64_t bytes_left = 0;  // When it last entered or left the engine; 0 once it has ended.
    uint64_t cause = 0;
    EventQueue::Step on_end;
  };

  // Brings the engine to the present, with this network's flows in it.
  void CatchUp();
  void TakeEngine();
  void LeaveEngine();
  uint64_t BytesLeft(FlowId id, const Flow& flow);
  void WakeAt(Time time);
  void Wake();

  EventQueue& queue_;
  SharingEngine* engine_ = nullptr;
  LinkLedger ledger_;  // It has the flows that have bytes left.
  std::map<FlowId, Flow> flows_;
  std::vector<FlowId> ended_;  // Their `on_end` is yet to run.
  FlowId last_id_ = 0;
  Time origin_;   // When the engine's clock was 0.
  Time reached_;  // How far the flows have been carried.
  EventQueue::Ticket wake_ = 0;
  Time wake_time_;
};

}  // namespace weft::sim
