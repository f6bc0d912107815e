// `weft sm`: runs the Subnet Manager by itself, on a simulated fabric or a real port.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cli/exit_status.h"
#include "cli/hardware_session.h"
#include "cli/recording.h"

namespace weft::cli {

struct SmFlags {
  bool stops_by_itself() const { return once || dry_run; }

  HardwareFlags hardware;

  // For a simulated fabric only.
  std::string fabric;  // A file or a generator.
  std::string on;      // A node; by default the first cabled host port.
  std::optional<uint64_t> seed;
  std::string dump;

  std::string config;  // An opensm.conf, which the rest of this group overrides.
  std::string partitions;
  std::string root_guids;
  std::optional<std::string> lfts_file;
  std::optional<std::string> routing;
  std::optional<int> priority;
  std::optional<int> lmc;

  RecordingFlags recording;
  bool dry_run = false;
  bool once = false;
  bool json = false;
};

ExitStatus SmCommand(const SmFlags& flags);

}  // namespace weft::cli
