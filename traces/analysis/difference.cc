#include "traces/analysis/difference.h"

#include <deque>

#include "absl/strings/str_cat.h"
#include "mad/match.h"
#include "traces/file/digest.h"
#include "traces/text/event_formatter.h"

namespace weft::traces {
namespace {

struct ComparedRun {
  explicit ComparedRun(const EventSource& from) : source(from), formatter(from.node_names) {}

  void Advance() {
    event = source.next();
    if (!event) return;
    formatter.OnEvent(*event);
    digest.OnEvent(*event);
  }
  std::string Line() const { return event ? formatter.Line(*event) : "its end"; }
  const mad::Mad* mad() const { return event ? mad::MadOf(*event) : nullptr; }

  const EventSource& source;
  EventFormatter formatter;
  Digest digest;
  std::optional<mad::Event> event;
};

void AppendDifferingFields(const mad::Mad& a, const mad::Mad& b, std::vector<std::string>& lines) {
  const mad::MadType type = mad::MadType::Of(a);
  if (!type.Includes(b)) return;
  for (const mad::FieldSpec& field : type.fields()) {
    const mad::FieldValue first = mad::FieldValue::Read(field, a);
    if (first.HoldsIn(b)) continue;
    lines.push_back(absl::StrCat("  ", field.name, ": ", first.text(), " in the first, ",
                                 mad::FieldValue::Read(field, b).text(), " in the second"));
  }
}

}  // namespace

std::vector<std::string> FirstDifference(const EventSource& first, const EventSource& second,
                                         size_t context) {
  ComparedRun a(first);
  ComparedRun b(second);
  std::deque<mad::Event> before;
  for (uint64_t number = 1;; ++number) {
    a.Advance();
    b.Advance();
    if (!a.event && !b.event) return {};
    if (a.digest.hex() == b.digest.hex()) {
      before.push_back(*a.event);
      if (before.size() > context) before.pop_front();
      continue;
    }
    std::vector<std::string> lines = {absl::StrCat("event ", number, " differs")};
    for (const mad::Event& event : before) lines.push_back("both:   " + a.formatter.Line(event));
    lines.push_back("first:  " + a.Line());
    lines.push_back("second: " + b.Line());
    if (a.mad() != nullptr && b.mad() != nullptr) AppendDifferingFields(*a.mad(), *b.mad(), lines);
    return lines;
  }
}

}  // namespace weft::traces
