#include "cli/run/jobs.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/library.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/runner/replay.h"
#include "traces/file/trace_reader.h"

namespace weft::cli {
namespace {

using scenarios::Plan;

// A trace brings its scenario, the files that it names, and its seed.
absl::StatusOr<Job> LoadJob(const std::string& file, std::optional<uint64_t> seed) {
  if (!traces::TraceReader::IsTrace(file)) {
    WEFT_ASSIGN_OR_RETURN(Plan plan, Plan::Load(file));
    return Job{std::move(plan), seed.value_or(scenarios::kDefaultSeed)};
  }
  WEFT_ASSIGN_OR_RETURN(const auto reader, traces::TraceReader::Open(file));
  const traces::TraceHeader& header = reader->header();
  if (header.scenario_text.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        Printable(file), ": this trace is not of a scenario, so it cannot be repeated"));
  }
  WEFT_ASSIGN_OR_RETURN(const TextFile text,
                        TextFile::FromMemory(header.scenario_file, header.scenario_text));
  WEFT_ASSIGN_OR_RETURN(Plan plan, Plan::Parse(text, header.files));
  return Job{std::move(plan), seed.value_or(header.seed)};
}

}  // namespace

absl::StatusOr<std::vector<Job>> LoadJobs(const std::vector<std::string>& paths,
                                          std::optional<uint64_t> seed) {
  std::vector<Job> jobs;
  std::vector<std::string> mistakes;
  for (const std::string& path : paths) {
    const absl::StatusOr<std::vector<std::string>> files = ScenariosAt(path);
    if (!files.ok()) {
      mistakes.emplace_back(files.status().message());
      continue;
    }
    for (const std::string& file : *files) {
      if (absl::StatusOr<Job> job = LoadJob(file, seed); job.ok()) {
        jobs.push_back(*std::move(job));
      } else {
        mistakes.emplace_back(job.status().message());
      }
    }
  }
  if (!mistakes.empty()) return absl::InvalidArgumentError(absl::StrJoin(mistakes, "\n"));
  return jobs;
}

}  // namespace weft::cli
