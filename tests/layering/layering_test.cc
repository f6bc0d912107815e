// Holds the sources to the table of folders in docs/contributing.md, and the CM and SM to the seam.
#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tests/support/files.h"

namespace weft::test {
namespace {

using Names = std::set<absl::string_view>;

// What each folder may include besides itself.
const std::map<absl::string_view, Names>& Layers() {
  static const std::map<absl::string_view, Names> layers = {
      {"mad", {}},
      {"mad/umad", {"mad"}},
      {"cm", {"mad"}},
      {"sm", {"mad"}},
      {"sim", {}},
      {"fabric", {"mad", "sim"}},
      {"hca_model", {"mad", "sim", "fabric"}},
      {"programs", {"mad", "mad/umad", "cm", "sim", "fabric", "hca_model"}},
      {"traces", {"mad"}},
      {"scenarios", {"mad", "mad/umad", "cm", "sm", "sim", "fabric", "hca_model", "traces"}},
      {"fixture", {"mad", "cm", "sm", "sim", "fabric", "hca_model", "traces", "scenarios"}},
      {"cli",
       {"mad", "mad/umad", "cm", "sm", "sim", "fabric", "hca_model", "programs", "traces",
        "scenarios"}}};
  return layers;
}

absl::string_view LayerOf(absl::string_view path) {
  return absl::StartsWith(path, "mad/umad/") ? "mad/umad" : path.substr(0, path.find('/'));
}

bool IsAboveTheSeam(absl::string_view layer) { return layer == "cm" || layer == "sm"; }

bool MayInclude(absl::string_view layer, absl::string_view header) {
  static const Names outside_world = {
      "ctime",    "time.h", "sys/time.h",        "thread",
      "future",   "random", "pthread.h",         "sys/random.h",
      "unistd.h", "mutex",  "absl/time/clock.h", "infiniband/umad.h"};
  const absl::string_view used = LayerOf(header);
  if (used == "tests" || absl::StrContains(header, "..")) return false;
  if (used == "simgrid" || used == "xbt") return layer == "sim";
  if (Layers().contains(used)) return used == layer || Layers().at(layer).contains(used);
  return !IsAboveTheSeam(layer) ||
         !(outside_world.contains(header) || absl::StartsWith(header, "absl/random/"));
}

// Standard headers include each other, so these can be reached with no include to show for it.
bool ReachesPastTheSeam(absl::string_view code) {
  static const Names forbidden = {
      "system_clock", "steady_clock", "high_resolution_clock", "clock_gettime", "gettimeofday",
      "absl::Now",    "std::time",    "std::thread",           "std::jthread",  "std::async",
      "thread_local", "rand",         "random_device",         "getrandom",     "getenv"};
  const auto separates = [](char c) { return !absl::ascii_isalnum(c) && c != '_'; };
  return std::any_of(forbidden.begin(), forbidden.end(), [&](absl::string_view name) {
    for (size_t at = code.find(name); at != absl::string_view::npos; at = code.find(name, at + 1)) {
      const size_t end = at + name.size();
      if ((at == 0 || separates(code[at - 1])) && (end == code.size() || separates(code[end]))) {
        return true;
      }
    }
    return false;
  });
}

// The lines of `text` that a file at `path` may not have, each as "path:line: code".
std::vector<std::string> Violations(absl::string_view path, absl::string_view text) {
  const absl::string_view layer = LayerOf(path);
  std::vector<std::string> violations;
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    const absl::string_view code = absl::StripAsciiWhitespace(line.substr(0, line.find("//")));
    absl::string_view header = code;
    const bool allowed = absl::ConsumePrefix(&header, "#include ")
                             ? MayInclude(layer, header.substr(1, header.size() - 2))
                             : !IsAboveTheSeam(layer) || !ReachesPastTheSeam(code);
    if (!allowed) violations.push_back(absl::StrCat(path, ":", number, ": ", code));
  }
  return violations;
}

TEST(Layering, TheSourcesKeepToTheirLayers) {
  const std::filesystem::path root = SourcePath("");
  int files = 0;
  for (const auto& folder : std::filesystem::directory_iterator(root)) {
    if (!Layers().contains(folder.path().filename().string())) continue;
    for (const auto& file : std::filesystem::recursive_directory_iterator(folder)) {
      if (file.path().extension() != ".h" && file.path().extension() != ".cc") continue;
      EXPECT_THAT(Violations(file.path().lexically_relative(root).string(), ReadFile(file.path())),
                  testing::IsEmpty());
      ++files;
    }
  }
  EXPECT_GT(files, 0);
}

TEST(Layering, EachRuleCanBeBroken) {
  const std::vector<std::pair<const char*, const char*>> broken = {
      {"sm/sa/x.cc", "#include \"fabric/fabric.h\""},
      {"cm/x.h", "#include \"sm/subnet.h\"  // Why not?"},
      {"cm/x.cc", "#include \"../sim/random.h\""},
      {"mad/x.cc", "#include \"mad/umad/port.h\""},
      {"sim/x.cc", "#include \"mad/ids.h\""},
      {"fabric/checks/x.cc", "#include \"sm/routing/engine.h\""},
      {"fabric/x.cc", "#include <simgrid/s4u.hpp>"},
      {"cli/x.cc", "#include \"tests/support/files.h\""},
      {"sm/x.cc", "#include <thread>"},
      {"sm/x.cc", "#include \"absl/random/random.h\""},
      {"cm/x.cc", "  return std::chrono::steady_clock::now();"},
      {"cm/x.cc", "id = rand();"}};
  for (const auto& [path, line] : broken) EXPECT_THAT(Violations(path, line), testing::SizeIs(1));
  EXPECT_THAT(Violations("cm/x.cc", "#include \"mad/env.h\"\nint operand;  // Not rand()."),
              testing::IsEmpty());
}

}  // namespace
}  // namespace weft::test
