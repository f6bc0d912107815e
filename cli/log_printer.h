// Prints what the CM and SM log, on standard error.
#pragma once

#include <cstdint>

#include "mad/events.h"

namespace weft::cli {

class LogPrinter final : public mad::EventSink {
 public:
  // What each line starts with: the time of the run, or the local date and time.
  enum class Clock : uint8_t { kRun, kWall };

  explicit LogPrinter(Clock clock) : clock_(clock) {}

  void OnEvent(const mad::Event& event) override;
  bool wants_mads() const override { return false; }

 private:
  const Clock clock_;
};

}  // namespace weft::cli
