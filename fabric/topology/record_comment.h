// What follows the names on a line of ibnetdiscover's records. To ibsim it is mostly a comment.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "mad/ids.h"
#include "mad/wire/link_rate.h"

namespace weft::fabric {

struct RecordComment {
  std::optional<absl::string_view> description;  // If it is quoted. Points into the line.
  // Before the description stands the LID of an adapter's port; after it, that of the node
  // described.
  Lid lid_before;
  Lid lid_after;
  uint8_t lmc = 0;
  std::optional<mad::LinkRate> rate;
};

// A person's comments may be prose: there, a description must come before any other word, and a
// rate before any or last.
enum class Author : uint8_t { kTool, kPerson };

// Reads `# lid 4 lmc 1 "switch" lid 6 4xSDR` and ibsim's `w=4 s=2`, and passes over other words.
// The errors have no file or line.
absl::StatusOr<RecordComment> ParseRecordComment(absl::string_view text, Author author);

// Whether `line` tells something in the tools' words, and holds no others.
bool IsRestOfComment(absl::string_view line);

}  // namespace weft::fabric
