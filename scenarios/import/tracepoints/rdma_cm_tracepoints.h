// The tracepoints of Linux's rdma_cm tell an application's calls and the events that it got, and so
// what its connections sent and received.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "scenarios/import/tracepoints/traced_messages.h"
#include "scenarios/import/tracepoints/tracepoint.h"

namespace weft::scenarios {

class RdmaCmTracepoints {
 public:
  // `messages` must outlive it.
  explicit RdmaCmTracepoints(TracedMessages& messages) : messages_(messages) {}

  // False if the tracepoint has no part in the scenario.
  absl::StatusOr<bool> Take(const Tracepoint& point);
  // Whether a tracepoint of ib_cm is about one of these connections, and so tells nothing new.
  bool Covers(const Tracepoint& point);

 private:
  enum class State : uint8_t { kReqSent, kReqRcvd, kRepSent, kRepRcvd, kUp, kDreqSent, kOver };
  struct Id : TracedMessages::Connection {
    State state = State::kOver;
    Duration since{};  // When it entered that state.
    bool was_slow = false;
  };

  void Begin(const Tracepoint& point, TracedMessages::Sender from, Id& id);
  bool TakeCall(absl::string_view name, Id& id);
  absl::StatusOr<bool> TakeEvent(const Tracepoint& point, Id& id);
  void TakeRep(Id& id);
  void TakeDrep(Id& id);
  void Reject(TracedMessages::Sender from, uint16_t reason, Id& id);
  void Enter(State state, Id& id);

  TracedMessages& messages_;
  std::map<uint32_t, Id> ids_;
  uint32_t last_comm_id_ = 0xc000'0000;
  std::set<std::string> tasks_with_a_req_;  // Whose event is yet to be traced.
  // For each task, the tracepoint of ib_cm that its last call of rdma_cm leads to.
  std::map<std::string, std::string> due_;
  std::set<std::string> covered_;  // The comm IDs that those tracepoints named.
};

}  // namespace weft::scenarios
