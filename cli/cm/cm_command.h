// `weft cm listen` and `weft cm connect`: the CM on a real port.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cli/cm/cm_port.h"
#include "cli/cm/conversation.h"
#include "cli/exit_status.h"

namespace weft::cli {

struct CmFlags {
  CmPortFlags port;
  // One of the two names the service.
  std::optional<uint64_t> service;
  std::optional<uint16_t> ip_port;
  Agenda agenda;
  std::string disconnect;    // Who does: "local" or "peer". By default the active side.
  uint32_t connections = 1;  // For a listener to serve; 0 for no end.
  cm::Options options;
  RecordingFlags recording;
  bool json = false;
};

ExitStatus CmListenCommand(const CmFlags& flags);
ExitStatus CmConnectCommand(const CmFlags& flags);

}  // namespace weft::cli
