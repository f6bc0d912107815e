// iblinkinfo, whose rows are ([GUID] ["description"] LID port) ==(link)==> (the same of the peer):
//   CA: host0:
//       0x0002c90300000005  4  1[  ] ==( 4X 10.0 Gbps Active/  LinkUp)==>  2  1[  ] "leaf0" ( )
//   Switch: 0x0002c90200000054 leaf0:
//       2  1[  ] ==( 4X 10.0 Gbps Active/  LinkUp)==>  4  1[  ] "host0" ( )
#include <array>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "fabric/topology/line_scanner.h"
#include "fabric/topology/port_rows.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::fabric {
namespace {

constexpr absl::string_view kLinkStart = "==(";
constexpr absl::string_view kLinkEnd = ")==>";

// From "4X 25.78125 Gbps Active/ LinkUp". No rate if the tool was too old to know the speed.
absl::StatusOr<std::optional<mad::LinkRate>> RateOfLink(absl::string_view link) {
  // By the whole gigabits of a lane's signalling rate.
  constexpr auto kSpeeds = std::to_array<std::pair<uint64_t, const char*>>({{2, "SDR"},
                                                                            {5, "DDR"},
                                                                            {10, "QDR"},
                                                                            {14, "FDR"},
                                                                            {25, "EDR"},
                                                                            {53, "HDR"},
                                                                            {106, "NDR"},
                                                                            {212, "XDR"}});
  if (absl::StrContains(link, "undefined")) return std::nullopt;
  LineScanner scanner(link);
  const absl::string_view width = scanner.TakeWord();
  const std::optional<uint64_t> gigabits = scanner.TakeDecimal();
  for (const auto& [lane_gigabits, name] : kSpeeds) {
    if (gigabits != lane_gigabits) continue;
    const char* speed = absl::StrContains(link, "FDR10") ? "FDR10" : name;
    if (const auto rate = mad::LinkRate::Parse(absl::StrCat(width, speed))) return rate;
  }
  return absl::InvalidArgumentError(absl::StrCat("unknown link rate in '", Printable(link), "'"));
}

// `end` holds what a heading has said already.
absl::StatusOr<RowEnd> ParseLinkEnd(absl::string_view text, RowEnd end) {
  LineScanner scanner(text);
  const auto take_description = [&] {
    if (const auto padded = scanner.TakeDescription('"')) {
      end.description = WithoutBlanks(*padded);
    }
  };
  if (scanner.Take("0x")) end.guid = Guid(scanner.TakeHex().value_or(0));
  take_description();
  WEFT_ASSIGN_OR_RETURN(end.lid, CheckedLid(scanner.TakeDecimal()));
  WEFT_ASSIGN_OR_RETURN(end.port, CheckedPort(scanner.TakeDecimal()));
  scanner.TakeBetween('[', ']');  // A chassis's label for the port.
  take_description();
  return end;
}

// "Switch: 0xGUID description:" or "CA: description:", as the part of a row that it stands for.
std::optional<PortRow> ParseLinkHeading(absl::string_view line) {
  LineScanner scanner(line);
  PortRow heading;
  if (scanner.Take("Switch")) {
    scanner.Take(":");
    if (!scanner.Take("0x")) return std::nullopt;
    heading.type = mad::NodeType::kSwitch;
    heading.own.guid = Guid(scanner.TakeHex().value_or(0));
  } else if (scanner.Take("CA:")) {
    heading.type = mad::NodeType::kCa;
  } else if (scanner.Take("Router:")) {
    heading.type = mad::NodeType::kRouter;
  } else {
    return std::nullopt;
  }
  heading.own.description = WithoutBlanks(absl::StripSuffix(WithoutBlanks(scanner.rest()), ":"));
  return heading;
}

absl::StatusOr<PortRow> ParseLinkRow(absl::string_view text, PortRow row) {
  const size_t start = text.find(kLinkStart);
  const size_t end = text.find(kLinkEnd, start);
  if (end == absl::string_view::npos) {
    return absl::InvalidArgumentError("expected ')==>'; is the line cut short or wrapped?");
  }
  WEFT_ASSIGN_OR_RETURN(row.own, ParseLinkEnd(text.substr(0, start), row.own));
  if (row.own.guid == Guid()) {
    return absl::InvalidArgumentError("the port has no GUID, here or in a Switch heading above");
  }
  const absl::string_view peer = text.substr(end + kLinkEnd.size());
  if (LineScanner(peer).Take("[")) return row;  // Nothing is cabled.
  WEFT_ASSIGN_OR_RETURN(row.peer, ParseLinkEnd(peer, {}));
  WEFT_ASSIGN_OR_RETURN(row.rate,
                        RateOfLink(text.substr(0, end).substr(start + kLinkStart.size())));
  return row;
}

}  // namespace

absl::StatusOr<std::vector<PortRow>> ParseLinkInfo(const TextFile& file) {
  std::vector<PortRow> rows;
  PortRow heading;
  for (const TextLine& line : file) {
    if (const std::optional<PortRow> next = ParseLinkHeading(line.text)) {
      heading = *next;
    } else if (LineScanner(line.text).TakeDecimal() && absl::StrContains(line.text, kLinkStart)) {
      heading.line = line.number;
      const absl::StatusOr<PortRow> row = ParseLinkRow(line.text, heading);
      if (!row.ok()) return file.Error(line.number, row.status().message());
      rows.push_back(*row);
    }
  }
  return rows;
}

}  // namespace weft::fabric
