#include "cli/explore/explore_command.h"

#include <csignal>
#include <filesystem>
#include <iostream>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "cli/explore/explore_folder.h"
#include "cli/explore/progress.h"
#include "mad/support/output_file.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "programs/time/executable.h"
#include "scenarios/explore/explorer.h"
#include "scenarios/explore/generator.h"
#include "scenarios/explore/variations.h"

namespace weft::cli {
namespace {

using scenarios::Exploration;
using scenarios::Explorer;

// The first interrupt ends the search, and the second ends the shrinking.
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

// What a search starts from.
struct Base {
  std::optional<scenarios::Plan> as_written;  // The user's file, if one was given.
  // The file's workload, or the fabric to generate on. It is absent if the seeds choose that too.
  std::optional<scenarios::Plan> varied;
};

absl::StatusOr<Base> ReadBase(const ExploreFlags& flags) {
  WEFT_RETURN_IF_ERROR(programs::AllowCommands(flags.allow));
  Base base;
  if (!flags.fabric.empty()) {
    WEFT_ASSIGN_OR_RETURN(base.varied, scenarios::Plan::OfFabric(flags.fabric));
  } else if (!flags.file.empty()) {
    WEFT_ASSIGN_OR_RETURN(base.as_written, scenarios::Plan::Load(flags.file));
    WEFT_ASSIGN_OR_RETURN(base.varied, scenarios::AsWorkload(*base.as_written));
  }
  return base;
}

// For a user's file, this runs it once, to see what the faults can be aimed at.
Explorer::Scenarios ScenariosOf(const Base& base) {
  const scenarios::Plan* varied = base.varied ? &*base.varied : nullptr;
  if (!base.as_written) {
    return [varied](uint64_t seed) { return scenarios::GenerateScenario(seed, varied); };
  }
  return [varied, rehearsal = scenarios::Rehearse(*varied)](uint64_t seed) {
    return scenarios::WithRandomFaults(*varied, rehearsal, seed);
  };
}

absl::Status Save(const ExploreFlags& flags, const Exploration& exploration) {
  return flags.out.empty() ? absl::OkStatus() : WriteExploration(exploration, flags.out);
}

struct Searched {
  Exploration result;
  bool fails_as_written = false;  // Then nothing else was tried.
  SearchProgress::Total total;
  std::optional<uint32_t> restore_line;  // In the user's file.
};

absl::Status ShrinkFindings(Duration run_limit, Exploration& result) {
  const int ended_search = interrupts > 0 ? 1 : 0;
  const Explorer shrinker({1, run_limit, [&] { return interrupts == ended_search; }}, result);
  for (auto& [cause, finding] : result.findings) {
    std::cerr << "shrinking: " << cause << '\n';
    WEFT_RETURN_IF_ERROR(shrinker.ShrinkFinding(cause, FindingFile(cause), finding));
  }
  return absl::OkStatus();
}

absl::StatusOr<Searched> Search(const ExploreFlags& flags) {
  WEFT_ASSIGN_OR_RETURN(const SeedRange seeds, ReadSeeds(flags));
  WEFT_ASSIGN_OR_RETURN(const Duration run_limit, ParseDuration(flags.run_limit));
  WEFT_ASSIGN_OR_RETURN(const Duration budget,
                        flags.time.empty() ? Duration::max() : ParseDuration(flags.time));
  WEFT_ASSIGN_OR_RETURN(const Base base, ReadBase(flags));
  // A folder that cannot be written should not cost a night's search.
  if (!flags.out.empty()) {
    WEFT_RETURN_IF_ERROR(CheckIsNoFindingIn(flags.out, flags.file));
    WEFT_RETURN_IF_ERROR(PrepareExplorationFolder(flags.out));
  }

  Exploration result;
  if (base.as_written) {
    // Neither --time nor a counted Ctrl-C may cut this run short, or it would seem to have passed.
    WEFT_RETURN_IF_ERROR(Explorer({1, run_limit}, result).TryAsWritten(*base.as_written));
    if (result.failures != 0) return Searched{std::move(result), /*fails_as_written=*/true};
  }

  CountInterrupts();
  SearchProgress progress(result);
  std::optional<size_t> saved;  // How many findings the folder holds.
  bool announced = flags.exhaustive < 0;
  std::optional<Explorer> explorer;
  const auto keep_going = [&] {
    const SearchProgress::Total total = explorer->total();
    if (total && !std::exchange(announced, true)) {
      std::cerr << FormatTotal(*total) << " schedules to try\n";
    }
    progress.Update(total);
    if (result.runs != 0 &&
        std::exchange(saved, result.findings.size()) != result.findings.size()) {
      Save(flags, result).IgnoreError();  // The last Save meets the same error.
    }
    return interrupts == 0 && progress.elapsed() < budget && !(flags.first && result.failures != 0);
  };
  explorer.emplace(scenarios::IsolationOptions{flags.jobs, run_limit, keep_going}, result);
  WEFT_RETURN_IF_ERROR(
      flags.exhaustive >= 0
          ? explorer->TryAllSchedules(*base.varied, flags.exhaustive,
                                      flags.max_schedules.value_or(Explorer::kMostSchedules))
          : explorer->TrySeeds(seeds.first, seeds.last, ScenariosOf(base), flags.digest));
  progress.Finish(explorer->total());
  if (!flags.no_shrink) WEFT_RETURN_IF_ERROR(ShrinkFindings(run_limit, result));
  return Searched{std::move(result), /*fails_as_written=*/false, explorer->total(),
                  base.as_written ? scenarios::LineOfRestore(*base.as_written) : std::nullopt};
}

absl::StatusOr<Searched> MergeFolders(const ExploreFlags& flags) {
  WEFT_RETURN_IF_ERROR(CheckOutputs({flags.out}, flags.merge));
  Exploration all;
  std::set<std::filesystem::path> seen;
  for (const std::string& folder : flags.merge) {
    WEFT_ASSIGN_OR_RETURN(const Exploration one, ReadExploration(folder));
    std::error_code ignored;
    if (seen.insert(std::filesystem::canonical(folder, ignored)).second) all.Merge(one);
  }
  return Searched{std::move(all)};
}

absl::Status PrintScenarios(const ExploreFlags& flags) {
  WEFT_ASSIGN_OR_RETURN(const SeedRange seeds, ReadSeeds(flags));
  if (seeds.first != seeds.last) return absl::InvalidArgumentError("--print takes one seed");
  WEFT_ASSIGN_OR_RETURN(const Base base, ReadBase(flags));
  WEFT_ASSIGN_OR_RETURN(const scenarios::Plan plan, ScenariosOf(base)(seeds.first));
  std::cout << plan.text;
  return absl::OkStatus();
}

// A user may think that the expectations of a file judged every run, or that every run was made.
std::string WhatWasJudged(const ExploreFlags& flags, const Searched& searched) {
  const scenarios::RuleTotals& rules = searched.result.rules;
  std::string text;
  if (!flags.file.empty()) {
    text = absl::StrCat(
        Printable(flags.file), " passes as it is written; with faults added, ",
        searched.restore_line
            ? absl::StrCat("the invariants and its lines after line ", *searched.restore_line,
                           " judged\n")
            : "only the invariants judged; put what must hold after a 'restore' line\n");
  }
  if (!rules.empty()) {
    absl::StrAppend(&text, rules.size() - scenarios::NeverJudged(rules).size(), " of ",
                    rules.size(), " rules were judged",
                    flags.coverage ? "\n" : "; --coverage lists them\n");
  }
  if (searched.total && searched.result.runs < searched.total->runs) {
    absl::StrAppend(&text, "stopped early: ", searched.result.runs, " of ",
                    FormatTotal(*searched.total), " runs were made\n");
  }
  return text;
}

void PrintExploration(const ExploreFlags& flags, const Searched& searched) {
  const Exploration& result = searched.result;
  if (searched.fails_as_written) {
    std::cout << result.findings.begin()->second.failure << '\n'
              << Printable(flags.file)
              << " fails as it is written, with no fault added, so nothing was explored\n";
    return;
  }
  const char* unit = flags.exhaustive >= 0 ? "schedule" : "seed";
  if (flags.coverage) {
    std::cout << scenarios::FormatCoverage(result.coverage)
              << scenarios::FormatRuleTotals(result.rules);
  }
  for (const auto& [cause, finding] : result.findings) {
    std::cout << absl::StrFormat("%s\n%d run(s), the first at %s %d:\n\n", finding.failure,
                                 finding.runs, unit, finding.seed);
    for (const absl::string_view line : absl::StrSplit(finding.scenario, '\n')) {
      std::cout << (line.empty() ? "" : "    ") << Printable(line) << '\n';
    }
  }
  std::cout << WhatWasJudged(flags, searched);
  if (flags.digest) std::cout << absl::StrFormat("digest %016x\n", result.digest);
  std::cout << absl::StrFormat("%d %ss, %d failed; %d MADs in %d simulated seconds\n", result.runs,
                               unit, result.failures, result.mads, result.simulated.count() / 1000);
}

}  // namespace

ExitStatus ExploreCommand(const ExploreFlags& flags) {
  if (flags.print) {
    const absl::Status printed = PrintScenarios(flags);
    return printed.ok() ? ExitStatus::kPassed : Report(printed, flags.json);
  }
  const absl::StatusOr<Searched> searched =
      flags.merge.empty() ? Search(flags) : MergeFolders(flags);
  if (!searched.ok()) return Report(searched.status(), flags.json);
  const Exploration& result = searched->result;
  flags.json ? PrintJson(ToJson(result)) : PrintExploration(flags, *searched);
  if (const absl::Status saved = Save(flags, result); !saved.ok()) {
    return Report(saved, /*json=*/false);
  }
  return result.failures == 0 ? ExitStatus::kPassed : ExitStatus::kFailed;
}

}  // namespace weft::cli
