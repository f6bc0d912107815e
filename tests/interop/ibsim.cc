#include "tests/interop/ibsim.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "fabric/topology/dump.h"

namespace weft::test {
namespace {

constexpr const char* kIbsimPrompt = "sim> ";

std::string Extended(const char* variable, const std::string& addition) {
  const char* value = std::getenv(variable);
  return value == nullptr ? addition : absl::StrCat(value, ":", addition);
}

}  // namespace

Ibsim::Ibsim(fabric::Topology topology)
    : topology_(std::move(topology)),
      socket_name_(absl::StrCat(getpid(), std::filesystem::path(dir_.path()).filename().string())),
      server_({"ibsim", "-s", dir_.Write("fabric.topo", fabric::FormatTopology(topology_))},
              {.environment = {{"IBSIM_SOCKNAME", socket_name_}}}) {
  EXPECT_TRUE(server_.WaitForOutput(kIbsimPrompt));
}

std::string Ibsim::IdOf(NodeId node) const {
  const fabric::NodeSpec& spec = topology_.node(node);
  return absl::StrFormat("%s-%016x", spec.is_switch() ? "S" : "H", spec.guid.value());
}

void Ibsim::Unlink(fabric::PortRef end) {
  server_.Write(absl::StrFormat("Unlink \"%s\"[%d]\n", IdOf(end.node), end.port));
  EXPECT_TRUE(server_.WaitForOutput(kIbsimPrompt, ++prompts_));
  topology_.Disconnect(end);
}

std::unique_ptr<BackgroundProcess> Ibsim::Start(const std::string& node,
                                                std::vector<std::string> argv,
                                                ProcessOptions options) const {
  argv.insert(argv.begin(), "ibsim-run");
  options.directory = dir_.path();
  options.environment.insert(
      {{"IBSIM_SOCKNAME", socket_name_},
       {"SIM_HOST", IdOf(fabric::NodeNames(topology_).Find(node).value())},
       {"PATH", Extended("PATH", "/usr/sbin")},
       // The preload comes before ASan's library, copies past the end of its own buffers, and
       // leaks.
       {"ASAN_OPTIONS",
        Extended("ASAN_OPTIONS", "verify_asan_link_order=0:replace_intrin=0:detect_leaks=0")}});
  return std::make_unique<BackgroundProcess>(argv, options);
}

Finished Ibsim::Run(const std::string& node, const std::vector<std::string>& argv,
                    const ProcessOptions& options) const {
  const std::unique_ptr<BackgroundProcess> client = Start(node, argv, options);
  const std::optional<int> status = client->Wait();
  EXPECT_TRUE(status.has_value()) << argv[0] << " did not end:\n" << client->output();
  return {status.value_or(-1), client->out(), client->err()};
}

}  // namespace weft::test
