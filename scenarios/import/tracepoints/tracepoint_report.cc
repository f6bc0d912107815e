// Reads a kernel trace. A connection that both modules tell of is taken from rdma_cm's tracepoints,
// since those also show what arrived.
#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "scenarios/import/report.h"
#include "scenarios/import/tracepoints/ib_cm_tracepoints.h"
#include "scenarios/import/tracepoints/rdma_cm_tracepoints.h"

namespace weft::scenarios {
namespace {

// Text that was pasted from a web page has no-break spaces.
std::string WithPlainSpaces(absl::string_view line) {
  return absl::StrReplaceAll(line, {{"\u00a0", " "}});
}

}  // namespace

bool HasCmTracepoints(const TextFile& file) {
  for (const TextLine& line : file) {
    if (absl::StrContains(line.text, "cm_") && ParseTracepoint(WithPlainSpaces(line.text)))
      return true;
  }
  return false;
}

absl::StatusOr<Report> ReadTracepointReport(const TextFile& file) {
  TracedMessages messages;
  IbCmTracepoints ib_cm(messages);
  RdmaCmTracepoints rdma_cm(messages);
  Report& report = messages.report();
  for (const TextLine& line : file) {
    const std::string text = WithPlainSpaces(line.text);
    const std::optional<Tracepoint> point = ParseTracepoint(text);
    if (!point) continue;
    messages.MoveTo(line.number, point->time);
    const bool is_of_ib_cm = point->module == Tracepoint::Module::kIbCm;
    if (is_of_ib_cm && rdma_cm.Covers(*point)) continue;
    const absl::StatusOr<bool> is_used = is_of_ib_cm ? ib_cm.Take(*point) : rdma_cm.Take(*point);
    if (!is_used.ok()) return file.Error(line.number, is_used.status().message());
    if (!*is_used) ++report.unused[absl::StrCat(point->name, " tracepoint(s)")];
  }
  std::erase_if(report.mads,
                [](const ReportedMad& reported) { return !cm::MessageOf(reported.mad); });
  report.remarks.emplace_back(
      "inferred: tracepoints show one side's calls and states, and no retry; the peer's messages "
      "are those that they imply, and the values that they lack are the usual ones");
  return std::move(report);
}

}  // namespace weft::scenarios
