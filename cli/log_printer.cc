#include "cli/log_printer.h"

#include <cerrno>
#include <iostream>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "mad/support/output_file.h"
#include "mad/support/text.h"

namespace weft::cli {

absl::Status LogPrinter::AppendTo(const std::string& path) {
  std::ofstream file(path, std::ios::app);
  if (!file.is_open()) return CannotWrite(path, errno);
  file_ = std::move(file);
  path_ = path;
  return absl::OkStatus();
}

absl::Status LogPrinter::Reopen() { return path_.empty() ? absl::OkStatus() : AppendTo(path_); }

void LogPrinter::OnEvent(const mad::Event& event) {
  const auto* logged = std::get_if<mad::Logged>(&event.body);
  if (logged == nullptr || (logged->severity == mad::Severity::kDebug && !is_verbose_)) return;
  const std::string time =
      clock_ == Clock::kRun
          ? FormatTime(event.time)
          : absl::FormatTime("%Y-%m-%d %H:%M:%E3S", absl::Now(), absl::LocalTimeZone());
  const absl::string_view level = logged->severity == mad::Severity::kError     ? "error: "
                                  : logged->severity == mad::Severity::kWarning ? "warning: "
                                                                                : "";
  const std::string line =
      absl::StrFormat("%s %s: %s%s\n", time, logged->component, level, Printable(logged->text));
  if (file_.is_open() && file_ << line << std::flush) return;
  // A line that a full disk refuses is not lost, and the next one tries the file again.
  file_.clear();
  std::cerr << line;
}

}  // namespace weft::cli
