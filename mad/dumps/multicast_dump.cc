#include "mad/dumps/multicast_dump.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::mad {
namespace {

class MulticastDumpReader {
 public:
  explicit MulticastDumpReader(const TextFile& file) : file_(file) {}

  absl::StatusOr<MulticastDump> Read() && {
    for (const TextLine& line : file_) {
      line_ = line;
      // Text that was pasted from a web page has no-break spaces.
      lower_ = absl::AsciiStrToLower(absl::StrReplaceAll(line.text, {{"\xc2\xa0", " "}}));
      absl::StripAsciiWhitespace(&lower_);
      words_ = absl::StrSplit(lower_, absl::ByAnyChar(" \t:"), absl::SkipEmpty());
      if (!words_.empty()) WEFT_RETURN_IF_ERROR(ReadLine());
    }
    if (dump_.tables.empty()) {
      return file_.Error(1, "no multicast table; expected the output of dump_fts -M");
    }
    WEFT_RETURN_IF_ERROR(CheckTableHasEnded());
    return std::move(dump_);
  }

 private:
  // How the entries that follow are written.
  enum class Form : uint8_t {
    kNone,     // No table is open.
    kUnicast,  // They are not ours.
    kColumns,  // "0xc000        x   x".
    kMasks,    // "0xc000      000a", with four digits for each 16 ports.
    kList,     // "0xC000 : 0x001  0x003".
  };
  using Ports = std::vector<PortNumber>;

  static constexpr size_t kPortLimit = 255;

  absl::Status Error(absl::string_view cause) const { return file_.Error(line_.number, cause); }

  bool BeginsWith(absl::string_view first, absl::string_view second) const {
    return words_.size() >= 2 && words_[0] == first && words_[1] == second;
  }

  absl::Status ReadLine() {
    if (absl::StartsWith(words_[0], "0x")) return ReadEntry();
    if (BeginsWith("multicast", "mlids")) {
      const auto key = std::ranges::find(words_, "guid");
      return BeginTable(words_.end() - key < 2 ? "" : key[1], Form::kColumns);
    }
    if (words_.size() == 2 && words_[0] == "switch" && absl::StartsWith(words_[1], "0x")) {
      dump_.lists_empty_tables = false;
      return BeginTable(words_[1], Form::kList);
    }
    if (BeginsWith("unicast", "lids")) {
      WEFT_RETURN_IF_ERROR(CheckTableHasEnded());
      form_ = Form::kUnicast;
    } else if (form_ == Form::kColumns && BeginsWith("mlid", "port")) {
      form_ = Form::kMasks;
    } else if (absl::EndsWith(lower_, "mlids dumped")) {
      return EndTable();
    } else if (absl::StartsWith(lower_, "subnget(mft) failed")) {
      return Error(
          "the tool could not read a block of this table, and printed another in its place");
    }
    return absl::OkStatus();
  }

  absl::Status CheckTableHasEnded() const {
    if (form_ != Form::kColumns && form_ != Form::kMasks) return absl::OkStatus();
    return Error(absl::StrCat("the table that begins at line ", heading_line_,
                              " lacks its 'mlids dumped' line; is the file cut short?"));
  }

  absl::Status BeginTable(absl::string_view guid_word, Form form) {
    WEFT_RETURN_IF_ERROR(CheckTableHasEnded());
    const std::optional<uint64_t> guid = ParseNumber(guid_word);
    if (!guid) return Error("the table's heading has no switch GUID");
    table_ = &dump_.tables[Guid(*guid)];
    heading_line_ = line_.number;
    if (table_->line == 0) table_->line = line_.number;
    form_ = form;
    entries_ = 0;
    return absl::OkStatus();
  }

  absl::Status EndTable() {
    const std::optional<uint64_t> count = ParseNumber(words_[0]);
    if (count && *count != entries_) {
      return Error(absl::StrCat("the table should have ", *count, " entries, but has ", entries_));
    }
    form_ = Form::kNone;
    entries_ = 0;
    return absl::OkStatus();
  }

  absl::Status ReadEntry() {
    if (form_ == Form::kUnicast) return absl::OkStatus();
    if (form_ == Form::kNone) return Error("an entry with no 'Multicast mlids' heading before it");
    const uint64_t mlid = ParseNumber(words_[0]).value_or(0);
    const std::optional<Ports> ports = form_ == Form::kColumns ? ReadColumns()
                                       : form_ == Form::kMasks ? ReadMasks()
                                                               : ReadList();
    if (mlid < kFirstMulticastLid.value() || mlid > UINT16_MAX || !ports) {
      return Error(
          absl::StrCat("expected an MLID and its ports, with the spaces as the tool "
                       "printed them, not '",
                       Printable(line_.text.substr(0, 40)), "'"));
    }
    ++entries_;
    if (ports->empty()) return absl::OkStatus();
    if (table_->ports.try_emplace(Lid(mlid), *ports).first->second == *ports)
      return absl::OkStatus();
    return Error(
        absl::StrCat("this switch already has other ports for that MLID; its table begins "
                     "at line ",
                     table_->line));
  }

  // Only its column says which port an x stands for.
  std::optional<Ports> ReadColumns() const {
    constexpr size_t kColumnOfPort0 = 12;
    Ports ports;
    for (size_t column = words_[0].size(); column < lower_.size(); ++column) {
      if (lower_[column] == ' ') continue;
      if (lower_[column] != 'x' || column < kColumnOfPort0 || column % 2 != 0) return std::nullopt;
      const size_t port = (column - kColumnOfPort0) / 2;
      if (port >= kPortLimit) return std::nullopt;
      ports.push_back(static_cast<PortNumber>(port));
    }
    return ports;
  }

  std::optional<Ports> ReadMasks() const {
    if (words_.size() != 2 || words_[1].size() % 4 != 0) return std::nullopt;
    Ports ports;
    for (size_t chunk = 0; chunk < words_[1].size() / 4; ++chunk) {
      const auto mask = ParseNumber(absl::StrCat("0x", words_[1].substr(4 * chunk, 4)));
      if (!mask) return std::nullopt;
      for (size_t bit = 0; bit < 16; ++bit) {
        if ((*mask >> bit & 1) == 0) continue;
        if (16 * chunk + bit >= kPortLimit) return std::nullopt;
        ports.push_back(static_cast<PortNumber>(16 * chunk + bit));
      }
    }
    return ports;
  }

  std::optional<Ports> ReadList() const {
    Ports ports;
    for (size_t i = 1; i < words_.size(); ++i) {
      const uint64_t port = ParseNumber(words_[i]).value_or(kPortLimit);
      if (port >= kPortLimit) return std::nullopt;
      ports.push_back(static_cast<PortNumber>(port));
    }
    std::ranges::sort(ports);
    return ports;
  }

  const TextFile& file_;
  TextLine line_;
  std::string lower_;                     // The line in lower case, with no space at its ends.
  std::vector<absl::string_view> words_;  // Of `lower_`.
  MulticastDump dump_;
  Form form_ = Form::kNone;
  MulticastDump::Table* table_ = nullptr;  // The one being read.
  int heading_line_ = 0;
  uint64_t entries_ = 0;
};

}  // namespace

bool HasMulticastTables(const TextFile& file) {
  return absl::StrContains(file.text(), "Multicast mlids [");
}

absl::StatusOr<MulticastDump> ReadMulticastDump(const TextFile& file) {
  return MulticastDumpReader(file).Read();
}

}  // namespace weft::mad
