#include "cli/list/list_command.h"

#include <algorithm>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "cli/json.h"
#include "cli/library.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/runner/plan.h"

namespace weft::cli {
namespace {

absl::Status ListLibrary(const ListFlags& flags) {
  WEFT_ASSIGN_OR_RETURN(const std::filesystem::path library, LibraryFolder());
  WEFT_ASSIGN_OR_RETURN(const std::vector<std::string> files, ScenariosAt(library));
  Json listed = Json::array();
  for (const std::string& file : files) {
    WEFT_ASSIGN_OR_RETURN(const scenarios::Plan plan, scenarios::Plan::Load(file));
    const std::string name = NameInLibrary(library, file);
    const std::string text = absl::AsciiStrToLower(name + " " + plan.title);
    if (!std::ranges::all_of(flags.words, [&](const std::string& word) {
          return absl::StrContains(text, absl::AsciiStrToLower(word));
        })) {
      continue;
    }
    listed.push_back({{"name", name}, {"file", file}, {"title", plan.title}});
    if (!flags.json)
      std::cout << absl::StrFormat("%-48s  %s\n", Printable(name), Printable(plan.title));
  }
  if (flags.json) PrintJson({{"scenarios", listed}});
  return absl::OkStatus();
}

}  // namespace

ExitStatus ListCommand(const ListFlags& flags) {
  const absl::Status status = ListLibrary(flags);
  return status.ok() ? ExitStatus::kPassed : Report(status, flags.json);
}

}  // namespace weft::cli
