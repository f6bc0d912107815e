#include "cli/sm/sm_configuration.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mad/support/output_file.h"
#include "mad/support/status_macros.h"
#include "sm/config/named_files.h"
#include "sm/config/option_setters.h"
#include "sm/routing/added_engines.h"
#include "sm/smp/fault_log.h"

namespace weft::cli {
namespace {

std::string OpenSmFolder() {
  const char* folder = std::getenv("WEFT_OPENSM_DIR");
  return folder != nullptr && *folder != '\0' ? folder : sm::kOpenSmFolder;
}

// The file describes a running service. A dry run or a simulation must not write to its log, and a
// port that the flags choose replaces its own.
void DropWhatIsNotForThisRun(const SmFlags& flags, sm::ProcessOptions& from_file) {
  if (flags.dry_run || !flags.hardware.on_hardware()) {
    from_file.log_file.clear();
    from_file.appends_to_log = true;
  }
  if (!flags.hardware.ca.empty() || flags.hardware.port || !flags.on.empty()) {
    from_file.port_guid = Guid(0);
  }
}

absl::Status LayFlagsOver(const SmFlags& flags, sm::Configuration& configuration) {
  sm::OptionSetters setters(configuration);
  for (const auto& [flag, option, value] : flags.options) {
    WEFT_RETURN_IF_ERROR(setters.Set(option, value, {.place = flag}));
  }
  sm::Options& options = configuration.options;
  options.routing = flags.routing.value_or(options.routing);
  options.priority = flags.priority.value_or(options.priority);
  options.lmc = flags.lmc.value_or(options.lmc);
  options.reconfigure = flags.reconfigure;
  options.dry_run = flags.dry_run;
  if (flags.detach && configuration.process.log_file.empty()) {
    configuration.process.log_file = sm::kOpenSmLog;
  }
  return absl::OkStatus();
}

absl::Status TryReload(const SmFlags& flags, mad::Env& env, sm::SubnetManager& sm,
                       sm::Configuration& running) {
  FileReader files;
  WEFT_ASSIGN_OR_RETURN(sm::Configuration next, ReadSmConfiguration(flags, files));
  // This holds with --reconfigure too: that was leave for the start, perhaps months ago.
  WEFT_RETURN_IF_ERROR(sm::CheckNoFileIsLost(running, next));
  // In these two states the SM checks the subnet itself before it takes over.
  if (sm.state() != sm::State::kStandby && sm.state() != sm::State::kNotActive) {
    sm::KeepRunningAddresses(running.options, next);
  }
  next.options.lid_store = running.options.lid_store;
  WEFT_RETURN_IF_ERROR(sm.Reload(next.options));
  running = std::move(next);
  for (const std::string& warning : running.warnings) {
    env.Log(mad::Severity::kWarning, sm::kLogComponent, warning);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<sm::Configuration> ReadSmConfiguration(const SmFlags& flags, FileReader& files) {
  sm::Configuration configuration;
  configuration.options.added_engines = sm::routing::AddedEngines();
  if (flags.hardware.on_hardware()) configuration.default_folder = OpenSmFolder();
  WEFT_RETURN_IF_ERROR(sm::ReadOpenSmConf(flags.config, files, configuration));
  DropWhatIsNotForThisRun(flags, configuration.process);
  WEFT_RETURN_IF_ERROR(LayFlagsOver(flags, configuration));
  sm::SettleOptions(configuration);
  WEFT_RETURN_IF_ERROR(sm::ReadNamedFiles(files, configuration));
  WEFT_RETURN_IF_ERROR(configuration.options.Validate());
  if (flags.hardware.on_hardware() && !configuration.refusals.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(absl::StrJoin(configuration.refusals, "\n"),
                     "\nOn a real subnet that would be unsafe. Remove the setting, or keep the SM "
                     "that has it."));
  }
  for (std::string& refusal : std::exchange(configuration.refusals, {})) {
    configuration.warnings.push_back(std::move(refusal));
  }
  return configuration;
}

absl::Status OpenSmLog(const sm::ProcessOptions& process, LogPrinter& log) {
  log.set_verbose(process.is_verbose);
  if (process.log_file.empty()) return absl::OkStatus();
  WEFT_RETURN_IF_ERROR(log.AppendTo(process.log_file));
  std::error_code error;
  if (!process.appends_to_log && std::filesystem::is_regular_file(process.log_file, error)) {
    std::filesystem::resize_file(process.log_file, 0, error);
  }
  return error ? CannotWrite(process.log_file, error.value()) : absl::OkStatus();
}

void ReloadSm(const SmFlags& flags, mad::Env& env, sm::SubnetManager& sm,
              sm::Configuration& running) {
  const absl::Status status = TryReload(flags, env, sm, running);
  if (!status.ok()) {
    env.Log(mad::Severity::kError, sm::kLogComponent,
            absl::StrCat("SIGHUP: the configuration stays as it was: ", status.message()));
    return;
  }
  env.Log(mad::Severity::kInfo, sm::kLogComponent,
          absl::StrCat("SIGHUP: the files have been read again",
                       sm.state() == sm::State::kMaster ? "; sweeping" : ""));
}

}  // namespace weft::cli
