#include "scenarios/import/tracepoints/tracepoint.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace weft::scenarios {

// All forms put the task first, and the time just before the event's name.
std::optional<Tracepoint> ParseTracepoint(absl::string_view line) {
  const std::vector<absl::string_view> words =
      absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  for (size_t index = 1; index < words.size(); ++index) {
    absl::string_view name =
        absl::StripPrefix(absl::StripPrefix(words[index], "ib_cma:"), "rdma_cma:");
    absl::string_view time = words[index - 1];
    const bool is_ib_cm = absl::StartsWith(name, "icm_");
    const bool is_rdma_cm = absl::StartsWith(name, "cm_") && absl::StrContains(line, "cm.id=");
    if ((!is_ib_cm && !is_rdma_cm) || !absl::ConsumeSuffix(&name, ":") ||
        !absl::ConsumeSuffix(&time, ":")) {
      continue;
    }
    // An uptime may be longer than the longest duration that a scenario can write.
    double seconds = 0;
    if (!absl::SimpleAtod(time, &seconds) || !(seconds >= 0 && seconds < 9e9)) return std::nullopt;
    Tracepoint point{
        .module = is_ib_cm ? Tracepoint::Module::kIbCm : Tracepoint::Module::kRdmaCm,
        .task = line.substr(0, std::min<size_t>(line.find('['), time.data() - line.data())),
        .time =
            std::chrono::round<std::chrono::microseconds>(std::chrono::duration<double>(seconds)),
        .name = name};
    while (++index < words.size()) {
      if (absl::StrContains(words[index], '=')) {
        point.fields.insert(std::pair<absl::string_view, absl::string_view>(
            absl::StrSplit(words[index], absl::MaxSplits('=', 1))));
      } else {
        point.words.push_back(words[index]);
      }
    }
    return point;
  }
  return std::nullopt;
}

}  // namespace weft::scenarios
