// Records a run in a trace file as it goes, in bounded memory.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "mad/data_packet.h"
#include "mad/events.h"
#include "traces/file/trace.h"

namespace weft::traces {

// A writer that is destroyed without Close leaves a trace that reads as cut short.
class TraceWriter : public mad::EventSink, public mad::PacketSink {
 public:
  // Creates or empties the file at `path`.
  static absl::StatusOr<std::unique_ptr<TraceWriter>> Create(const std::string& path,
                                                             const TraceHeader& header);

  // Writes the closing record, and returns the first error of any write. Call it once, last.
  virtual absl::Status Close(const TraceEnd& end) = 0;
};

}  // namespace weft::traces
