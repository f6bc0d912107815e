// How far a search has come, as one line on standard error. On a terminal the line is redrawn, and
// in a log it is repeated now and then.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "scenarios/explore/explorer.h"

namespace weft::cli {

class SearchProgress {
 public:
  using Total = std::optional<scenarios::Explorer::Total>;

  // REQUIRES: `exploration` outlives this.
  explicit SearchProgress(const scenarios::Exploration& exploration);

  Duration elapsed() const { return std::chrono::steady_clock::now() - start_; }

  // Shows the line if it is due.
  void Update(const Total& total);
  void Finish(const Total& total) const { Show(total, "\n"); }

 private:
  void Show(const Total& total, const char* end) const;

  const scenarios::Exploration& exploration_;
  const bool on_terminal_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Duration shown_{};
};

// Returns "120" or "about 120".
std::string FormatTotal(const scenarios::Explorer::Total& total);

}  // namespace weft::cli
