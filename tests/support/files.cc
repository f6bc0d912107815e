#include "tests/support/files.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>

#include "mad/support/check.h"

namespace weft::test {
namespace {

// Both OpenSM and `weft sm --backend umad` use /etc and /var unless the environment says otherwise.
// This gives each test a folder of its own in their place.
class PrivateOpenSmFolders final : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override {
    folder_.emplace();
    for (const char* name : {"WEFT_OPENSM_DIR", "OSM_CACHE_DIR", "OSM_TMP_DIR"}) {
      setenv(name, folder_->path().c_str(), 1);
    }
  }
  void OnTestEnd(const testing::TestInfo& /*test*/) override { folder_.reset(); }

  std::optional<TempDir> folder_;
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): GoogleTest registers its tests so too.
[[maybe_unused]] const bool kHasPrivateOpenSmFolders = [] {
  testing::UnitTest::GetInstance()->listeners().Append(new PrivateOpenSmFolders);
  return true;
}();

}  // namespace

std::string SourcePath(const std::string& relative) { return WEFT_SOURCE_DIR "/" + relative; }

std::string BuildPath(const std::string& relative) { return WEFT_BINARY_DIR "/" + relative; }

std::string SharedPath(const std::string& relative) {
  const char* folder = std::getenv("WEFT_SHARED");
  return (folder != nullptr ? folder : SourcePath("../shared")) + "/" + relative;
}

bool HasSharedData() { return std::filesystem::is_directory(SharedPath("topologies")); }

std::string ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  EXPECT_TRUE(file.is_open()) << "cannot read " << path;
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

TempDir::TempDir() : path_(std::filesystem::temp_directory_path() / "weft-test-XXXXXX") {
  WEFT_CHECK(mkdtemp(path_.data()) != nullptr, "a temporary folder can be made");
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::Write(const std::string& name, const std::string& content) const {
  std::filesystem::create_directories(std::filesystem::path(Path(name)).parent_path());
  std::ofstream file(Path(name), std::ios::binary);
  EXPECT_TRUE(file << content << std::flush) << "cannot write " << Path(name);
  return Path(name);
}

}  // namespace weft::test
