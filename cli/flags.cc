#include "cli/flags.h"

#include "cli/hardware_session.h"
#include "cli/recording.h"

namespace weft::cli {

void AddRecording(CLI::App& app, RecordingFlags& flags) {
  app.add_option("--trace", flags.trace, "Record every event")->type_name("FILE");
  app.add_option("--pcap", flags.pcap, "Capture the packets, for Wireshark")->type_name("FILE");
  app.add_option("--html", flags.html, "Draw the run on one page")->type_name("FILE");
}

void AddTraceData(CLI::App& app, RecordingFlags& flags) {
  app.add_flag("--trace-data", flags.trace_data, "Keep data packets in the trace too")
      ->needs("--trace");
}

void AddHardware(CLI::App& app, HardwareFlags& flags) {
  app.add_option("--backend", flags.backend, "sim, or umad for a real port")->type_name("NAME");
  app.add_option("--ca", flags.ca, "The real adapter, as ibstat names it")->type_name("NAME");
  AddNumber(app, "--port", flags.port, "Its port (default: the first that is Active)");
}

void AddAllow(CLI::App& app, std::vector<std::string>& commands) {
  app.add_option("--allow", commands, "Let `program` lines run this command; may be repeated")
      ->type_name("COMMAND[=PATH]")
      ->allow_extra_args(false);
}

void AddJson(CLI::App& app, bool& json) {
  app.add_flag("--json", json, "Print the result as one JSON object");
}

}  // namespace weft::cli
