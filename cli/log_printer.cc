#include "cli/log_printer.h"

#include <iostream>
#include <string>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "mad/support/text.h"

namespace weft::cli {

void LogPrinter::OnEvent(const mad::Event& event) {
  const auto* logged = std::get_if<mad::Logged>(&event.body);
  if (logged == nullptr || logged->severity == mad::Severity::kDebug) return;
  const std::string time =
      clock_ == Clock::kRun
          ? FormatTime(event.time)
          : absl::FormatTime("%Y-%m-%d %H:%M:%E3S", absl::Now(), absl::LocalTimeZone());
  const absl::string_view level = logged->severity == mad::Severity::kError     ? "error: "
                                  : logged->severity == mad::Severity::kWarning ? "warning: "
                                                                                : "";
  std::cerr << absl::StrFormat("%s %s: %s%s\n", time, logged->component, level,
                               Printable(logged->text));
}

}  // namespace weft::cli
