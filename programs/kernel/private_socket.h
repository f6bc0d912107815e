// A listening socket that only its owner can reach, in a new folder that goes when it does.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "mad/umad/descriptor.h"

namespace weft::programs {

class PrivateSocket {
 public:
  // Under $TMPDIR, or /tmp if that leaves no room for a socket's name.
  static absl::StatusOr<std::unique_ptr<PrivateSocket>> Create();
  ~PrivateSocket();

  int get() const { return socket_.get(); }
  const std::string& folder() const { return folder_; }
  std::string path() const { return folder_ + "/socket"; }

  // Never waits. PERMISSION_DENIED for another user's process, which it has turned away.
  absl::StatusOr<umad::Descriptor> Accept();

 private:
  explicit PrivateSocket(std::string folder) : folder_(std::move(folder)) {}

  const std::string folder_;
  umad::Descriptor socket_;
};

}  // namespace weft::programs
