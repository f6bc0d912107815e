// One line of a kernel trace, of Linux's ib_cm or rdma_cm:
//
//   rping-100 [000] ..... 10.000100: icm_send_req: local_id=1001 remote_id=0 state=IDLE
//   kworker/0:1-7 [000] ..... 10.000900: cm_event_handler: cm.id=3 src=… tos=0 REJECTED (8/28)
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "mad/support/time.h"

namespace weft::scenarios {

// Its texts are views of the line.
struct Tracepoint {
  enum class Module : uint8_t { kIbCm, kRdmaCm };

  absl::string_view field(absl::string_view key) const {
    const auto found = fields.find(key);
    return found == fields.end() ? "" : found->second;
  }
  absl::string_view word(size_t index) const { return index < words.size() ? words[index] : ""; }

  Module module = Module::kIbCm;
  absl::string_view task;
  Duration time{};
  absl::string_view name;
  std::map<absl::string_view, absl::string_view> fields;
  std::vector<absl::string_view> words;  // Those after the name that are no field.
};

// Takes the forms of the tracefs file, trace-cmd and perf.
std::optional<Tracepoint> ParseTracepoint(absl::string_view line);

}  // namespace weft::scenarios
