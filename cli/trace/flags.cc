#include "cli/flags.h"

#include "cli/trace/trace_command.h"

namespace weft::cli {
namespace {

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

}  // namespace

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

}  // namespace weft::cli
