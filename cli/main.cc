// The `weft` program's flags. CLI11 is slow to compile, so no other file includes it.
#include <CLI/CLI.hpp>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "cli/check_command.h"
#include "cli/cm_command.h"
#include "cli/exec_command.h"
#include "cli/exit_status.h"
#include "cli/explore_command.h"
#include "cli/import_command.h"
#include "cli/list_command.h"
#include "cli/run_command.h"
#include "cli/serve_command.h"
#include "cli/sm_command.h"
#include "cli/trace_command.h"
#include "mad/support/output_file.h"
#include "mad/support/text.h"
#include "sm/options.h"

namespace weft::cli {
namespace {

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

void AddRecording(CLI::App& app, RecordingFlags& flags) {
  app.add_option("--trace", flags.trace, "Record every event")->type_name("FILE");
  app.add_option("--pcap", flags.pcap, "Capture every MAD, for Wireshark")->type_name("FILE");
  app.add_option("--html", flags.html, "Draw the run on one page")->type_name("FILE");
}

void AddHardware(CLI::App& app, HardwareFlags& flags) {
  app.add_option("--backend", flags.backend, "sim, or umad for a real port")->type_name("NAME");
  app.add_option("--ca", flags.ca, "The real adapter, as ibstat names it")->type_name("NAME");
  AddNumber(app, "--port", flags.port, "Its port (default: the first that is Active)");
}

void AddJson(CLI::App& app, bool& json) {
  app.add_flag("--json", json, "Print the result as one JSON object");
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

void AddCmPort(CLI::App& app, CmPortFlags& flags) {
  AddHardware(app, flags.hardware);
  AddNumberBetween<uint8_t>(app, "--class-version", 0, 7, flags.class_version,
                            "Of the CM (default 2); 3 lets two Wefts talk beside ib_cm");
  app.add_flag("--no-verbs", flags.no_verbs, "Make up QPNs, and open no verbs device");
}

CLI::Option* AddPeer(CLI::App& app, const std::string& name, CmPortFlags& flags) {
  CLI::Option* peer =
      app.add_option(name, flags.peer, "The peer's LID or GID, or on RoCE its IP address");
  AddNumberBetween<uint8_t>(app, "--gid-index", 0, UINT8_MAX, flags.gid_index,
                            "The GID to send from");
  app.add_option("--local-ip", flags.local_ip, "For rdma_cm: ours, if it is not our GID")
      ->type_name("IP");
  app.add_option("--peer-ip", flags.peer_ip, "For rdma_cm: the peer's, if it is not its GID")
      ->type_name("IP");
  return peer->type_name("ADDRESS");
}

void AddConversation(CLI::App& app, CmFlags& flags) {
  AddCmPort(app, flags.port);
  AddNumberBetween<uint64_t>(app, "--service", 0, UINT64_MAX, flags.service, "The service ID");
  AddNumberBetween<uint16_t>(app, "--ip-port", 0, UINT16_MAX, flags.ip_port,
                             "Or a port of rdma_cm's TCP space");
  app.add_option("--private", flags.agenda.private_data, "Private data for the REQ or REP");
  AddNumberBetween<uint32_t>(app, "--messages", 0, 1024, flags.agenda.messages,
                             "How many to send, and to receive (default 0)");
  AddNumberBetween<uint32_t>(app, "--size", 0, 1 << 20, flags.agenda.message_bytes,
                             "Of a message, in bytes (default 100)");
  app.add_option("--text", flags.agenda.text, "What each message starts with");
  app.add_option("--disconnect", flags.disconnect, "Who does (default: the side that connects)")
      ->check(CLI::IsMember({"local", "peer"}));
  AddRecording(app, flags.recording);
  AddJson(app, flags.json);
}

void AddCm(CLI::App& weft, ExitStatus& status) {
  CLI::App& app = *weft.add_subcommand("cm", "Run the Communication Manager on a real port");
  app.require_subcommand(1);
  app.footer("Example:\n  weft cm listen --backend umad --service 0x51");
  auto [listen, passive] =
      AddCommand(app, "listen", "Accept connections",
                 "weft cm listen --backend umad --service 0x51", CmListenCommand, status);
  AddConversation(listen, passive);
  AddNumberBetween<uint32_t>(listen, "--connections", 0, UINT32_MAX, passive.connections,
                             "How many to serve (default 1; 0 for no end)");

  auto [connect, active] = AddCommand(
      app, "connect", "Make one connection",
      "weft cm connect --backend umad --to 192.0.2.2 --ip-port 7471", CmConnectCommand, status);
  AddPeer(connect, "--to", active.port)->required();
  AddConversation(connect, active);
  AddNumberBetween<uint8_t>(connect, "--retries", 0, 15, active.options.retries,
                            "Of each message, on both sides (default 15)");
  AddNumberBetween<uint8_t>(connect, "--response-timeout", 0, cm::kMaxTimeout,
                            active.options.response_timeout, "As 4.096 us x 2^N (default 20)");
}

void AddRun(CLI::App& weft, ExitStatus& status) {
  auto [app, flags] = AddCommand(weft, "run", "Replay scenarios",
                                 "weft run lost-rtu --pcap lost-rtu.pcap", RunCommand, status);
  app.add_option("scenarios", flags.paths,
                 "Scenarios, folders of them, names in the library, or traces to repeat")
      ->required()
      ->type_name("FILE_OR_DIR");
  AddSeed(app, flags.seed);
  AddRecording(app, flags.recording);
  app.add_option("--junit", flags.junit, "Write the results as JUnit XML")->type_name("FILE");
  AddJson(app, flags.json);
  app.add_flag("-q,--quiet", flags.quiet, "Print no ladder");
  AddCmPort(app, flags.port);
  AddPeer(app, "--peer", flags.port);
  app.add_option("--on", flags.on, "The node that a real port plays")->type_name("NODE");
}

void AddSm(CLI::App& weft, ExitStatus& status) {
  auto [app, flags] =
      AddCommand(weft, "sm", "Run the Subnet Manager",
                 "weft sm --fabric fattree:radix=8 --once --dump tables", SmCommand, status);
  app.add_option("--fabric", flags.fabric, "An ibnetdiscover file, or a generator")
      ->type_name("FABRIC");
  app.add_option("--on", flags.on, "Where it runs (default: the first cabled host)")
      ->type_name("NODE");
  AddHardware(app, flags.hardware);
  app.add_option("--routing", flags.routing, "The routing engine")
      ->type_name("ENGINE")
      ->default_str(sm::Options().routing);
  AddNumberBetween<uint8_t>(app, "--priority", 0, 15, flags.priority,
                            "0 to 15; the highest is master");
  app.add_option("-F,--config", flags.config, "An opensm.conf; other flags override it")
      ->type_name("FILE");
  app.add_option("-P,--partitions", flags.partitions, "A partitions.conf")->type_name("FILE");
  app.add_option("--root-guids", flags.root_guids, "The root switches, a GUID a line")
      ->type_name("FILE");
  app.add_option("-U,--lfts-file,--lfts_file", flags.lfts_file, "The tables for --routing file")
      ->type_name("FILE");
  AddNumberBetween<uint8_t>(app, "--lmc", 0, 7, flags.lmc, "Give each host port 2^N LIDs");
  app.add_flag("--dry-run", flags.dry_run, "Discover and route, send no Set, and stop");
  app.add_flag("--once", flags.once, "Stop when the subnet is up");
  app.add_option("--dump", flags.dump, "Write fabric.topo and lfts.dump there")->type_name("DIR");
  AddSeed(app, flags.seed);
  AddRecording(app, flags.recording);
  AddJson(app, flags.json);
}

void AddExplore(CLI::App& weft, ExitStatus& status) {
  auto [app, flags] =
      AddCommand(weft, "explore", "Search for failing schedules, and shrink them",
                 "weft explore --seeds 1:1000 --jobs 4 --out findings", ExploreCommand, status);
  auto* file =
      app.add_option("scenario", flags.file, "Its actions are the workload")->type_name("FILE");
  auto* fabric = app.add_option("--fabric", flags.fabric, "Make up scenarios on this fabric alone")
                     ->type_name("FABRIC")
                     ->excludes(file);
  auto* seeds = app.add_option("--seeds", flags.seeds, "The seeds to try, both ends included")
                    ->type_name("A:B");
  AddNumberBetween<int>(app, "--exhaustive", 0, 16, flags.exhaustive,
                        "Try every choice of up to K faults and swaps")
      ->type_name("K")
      ->needs(file)
      ->excludes(seeds);
  app.add_option("--merge", flags.merge, "Search nothing; add up these output folders")
      ->type_name("DIR")
      ->excludes(file, fabric, seeds);
  AddNumberBetween<int>(app, "--jobs", 1, 256, flags.jobs, "Worker processes");
  app.add_option("--time", flags.time, "Stop searching after this long")->type_name("T");
  app.add_flag("--first", flags.first, "Stop searching at the first finding");
  app.add_option("--run-limit", flags.run_limit, "A run that takes more processor time is a hang")
      ->type_name("T")
      ->capture_default_str();
  app.add_option("--out", flags.out, "Write the findings and a summary there")->type_name("DIR");
  app.add_flag("--coverage", flags.coverage, "Print which states met which messages");
  app.add_flag("--print", flags.print, "Print the scenario of one seed, and run nothing")
      ->needs(seeds);
  AddJson(app, flags.json);
}

void AddTraceFile(CLI::App& app, TraceFlags& flags) {
  app.add_option("trace", flags.trace, "As --trace wrote it")->required()->type_name("TRACE");
}

void AddFilter(CLI::App& app, traces::FilterText& filter) {
  app.add_option("--node", filter.nodes, "At or to this node; may be repeated")
      ->type_name("NODE")
      ->allow_extra_args(false);
  app.add_option("--connection,--id", filter.connection,
                 "Of both ends of this ID, by name or comm ID")
      ->type_name("ID");
  app.add_option("--type", filter.types,
                 "A type of MAD, or state, event, fault, timer, log or statement; may be repeated")
      ->type_name("TYPE")
      ->allow_extra_args(false);
  app.add_option("--from", filter.from, "Not before this time")->type_name("T");
  app.add_option("--until", filter.until, "Not after this time")->type_name("T");
}

void AddTrace(CLI::App& weft, ExitStatus& status) {
  CLI::App& app = *weft.add_subcommand("trace", "Read traces");
  app.require_subcommand(1);
  app.footer("Example:\n  weft trace why run.trace");
  auto [show, shown] =
      AddCommand(app, "show", "List events", "weft trace show run.trace REP from=host2",
                 TraceShowCommand, status);
  AddTraceFile(show, shown);
  show.add_option("match", shown.filter.match, "MADs, as a scenario matches them")
      ->type_name("MATCH");
  AddFilter(show, shown.filter);
  show.add_flag("--all", shown.all, "Also each MAD's arrival");
  show.add_flag("--full", shown.full, "Every field that is not 0");

  auto [why, asked] =
      AddCommand(app, "why", "Give the chain of causes of an event, or of the failure",
                 "weft trace why run.trace client ESTABLISHED", TraceWhyCommand, status);
  AddTraceFile(why, asked);
  why.add_option("words", asked.words, "Of the last event whose line has them all")
      ->type_name("WORD");
  AddNumber(why, "--event", asked.event, "Of the event with this number");
  AddFilter(why, asked.filter);

  auto [diff, pair] = AddCommand(app, "diff", "Find the first event at which two traces differ",
                                 "weft trace diff run.trace other.trace", TraceDiffCommand, status);
  AddTraceFile(diff, pair);
  diff.add_option("other", pair.other, "The one to compare it with")
      ->required()
      ->type_name("TRACE");
  AddNumber(diff, "--context", pair.context, "How many events to show before it (default 3)");

  auto [pcap, captured] =
      AddCommand(app, "pcap", "Write the MADs as a capture, for Wireshark",
                 "weft trace pcap run.trace run.pcap", TracePcapCommand, status);
  auto [html, drawn] = AddCommand(app, "html", "Draw the run on one page",
                                  "weft trace html run.trace run.html", TraceHtmlCommand, status);
  for (const auto& [command, flags] : {std::pair(&pcap, &captured), std::pair(&html, &drawn)}) {
    AddTraceFile(*command, *flags);
    command->add_option("output,-o,--out", flags->other, "Default: beside the trace")
        ->type_name("FILE");
  }
  AddFilter(pcap, captured.filter);
}

void AddImport(CLI::App& weft, ExitStatus& status) {
  auto [app, flags] = AddCommand(weft, "import", "Turn a capture or an OpenSM log into a scenario",
                                 "weft import run.pcap > report.weft", ImportCommand, status);
  app.add_option("file", flags.file, "A pcap or pcapng file, or a log with MAD dumps")
      ->required()
      ->type_name("FILE");
  app.add_option("--side", flags.options.side,
                 "Whom our CM and SM play: active, passive, or a LID, GID or IP address")
      ->type_name("SIDE");
  app.add_option("--fabric", flags.options.fabric, "The real topology, in place of one switch")
      ->type_name("FABRIC");
}

void AddList(CLI::App& weft, ExitStatus& status) {
  auto [app, flags] = AddCommand(weft, "list", "Show the library of scenarios", "weft list stale",
                                 ListCommand, status);
  app.add_option("words", flags.words, "Only those whose name or title has them all")
      ->type_name("WORD");
  AddJson(app, flags.json);
}

void AddCheck(CLI::App& weft, ExitStatus& status) {
  auto [app, flags] =
      AddCommand(weft, "check", "Find unreachable pairs, loops and busy links in forwarding tables",
                 "weft check --fabric cluster.topo --tables lfts.dump", CheckCommand, status);
  app.add_option("fabric,--fabric", flags.fabric, "An ibnetdiscover file, or a generator")
      ->required()
      ->type_name("FABRIC");
  CLI::Option* tables =
      app.add_option("tables,--tables", flags.tables, "From dump_fts, ibroute or opensm-lfts.dump")
          ->type_name("FILE");
  app.add_option("--routing", flags.options.routing, "Else our SM routes, with this engine")
      ->type_name("ENGINE")
      ->capture_default_str()
      ->excludes(tables);
  AddNumberBetween<int>(app, "--lmc", 0, 7, flags.options.lmc, "And gives each host 2^N LIDs")
      ->excludes(tables);
  AddJson(app, flags.json);
}

void AddServedFabric(CLI::App& app, ServeFlags& flags) {
  app.add_option("--fabric", flags.fabric, "An ibnetdiscover file, or a generator")
      ->required()
      ->type_name("FABRIC");
  app.add_option("--on", flags.on, "Where programs run (default: the first cabled host)")
      ->type_name("NODE");
  CLI::Option* sm = app.add_flag("--sm", flags.sm, "Let our SM bring the subnet up, and stay");
  app.add_option("--sm-on", flags.sm_on, "Where that SM runs (default: the first cabled host)")
      ->type_name("NODE")
      ->needs(sm);
  app.add_option("--routing", flags.routing, "Its routing engine")->type_name("ENGINE")->needs(sm);
  app.add_flag("-v,--verbose", flags.verbose, "Show its whole log, not only warnings");
  AddSeed(app, flags.seed);
  AddRecording(app, flags.recording);
}

void AddExec(CLI::App& weft, ExitStatus& status) {
  auto [app, flags] =
      AddCommand(weft, "exec", "Run a stock libibumad program on a simulated fabric",
                 "weft exec --fabric fattree:radix=4 --sm -- iblinkinfo", ExecCommand, status);
  AddServedFabric(app, flags);
  app.add_option("command", flags.command, "The program and its arguments, after --")
      ->required()
      ->type_name("COMMAND");
}

void AddServe(CLI::App& weft, ExitStatus& status) {
  auto [app, flags] =
      AddCommand(weft, "serve", "Keep a simulated fabric running for stock programs",
                 "weft serve --fabric fattree:radix=4", ServeCommand, status);
  AddServedFabric(app, flags);
}

void AddConsole(CLI::App& weft, ExitStatus& status) {
  auto [app, flags] = AddCommand(weft, "console", "Give a scenario line to a running exec or serve",
                                 "weft console link down switch0:2", ConsoleCommand, status);
  app.add_option("line", flags.words, "The line, whole or word by word")
      ->required()
      ->type_name("WORD");
}

// For a word that CLI11 did not expect, the nearest command or flag that it did.
std::string UsageHint(const CLI::App& weft) {
  const CLI::App* app = &weft;
  while (!app->get_subcommands().empty()) app = app->get_subcommands().front();
  const std::vector<std::string> unexpected = weft.remaining(/*recurse=*/true);
  if (unexpected.empty()) return "";
  std::vector<std::string> known;
  for (const CLI::App* command : app->get_subcommands(nullptr))
    known.push_back(command->get_name());
  for (const CLI::Option* option : app->get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  return "'" + Printable(unexpected.front()) + "' is not expected here" +
         DidYouMean(unexpected.front(), known);
}

ExitStatus Main(int argc, char** argv) {
  HoldStandardDescriptors();
  ExitStatus status = ExitStatus::kPassed;
  CLI::App weft("A deterministic InfiniBand fabric, with a real CM and SM", "weft");
  weft.set_version_flag("--version", "weft " WEFT_VERSION);
  weft.require_subcommand(1);
  weft.footer("Example:\n  weft run library");
  AddRun(weft, status);
  AddList(weft, status);
  AddExplore(weft, status);
  AddImport(weft, status);
  AddTrace(weft, status);
  AddSm(weft, status);
  AddCm(weft, status);
  AddCheck(weft, status);
  AddExec(weft, status);
  AddServe(weft, status);
  AddConsole(weft, status);
  try {
    weft.parse(argc, argv);
  } catch (const CLI::Success& request) {
    weft.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::string hint = UsageHint(weft);
    std::cerr << "weft: " << (hint.empty() ? Printable(error.what()) : hint) << "\nSee --help.\n";
    return ExitStatus::kBadInput;
  }
  if (std::cout.flush()) return status;
  std::cerr << "weft: standard output could not be written\n";
  return ExitStatus::kLacking;
}

}  // namespace
}  // namespace weft::cli

// NOLINTNEXTLINE(bugprone-exception-escape): what else CLI11 throws is a mistake in this file.
int main(int argc, char** argv) { return static_cast<int>(weft::cli::Main(argc, argv)); }
