// `weft trace`: reads traces. One that is cut short is read up to the cut, with a warning.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/exit_status.h"
#include "traces/analysis/event_filter.h"

namespace weft::cli {

struct TraceFlags {
  std::string trace;
  std::string other;  // The second trace of diff, or the output of pcap and html.
  traces::FilterText filter;
  bool all = false;
  bool full = false;
  std::vector<std::string> words;  // For why: those of the event's line.
  std::optional<uint64_t> event;
  uint64_t context = 3;
};

ExitStatus TraceShowCommand(const TraceFlags& flags);
ExitStatus TraceWhyCommand(const TraceFlags& flags);
ExitStatus TraceDiffCommand(const TraceFlags& flags);
ExitStatus TracePcapCommand(const TraceFlags& flags);
ExitStatus TraceHtmlCommand(const TraceFlags& flags);

}  // namespace weft::cli
