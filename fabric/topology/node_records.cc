#include "fabric/topology/node_records.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "fabric/topology/line_scanner.h"
#include "fabric/topology/record_comment.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::fabric {
namespace {

std::optional<mad::NodeType> TypeOfHeading(absl::string_view word) {
  if (word == "switch") return mad::NodeType::kSwitch;
  if (word == "ca" || word == "hca") return mad::NodeType::kCa;
  if (word == "rt" || word == "router") return mad::NodeType::kRouter;
  return std::nullopt;
}

// A node's name within quotes.
struct RecordName {
  std::string id;  // The same for every spelling of one GUID.
  Guid guid;       // 0 for a name that somebody chose.
};

absl::StatusOr<RecordName> TakeRecordName(LineScanner& scanner) {
  constexpr size_t kShortestGuid = 8;  // "H-1" is a name, not a GUID.
  const std::optional<absl::string_view> quoted = scanner.TakeBetween('"', '"');
  if (!quoted) {
    return absl::InvalidArgumentError(
        scanner.Take("\"") ? "the node's name has no closing quote; is the file truncated?"
                           : "expected a node's name in double quotes");
  }
  const absl::string_view name = absl::StripAsciiWhitespace(*quoted);
  for (const auto& [prefix, type] :
       {std::pair("S-", mad::NodeType::kSwitch), std::pair("H-", mad::NodeType::kCa),
        std::pair("R-", mad::NodeType::kRouter)}) {
    LineScanner parts(name);
    if (!parts.Take(prefix) || parts.rest().size() < kShortestGuid) continue;
    const std::optional<uint64_t> guid = parts.TakeHex();
    if (guid && parts.done()) return RecordName{IbnetdiscoverId(type, Guid(*guid)), Guid(*guid)};
  }
  return RecordName{std::string(name)};
}

// "[1]", "[1](2c90300000005)" or "[13][ext 6]".
struct RecordPort {
  PortNumber number = 0;
  Guid guid;
};

absl::StatusOr<RecordPort> TakeRecordPort(LineScanner& scanner) {
  const std::optional<absl::string_view> bracketed = scanner.TakeBetween('[', ']');
  if (!bracketed) return absl::InvalidArgumentError("expected a port number in brackets, as [1]");
  RecordPort port;
  WEFT_ASSIGN_OR_RETURN(port.number,
                        CheckedPort(ParseNumber(absl::StripAsciiWhitespace(*bracketed))));
  if (LineScanner(scanner).Take("[ext")) scanner.TakeBetween('[', ']');
  if (const std::optional<absl::string_view> label = scanner.TakeBetween('(', ')')) {
    // Here ibdiagnet may put the port's number again, or a label such as 1/2/1.
    LineScanner digits(*label);
    const std::optional<uint64_t> guid = digits.TakeHex();
    if (!guid || !(digits.done() || digits.Take("/"))) {
      return absl::InvalidArgumentError(absl::StrCat("'", Printable(*label), "' is no port GUID"));
    }
    if (digits.done() && ParseNumber(*label) != port.number) port.guid = Guid(*guid);
  }
  if (LineScanner(scanner).Take("[ext")) scanner.TakeBetween('[', ']');
  return port;
}

// The oldest dumps do not quote it: `# ISR9024 Voltaire base port 0 lid 6`.
absl::string_view BareDescription(absl::string_view comment) {
  comment = absl::StripAsciiWhitespace(comment.substr(0, comment.rfind(" port 0 lid ")));
  comment = absl::StripSuffix(absl::StripSuffix(comment, " base"), " enhanced");
  return absl::StripAsciiWhitespace(absl::StripPrefix(comment, "#"));
}

// Even with a bad port number, but not a mail's `[1] https://...`.
bool IsCableLine(LineScanner scanner) {
  const std::optional<absl::string_view> port = scanner.TakeBetween('[', ']');
  if (absl::StrContains(LineScanner(scanner).TakeWord(), "://") && !LineScanner(scanner).Take("\""))
    return false;
  return port && (ParseNumber(absl::StripAsciiWhitespace(*port)) || scanner.Take("\"") ||
                  scanner.Take("("));
}

// ibsim's `include FILE`, and `do COMMAND` with a command that changes the fabric.
bool IsIbsimDirective(absl::string_view word, LineScanner rest) {
  constexpr std::array kCommands = {"link", "unlink",  "relink", "clear",
                                    "guid", "baselid", "error"};
  const std::string next = absl::AsciiStrToLower(rest.TakeWord());
  return (word == "include" && !next.empty() && rest.done()) ||
         (word == "do" && std::ranges::count(kCommands, next) != 0);
}

class RecordParser {
 public:
  absl::Status Parse(const TextLine& line) {
    line_ = line.number;
    LineScanner scanner(line.text);
    if (scanner.done()) return absl::OkStatus();
    const bool may_lack_comment = std::exchange(last_lacks_comment_, false);
    if (scanner.Take("#")) return may_lack_comment ? RefuseIfWrapped(line) : absl::OkStatus();
    if (IsCableLine(scanner)) return ParseCable(scanner);
    const absl::string_view written = scanner.TakeLetters();
    const std::string word = absl::AsciiStrToLower(written);
    if (scanner.Take("=")) return ParseAttribute(word, scanner);
    LineScanner after_count = scanner;
    const bool counted = after_count.TakeDecimal().has_value();
    const bool named = after_count.Take("\"");
    if (const std::optional<mad::NodeType> type = TypeOfHeading(word)) {
      if (named || (counted && after_count.done()) || next_.line != 0)
        return ParseHeading(*type, scanner);
    } else if (counted && named && !word.empty() && word != "lid" && word != "lmc") {
      return absl::InvalidArgumentError(
          absl::StrCat("unknown node type '", written, "'; expected Switch, Ca, Hca or Rt",
                       DidYouMean(written, {"Switch", "Ca", "Hca", "Rt"})));
    }
    if (IsIbsimDirective(word, scanner)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "ibsim's '", word, "' is not supported; write the nodes and cables out in this file"));
    }
    return draft_.empty() ? absl::OkStatus() : RefuseIfWrapped(line);
  }

  size_t node_count() const { return draft_.size(); }
  // The line of an attribute that no heading has followed, or 0.
  int dangling_line() const { return next_.line; }
  Draft Finish() { return std::move(draft_); }

 private:
  // The `key=value` lines before a heading.
  struct Attributes {
    int line = 0;
    NodeSpec spec;
    Guid port_guid;
  };

  static absl::Status RefuseIfWrapped(const TextLine& line) {
    if (!IsRestOfComment(line.text)) return absl::OkStatus();
    return absl::InvalidArgumentError("this looks like the end of a wrapped line; join the two");
  }

  // The tools name every node by its GUID.
  absl::StatusOr<RecordComment> ParseComment(const RecordName& name, absl::string_view rest) {
    const Author author = name.guid != Guid() ? Author::kTool : Author::kPerson;
    last_lacks_comment_ = author == Author::kTool && rest.empty();
    return ParseRecordComment(rest, author);
  }

  absl::Status ParseAttribute(absl::string_view key, LineScanner scanner) {
    const std::vector<std::string> keys = {"vendid", "devid",   "sysimgguid", "switchguid",
                                           "caguid", "hcaguid", "rtguid",     "routerguid"};
    if (absl::EndsWith(key, "guids")) key.remove_suffix(1);  // As the oldest dumps have it.
    if (std::ranges::count(keys, key) == 0) {
      const std::string suggestion = DidYouMean(key, keys);
      if (suggestion.empty() || !scanner.Take("0x")) return absl::OkStatus();
      return absl::InvalidArgumentError(absl::StrCat("unknown key '", key, "'", suggestion));
    }
    const int bits = key == "vendid" ? 24 : key == "devid" ? 16 : 64;
    const std::optional<uint64_t> value = scanner.TakeHex();
    const std::optional<absl::string_view> port_guid = scanner.TakeBetween('(', ')');
    if (!value || *value > UINT64_MAX >> (64 - bits) || !(scanner.done() || scanner.Take("#"))) {
      return absl::InvalidArgumentError(
          absl::StrCat(key, " must be a hexadecimal number of at most ", bits, " bits"));
    }
    next_.line = line_;
    if (key == "vendid") {
      next_.spec.vendor_id = *value;
    } else if (key == "devid") {
      next_.spec.device_id = *value;
    } else if (key == "sysimgguid") {
      next_.spec.system_image_guid = Guid(*value);
    } else {
      next_.spec.guid = Guid(*value);
      next_.port_guid = Guid(LineScanner(port_guid.value_or("")).TakeHex().value_or(0));
    }
    return absl::OkStatus();
  }

  absl::Status ParseHeading(mad::NodeType type, LineScanner scanner) {
    const uint64_t ports = scanner.TakeDecimal().value_or(0);
    if (ports < 1 || ports > kMaxPorts) {
      return absl::InvalidArgumentError(
          absl::StrCat("expected the node's number of ports, from 1 to ", kMaxPorts));
    }
    WEFT_ASSIGN_OR_RETURN(RecordName name, TakeRecordName(scanner));
    Attributes given = std::exchange(next_, {});
    NodeSpec& spec = given.spec;
    // Some dumps repeat one switchguid= for several switches, while the names are right.
    if (name.guid != Guid() && name.guid != spec.guid) {
      spec.guid = name.guid;
      given.port_guid = Guid();
    }
    spec.type = type;
    spec.ports.resize(ports + 1);
    WEFT_ASSIGN_OR_RETURN(const RecordComment comment, ParseComment(name, scanner.rest()));
    spec.description = std::string(comment.description.value_or(
        name.guid == Guid() ? name.id : BareDescription(scanner.rest())));
    if (spec.is_switch()) {
      spec.ports[0] = {.guid = given.port_guid,
                       .lid = comment.description ? comment.lid_after : comment.lid_before,
                       .lmc = comment.lmc};
    }
    draft_.push_back({.line = line_, .id = std::move(name.id), .spec = std::move(spec)});
    return absl::OkStatus();
  }

  absl::Status ParseCable(LineScanner scanner) {
    if (draft_.empty() || next_.line != 0) {
      return absl::InvalidArgumentError("a port's line needs a Switch or Ca heading before it");
    }
    WEFT_ASSIGN_OR_RETURN(const RecordPort own, TakeRecordPort(scanner));
    WEFT_ASSIGN_OR_RETURN(RecordName peer, TakeRecordName(scanner));
    WEFT_ASSIGN_OR_RETURN(const RecordPort far, TakeRecordPort(scanner));
    WEFT_ASSIGN_OR_RETURN(const RecordComment comment, ParseComment(peer, scanner.rest()));
    DraftNode& node = draft_.back();
    if (!node.spec.is_switch() && own.number <= node.spec.port_count()) {
      node.spec.ports[own.number] = {
          .guid = own.guid, .lid = comment.lid_before, .lmc = comment.lmc};
    }
    node.cables.push_back({line_, own.number, std::move(peer.id), far.number, far.guid,
                           comment.rate, comment.description.has_value()});
    return absl::OkStatus();
  }

  Draft draft_;
  Attributes next_;
  int line_ = 0;
  bool last_lacks_comment_ = false;  // A tool's line, which then may go on in the next.
};

}  // namespace

absl::StatusOr<Draft> ParseNodeRecords(const TextFile& file) {
  RecordParser parser;
  for (const TextLine& line : file) {
    const absl::Status status = parser.Parse(line);
    if (!status.ok()) return file.Error(line.number, status.message());
    if (parser.node_count() > kMaxNodes) break;  // Assemble refuses it.
  }
  if (parser.dangling_line() != 0) {
    return file.Error(parser.dangling_line(), "no node follows this line; is the file truncated?");
  }
  return parser.Finish();
}

}  // namespace weft::fabric
