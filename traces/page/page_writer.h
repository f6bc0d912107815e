// Writes a run as one HTML page that needs no other file and no network. Users' text reaches the
// page only as JSON strings, which its script shows as text.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "traces/file/trace.h"

namespace weft::traces {

class PageWriter : public mad::EventSink {
 public:
  // A longer run keeps its last events.
  static constexpr size_t kMostEvents = 500'000;

  // The file at `path` stays as it is until Close.
  static absl::StatusOr<std::unique_ptr<PageWriter>> Create(const std::string& path,
                                                            const TraceHeader& header);

  // Call it once, last.
  virtual absl::Status Close(const TraceEnd& end) = 0;
};

}  // namespace weft::traces
