#include "sm/routing/engine.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mad/support/text.h"
#include "sm/routing/minhop.h"

namespace weft::sm::routing {
namespace {

struct EngineEntry {
  absl::string_view name;
  std::unique_ptr<Engine> (*make)();
};

template <typename Kind>
constexpr EngineEntry EntryOf() {
  return {Kind::kName, []() -> std::unique_ptr<Engine> { return std::make_unique<Kind>(); }};
}

constexpr std::array kEngines = {EntryOf<MinHop>()};

}  // namespace

std::vector<std::string> EngineNames() {
  std::vector<std::string> names;
  names.reserve(kEngines.size());
  for (const EngineEntry& entry : kEngines) names.emplace_back(entry.name);
  return names;
}

absl::StatusOr<std::unique_ptr<Engine>> MakeEngine(absl::string_view name) {
  for (const EngineEntry& entry : kEngines) {
    if (entry.name == name) return entry.make();
  }
  const std::vector<std::string> names = EngineNames();
  return absl::InvalidArgumentError(absl::StrCat("unknown routing engine '", Printable(name),
                                                 "' (known: ", absl::StrJoin(names, ", "), ")",
                                                 DidYouMean(name, names)));
}

}  // namespace weft::sm::routing
