// Turns the flags of `weft sm`, and the files that they name, into an SM's configuration: at the
// start, and again on SIGHUP.
#pragma once

#include "absl/status/statusor.h"
#include "cli/log_printer.h"
#include "cli/sm/sm_command.h"
#include "mad/env.h"
#include "mad/support/file_reader.h"
#include "sm/config/configuration.h"
#include "sm/subnet_manager.h"

namespace weft::cli {

// The result is valid, and has no refusals: on a real port they are errors, and else warnings. On a
// real port OpenSM's default files are read too, from $WEFT_OPENSM_DIR or /etc/opensm.
absl::StatusOr<sm::Configuration> ReadSmConfiguration(const SmFlags& flags, FileReader& files);

// Sends `log` where `process` asks.
absl::Status OpenSmLog(const sm::ProcessOptions& process, LogPrinter& log);

// Reads the files again for `sm`, whose configuration is `running`, and logs the outcome in `env`.
// After a mistake both stay as they are.
void ReloadSm(const SmFlags& flags, mad::Env& env, sm::SubnetManager& sm,
              sm::Configuration& running);

}  // namespace weft::cli
