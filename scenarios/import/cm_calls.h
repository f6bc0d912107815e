// The application's call that makes our CM send a recorded message, with the recorded values.
#pragma once

#include <cstdint>
#include <string>

#include "scenarios/import/script.h"

namespace weft::scenarios {

struct CallContext {
  std::string id;                    // As the scenario names it.
  const ReportedMad* req = nullptr;  // The peer's REQ, if the ID is passive.
  uint8_t packet_life_time = 0;
};

// The whole statement. Each value of `ours` that no call can give is noted in the script's report.
// REQUIRES: an application can ask for `ours`, so it is no DREP.
std::string CallFor(const ReportedMad& ours, const CallContext& context, Script& script);

// Notes the values of a message that our CM sends by itself, and will not repeat as they are.
void NoteValuesOfReply(const ReportedMad& ours, Script& script);

}  // namespace weft::scenarios
