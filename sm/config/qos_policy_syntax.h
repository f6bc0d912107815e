// The outline of a QoS policy file: which sections and blocks it has, and the entries in each.
// qos_policy_conf.h gives the entries their meaning.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "mad/support/text_file.h"

namespace weft::sm {

// "KEY: VALUE", with neither a comment nor blanks around its parts. A line that ends in a comma
// goes on in the next.
struct QosEntry {
  int line = 0;
  std::string key;  // In lower case.
  std::string value;
};

struct QosBlock {
  int line = 0;
  std::vector<QosEntry> entries;
};

// Each list is in the order of the file.
struct QosOutline {
  std::vector<QosBlock> port_groups;
  std::vector<QosBlock> levels;
  std::vector<QosBlock> match_rules;
  std::vector<QosEntry> ulps;
  std::vector<QosEntry> setup;  // Of all the blocks within `qos-setup`.
};

// INVALID_ARGUMENT, as "FILE:LINE: CAUSE", for a line that has no place where it stands.
absl::StatusOr<QosOutline> ReadQosOutline(const TextFile& file);

// The items between the commas of `value`, without blanks around them and without their quotes.
std::vector<std::string> SplitQosList(absl::string_view value);

}  // namespace weft::sm
