// `ibnetdiscover -p`:
//   CA     4  1 0x0002c90300000005 4x QDR - SW     2  1 0x0002c90200000054 ( 'host0' - 'leaf0' )
//   SW     2  2 0x0002c90200000054 4x SDR                                    'leaf0'
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "fabric/topology/line_scanner.h"
#include "fabric/topology/port_rows.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::fabric {
namespace {

std::optional<mad::NodeType> TakeReportType(LineScanner& scanner) {
  if (scanner.Take("SW")) return mad::NodeType::kSwitch;
  if (scanner.Take("CA")) return mad::NodeType::kCa;
  if (scanner.Take("RT")) return mad::NodeType::kRouter;
  return std::nullopt;
}

bool IsReportRow(LineScanner scanner) {
  return TakeReportType(scanner) && scanner.TakeDecimal() && scanner.TakeDecimal() &&
         scanner.Take("0x");
}

absl::StatusOr<RowEnd> TakeReportEnd(LineScanner& scanner) {
  RowEnd end;
  WEFT_ASSIGN_OR_RETURN(end.lid, CheckedLid(scanner.TakeDecimal()));
  WEFT_ASSIGN_OR_RETURN(end.port, CheckedPort(scanner.TakeDecimal()));
  end.guid = Guid(scanner.TakeHex().value_or(0));
  if (end.guid == Guid()) return absl::InvalidArgumentError("expected a port GUID");
  return end;
}

absl::Status TakeReportDescriptions(LineScanner& scanner, RowEnd& own, RowEnd* peer) {
  constexpr absl::string_view kBetween = "' - '";
  scanner.Take("(");
  const std::optional<absl::string_view> text = scanner.TakeDescription('\'');
  const size_t split = text && peer != nullptr ? text->find(kBetween) : absl::string_view::npos;
  if (!text || (peer != nullptr && split == absl::string_view::npos)) {
    return absl::InvalidArgumentError("expected quoted descriptions; is the line cut short?");
  }
  own.description = text->substr(0, split);
  if (peer != nullptr) peer->description = text->substr(split + kBetween.size());
  return absl::OkStatus();
}

absl::StatusOr<PortRow> ParseReportRow(const TextLine& line) {
  LineScanner scanner(line.text);
  PortRow row{.line = line.number, .type = TakeReportType(scanner)};
  WEFT_ASSIGN_OR_RETURN(row.own, TakeReportEnd(scanner));
  // A port that is down may show anything as its width and speed.
  std::string rate;
  while (!scanner.done() && !absl::StrContains("-'", scanner.rest().front())) {
    absl::StrAppend(&rate, scanner.TakeWord());
  }
  if (scanner.Take("-")) {
    row.rate = mad::LinkRate::Parse(rate);
    if (!row.rate && !absl::StrContains(rate, '?')) {
      return absl::InvalidArgumentError(absl::StrCat("unknown link rate '", Printable(rate), "'"));
    }
    if (!TakeReportType(scanner)) return absl::InvalidArgumentError("expected SW, CA or RT");
    WEFT_ASSIGN_OR_RETURN(row.peer, TakeReportEnd(scanner));
  }
  WEFT_RETURN_IF_ERROR(TakeReportDescriptions(scanner, row.own, row.peer ? &*row.peer : nullptr));
  return row;
}

}  // namespace

absl::StatusOr<std::vector<PortRow>> ParsePortsReport(const TextFile& file) {
  std::vector<PortRow> rows;
  for (const TextLine& line : file) {
    if (!IsReportRow(LineScanner(line.text))) continue;
    const absl::StatusOr<PortRow> row = ParseReportRow(line);
    if (!row.ok()) return file.Error(line.number, row.status().message());
    rows.push_back(*row);
  }
  return rows;
}

}  // namespace weft::fabric
