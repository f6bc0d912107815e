// Writes a run's MADs and data as native InfiniBand packets in ERF records, which Wireshark reads.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "mad/data_packet.h"
#include "mad/events.h"

namespace weft::traces {

// Captures each MAD as it was sent, before any fault, and each received MAD whose sender is not
// part of the run.
class PcapWriter : public mad::EventSink, public mad::PacketSink {
 public:
  // An older file at `path` stays until Close succeeds.
  static absl::StatusOr<std::unique_ptr<PcapWriter>> Create(const std::string& path);

  // Returns the first error of any write. Call it once, last.
  virtual absl::Status Close() = 0;
};

}  // namespace weft::traces
