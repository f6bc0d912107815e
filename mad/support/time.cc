#include "mad/support/time.h"

#include <algorithm>
#include <array>

#include "absl/numeric/int128.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mad/support/text.h"

namespace weft {
namespace {

struct TimeUnit {
  const char* suffix;
  int64_t nanoseconds;
  int decimals;
};

constexpr std::array<TimeUnit, 5> kTimeUnits = {{{"min", 60'000'000'000, 0},
                                                 {"s", 1'000'000'000, 9},
                                                 {"ms", 1'000'000, 6},
                                                 {"us", 1'000, 3},
                                                 {"ns", 1, 0}}};
constexpr Duration kLongestDuration = std::chrono::hours(24 * 366);

// The largest of s, ms, us and ns that `duration` has one of.
const TimeUnit& NaturalUnit(Duration duration) {
  if (duration == Duration::zero()) return kTimeUnits[1];
  return *std::find_if(kTimeUnits.begin() + 1, kTimeUnits.end(), [&](const TimeUnit& unit) {
    return std::chrono::abs(duration).count() >= unit.nanoseconds;
  });
}

}  // namespace

absl::StatusOr<Duration> ParseDuration(absl::string_view text) {
  const size_t number_end = std::min(text.find_first_not_of("0123456789."), text.size());
  std::string digits(text.substr(0, number_end));
  size_t decimals = 0;
  if (const size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    decimals = digits.size() - point;
  }
  const auto* unit = std::find_if(kTimeUnits.begin(), kTimeUnits.end(), [&](const TimeUnit& u) {
    return absl::EqualsIgnoreCase(text.substr(number_end), u.suffix);
  });
  uint64_t mantissa = 0;
  if (unit == kTimeUnits.end() || decimals > 18 || !absl::SimpleAtoi(digits, &mantissa)) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", Printable(text),
                     "' is not a duration; write a number and a unit (ns, us, ms, s or min)"));
  }
  uint64_t divisor = 1;
  for (size_t i = 0; i < decimals; ++i) divisor *= 10;
  const absl::uint128 scaled = absl::uint128(mantissa) * unit->nanoseconds;
  if (scaled % divisor != 0) {
    return absl::InvalidArgumentError(absl::StrCat("'", text, "' is finer than a nanosecond"));
  }
  if (scaled / divisor > kLongestDuration.count()) {
    return absl::InvalidArgumentError(absl::StrCat("'", text, "' is longer than a year"));
  }
  return Duration(static_cast<int64_t>(scaled / divisor));
}

std::string FormatDuration(Duration duration) {
  if (duration < Duration::zero()) return "-" + FormatDuration(-duration);
  const TimeUnit& unit = NaturalUnit(duration);
  std::string text = absl::StrCat(duration.count() / unit.nanoseconds);
  if (const int64_t fraction = duration.count() % unit.nanoseconds; fraction != 0) {
    absl::StrAppendFormat(&text, ".%0*d", unit.decimals, fraction);
    text.erase(text.find_last_not_of('0') + 1);
  }
  return text + unit.suffix;
}

std::string FormatRoughly(Duration duration) {
  int64_t step = 1;
  while (std::chrono::abs(duration).count() / step >= 10'000) step *= 10;
  return FormatDuration(Duration((duration.count() + step / 2) / step * step));
}

std::string FormatTime(Time time) {
  const int64_t microseconds = time.time_since_epoch().count() / 1000;
  return absl::StrFormat("%d.%06ds", microseconds / 1'000'000, microseconds % 1'000'000);
}

}  // namespace weft
