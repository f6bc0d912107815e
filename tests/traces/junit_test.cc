#include "traces/text/junit.h"

#include <gtest/gtest.h>

#include "tests/support/process.h"

namespace weft::traces {
namespace {

// What an XML parser that we did not write makes of the document.
std::string ParsedByPython(const std::string& xml) {
  const test::Finished python = test::RunProgram({"python3", "-c", R"(
import sys, xml.etree.ElementTree as tree
suite = tree.parse(sys.stdin.buffer).find("testsuite")
print(suite.get("tests"), suite.get("failures"))
for case in suite:
    print(case.get("file"), case.get("name"), case.get("time"), sep="|")
    for failure in case:
        print(failure.get("message"), failure.text, sep="|")
)"},
                                                 xml);
  EXPECT_EQ(python.status, 0) << python.err;
  return python.out;
}

TEST(JUnit, TextStaysText) {
  EXPECT_EQ(ParsedByPython(JUnitXml({{"a.weft", "", true, "", 1.5},
                                     {"b&.weft", "\"><x/>\x1b\xff", false, "one ]]>\ntwo", 0}})),
            "2 1\n"
            "a.weft|a.weft|1.500000\n"
            "b&.weft|\"><x/>\\x1b\\xff|0.000000\n"
            "one ]]>|one ]]>\ntwo\n");
}

TEST(JUnit, EveryByteLeavesItWellFormed) {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  bytes += "\xef\xbf\xbf\xed\xa0\x80";  // U+FFFF and a surrogate, which XML forbids.
  EXPECT_EQ(ParsedByPython(JUnitXml({{bytes, bytes, false, bytes, 0}})).substr(0, 4), "1 1\n");
}

}  // namespace
}  // namespace weft::traces
