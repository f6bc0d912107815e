#include "tests/support/served_fabric.h"

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace weft::test {
namespace {

std::vector<std::string> Followed(std::vector<std::string> words,
                                  const std::vector<std::string>& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

}  // namespace

ServedFabric::ServedFabric(const std::vector<std::string>& flags)
    : server_(Followed({BuildPath("weft"), "serve"}, flags),
              {.environment = {{"TMPDIR", files_.path()}}}) {
  EXPECT_TRUE(server_.WaitForOutput("or quit."));
  const std::string printed = server_.out();
  const size_t start = printed.find('\'', printed.find("export WEFT_SOCKET=")) + 1;
  socket_ = printed.substr(start, printed.find('\'', start) - start);
}

ServedFabric::~ServedFabric() {
  server_.Signal(SIGTERM);
  EXPECT_EQ(server_.Wait(), 0) << server_.output();
  EXPECT_FALSE(std::filesystem::exists(std::filesystem::path(socket_).parent_path()));
}

std::unique_ptr<BackgroundProcess> ServedFabric::Start(const std::vector<std::string>& argv,
                                                       const std::string& node) const {
  // Without the drop-in, the program would reach this machine's own adapters.
  const bool is_safe = std::filesystem::exists(BuildPath("lib/weft/libibumad.so.3"));
  const ProcessOptions options{.environment = {{"LD_LIBRARY_PATH", BuildPath("lib/weft")},
                                               {"WEFT_SOCKET", socket_},
                                               {"WEFT_NODE", node},
                                               {"OSM_CACHE_DIR", files_.path()},
                                               {"OSM_TMP_DIR", files_.path()},
                                               {"PATH", "/usr/sbin:/usr/bin:/bin"}}};
  return std::make_unique<BackgroundProcess>(is_safe ? argv : std::vector<std::string>{"false"},
                                             options);
}

Finished ServedFabric::Run(const std::vector<std::string>& argv, const std::string& node) const {
  const std::unique_ptr<BackgroundProcess> program = Start(argv, node);
  const int status = program->Wait().value_or(-1);
  return {status, program->out(), program->err()};
}

std::string ServedFabric::Ask(const std::vector<std::string>& argv, const std::string& node) const {
  const Finished finished = Run(argv, node);
  EXPECT_EQ(finished.status, 0) << argv[0] << ": " << finished.out << finished.err;
  std::string text;
  for (const char c : finished.out) {
    if (!absl::EndsWith(text, ":") || !absl::StrContains(". \t", c)) text += c;
  }
  return text;
}

testing::AssertionResult ServedFabric::Console(const std::string& line) const {
  const Finished finished = Run({BuildPath("weft"), "console", line});
  return finished.status == 0 ? testing::AssertionSuccess()
                              : testing::AssertionFailure() << finished.err;
}

std::unique_ptr<BackgroundProcess> ServedFabric::StartOpenSm(
    const std::vector<std::string>& flags) const {
  // A configuration of its own keeps this machine's out.
  const std::string configuration = files_.Write(
      "opensm.conf",
      absl::StrCat("force_log_flush TRUE\nlog_file ", files_.Write("opensm.log", ""),
                   "\ndump_files_dir ", files_.path(), "\npartition_config_file ",
                   files_.Write("partitions.conf", "Default=0x7fff,ipoib:ALL=full;\n"), "\n"));
  return Start(Followed({"opensm", "-F", configuration}, flags));
}

testing::AssertionResult ServedFabric::WaitForOpenSmLog(const std::string& text) const {
  if (Eventually([&] { return absl::StrContains(OpenSmLog(), text); })) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "no '" << text << "' in:\n" << OpenSmLog();
}

}  // namespace weft::test
