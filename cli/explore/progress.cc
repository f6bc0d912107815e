#include "cli/explore/progress.h"

#include <unistd.h>

#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace weft::cli {

SearchProgress::SearchProgress(const scenarios::Exploration& exploration)
    : exploration_(exploration), on_terminal_(isatty(STDERR_FILENO) != 0) {}

void SearchProgress::Update(const Total& total) {
  const Duration interval =
      on_terminal_ ? std::chrono::milliseconds(250) : std::chrono::seconds(30);
  if (elapsed() - shown_ < interval) return;
  shown_ = elapsed();
  Show(total, on_terminal_ ? "\r" : "\n");
}

void SearchProgress::Show(const Total& total, const char* end) const {
  const double seconds = std::chrono::duration<double>(elapsed()).count();
  // On a terminal, the rest of a longer line before this one is erased.
  std::cerr << absl::StrFormat("%d%s runs in %.1f s, %.0f a second; %d failed, for %d cause(s)%s%s",
                               exploration_.runs, total ? " of " + FormatTotal(*total) : "",
                               seconds, static_cast<double>(exploration_.runs) / seconds,
                               exploration_.failures, exploration_.findings.size(),
                               on_terminal_ ? "\x1b[K" : "", end);
}

std::string FormatTotal(const scenarios::Explorer::Total& total) {
  return absl::StrCat(total.exact ? "" : "about ", total.runs);
}

}  // namespace weft::cli
