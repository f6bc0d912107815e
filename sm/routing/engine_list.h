// Turns a list of engines' names into one engine. It opens no file and reads no global.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "mad/dumps/table_dump.h"
#include "sm/routing/engine.h"

namespace weft::sm::routing {

// The word in a list that turns the last resort off.
inline constexpr absl::string_view kNoFallback = "no_fallback";

using EnginesByName = std::map<std::string, const Engine*, std::less<>>;

struct EngineInputs {
  friend bool operator==(const EngineInputs&, const EngineInputs&) = default;

  std::vector<Guid> root_guids;
  std::shared_ptr<const mad::TableDump> lfts;  // The tables of the `file` engine, or null.
  EnginesByName added;                         // Users' engines, which must outlive the list.
};

std::vector<std::string> BuiltInEngineNames();
// The built-in names, and then those of `added`.
std::vector<std::string> NamesOfEngines(const EnginesByName& added);

// `names` and the errors are as for MakeEngine.
absl::StatusOr<std::unique_ptr<Engine>> MakeEngineList(absl::string_view names,
                                                       EngineInputs inputs);

}  // namespace weft::sm::routing
