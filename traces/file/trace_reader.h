// Reads a trace file one event at a time. Any bytes may be given to it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "mad/data_packet.h"
#include "mad/events.h"
#include "traces/file/trace.h"

namespace weft::traces {

// The string_views in its events live as long as the reader.
class TraceReader {
 public:
  // INVALID_ARGUMENT if the file is no trace or of a newer format; DATA_LOSS if its header is lost.
  static absl::StatusOr<std::unique_ptr<TraceReader>> Open(const std::string& path);

  // Whether it is a plain file that begins as a trace does.
  static bool IsTrace(const std::string& path);

  virtual ~TraceReader() = default;

  virtual const TraceHeader& header() const = 0;

  // The next event, or nothing after the last. If the file is cut short or damaged, the events
  // before that place come first, and then DATA_LOSS.
  virtual absl::StatusOr<std::optional<mad::Event>> Next() = 0;

  // From now on, Next gives `watcher` the data packets that it passes on its way.
  virtual void WatchPackets(std::function<void(const mad::DataPacket&)> watcher) = 0;

  // The closing record, once Next has returned nothing.
  virtual const std::optional<TraceEnd>& end() const = 0;

  // Gives `sink` all the events that are left. Fails as Next does.
  absl::Status Replay(mad::EventSink& sink);
};

}  // namespace weft::traces
