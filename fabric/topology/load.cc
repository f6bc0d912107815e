#include "fabric/topology/load.h"

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "fabric/topology/generators.h"
#include "fabric/topology/reader.h"
#include "mad/support/text.h"

namespace weft::fabric {
namespace {

// Never empty. A space also parts them, as it does in a scenario.
std::vector<std::string> WordsOfFabric(absl::string_view fabric) {
  std::vector<std::string> words =
      absl::StrSplit(fabric, absl::ByAnyChar(":, "), absl::SkipEmpty());
  if (words.empty()) words.emplace_back();
  return words;
}

}  // namespace

bool NamesFile(absl::string_view fabric) {
  std::error_code error;
  return fabric == "-" || WordsOfFabric(fabric).front().find_first_of("/.") != std::string::npos ||
         (std::ranges::count(GeneratorNames(), fabric) == 0 &&
          std::filesystem::exists(std::string(fabric), error));
}

absl::StatusOr<Topology> LoadFabric(absl::string_view fabric) {
  if (NamesFile(fabric)) return ReadTopology(std::string(fabric));
  const std::vector<std::string> words = WordsOfFabric(fabric);
  const std::string& name = words.front();
  if (std::ranges::count(GeneratorNames(), absl::AsciiStrToLower(name)) == 0) {
    return absl::InvalidArgumentError(absl::StrCat("'", Printable(fabric),
                                                   "' is neither a file nor a generator",
                                                   DidYouMean(name, GeneratorNames())));
  }
  std::vector<GeneratorParameter> parameters;
  for (const std::string& word : absl::MakeConstSpan(words).subspan(1)) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) {
      return absl::InvalidArgumentError(
          absl::StrCat(name, ": expected key=value, not '", Printable(word), "'"));
    }
    parameters.push_back({absl::AsciiStrToLower(word.substr(0, equals)), word.substr(equals + 1)});
  }
  return Generate(name, parameters);
}

}  // namespace weft::fabric
