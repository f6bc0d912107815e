#include "cli/explore/explore_command.h"

#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <iostream>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "cli/explore/explore_folder.h"
#include "mad/support/output_file.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/explore/explorer.h"
#include "scenarios/explore/generator.h"
#include "scenarios/explore/variations.h"

namespace weft::cli {
namespace {

using scenarios::Exploration;
using scenarios::Explorer;
using WallClock = std::chrono::steady_clock;

// The first ends the search, and the second the shrinking.
volatile std::sig_atomic_t interrupts = 0;

void CountInterrupts() {
  for (const int signal : {SIGINT, SIGTERM})
    std::signal(signal, [](int) { interrupts = interrupts + 1; });
}

struct SeedRange {
  uint64_t first = 1;
  uint64_t last = UINT64_MAX;
};

absl::StatusOr<SeedRange> ReadSeeds(const ExploreFlags& flags) {
  if (flags.seeds.empty()) {
    if (!flags.time.empty() || flags.exhaustive >= 0) return SeedRange();
    return absl::InvalidArgumentError("explore needs --seeds A:B, --time T or --exhaustive K");
  }
  const std::vector<absl::string_view> ends = absl::StrSplit(flags.seeds, absl::MaxSplits(':', 1));
  const std::optional<uint64_t> first = ParseNumber(ends.front());
  const std::optional<uint64_t> last = ParseNumber(ends.back());
  if (first && last && *first <= *last) return SeedRange{*first, *last};
  return absl::InvalidArgumentError(
      absl::StrCat("--seeds takes A:B with A at most B, not '", Printable(flags.seeds), "'"));
}

// One line on standard error: redrawn on a terminal, and now and then in a log.
class Progress {
 public:
  explicit Progress(const Exploration& exploration) : exploration_(exploration) {}

  Duration elapsed() const { return WallClock::now() - start_; }

  void Update() {
    const Duration interval =
        on_terminal_ ? std::chrono::milliseconds(250) : std::chrono::seconds(30);
    if (elapsed() - shown_ < interval) return;
    shown_ = elapsed();
    Show(on_terminal_ ? "\r" : "\n");
  }

  void Show(const char* end) const {
    const double seconds = std::chrono::duration<double>(elapsed()).count();
    std::cerr << absl::StrFormat("%d runs in %.1f s, %.0f a second; %d failed, for %d cause(s)  %s",
                                 exploration_.runs, seconds,
                                 static_cast<double>(exploration_.runs) / seconds,
                                 exploration_.failures, exploration_.findings.size(), end);
  }

 private:
  const Exploration& exploration_;
  const bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  const WallClock::time_point start_ = WallClock::now();
  Duration shown_{};
};

// The file's workload, or the fabric to generate on; nothing if the seeds choose that too.
absl::StatusOr<std::optional<scenarios::Plan>> ReadBase(const ExploreFlags& flags) {
  if (!flags.fabric.empty()) return scenarios::Plan::OfFabric(flags.fabric);
  if (flags.file.empty()) return std::optional<scenarios::Plan>();
  WEFT_ASSIGN_OR_RETURN(const scenarios::Plan plan, scenarios::Plan::Load(flags.file));
  return scenarios::AsWorkload(plan);
}

Explorer::Scenarios ScenariosOf(const ExploreFlags& flags,
                                const std::optional<scenarios::Plan>& base) {
  if (!flags.file.empty())
    return [&](uint64_t seed) { return scenarios::WithRandomFaults(*base, seed); };
  return [&](uint64_t seed) { return scenarios::GenerateScenario(seed, base ? &*base : nullptr); };
}

absl::Status Save(const ExploreFlags& flags, const Exploration& exploration) {
  return flags.out.empty() ? absl::OkStatus() : WriteExploration(exploration, flags.out);
}

absl::StatusOr<Exploration> Search(const ExploreFlags& flags) {
  WEFT_ASSIGN_OR_RETURN(const SeedRange seeds, ReadSeeds(flags));
  WEFT_ASSIGN_OR_RETURN(const Duration run_limit, ParseDuration(flags.run_limit));
  WEFT_ASSIGN_OR_RETURN(const Duration budget,
                        flags.time.empty() ? Duration::max() : ParseDuration(flags.time));
  WEFT_ASSIGN_OR_RETURN(const std::optional<scenarios::Plan> base, ReadBase(flags));
  Exploration result;
  // A folder that cannot be written should not cost a night's search.
  WEFT_RETURN_IF_ERROR(Save(flags, result));

  CountInterrupts();
  Progress progress(result);
  size_t saved = 0;
  Explorer explorer({flags.jobs, run_limit,
                     [&] {
                       progress.Update();
                       // An error here is met again by the last Save.
                       if (std::exchange(saved, result.findings.size()) != result.findings.size()) {
                         Save(flags, result).IgnoreError();
                       }
                       return interrupts == 0 && progress.elapsed() < budget &&
                              !(flags.first && saved > 0);
                     }},
                    result);
  WEFT_RETURN_IF_ERROR(flags.exhaustive >= 0
                           ? explorer.TryAllSchedules(*base, flags.exhaustive)
                           : explorer.TrySeeds(seeds.first, seeds.last, ScenariosOf(flags, base)));
  progress.Show("\n");

  const int ended_search = interrupts > 0 ? 1 : 0;
  const Explorer shrinker({1, run_limit, [&] { return interrupts == ended_search; }}, result);
  for (auto& [cause, finding] : result.findings) {
    std::cerr << "shrinking: " << cause << '\n';
    WEFT_RETURN_IF_ERROR(shrinker.ShrinkFinding(cause, FindingFile(cause), finding));
  }
  return result;
}

absl::StatusOr<Exploration> MergeFolders(const ExploreFlags& flags) {
  WEFT_RETURN_IF_ERROR(CheckOutputs({flags.out}, flags.merge));
  Exploration all;
  std::set<std::filesystem::path> seen;
  for (const std::string& folder : flags.merge) {
    WEFT_ASSIGN_OR_RETURN(const Exploration one, ReadExploration(folder));
    std::error_code ignored;
    if (seen.insert(std::filesystem::canonical(folder, ignored)).second) all.Merge(one);
  }
  return all;
}

absl::Status PrintScenarios(const ExploreFlags& flags) {
  WEFT_ASSIGN_OR_RETURN(const SeedRange seeds, ReadSeeds(flags));
  if (seeds.first != seeds.last) return absl::InvalidArgumentError("--print takes one seed");
  WEFT_ASSIGN_OR_RETURN(const std::optional<scenarios::Plan> base, ReadBase(flags));
  WEFT_ASSIGN_OR_RETURN(const scenarios::Plan plan, ScenariosOf(flags, base)(seeds.first));
  std::cout << plan.text;
  return absl::OkStatus();
}

void PrintExploration(const ExploreFlags& flags, const Exploration& result) {
  const char* unit = flags.exhaustive >= 0 ? "schedule" : "seed";
  if (flags.coverage) std::cout << scenarios::FormatCoverage(result.coverage);
  for (const auto& [cause, finding] : result.findings) {
    std::cout << absl::StrFormat("%s\n%d run(s), the first at %s %d:\n\n", finding.failure,
                                 finding.runs, unit, finding.seed);
    for (const absl::string_view line : absl::StrSplit(finding.scenario, '\n')) {
      std::cout << (line.empty() ? "" : "    ") << Printable(line) << '\n';
    }
  }
  std::cout << absl::StrFormat("%d %ss, %d failed; %d MADs in %d simulated seconds\n", result.runs,
                               unit, result.failures, result.mads, result.simulated.count() / 1000);
}

}  // namespace

ExitStatus ExploreCommand(const ExploreFlags& flags) {
  if (flags.print) {
    const absl::Status printed = PrintScenarios(flags);
    return printed.ok() ? ExitStatus::kPassed : Report(printed, flags.json);
  }
  const absl::StatusOr<Exploration> result =
      flags.merge.empty() ? Search(flags) : MergeFolders(flags);
  if (!result.ok()) return Report(result.status(), flags.json);
  flags.json ? PrintJson(ToJson(*result)) : PrintExploration(flags, *result);
  if (const absl::Status saved = Save(flags, *result); !saved.ok())
    return Report(saved, /*json=*/false);
  return result->failures == 0 ? ExitStatus::kPassed : ExitStatus::kFailed;
}

}  // namespace weft::cli
