#include "traces/text/junit.h"

#include <gtest/gtest.h>

#include "tests/support/process.h"

namespace weft::traces {
namespace {

using Result = JUnitCase::Result;

// What an XML parser that we did not write makes of the document.
std::string ParsedByPython(const std::string& xml) {
  const test::Finished python = test::RunProgram({"python3", "-c", R"(
import sys, xml.etree.ElementTree as tree
suite = tree.parse(sys.stdin.buffer).find("testsuite")
print(suite.get("tests"), suite.get("failures"), suite.get("errors"))
for case in suite:
    print(case.get("file"), case.get("name"), case.get("time"), sep="|")
    for failure in case:
        print(failure.tag, failure.get("message"), failure.text, sep="|")
)"},
                                                 xml);
  EXPECT_EQ(python.status, 0) << python.err;
  return python.out;
}

TEST(JUnit, TextStaysText) {
  EXPECT_EQ(
      ParsedByPython(JUnitXml({{"a.weft", "", Result::kPassed, "", 1.5},
                               {"b&.weft", "\"><x/>\x1b\xff", Result::kFailed, "one ]]>\ntwo", 0},
                               {"c", "", Result::kError, "no disk", 0}})),
      "3 1 1\n"
      "a.weft|a.weft|1.500000\n"
      "b&.weft|\"><x/>\\x1b\\xff|0.000000\n"
      "failure|one ]]>|one ]]>\ntwo\n"
      "c|c|0.000000\n"
      "error|no disk|no disk\n");
}

TEST(JUnit, EveryByteLeavesItWellFormed) {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  bytes += "\xef\xbf\xbf\xed\xa0\x80";  // U+FFFF and a surrogate, which XML forbids.
  EXPECT_EQ(ParsedByPython(JUnitXml({{bytes, bytes, Result::kFailed, bytes, 0}})).substr(0, 6),
            "1 1 0\n");
}

TEST(JUnit, IsToldFromOtherXmlByItsFirstElement) {
  EXPECT_TRUE(StartsLikeJUnit(JUnitXml({})));
  EXPECT_TRUE(StartsLikeJUnit("<!-- nightly -->\n<testsuite name='x'/>"));
  EXPECT_FALSE(StartsLikeJUnit("<?xml version='1.0'?>\n<phpunit><testsuites/></phpunit>"));
  EXPECT_FALSE(StartsLikeJUnit("# <testsuite>\nfabric pair\n"));
}

}  // namespace
}  // namespace weft::traces
