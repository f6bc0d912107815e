// What a guest's kernel has written to its console.
#pragma once

#include <deque>
#include <string>

#include "absl/strings/string_view.h"

namespace weft::cli {

class KernelLog {
 public:
  void Append(absl::string_view bytes);

  // Whether it tells of an oops, a panic, a hung task, a lockup or a sanitizer's finding.
  bool has_failure() const { return has_failure_; }
  // The same, or a WARN that the kernel has survived.
  bool has_trouble() const { return has_trouble_; }
  // The first trouble with the lines around it, or else the last lines. It is safe to print.
  std::string Excerpt() const;

 private:
  void TakeLine();

  std::string line_;
  std::deque<std::string> lines_;
  bool has_failure_ = false;
  bool has_trouble_ = false;
};

}  // namespace weft::cli
