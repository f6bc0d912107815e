// Also the functions of engine.h, which serve users' programs. The SM calls none of them.
#include "sm/routing/added_engines.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::sm::routing {
namespace {

EnginesByName& EngineRegistry() {
  static auto& engines = *new EnginesByName;
  return engines;
}

}  // namespace

EnginesByName AddedEngines() { return EngineRegistry(); }

absl::StatusOr<Handle> AddEngine(const std::string& name, const Engine& engine) {
  if (absl::EqualsIgnoreCase(name, kNoFallback) ||
      std::ranges::count(BuiltInEngineNames(), absl::AsciiStrToLower(name)) != 0 ||
      !EngineRegistry().try_emplace(name, &engine).second) {
    return absl::AlreadyExistsError(absl::StrCat("'", Printable(name), "' is taken"));
  }
  return Handle([name] { EngineRegistry().erase(name); });
}

std::vector<std::string> EngineNames() { return NamesOfEngines(EngineRegistry()); }

absl::StatusOr<std::unique_ptr<Engine>> MakeEngine(absl::string_view names,
                                                   const Settings& settings) {
  EngineInputs inputs{.root_guids = settings.root_guids, .added = AddedEngines()};
  if (!settings.lfts_file.empty()) {
    WEFT_ASSIGN_OR_RETURN(const TextFile file, TextFile::Read(settings.lfts_file));
    WEFT_ASSIGN_OR_RETURN(mad::TableDump dump, mad::ReadTableDump(file));
    inputs.lfts = std::make_shared<mad::TableDump>(std::move(dump));
  }
  return MakeEngineList(names, std::move(inputs));
}

}  // namespace weft::sm::routing
