// Gathers what is true of many ports into few lines: one for each finding, with its ports.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sm/subnet.h"

namespace weft::sm {

class PortFindings {
 public:
  void Add(const std::string& finding, PortRef ref);

  bool empty() const { return findings_.empty(); }

  // Lines of the form "FINDING: PORT; PORT and 5 more", in the order in which the findings were
  // first added. Each names at most `most_names` ports, which must be in `subnet`.
  std::vector<std::string> Lines(const Subnet& subnet, size_t most_names = SIZE_MAX) const;

 private:
  std::vector<std::pair<std::string, std::vector<PortRef>>> findings_;
  absl::flat_hash_map<std::string, size_t> positions_;
};

}  // namespace weft::sm
