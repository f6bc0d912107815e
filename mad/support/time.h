// Time in integer nanoseconds, simulated or real.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace weft {

using Duration = std::chrono::nanoseconds;

// Counted from the start of the run. Only the clock's type is used: time comes from mad::Env.
using Time = std::chrono::time_point<std::chrono::steady_clock, Duration>;

// InfiniBand's five-bit timeout fields: 4.096 us x 2^exponent.
constexpr Duration IbTimeout(unsigned exponent) {
  return Duration(int64_t{4096} << (exponent < 31 ? exponent : 31));
}

// A number and one of ns, us, ms, s and min, as in "1.5s". Refuses what is not a whole number of
// nanoseconds, and more than a year.
absl::StatusOr<Duration> ParseDuration(absl::string_view text);

// Exact: ParseDuration gives `duration` back.
std::string FormatDuration(Duration duration);

// To four significant digits, for messages: "4.295s".
std::string FormatRoughly(Duration duration);

// Seconds to the microsecond: "0.002131s".
std::string FormatTime(Time time);

}  // namespace weft
