#include "cli/serve/serve_command.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/serve/session.h"
#include "cli/serve/signals.h"
#include "mad/support/status_macros.h"
#include "programs/preload/connection.h"

namespace weft::cli {
namespace {

// Gives the lines of standard input to the console, each when the one before it is done. The end
// of the input ends only this, so that a server can run in the background.
class Terminal {
 public:
  explicit Terminal(Session& session) : session_(session) { Next(); }

 private:
  void Next() {
    const size_t end = unread_.find('\n');
    if (end == std::string::npos) {
      if (!ended_) waiting_ = session_.pacer().Watch(STDIN_FILENO, POLLIN, [this] { Read(); });
      return;
    }
    std::string line = unread_.substr(0, end);
    unread_.erase(0, end + 1);
    ++line_number_;
    const absl::string_view bare = absl::StripAsciiWhitespace(line);
    if (bare == "quit") return session_.Stop();
    const bool is_blank = bare.empty() || bare[0] == '#';
    waiting_ = session_.console().Submit(
        std::move(line), [this, is_blank](const absl::Status& end_status) {
          if (!end_status.ok()) {
            std::cerr << absl::StrCat("console:", line_number_, ": ", end_status.message(), "\n");
          } else if (!is_blank) {
            std::cout << "ok\n" << std::flush;
          }
          Next();
        });
  }

  void Read() {
    std::array<char, 4096> buffer;
    const ssize_t count = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count < 0 && errno == EAGAIN) return;
    waiting_.Release();
    // Enough of an endless line is kept for the console to refuse it.
    if (unread_.size() > Console::kMaxLineSize) unread_.resize(Console::kMaxLineSize + 1);
    ended_ = count <= 0;
    ended_ ? unread_.append("\n") : unread_.append(buffer.data(), count);
    Next();
  }

  Session& session_;
  std::string unread_;
  int line_number_ = 0;
  bool ended_ = false;
  Handle waiting_;  // For input, or for the console.
};

absl::StatusOr<ExitStatus> ServeUntilQuit(Session& session, const Environment& environment) {
  WEFT_ASSIGN_OR_RETURN(const Handle signals,
                        WatchSignals(session.pacer(), {SIGHUP, SIGINT, SIGTERM},
                                     [&](const signalfd_siginfo&) { session.Stop(); }));
  // Neither a reader that has gone nor a terminal that is another job's may stop the fabric.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGTTIN, SIG_IGN);
  RaiseDescriptorLimit();
  std::cout << "# The fabric is running. To reach it from a shell:\n";
  for (const auto& [name, value] : environment) {
    std::cout << "export " << name << "='" << absl::StrReplaceAll(value, {{"'", "'\\''"}}) << "'\n";
  }
  std::cout << "# " << dropin::kNodeVariable
            << "=NODE places a program. Type scenario lines here, or quit.\n"
            << std::flush;
  Terminal terminal(session);
  session.Serve();
  return ExitStatus::kPassed;
}

}  // namespace

ExitStatus ServeCommand(const ServeFlags& flags) { return ServeFabric(flags, ServeUntilQuit); }

ExitStatus ConsoleCommand(const ConsoleFlags& flags) {
  const dropin::Answer answer = dropin::Connection().Call(
      {.operation = dropin::Operation::kConsole}, absl::StrJoin(flags.words, " "));
  if (answer.result != 0) {
    std::cerr << (answer.bytes.empty() ? "the fabric has stopped" : answer.bytes) << '\n';
  }
  return answer.result < 0 ? ExitStatus::kLacking : static_cast<ExitStatus>(answer.result);
}

}  // namespace weft::cli
