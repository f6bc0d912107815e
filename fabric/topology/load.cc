#include "fabric/topology/load.h"

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "fabric/topology/generators.h"
#include "fabric/topology/reader.h"
#include "mad/support/text.h"

namespace weft::fabric {

absl::StatusOr<Topology> LoadFabric(absl::string_view fabric) {
  const std::string path(fabric);
  // A space also parts them, as it does in a scenario.
  const std::vector<std::string> words =
      absl::StrSplit(fabric, absl::ByAnyChar(":, "), absl::SkipEmpty());
  const std::string name = words.empty() ? "" : words.front();
  const std::vector<std::string> generators = GeneratorNames();
  const bool known = std::ranges::count(generators, name) != 0;
  std::error_code error;
  if (path == "-" || name.find_first_of("/.") != std::string::npos ||
      (!(known && path == name) && std::filesystem::exists(path, error))) {
    return ReadTopology(path);
  }
  if (!known) {
    return absl::InvalidArgumentError(absl::StrCat("'", Printable(fabric),
                                                   "' is neither a file nor a generator",
                                                   DidYouMean(name, generators)));
  }
  std::vector<GeneratorParameter> parameters;
  for (const std::string& word : absl::MakeSpan(words).subspan(1)) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) {
      return absl::InvalidArgumentError(
          absl::StrCat(name, ": expected key=value, not '", Printable(word), "'"));
    }
    parameters.push_back({word.substr(0, equals), word.substr(equals + 1)});
  }
  return Generate(name, parameters);
}

}  // namespace weft::fabric
