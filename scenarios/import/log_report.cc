#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "mad/match.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/import/report.h"

namespace weft::scenarios {
namespace {

constexpr size_t kSmParty = 0;
constexpr size_t kClientParty = 1;

struct DumpedField {
  absl::string_view name;
  mad::FieldSpec field;
};

// The lines of an "SA MAD dump". The first four are needed to tell what it is.
constexpr size_t kNeededFields = 4;
constexpr std::array<DumpedField, 11> kDumpedFields = {{
    {"mgmt_class", mad::kHeader.mgmt_class},
    {"method", mad::kHeader.method},
    {"trans_id", mad::kHeader.tid},
    {"attr_id", mad::kHeader.attribute_id},
    {"base_ver", mad::kHeader.base_version},
    {"class_ver", mad::kHeader.class_version},
    {"status", mad::kHeader.status},
    {"attr_mod", mad::kHeader.attribute_modifier},
    {"sm_key", mad::kSa.sm_key},
    {"attr_offset", mad::kSa.attribute_offset},
    {"comp_mask", mad::kSa.component_mask},
}};

// "Jun 01 13:37:01 [44808960]", with microseconds before the bracket in later versions.
std::optional<absl::Time> TimeOfLogLine(absl::string_view line) {
  const std::vector<absl::string_view> words =
      absl::StrSplit(line.substr(0, line.find('[')), absl::ByAnyChar(" \t"), absl::SkipEmpty());
  absl::Time time;
  // The log has no year, and 2000 has every day.
  if (words.size() < 3 ||
      !absl::ParseTime("%Y %b %d %H:%M:%S",
                       absl::StrCat("2000 ", words[0], " ", words[1], " ", words[2]), &time,
                       nullptr)) {
    return std::nullopt;
  }
  uint32_t microseconds = 0;
  if (words.size() > 3 && !absl::SimpleAtoi(words[3], &microseconds)) microseconds = 0;
  return time + absl::Microseconds(microseconds);
}

class LogReader {
 public:
  explicit LogReader(const TextFile& file) : file_(file) {}

  absl::StatusOr<Report> Read() {
    for (const TextLine& line : file_) {
      const absl::string_view text = absl::StripAsciiWhitespace(line.text);
      if (const std::optional<absl::Time> time = TimeOfLogLine(text)) {
        EndDump();
        now_ = *time;
      }
      if (absl::EndsWithIgnoreCase(text, "MAD dump:") || absl::EndsWith(text, "SMP dump:")) {
        BeginDump(line.number, absl::EndsWith(text, "SMP dump:"));
      } else if (dump_) {
        WEFT_RETURN_IF_ERROR(ReadField(line.number, text));
      }
    }
    EndDump();
    if (!report_.mads.empty()) {
      report_.remarks.emplace_back(
          "a log gives neither addresses nor records: one client asks, and the fields that a "
          "component mask names are 0 until you fill them in");
    }
    return std::move(report_);
  }

 private:
  void BeginDump(int line, bool is_smp) {
    EndDump();
    if (is_smp) {
      ++report_.unused["SMP dump(s), of the SM's own sweeps"];
      return;
    }
    dump_ = {.place = absl::StrCat("line ", line)};
    dump_->mad = mad::MakeMad(mad::MgmtClass::kSubnAdm, mad::Method::kGet, 0);
    seen_ = {};
  }

  // "method..................0x12 (SubnAdmGetTable)".
  absl::Status ReadField(int line, absl::string_view text) {
    const size_t dots = text.find("..");
    const auto* dumped = std::ranges::find(kDumpedFields, text.substr(0, dots), &DumpedField::name);
    if (dots == absl::string_view::npos || dumped == kDumpedFields.end()) return absl::OkStatus();
    text.remove_prefix(std::min(text.find_first_not_of('.', dots), text.size()));
    const auto value =
        mad::FieldValue::Parse(dumped->field, text.substr(0, text.find_first_of(" \t")));
    if (!value.ok()) return file_.Error(line, value.status().message());
    bool& seen = seen_[dumped - kDumpedFields.begin()];
    // A second value belongs to some other dump.
    if (!std::exchange(seen, true)) value->WriteTo(dump_->mad);
    return absl::OkStatus();
  }

  void EndDump() {
    std::optional<ReportedMad> dump = std::exchange(dump_, std::nullopt);
    if (!dump) return;
    if (std::count(seen_.begin(), seen_.begin() + kNeededFields, false) > 0) {
      ++report_.unused["MAD dump(s) that are cut short"];
      return;
    }
    const mad::Method method = dump->mad.method();
    const bool is_from_sm = method == mad::Method::kReport ||
                            (dump->mad.is_response() && method != mad::Method::kReportResp);
    dump->from = is_from_sm ? kSmParty : kClientParty;
    dump->to = is_from_sm ? kClientParty : kSmParty;
    absl::Duration gap = now_ - std::exchange(last_dump_, now_);
    if (gap < -absl::Hours(24 * 300)) gap += absl::Hours(24 * 366);  // A new year.
    gap = std::clamp(gap, absl::ZeroDuration(), absl::Hours(1));
    if (!report_.mads.empty())
      dump->time = report_.mads.back().time + absl::ToChronoNanoseconds(gap);
    report_.mads.push_back(*std::move(dump));
  }

  const TextFile& file_;
  Report report_{.parties = {{"the SM"}, {"the client"}}, .author = kSmParty};
  std::optional<ReportedMad> dump_;
  std::array<bool, kDumpedFields.size()> seen_{};
  absl::Time now_;
  absl::Time last_dump_;
};

}  // namespace

absl::StatusOr<Report> ReadLogReport(const TextFile& file) { return LogReader(file).Read(); }

}  // namespace weft::scenarios
