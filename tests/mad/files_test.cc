#include "tests/support/files.h"

#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mad/support/file_reader.h"
#include "mad/support/output_file.h"
#include "mad/support/text_file.h"
#include "tests/support/process.h"
#include "tests/support/status.h"

namespace weft {
namespace {

using test::FailsWith;
using namespace std::string_literals;

std::string Gzipped(const std::string& text) { return test::RunProgram({"gzip"}, text).out; }

TEST(TextFileTest, EverySavedFormGivesTheSameLines) {
  for (const std::string& saved : {
           "a\n\né\n"s,
           "a\n\né"s,
           "a\r\n\r\né\r\n"s,
           "a\r\r\n\r\r\né\r\r\n"s,
           "a\r\ré\r"s,
           "a\r\n\r\né\r\n\x1a"s,
           "\357\273\277a\n\né\n"s,
           "\033[01;31m\033[Ka\033[m\n\né\n"s,
           "> a\n>\n> > é\n"s,
           "\033[?2004l\ra\n\033[?2004h\033]0;me@head: ~\a\033[01;32mme@head\033[m:~$ ls\né\n"s,
           "a\n> [root@head log]# cat x\né\n"s,
           "a\nibwarn: [7] mad_rpc: failed\né\n"s,
           "a\n[1]+  Done  opensm\né\n"s,
           "\377\376a\0\r\0\n\0\n\0\351\0"s,
           "\376\377\0a\0\n\0\n\0\351"s,
           "\377\376\0\0a\0\0\0\n\0\0\0\n\0\0\0\351\0\0\0"s,
           Gzipped("a\r\n\r\né"),
           Gzipped("a\n") + Gzipped("\né\n"),
       }) {
    ASSERT_OK_AND_ASSIGN(const TextFile file, TextFile::FromMemory("f", saved));
    std::vector<std::string> lines;
    for (const TextLine& line : file) lines.push_back(absl::StrCat(line.number, ":", line.text));
    EXPECT_THAT(lines, testing::ElementsAre("1:a", "2:", "3:é")) << testing::PrintToString(saved);
  }
}

TEST(TextFileTest, KeepsWhatOnlyResemblesAPrompt) {
  for (const std::string line : {"[1] \"a@b\"[1]# x", "[1]", "a@b=1:ALL;# x", "$x", "#a@b# x"}) {
    ASSERT_OK_AND_ASSIGN(const TextFile file, TextFile::FromMemory("f", line));
    EXPECT_EQ(file.text(), line + "\n");
  }
}

TEST(TextFileTest, TakesAConfigurationFileAsItIsWritten) {
  const std::string text = "> sm_priority 3\nme@head:~# ls\nibwarn: x\n";
  ASSERT_OK_AND_ASSIGN(const TextFile file,
                       TextFile::FromMemory("f", text, TextKind::kConfiguration));
  EXPECT_EQ(file.text(), text);
}

TEST(TextFileTest, RefusesTooManyLinesBeforeItHasUnpackedThemAll) {
  const test::TempDir dir;
  const std::string million = Gzipped(std::string(1'000'000, '\n'));
  std::string packed;
  for (int i = 0; i < 20; ++i) packed += million;
  // The damage at the end is never reached.
  packed += million.substr(0, 20);
  EXPECT_THAT(TextFile::Read(dir.Write("blank.gz", packed)),
              FailsWith(absl::StatusCode::kInvalidArgument, "the limit of 16000000 lines"));
}

TEST(FileReaderTest, ReadsEachFileOnceAndPrefersThoseThatItKnows) {
  const test::TempDir dir;
  const std::string known = dir.Write("known", "on disk");
  const std::string other = dir.Write("other", Gzipped("first"));
  FileReader files(FileTexts{{known, "given"}});
  EXPECT_EQ(files.Read(known, TextKind::kPasted)->text(), "given\n");
  EXPECT_EQ(files.Read(other, TextKind::kPasted)->text(), "first\n");
  dir.Write("other", "second");
  EXPECT_EQ(files.Read(other, TextKind::kPasted)->text(), "first\n");
  EXPECT_FALSE(files.Read(dir.Path("absent"), TextKind::kPasted).ok());
  EXPECT_EQ(files.texts(), (FileTexts{{known, "given"}, {other, "first"}}));
}

TEST(TextFileTest, RefusesWhatIsNotText) {
  constexpr size_t kLimit = 100'000;
  for (const auto& [bytes, message] : std::vector<std::pair<std::string, std::string>>{
           {"one\ntw\0o\n"s, "f:2: this is binary data"},
           {"a\0\n\0"s, "if it is UTF-16, save it as UTF-8"},
           {"\n" + std::string(TextFile::kMaxLineBytes + 1, 'x'), "f:2: the line is longer"},
           {"\377\376a\0\n\0b"s, "f:2: the UTF-16LE text is damaged"},
           {Gzipped("some text").substr(0, 15), "f: the gzip data is damaged"},
           {Gzipped(std::string(kLimit + 1, '\n')), "f: larger than the limit of 100000 bytes"},
       }) {
    EXPECT_THAT(TextFile::FromMemory("f", bytes, TextKind::kPasted, kLimit),
                FailsWith(absl::StatusCode::kInvalidArgument, message));
  }
}

TEST(TextFileTest, SaysWhyAPathCannotBeRead) {
  const test::TempDir dir;
  for (const auto& [path, message] : std::vector<std::pair<std::string, std::string>>{
           {dir.path(), "this is a folder"},
           {dir.Path("no\x1bne"), "no\\x1bne: cannot read it: No such file"},
           {"/dev/zero", "larger than the limit"},
       }) {
    EXPECT_THAT(TextFile::Read(path, TextKind::kPasted, 1000),
                FailsWith(absl::StatusCode::kInvalidArgument, message));
  }
}

TEST(OutputFileTest, ReplacesAFileOnlyOnCommit) {
  const test::TempDir dir;
  const std::string path = dir.Write("out", "old");
  {
    auto abandoned = OutputFile::Create(path);
    ASSERT_OK(abandoned);
    abandoned->Write("half");
    abandoned->Flush();
    EXPECT_EQ(test::ReadFile(path), "old");
  }
  EXPECT_EQ(test::ReadFile(path), "old");
  EXPECT_OK(WriteFile(path, "new"));
  EXPECT_EQ(test::ReadFile(path), "new");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(dir.path()), {}), 1);
}

TEST(OutputFileTest, KeepsLinksAndPermissions) {
  const test::TempDir dir;
  const std::string target = dir.Write("target", "old");
  std::filesystem::permissions(target, std::filesystem::perms::owner_all);
  std::filesystem::create_symlink(target, dir.Path("link"));
  EXPECT_OK(WriteFile(dir.Path("link"), "new"));
  EXPECT_EQ(test::ReadFile(target), "new");
  EXPECT_EQ(std::filesystem::status(target).permissions(), std::filesystem::perms::owner_all);
}

TEST(OutputFileTest, StreamsInPlace) {
  const test::TempDir dir;
  auto file = OutputFile::Create(dir.Write("out", "old"), OutputFile::Mode::kStream);
  ASSERT_OK(file);
  file->Write("so far");
  file->Flush();
  EXPECT_EQ(test::ReadFile(dir.Path("out")), "so far");
}

TEST(OutputFileTest, AddsToRedirectedStandardOutput) {
  testing::internal::CaptureStdout();
  const absl::Status first = WriteFile("/dev/stdout", "one ");
  const absl::Status second = WriteFile("-", "two");
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "one two");
  EXPECT_OK(first);
  EXPECT_OK(second);
}

TEST(OutputFileTest, ReportsFailures) {
  const test::TempDir dir;
  EXPECT_THAT(WriteFile("/dev/full", "x"),
              FailsWith(absl::StatusCode::kResourceExhausted, "/dev/full: cannot write it"));
  EXPECT_THAT(WriteFile(dir.path(), "x"),
              FailsWith(absl::StatusCode::kInvalidArgument, "Is a directory"));
  EXPECT_THAT(WriteFile(dir.Path("no/out"), "x"),
              FailsWith(absl::StatusCode::kInvalidArgument, "No such file"));
}

}  // namespace
}  // namespace weft
