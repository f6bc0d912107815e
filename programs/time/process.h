// A child process that runs only while it holds the baton.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "mad/umad/descriptor.h"
#include "programs/preload/time/baton.h"

namespace weft::programs {

struct Launch {
  std::string path;
  std::vector<std::string> arguments;    // The command first.
  std::vector<std::string> environment;  // All of it, as NAME=VALUE.
  std::string directory;
};

// It is killed when this goes, and when our own process does.
class Process {
 public:
  // `prepare` fills in the Baton. The process has the baton at first, so AwaitBaton must follow.
  static absl::StatusOr<std::unique_ptr<Process>> Start(
      const Launch& launch, absl::FunctionRef<void(lockstep::Baton&)> prepare);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  lockstep::Baton& baton() { return *baton_; }
  // Readable when a descriptor that one of its threads waits for has changed.
  int waits() const { return waits_.get(); }
  // Its standard output and error, in one pipe. A read never waits.
  int output() const { return output_.get(); }

  // These two fail if the process has gone without a word. The message then completes a sentence
  // that starts with its name.
  absl::Status AwaitBaton();
  absl::Status Run(lockstep::Order order);

  // A debugger would take the probes for its own traps.
  void StopProbing() { is_probed_ = false; }

 private:
  Process() = default;

  pid_t pid_ = -1;
  lockstep::Baton* baton_ = nullptr;
  umad::Descriptor waits_;
  umad::Descriptor output_;
  bool is_probed_ = true;
};

}  // namespace weft::programs
