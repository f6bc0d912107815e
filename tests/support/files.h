// Where tests find their inputs and put their outputs.
#pragma once

#include <gtest/gtest.h>

#include <string>

namespace weft::test {

// `relative` within the checkout, the build folder, and ../shared (or $WEFT_SHARED).
std::string SourcePath(const std::string& relative);
std::string BuildPath(const std::string& relative);
std::string SharedPath(const std::string& relative);

bool HasSharedData();

// Fails the test, and gives "", if the file cannot be read.
std::string ReadFile(const std::string& path);

// A new folder that is removed with all that it holds.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string Path(const std::string& name) const { return path_ + "/" + name; }
  // Returns the file's path.
  std::string Write(const std::string& name, const std::string& content) const;

 private:
  std::string path_;
};

}  // namespace weft::test

#define WEFT_SKIP_WITHOUT_SHARED_DATA() \
  if (!::weft::test::HasSharedData()) GTEST_SKIP() << "needs " << ::weft::test::SharedPath("")
