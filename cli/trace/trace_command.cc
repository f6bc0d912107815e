#include "cli/trace/trace_command.h"

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/recording.h"
#include "mad/support/output_file.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "traces/analysis/cause_graph.h"
#include "traces/analysis/difference.h"
#include "traces/file/trace_reader.h"

namespace weft::cli {
namespace {

using traces::TraceReader;

std::optional<mad::Event> NextOrWarn(TraceReader& reader) {
  absl::StatusOr<std::optional<mad::Event>> event = reader.Next();
  if (event.ok()) return *std::move(event);
  std::cerr << "warning: " << event.status().message() << '\n';
  return std::nullopt;
}

// A trace, with a formatter that has already seen its names.
struct FilteredTrace {
  static absl::StatusOr<FilteredTrace> Open(const TraceFlags& flags) {
    WEFT_ASSIGN_OR_RETURN(auto reader, TraceReader::Open(flags.trace));
    const std::vector<std::string>& names = reader->header().node_names;
    WEFT_ASSIGN_OR_RETURN(traces::EventFilter filter,
                          traces::EventFilter::Parse(flags.filter, names));
    traces::EventFormatter formatter(names);
    // An ID is named after its first event, and joined to its peer later still.
    if (TraceReader::IsTrace(flags.trace)) {
      WEFT_ASSIGN_OR_RETURN(const auto preview, TraceReader::Open(flags.trace));
      for (auto event = preview->Next(); event.ok() && *event; event = preview->Next()) {
        filter.OnEvent(**event);
        if (std::holds_alternative<mad::Named>((*event)->body)) formatter.OnEvent(**event);
      }
    } else if (!flags.filter.connection.empty()) {
      return absl::InvalidArgumentError("--connection reads the trace twice, so it needs a file");
    }
    WEFT_RETURN_IF_ERROR(filter.CheckConnection());
    return FilteredTrace{std::move(reader), std::move(filter), std::move(formatter)};
  }

  void ForEach(absl::FunctionRef<void(const mad::Event&, bool passes)> visit) {
    while (const std::optional<mad::Event> event = NextOrWarn(*reader)) {
      formatter.OnEvent(*event);
      visit(*event, filter.Passes(*event));
    }
  }

  std::unique_ptr<TraceReader> reader;
  traces::EventFilter filter;
  traces::EventFormatter formatter;
};

// An arrival says little that its sending has not.
bool IsImplied(const mad::Event& event) {
  const auto* received = std::get_if<mad::MadReceived>(&event.body);
  return std::holds_alternative<mad::Named>(event.body) ||
         (received != nullptr && received->sent != mad::EventId());
}

absl::StatusOr<ExitStatus> ShowTrace(const TraceFlags& flags) {
  WEFT_ASSIGN_OR_RETURN(FilteredTrace trace, FilteredTrace::Open(flags));
  const mad::Detail detail = flags.full ? mad::Detail::kFull : mad::Detail::kBrief;
  trace.ForEach([&](const mad::Event& event, bool passes) {
    if (!passes || (!flags.all && IsImplied(event))) return;
    std::cout << absl::StrFormat("%7d %s\n", event.id.value(), trace.formatter.Line(event, detail));
  });
  return ExitStatus::kPassed;
}

absl::StatusOr<ExitStatus> ExplainInTrace(const TraceFlags& flags) {
  WEFT_ASSIGN_OR_RETURN(FilteredTrace trace, FilteredTrace::Open(flags));
  traces::CauseGraph graph(trace.reader->header().node_names);
  const bool is_asked = flags.event || !flags.words.empty() || !flags.filter.empty();
  mad::EventId chosen;
  // The scenario's own events come before the wind-down's, and then those for an application.
  std::pair<bool, bool> best_rank;
  bool winds_down = false;
  trace.ForEach([&](const mad::Event& event, bool passes) {
    if (flags.event && event.id.value() > *flags.event) return;
    graph.OnEvent(event);
    if (flags.event) passes = event.id.value() == *flags.event;
    const auto* statement = std::get_if<mad::StatementRun>(&event.body);
    winds_down |= statement != nullptr && statement->text == "settle";
    const std::pair rank(!winds_down, std::holds_alternative<mad::Raised>(event.body));
    if (!is_asked || !passes || rank < best_rank ||
        (!flags.event && (IsImplied(event) || statement != nullptr)))
      return;
    const std::string line = trace.formatter.Line(event);
    const auto is_in_line = [&](const std::string& word) { return absl::StrContains(line, word); };
    if (!std::ranges::all_of(flags.words, is_in_line)) return;
    chosen = event.id;
    best_rank = rank;
  });
  const std::optional<traces::TraceEnd>& end = trace.reader->end();
  // A trace without an end is mostly that of a crash, whose last event is the one to ask about.
  if (!is_asked && !end && !graph.entries().empty()) chosen = graph.entries().back().id;
  const std::vector<std::string> chain =
      traces::FormatChain(is_asked      ? graph.ChainTo(chosen)
                          : !end        ? graph.ChainOfFailure(chosen)
                          : end->passed ? graph.ChainOfLastTrouble()
                                        : graph.ChainOfFailure(end->blamed, end->failed_line));
  if (chain.empty() && chosen != mad::EventId() && is_asked) {
    return absl::InvalidArgumentError(
        absl::StrCat(Printable(flags.trace), ": too much has happened since; ask with --event ",
                     chosen.value()));
  }
  if (chain.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        Printable(flags.trace), is_asked
                                    ? ": it has no such event; 'weft trace show' lists them"
                                    : ": nothing went wrong in it; name the event to explain"));
  }
  std::cout << absl::StrJoin(chain, "\n") << '\n';
  return ExitStatus::kPassed;
}

absl::StatusOr<ExitStatus> CompareTraces(const TraceFlags& flags) {
  WEFT_ASSIGN_OR_RETURN(const auto first, TraceReader::Open(flags.trace));
  WEFT_ASSIGN_OR_RETURN(const auto second, TraceReader::Open(flags.other));
  const std::vector<std::string> lines = traces::FirstDifference(
      {first->header().node_names, [&] { return NextOrWarn(*first); }},
      {second->header().node_names, [&] { return NextOrWarn(*second); }}, flags.context);
  std::cout << (lines.empty() ? "the traces have the same events" : absl::StrJoin(lines, "\n"))
            << '\n';
  return lines.empty() ? ExitStatus::kPassed : ExitStatus::kFailed;
}

absl::StatusOr<ExitStatus> ConvertTrace(const TraceFlags& flags, std::string RecordingFlags::*kind,
                                        const char* extension) {
  WEFT_ASSIGN_OR_RETURN(FilteredTrace trace, FilteredTrace::Open(flags));
  RecordingFlags outputs;
  std::string& output = outputs.*kind = flags.other;
  if (output.empty()) output = std::filesystem::path(flags.trace).replace_extension(extension);
  WEFT_RETURN_IF_ERROR(CheckOutputs({output}, {flags.trace}));
  WEFT_ASSIGN_OR_RETURN(Recording recording, Recording::Start(outputs, trace.reader->header()));
  mad::EventSink& sink = *recording.sinks().front();
  trace.reader->WatchPackets([&, sinks = recording.packet_sinks()](const mad::DataPacket& packet) {
    if (!sinks.empty() && trace.filter.Passes(packet)) sinks.front()->OnPacket(packet);
  });
  trace.ForEach([&](const mad::Event& event, bool passes) {
    if (passes) sink.OnEvent(event);
  });
  WEFT_RETURN_IF_ERROR(recording.Finish(
      trace.reader->end().value_or(traces::TraceEnd{.failure = "the trace is cut short"})));
  if (flags.other.empty()) std::cerr << "wrote " << Printable(output) << '\n';
  return ExitStatus::kPassed;
}

}  // namespace

ExitStatus TraceShowCommand(const TraceFlags& flags) { return OrReport(ShowTrace(flags)); }
ExitStatus TraceWhyCommand(const TraceFlags& flags) { return OrReport(ExplainInTrace(flags)); }
ExitStatus TraceDiffCommand(const TraceFlags& flags) { return OrReport(CompareTraces(flags)); }

ExitStatus TracePcapCommand(const TraceFlags& flags) {
  return OrReport(ConvertTrace(flags, &RecordingFlags::pcap, ".pcap"));
}

ExitStatus TraceHtmlCommand(const TraceFlags& flags) {
  return OrReport(ConvertTrace(flags, &RecordingFlags::html, ".html"));
}

}  // namespace weft::cli
