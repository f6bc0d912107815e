// A program that runs beside a test: a server, a daemon, a guest.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/files.h"

namespace weft::test {

// Long enough for a busy machine; a test that passes never waits it out.
inline constexpr std::chrono::seconds kPatience{120};

// Asks `condition` every few milliseconds. False if it did not come true within `limit`.
bool Eventually(const std::function<bool()>& condition, std::chrono::seconds limit = kPatience);

struct ProcessOptions {
  std::map<std::string, std::string> environment;  // Over the test's own.
  std::string directory;                           // Empty for the test's own.
};

// Killed, with the process group that it leads, by the destructor. If the test dies, the kernel
// kills the process itself.
class BackgroundProcess {
 public:
  // Looks argv[0] up in PATH. If it cannot start, it says why on err() and exits with 127.
  explicit BackgroundProcess(const std::vector<std::string>& argv,
                             const ProcessOptions& options = {});
  BackgroundProcess(const BackgroundProcess&) = delete;
  BackgroundProcess& operator=(const BackgroundProcess&) = delete;
  ~BackgroundProcess();

  pid_t pid() const { return pid_; }

  // To its standard input. Fails the test if that is closed.
  void Write(const std::string& text) const;
  void CloseInput();

  // All that it has printed so far; output() is out(), then err().
  std::string out() const { return ReadFile(files_.Path("out")); }
  std::string err() const { return ReadFile(files_.Path("err")); }
  std::string output() const { return out() + err(); }

  // Until output() holds `text`, `count` times over. A failure, which comes at once if the process
  // ends, shows the output.
  testing::AssertionResult WaitForOutput(const std::string& text, int count = 1,
                                         std::chrono::seconds limit = kPatience);

  // Does nothing once it has ended.
  void Signal(int signal);

  bool running();
  // The exit status, or 128 plus the signal; nothing if it still runs after `limit`.
  std::optional<int> Wait(std::chrono::seconds limit = kPatience);

 private:
  TempDir files_;
  pid_t pid_ = -1;
  int input_ = -1;
  std::optional<int> status_;
};

}  // namespace weft::test
