#include "scenarios/import/report.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mad/support/text.h"

namespace weft::scenarios {

bool Party::Has(Lid other) const {
  return other == lid || absl::c_linear_search(other_lids, other);
}

bool Party::Has(const Gid& other) const {
  return other == gid || absl::c_linear_search(other_gids, other);
}

void Report::AddNote(absl::string_view kind, absl::string_view what, const std::string& place) {
  ++notes.try_emplace(absl::StrCat(kind, what), Note{place}).first->second.count;
}

Duration Report::Gap(Duration recorded, const std::string& place) {
  constexpr Duration kLongest = std::chrono::hours(1);
  if (recorded > kLongest)
    AddNote("not kept: ", "a gap of more than an hour, which becomes an hour", place);
  return std::clamp(recorded, Duration(), kLongest);
}

std::vector<std::string> Report::Remarks() const {
  std::vector<std::string> lines = remarks;
  for (const auto& [text, note] : notes) {
    const std::string more = note.count == 1 ? "" : absl::StrCat(" and ", note.count - 1, " more");
    lines.push_back(absl::StrCat(text, " (", note.first_place, more, ")"));
  }
  for (const auto& [what, count] : unused)
    lines.push_back(absl::StrCat("not used: ", count, " ", what));
  for (std::string& line : lines) line = Printable(line);
  return lines;
}

}  // namespace weft::scenarios
