#include "traces/text/junit.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "mad/support/text.h"

namespace weft::traces {
namespace {

// XML has no way to write most control characters, not even as entities.
std::string XmlText(absl::string_view text) {
  return absl::StrReplaceAll(
      Printable(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&apos;"}});
}

std::string XmlFailure(absl::string_view failure) {
  std::vector<std::string> lines = absl::StrSplit(failure, '\n');
  for (std::string& line : lines) line = XmlText(line);
  return absl::StrFormat("      <failure message=\"%s\">%s</failure>\n",
                         lines.empty() ? "" : lines.front(), absl::StrJoin(lines, "\n"));
}

// Its time is the simulated one, so that the same run gives the same file.
std::string XmlCase(const JUnitCase& test) {
  const std::string file = XmlText(test.file);
  const std::string start = absl::StrFormat(
      R"(    <testcase classname="%s" name="%s" file="%s" time="%.6f")", file,
      test.title.empty() ? file : XmlText(test.title), file, test.simulated_seconds);
  return start + (test.passed ? "/>\n" : ">\n" + XmlFailure(test.failure) + "    </testcase>\n");
}

}  // namespace

std::string JUnitXml(absl::Span<const JUnitCase> cases) {
  const std::string counts = absl::StrFormat(
      R"(tests="%d" failures="%d" errors="0")", cases.size(),
      std::count_if(cases.begin(), cases.end(), [](const JUnitCase& c) { return !c.passed; }));
  std::string xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
  absl::StrAppendFormat(&xml, "<testsuites %s>\n  <testsuite name=\"weft\" %s>\n", counts, counts);
  for (const JUnitCase& test : cases) xml += XmlCase(test);
  return xml + "  </testsuite>\n</testsuites>\n";
}

}  // namespace weft::traces
