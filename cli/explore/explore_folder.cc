#include "cli/explore/explore_folder.h"

#include <cmath>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/rules_json.h"
#include "mad/support/output_file.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "mad/support/text_file.h"
#include "scenarios/explore/cause.h"

namespace weft::cli {

std::string FindingFile(const std::string& cause) { return scenarios::FileNameOf(cause) + ".weft"; }

Json ToJson(const scenarios::Exploration& exploration) {
  Json findings = Json::array();
  for (const auto& [cause, finding] : exploration.findings) {
    findings.push_back({{"cause", cause},
                        {"seed", finding.seed},
                        {"runs", finding.runs},
                        {"file", FindingFile(cause)},
                        {"failure", finding.failure},
                        {"scenario", finding.scenario}});
  }
  Json summary = {
      {"runs", exploration.runs},
      {"failures", exploration.failures},
      {"mads", exploration.mads},
      {"simulated_seconds", std::chrono::duration<double>(exploration.simulated).count()},
      {"findings", findings},
      {"rules", RulesToJson(exploration.rules)},
      {"coverage", exploration.coverage},
      {"never_reached",
       {{"cm", scenarios::NeverReached(exploration.coverage, "cm")},
        {"sm", scenarios::NeverReached(exploration.coverage, "sm")}}}};
  if (exploration.digest != 0) summary["digest"] = absl::StrFormat("%016x", exploration.digest);
  return summary;
}

absl::Status PrepareExplorationFolder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return CannotWrite(folder, error.value());
  const std::string summary = folder + "/summary.json";
  WEFT_RETURN_IF_ERROR(
      CheckReplacesOnly("a summary of weft explore", summary,
                        [&](absl::string_view) { return ReadExploration(folder).ok(); }));
  // A replacement that is never committed leaves the old file as it is.
  return OutputFile::Create(summary).status();
}

absl::Status CheckIsNoFindingIn(const std::string& folder, const std::string& scenario) {
  const absl::StatusOr<scenarios::Exploration> earlier = ReadExploration(folder);
  if (!earlier.ok()) return absl::OkStatus();
  for (const auto& [cause, finding] : earlier->findings) {
    WEFT_RETURN_IF_ERROR(CheckOutputs({folder + "/" + FindingFile(cause)}, {scenario}));
  }
  return absl::OkStatus();
}

absl::Status WriteExploration(const scenarios::Exploration& exploration,
                              const std::string& folder) {
  WEFT_RETURN_IF_ERROR(PrepareExplorationFolder(folder));
  for (const auto& [cause, finding] : exploration.findings) {
    // The remark comes last, so that the failure's line numbers hold.
    WEFT_RETURN_IF_ERROR(WriteFile(folder + "/" + FindingFile(cause),
                                   absl::StrCat(finding.scenario, "# ", Printable(cause), "\n")));
  }
  return WriteFile(folder + "/summary.json", JsonText(ToJson(exploration)));
}

absl::StatusOr<scenarios::Exploration> ReadExploration(const std::string& folder) {
  WEFT_ASSIGN_OR_RETURN(const TextFile file, TextFile::Read(folder + "/summary.json"));
  scenarios::Exploration exploration;
  try {
    const Json summary = Json::parse(file.text());
    summary.at("runs").get_to(exploration.runs);
    summary.at("failures").get_to(exploration.failures);
    summary.at("mads").get_to(exploration.mads);
    summary.at("coverage").get_to(exploration.coverage);
    exploration.simulated = std::chrono::milliseconds(
        std::llround(summary.at("simulated_seconds").get<double>() * 1000));
    // The summaries of the first release count no rules.
    const Json rules = summary.value("rules", Json::object());
    for (const auto& rule : rules.items()) {
      exploration.rules[rule.key()] = {rule.value().at("judged"), rule.value().at("excused")};
    }
    for (const Json& finding : summary.at("findings")) {
      exploration.findings[finding.at("cause")] = {finding.at("seed"), finding.at("runs"),
                                                   finding.at("failure"), finding.at("scenario")};
    }
  } catch (const Json::exception& error) {
    return file.Error(
        1, absl::StrCat("this is no summary of weft explore: ", Printable(error.what())));
  }
  return exploration;
}

}  // namespace weft::cli
