// Each scenario of the library gives the run that traces/golden/ records, in every process and in
// every build. Each process has its own address layout and its own hash seeds.
#include <gmock/gmock.h>

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "tests/support/files.h"
#include "tests/support/process.h"
#include "tests/support/status.h"
#include "traces/file/digest.h"
#include "traces/file/trace_reader.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;

// By the scenario's path within the library, without its extension.
using Digests = std::map<std::string, std::string>;

std::string NameWithin(const std::string& folder, const fs::path& file) {
  return file.lexically_relative(folder).replace_extension();
}

// The digest of the events that the trace holds, which must be the one that it states.
absl::StatusOr<std::string> DigestOfTrace(const std::string& path) {
  WEFT_ASSIGN_OR_RETURN(const auto reader, traces::TraceReader::Open(path));
  traces::Digest digest;
  WEFT_RETURN_IF_ERROR(reader->Replay(digest));
  EXPECT_EQ(reader->end(), (traces::TraceEnd{digest.hex(), /*passed=*/true})) << path;
  return digest.hex();
}

Digests GoldenDigests() {
  const std::string folder = SourcePath("traces/golden");
  Digests digests;
  for (const auto& file : fs::recursive_directory_iterator(folder)) {
    if (file.path().extension() != ".trace") continue;
    const absl::StatusOr<std::string> digest = DigestOfTrace(file.path());
    EXPECT_OK(digest);
    digests[NameWithin(folder, file.path())] = digest.value_or("");
  }
  return digests;
}

Digests ReplayedDigests() {
  const std::string folder = SourcePath("scenarios/library");
  const Finished weft = RunProgram({BuildPath("weft"), "run", "--json", folder});
  EXPECT_EQ(weft.status, 0) << weft.err;
  Digests digests;
  const nlohmann::json results = nlohmann::json::parse(weft.out);
  for (const nlohmann::json& scenario : results.at("scenarios")) {
    digests[NameWithin(folder, scenario.at("file").get<std::string>())] = scenario.at("digest");
  }
  return digests;
}

TEST(Golden, EveryRunOfTheLibraryIsTheRecordedOne) {
  const Digests golden = GoldenDigests();
  ASSERT_FALSE(golden.empty());
  for (int run = 1; run <= WEFT_GOLDEN_RUNS; ++run) {
    ASSERT_THAT(ReplayedDigests(), testing::ContainerEq(golden))
        << "in run " << run
        << (run == 1 ? "; if the change is meant, run ./dev golden" : "; determinism is lost");
  }
}

}  // namespace
}  // namespace weft::test
