// Prints what the CM and SM log, on standard error or in a file.
#pragma once

#include <cstdint>
#include <fstream>
#include <string>

#include "absl/status/status.h"
#include "mad/events.h"

namespace weft::cli {

class LogPrinter final : public mad::EventSink {
 public:
  // What each line starts with: the time of the run, or the local date and time.
  enum class Clock : uint8_t { kRun, kWall };

  explicit LogPrinter(Clock clock) : clock_(clock) {}

  // Sends all later lines to the end of the file at `path`, which is made if it does not exist.
  // After an error they go where they did before.
  absl::Status AppendTo(const std::string& path);
  // Opens that path again, since log rotation may have moved the file. Errors are as above.
  absl::Status Reopen();

  // Whether lines of severity kDebug are printed too.
  void set_verbose(bool is_verbose) { is_verbose_ = is_verbose; }

  void OnEvent(const mad::Event& event) override;
  bool wants_mads() const override { return false; }

 private:
  const Clock clock_;
  bool is_verbose_ = false;
  std::string path_;  // Empty for standard error.
  std::ofstream file_;
};

}  // namespace weft::cli
