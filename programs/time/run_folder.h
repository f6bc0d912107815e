// The fresh folder of one run with programs, and what else the run changes in our own process.
#pragma once

#include <sched.h>
#include <sys/types.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "programs/kernel/private_socket.h"

namespace weft::programs {

// While it lives, our process ignores SIGPIPE and stays on one core, where the programs that it
// starts stay too: handing over between cores takes three times as long. The folder goes with it,
// also if our process is killed.
class RunFolder {
 public:
  static absl::StatusOr<std::unique_ptr<RunFolder>> Create();
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  PrivateSocket& socket() { return *socket_; }
  // It has no links in it.
  const std::string& path() const { return path_; }

  // Makes the working folder of a node's programs, if this is the first call for it.
  absl::StatusOr<std::string> FolderOf(const std::string& node_name);
  // Copies the nodes' folders into `destination`, and replaces no file.
  absl::Status CopyTo(const std::string& destination) const;

 private:
  explicit RunFolder(std::unique_ptr<PrivateSocket> socket);

  std::unique_ptr<PrivateSocket> socket_;
  std::string path_;
  cpu_set_t cores_before_{};
  void (*const on_broken_pipe_)(int);
  umad::Descriptor sign_of_life_;
  pid_t remover_ = 0;
};

}  // namespace weft::programs
