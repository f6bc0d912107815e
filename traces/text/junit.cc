#include "traces/text/junit.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "mad/support/text.h"

namespace weft::traces {
namespace {

// XML has no way to write most control characters, not even as entities.
std::string XmlText(absl::string_view text) {
  return absl::StrReplaceAll(
      Printable(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&apos;"}});
}

std::string XmlMessage(const char* element, absl::string_view message) {
  std::vector<std::string> lines = absl::StrSplit(message, '\n');
  for (std::string& line : lines) line = XmlText(line);
  return absl::StrFormat("      <%s message=\"%s\">%s</%s>\n", element,
                         lines.empty() ? "" : lines.front(), absl::StrJoin(lines, "\n"), element);
}

std::string XmlCase(const JUnitCase& test) {
  const std::string file = XmlText(test.file);
  const std::string start =
      absl::StrFormat(R"(    <testcase classname="%s" name="%s" file="%s" time="%.6f")", file,
                      test.title.empty() ? file : XmlText(test.title), file, test.real_seconds);
  if (test.result == JUnitCase::Result::kPassed) return start + "/>\n";
  const char* element = test.result == JUnitCase::Result::kFailed ? "failure" : "error";
  return start + ">\n" + XmlMessage(element, test.message) + "    </testcase>\n";
}

}  // namespace

std::string JUnitXml(absl::Span<const JUnitCase> cases) {
  double seconds = 0;
  for (const JUnitCase& test : cases) seconds += test.real_seconds;
  const std::string counts = absl::StrFormat(
      R"(tests="%d" failures="%d" errors="%d" time="%.6f")", cases.size(),
      std::ranges::count(cases, JUnitCase::Result::kFailed, &JUnitCase::result),
      std::ranges::count(cases, JUnitCase::Result::kError, &JUnitCase::result), seconds);
  std::string xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
  absl::StrAppendFormat(&xml, "<testsuites %s>\n  <testsuite name=\"weft\" %s>\n", counts, counts);
  for (const JUnitCase& test : cases) xml += XmlCase(test);
  return xml + "  </testsuite>\n</testsuites>\n";
}

bool StartsLikeJUnit(absl::string_view start) {
  start = absl::StripLeadingAsciiWhitespace(absl::StripPrefix(start, "\xef\xbb\xbf"));
  // The first element decides. Declarations and comments may stand before it.
  while (absl::StartsWith(start, "<?") || absl::StartsWith(start, "<!")) {
    start.remove_prefix(std::min(start.find('<', 1), start.size()));
  }
  return absl::StartsWith(start, "<testsuite");
}

}  // namespace weft::traces
