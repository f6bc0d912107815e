// Holds the sources to the table of folders in docs/contributing.md, the SM to the order of its
// folders, the CM and SM to the seam, and the outside rules to what anybody can see.
#include <gmock/gmock.h>

#include <algorithm>
#include <climits>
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
      {"scenarios",
       {"mad", "mad/umad", "cm", "sm", "sim", "fabric", "hca_model", "programs", "traces"}},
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

// A part of the SM may use those of its own rank and below.
int RankInSm(absl::string_view path) {
  static const std::vector<Names> ranks = {
      {"subnet", "routing"}, {"ledger", "config"}, {"smp"},   {"discovery", "plan"},
      {"write", "traps"},    {"sa", "election"},   {"sweep"}, {"subnet_manager"}};
  const absl::string_view rest = absl::StripPrefix(path, "sm/");
  const absl::string_view part = rest.substr(0, rest.find_first_of("/."));
  const auto rank =
      std::ranges::find_if(ranks, [&](const Names& one) { return one.contains(part); });
  // The other files beside subnet.h hold plain data.
  if (rank == ranks.end()) return absl::StrContains(rest, '/') ? INT_MAX : 0;
  return static_cast<int>(rank - ranks.begin());
}

// An outside rule may know the CM's installed headers, which are what an application sees.
bool MayInformAnOutsideRule(absl::string_view header) {
  return std::ranges::none_of(
      Names{"sm/", "cm/internal/", "scenarios/invariants/internals/", "scenarios/invariants/judge.",
            "scenarios/world/subnet_managers.", "scenarios/runner/run."},
      [&](absl::string_view start) { return absl::StartsWith(header, start); });
}

bool MayInclude(absl::string_view path, absl::string_view header) {
  const absl::string_view layer = LayerOf(path);
  if (layer == "sm" && LayerOf(header) == "sm") return RankInSm(header) <= RankInSm(path);
  if (absl::StartsWith(path, "scenarios/invariants/outside/") && !MayInformAnOutsideRule(header)) {
    return false;
  }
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

bool MayStand(absl::string_view path, absl::string_view code) {
  const absl::string_view layer = LayerOf(path);
  if (IsAboveTheSeam(layer)) return !ReachesPastTheSeam(code);
  if (layer == "mad") return !absl::StrContains(code, "thread_local");
  // Whoever runs a World goes through its one loop, which ends the rules after each step.
  const bool runs_a_world = layer == "scenarios" || layer == "programs" || layer == "fixture" ||
                            absl::StartsWith(path, "cli/serve/");
  const bool steps_the_queue = absl::StrContains(code, "queue().Run") ||
                               absl::StrContains(code, "queue.Run") ||
                               absl::StrContains(code, "queue_.Run");
  return !runs_a_world || !steps_the_queue || path == "scenarios/runner/run.cc";
}

// The lines of `text` that a file at `path` may not have, each as "path:line: code".
std::vector<std::string> Violations(absl::string_view path, absl::string_view text) {
  std::vector<std::string> violations;
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    const absl::string_view code = absl::StripAsciiWhitespace(line.substr(0, line.find("//")));
    absl::string_view header = code;
    const bool allowed = absl::ConsumePrefix(&header, "#include ")
                             ? MayInclude(path, header.substr(1, header.size() - 2))
                             : MayStand(path, code);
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

TEST(Layering, NoFolderHasTooManySourcesSideBySide) {
  constexpr size_t kMostSources = 32;
  // One layer lies within another, so a file may be met twice.
  std::map<std::filesystem::path, std::set<std::filesystem::path>> sources;
  for (const auto& [layer, used] : Layers()) {
    for (const auto& file :
         std::filesystem::recursive_directory_iterator(SourcePath(std::string(layer)))) {
      const std::filesystem::path extension = file.path().extension();
      if (extension != ".h" && extension != ".cc") continue;
      sources[file.path().parent_path()].insert(file.path());
    }
  }
  ASSERT_FALSE(sources.empty());
  for (const auto& [folder, files] : sources) EXPECT_LE(files.size(), kMostSources) << folder;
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
      {"programs/kernel/x.cc", "#include \"scenarios/runner/run.h\""},
      {"sm/traps/x.cc", "#include \"sm/election/election.h\""},
      {"sm/routing/x.cc", "#include \"sm/config/options.h\""},
      {"sm/sweep/x.cc", "#include \"sm/subnet_manager.h\""},
      {"scenarios/invariants/outside/x.cc", "#include \"sm/subnet.h\""},
      {"scenarios/invariants/outside/x.cc", "#include \"cm/internal/connection.h\""},
      {"scenarios/invariants/outside/x.cc", "#include \"scenarios/world/subnet_managers.h\""},
      {"programs/x.cc", "queue_.RunNext();"},
      {"mad/support/x.cc", "thread_local Cache* cache;"},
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
