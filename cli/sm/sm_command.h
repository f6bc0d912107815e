// `weft sm`: runs the Subnet Manager by itself, on a simulated fabric or a real port.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/exit_status.h"
#include "cli/hardware_session.h"
#include "cli/recording.h"

namespace weft::cli {

// A flag that sets one of opensm.conf's options.
struct OptionFlag {
  std::string flag;  // For messages.
  std::string option;
  std::string value;
};

struct SmFlags {
  bool stops_by_itself() const { return once || dry_run; }

  HardwareFlags hardware;

  // For a simulated fabric only.
  std::string fabric;  // A file or a generator.
  std::string on;      // A node; by default the first cabled host port.
  std::optional<uint64_t> seed;
  std::string dump;

  // For a real port only.
  bool detach = false;
  std::string pid_file;

  std::string config;  // An opensm.conf, which the rest of this group overrides.
  std::vector<OptionFlag> options;
  std::optional<std::string> routing;  // Unlike routing_engine, it refuses an unknown engine.
  std::optional<int> priority;
  std::optional<int> lmc;
  bool reconfigure = false;

  RecordingFlags recording;
  bool dry_run = false;
  bool once = false;
  bool json = false;
};

ExitStatus SmCommand(const SmFlags& flags);

}  // namespace weft::cli
