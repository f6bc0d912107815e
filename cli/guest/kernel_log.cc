#include "cli/guest/kernel_log.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mad/support/text.h"

namespace weft::cli {
namespace {

constexpr size_t kLogLinesBeforeTrouble = 20;
constexpr size_t kMostLogLines = 1000;
constexpr size_t kLongestLogLine = 1024;

}  // namespace

void KernelLog::Append(absl::string_view bytes) {
  for (const char byte : bytes) {
    if (byte == '\n') {
      TakeLine();
    } else if (byte != '\r' && line_.size() < kLongestLogLine) {
      line_ += byte;
    }
  }
}

void KernelLog::TakeLine() {
  const auto has_any = [this](std::initializer_list<absl::string_view> marks) {
    return std::ranges::any_of(marks, [&](auto mark) { return absl::StrContains(line_, mark); });
  };
  has_failure_ |= has_any({" BUG: ", "kernel BUG at", "Oops: ", "general protection fault",
                           "Kernel panic - ", " blocked for more than "});
  has_trouble_ |= has_failure_ || has_any({"] WARNING: "});
  if (lines_.size() < kMostLogLines) lines_.push_back(line_);
  if (!has_trouble_ && lines_.size() > kLogLinesBeforeTrouble) lines_.pop_front();
  line_.clear();
}

std::string KernelLog::Excerpt() const {
  std::string text;
  for (const std::string& line : lines_) absl::StrAppend(&text, "  ", Printable(line), "\n");
  return text;
}

}  // namespace weft::cli
