// Moves the process into the background, as `opensm -B` does, but only once it has started well.
#pragma once

#include "absl/status/statusor.h"
#include "mad/umad/descriptor.h"

namespace weft::cli {

class Background {
 public:
  // Returns only in a new process, which leads a session of its own. The calling process waits, and
  // exits with 0 after Detach, or with the new one's status if that ends first. So an error of the
  // start still reaches the terminal and the caller. There must be no other thread.
  static absl::StatusOr<Background> Enter();

  // Lets the calling process go, and points the standard streams at /dev/null.
  void Detach();

 private:
  explicit Background(umad::Descriptor started) : started_(std::move(started)) {}

  umad::Descriptor started_;  // A socket, which the calling process reads.
};

}  // namespace weft::cli
