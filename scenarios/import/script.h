// The lines of a scenario that is being imported, and the recording's clock as they reach it.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "scenarios/import/report.h"

namespace weft::scenarios {

class Script {
 public:
  // `nodes` has the name of each party's node; `ours` is the party that our CM and SM play.
  Script(Report& report, std::vector<std::string> nodes, size_t ours)
      : report_(report), nodes_(std::move(nodes)), ours_(ours) {}

  Report& report() { return report_; }
  size_t ours() const { return ours_; }
  const std::string& node(size_t party) const { return nodes_[party]; }
  // " from=host1 to=host0".
  std::string Ends(const ReportedMad& reported) const;
  // "$host1.lid", unless the node's name does not fit into a reference; else `otherwise`.
  std::string Reference(size_t party, absl::string_view field, std::string otherwise) const;

  void Add(std::string line) { lines_.push_back(std::move(line)); }
  void Add(const std::string& line, const ReportedMad& source);
  void Skip(const std::string& what) { ++report_.unused[what]; }

  // Lets time pass until the recording has `reported`.
  void WaitFor(const ReportedMad& reported) { WaitUntil(reported.time); }
  void WaitUntil(Duration time);
  // Sends a peer's MAD that never arrives. `send` is all of that statement but its verb.
  void AddLost(const ReportedMad& reported, const std::string& send);
  // The bounds of an expectation of an answer, which takes no time.
  std::string Promptly(const ReportedMad& answer) const;
  // The same for a retry, which must come within a tenth of `interval` of its recorded time.
  std::string OnTime(const ReportedMad& retry, Duration interval);
  // For a retry that is only counted: waits until it may come, and gives the bound of its coming.
  std::string NotTooLate(const ReportedMad& retry, Duration interval);

  // When our CM repeats a message, in order. It need not be silent just before these times.
  void set_retry_times(std::vector<Duration> times) { retry_times_ = std::move(times); }
  // While our CM must be silent, if it has a part.
  void set_silence(std::string pattern) { silence_ = std::move(pattern); }

  const std::vector<std::string>& lines() const { return lines_; }

 private:
  Report& report_;
  const std::vector<std::string> nodes_;
  const size_t ours_;
  std::string silence_;
  std::vector<Duration> retry_times_;
  std::vector<std::string> lines_;
  Duration clock_{};
};

}  // namespace weft::scenarios
