// The tracepoints of Linux's ib_cm tell what one machine sent, with its comm IDs and state. The
// peer's messages are those that such a state implies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

#include "absl/status/statusor.h"
#include "scenarios/import/tracepoints/traced_messages.h"
#include "scenarios/import/tracepoints/tracepoint.h"

namespace weft::scenarios {

class IbCmTracepoints {
 public:
  // `messages` must outlive it.
  explicit IbCmTracepoints(TracedMessages& messages) : messages_(messages) {}

  // False if the tracepoint has no part in the scenario.
  absl::StatusOr<bool> Take(const Tracepoint& point);

 private:
  struct Id : TracedMessages::Connection {
    std::optional<size_t> assumed_rtu;  // An index into the report's MADs.
    bool has_rep = false;
  };

  void AddWhatLedTo(absl::string_view state, Id& id);
  void AddSending(cm::Message message, const Tracepoint& point, Id& id);

  TracedMessages& messages_;
  std::map<uint32_t, Id> ids_;
};

}  // namespace weft::scenarios
