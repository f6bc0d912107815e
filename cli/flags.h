// What the commands' flags share. CLI11 is slow to compile, so only main.cc and the files named
// flags.cc include it, and they are compiled together.
#pragma once

#include <CLI/CLI.hpp>

#include "absl/strings/str_cat.h"
#include "cli/exit_status.h"
#include "mad/support/text.h"

namespace weft::cli {

struct CmPortFlags;
struct HardwareFlags;
struct RecordingFlags;

// CLI11 would read "-1" as 2^64 - 1 and "010" as 8.
template <typename Number>
void AddNumber(CLI::App& app, const std::string& name, Number& value, const std::string& help) {
  const auto read = [name, &value](const std::string& text) {
    const std::optional<uint64_t> number = ParseNumber(text);
    if (!number) throw CLI::ValidationError(name, "'" + text + "' is not a number of 64 bits");
    value = *number;  // NOLINT(bugprone-optional-value-conversion): not every Number is optional.
  };
  app.add_option_function<std::string>(name, read, help)->type_name("N");
}

template <typename Number>
void AddSeed(CLI::App& app, Number& seed) {
  AddNumber(app, "--seed", seed, "Chooses identifiers, and what chance= hits (default 1)");
}

// A subcommand that runs `command` on the flags that are returned.
template <typename Flags>
std::pair<CLI::App&, Flags&> AddCommand(CLI::App& parent, const std::string& name,
                                        const std::string& help, const std::string& example,
                                        ExitStatus (*command)(const Flags&), ExitStatus& status) {
  auto flags = std::make_shared<Flags>();
  CLI::App& app = *parent.add_subcommand(name, help);
  app.footer("Example:\n  " + example);
  app.callback([flags, command, &status] { status = command(*flags); });
  return {app, *flags};
}

// For a narrower or an optional `value`.
template <typename Number, typename Value>
CLI::Option* AddNumberBetween(CLI::App& app, const std::string& name, uint64_t least, uint64_t most,
                              Value& value, const std::string& help) {
  const auto read = [name, least, most, &value](const std::string& text) {
    const std::optional<uint64_t> number = ParseNumber(text);
    if (!number || *number < least || *number > most) {
      throw CLI::ValidationError(
          name, absl::StrCat("'", text, "' is not a number from ", least, " to ", most));
    }
    value = static_cast<Number>(*number);
  };
  return app.add_option_function<std::string>(name, read, help)->type_name("N");
}

void AddRecording(CLI::App& app, RecordingFlags& flags);
// For a command whose runs carry data. It follows AddRecording.
void AddTraceData(CLI::App& app, RecordingFlags& flags);
void AddHardware(CLI::App& app, HardwareFlags& flags);
void AddAllow(CLI::App& app, std::vector<std::string>& commands);
void AddJson(CLI::App& app, bool& json);
void AddCmPort(CLI::App& app, CmPortFlags& flags);
CLI::Option* AddPeer(CLI::App& app, const std::string& name, CmPortFlags& flags);

// Each of these adds one command to `weft`. When the command has run, `status` holds its result.
void AddRun(CLI::App& weft, ExitStatus& status);
void AddList(CLI::App& weft, ExitStatus& status);
void AddExplore(CLI::App& weft, ExitStatus& status);
void AddImport(CLI::App& weft, ExitStatus& status);
void AddTrace(CLI::App& weft, ExitStatus& status);
void AddSm(CLI::App& weft, ExitStatus& status);
void AddCm(CLI::App& weft, ExitStatus& status);
void AddCheck(CLI::App& weft, ExitStatus& status);
void AddExec(CLI::App& weft, ExitStatus& status);
void AddServe(CLI::App& weft, ExitStatus& status);
void AddGuest(CLI::App& weft, ExitStatus& status);
void AddConsole(CLI::App& weft, ExitStatus& status);

}  // namespace weft::cli
