#include "mad/dumps/table_dump.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "mad/wire/smp_attributes.h"

namespace weft::mad {
namespace {

class TableDumpReader {
 public:
  explicit TableDumpReader(const TextFile& file) : file_(file) {}

  absl::StatusOr<TableDump> Read() && {
    for (const TextLine& line : file_) {
      line_ = line;
      // Text that was pasted from a web page has no-break spaces.
      lower_ = absl::AsciiStrToLower(absl::StrReplaceAll(line.text, {{"\xc2\xa0", " "}}));
      words_ = absl::StrSplit(lower_, absl::ByAnyChar(" \t:"), absl::SkipEmpty());
      if (!words_.empty()) WEFT_RETURN_IF_ERROR(ReadLine());
    }
    if (dump_.tables.empty()) {
      return file_.Error(1, "no forwarding table; expected the output of dump_fts or ibroute");
    }
    if (table_ != nullptr && tables_have_ends_) {
      return Error("the last table lacks its 'lids dumped' line; is the file cut short?");
    }
    return std::move(dump_);
  }

 private:
  static std::optional<uint64_t> Number(absl::string_view word, int base) {
    if (base == 16) absl::ConsumePrefix(&word, "0x");
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), value, base);
    return error == std::errc() && end == word.end() ? std::optional(value) : std::nullopt;
  }

  // The word after the first `key`, or "".
  absl::string_view After(absl::string_view key) const {
    const auto found = std::ranges::find(words_, key);
    return words_.end() - found < 2 ? "" : found[1];
  }

  absl::Status Error(absl::string_view cause) const { return file_.Error(line_.number, cause); }

  absl::Status ReadLine() {
    if (absl::StartsWith(words_[0], "0x")) return in_multicast_ ? absl::OkStatus() : ReadEntry();
    if (absl::StartsWith(words_[0], "#")) return absl::OkStatus();
    if (After("unicast") == "lids") return ReadHeading(After("guid"));
    if (absl::EndsWith(words_[0], "dump_ucast_routes")) return ReadHeading(After("switch"));
    if (After("multicast") == "mlids") {
      in_multicast_ = true;
      table_ = nullptr;
    } else if (table_ != nullptr && After("lids") == "dumped") {
      table_ = nullptr;
      tables_have_ends_ = true;
      // OpenSM's "N lids dumped" is the top LID, and no count.
      const std::optional<uint64_t> count = Number(words_[0], 10);
      if (words_[1] == "valid" && count > entries_) {
        return Error(
            absl::StrCat("the table should have ", *count, " entries, but has ", entries_));
      }
    } else if (!After("iberror").empty()) {
      tables_have_ends_ = false;  // The tool gave up on this one, and its message says so.
    }
    return absl::OkStatus();
  }

  absl::Status ReadHeading(absl::string_view guid_word) {
    const std::optional<uint64_t> guid = Number(guid_word, 16);
    if (!guid) return Error("the table's heading has no switch GUID");
    const uint64_t lid = After("switch") == "lid" ? ParseNumber(After("lid")).value_or(0) : 0;
    table_ = &dump_.tables[Guid(*guid)];
    if (table_->line == 0) table_->line = line_.number;
    if (lid <= kLastUnicastLid.value()) table_->own_lid = Lid(lid);
    entries_ = 0;
    in_multicast_ = false;
    return absl::OkStatus();
  }

  absl::Status ReadEntry() {
    if (table_ == nullptr) return Error("an entry with no 'Unicast lids' heading before it");
    if (words_.size() == 2 && words_[1] == "unreachable") return absl::OkStatus();
    const std::optional<uint64_t> lid = Number(words_[0], 16);
    const uint64_t port = Number(words_.size() > 1 ? words_[1] : "", 10).value_or(UINT64_MAX);
    if (!lid || *lid > kLastUnicastLid.value() || port > kNoRoute) {
      return Error(absl::StrCat("expected a unicast LID and a port, as in '0x0001 002', not '",
                                Printable(line_.text.substr(0, 40)), "'"));
    }
    std::vector<PortNumber>& ports = table_->ports;
    if (*lid >= ports.size()) ports.resize(*lid + 1, kNoRoute);
    if (ports[*lid] != kNoRoute && ports[*lid] != port) {
      return Error(absl::StrCat("this switch already sends LID ", *lid, " to port ", ports[*lid],
                                "; its table begins at line ", table_->line));
    }
    ports[*lid] = port;
    ++entries_;
    absl::string_view owner = After("portguid");
    absl::ConsumeSuffix(&owner, ")");
    if (const std::optional<uint64_t> guid = Number(owner, 16); guid && *lid != 0) {
      Lid& lowest = dump_.lids.try_emplace(Guid(*guid), Lid(*lid)).first->second;
      lowest = std::min(lowest, Lid(*lid));
      Lid& highest = dump_.last_lids[Guid(*guid)];
      highest = std::max(highest, Lid(*lid));
    }
    return absl::OkStatus();
  }

  const TextFile& file_;
  TextLine line_;
  std::string lower_;
  std::vector<absl::string_view> words_;  // Of `lower_`.
  TableDump dump_;
  TableDump::Table* table_ = nullptr;  // The one being read.
  uint64_t entries_ = 0;
  bool in_multicast_ = false;
  bool tables_have_ends_ = false;
};

}  // namespace

absl::StatusOr<TableDump> ReadTableDump(const TextFile& file) {
  return TableDumpReader(file).Read();
}

}  // namespace weft::mad
