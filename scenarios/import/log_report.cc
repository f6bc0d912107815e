#include <algorithm>
#include <array>
#include <deque>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "mad/match.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/import/log_incidents.h"
#include "scenarios/import/log_parties.h"
#include "scenarios/import/record_dump.h"
#include "scenarios/import/report.h"

namespace weft::scenarios {
namespace {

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

// Undoes what a web page or a mail program does to a line that is pasted into it.
std::string AsLogged(absl::string_view line) {
  std::string text = absl::StrReplaceAll(line, {{"\u00a0", " "}, {"\u2019", "'"}, {"\t", " "}});
  absl::RemoveExtraAsciiWhitespace(&text);
  return text;
}

// "Jun 01 13:37:01 [44808960]", with microseconds before the bracket in later versions; or
// "2024-06-01T13:37:01.5+02:00", as syslog writes it. The name of a file may come first, from grep.
std::optional<absl::Time> TimeOfLogLine(absl::string_view line) {
  const std::vector<absl::string_view> words =
      absl::StrSplit(line.substr(0, line.find('[')), ' ', absl::SkipEmpty());
  absl::Time time;
  if (words.size() < 3) return std::nullopt;
  if (absl::ParseTime("%Y-%m-%d%ET%H:%M:%E*S%Ez", words[0], &time, nullptr)) return time;
  const absl::string_view month = words[0].substr(words[0].rfind(':') + 1);
  // The log has no year, and 2000 has every day.
  if (!absl::ParseTime("%Y %b %d %H:%M:%E*S",
                       absl::StrCat("2000 ", month, " ", words[1], " ", words[2]), &time,
                       nullptr)) {
    return std::nullopt;
  }
  uint32_t microseconds = 0;
  if (words.size() > 3 && !absl::SimpleAtoi(words[3], &microseconds)) microseconds = 0;
  return time + absl::Microseconds(microseconds);
}

// A log has no years, so a step far back is a step into the next year. The result is
// between 0 and two hours, which is more than a report keeps.
Duration TimeBetween(absl::Time earlier, absl::Time later) {
  absl::Duration gap = later - earlier;
  if (gap < -absl::Hours(24 * 300)) gap += absl::Hours(24 * 366);
  return absl::ToChronoNanoseconds(std::clamp(gap, absl::ZeroDuration(), absl::Hours(2)));
}

// "method..................0x12 (SubnAdmGetTable)" has the label "method". The value is the rest.
std::optional<std::pair<absl::string_view, absl::string_view>> SplitDumpLine(
    absl::string_view text) {
  const size_t dots = text.find("..");
  if (dots == absl::string_view::npos) return std::nullopt;
  return std::pair(text.substr(0, dots),
                   text.substr(std::min(text.find_first_not_of('.', dots), text.size())));
}

// The slowest link at which a port has that rate, given as the SA's code for it.
absl::string_view LinkRateOf(uint64_t sa_rate) {
  constexpr std::array<absl::string_view, 8> kRates = {"",       "",      "1xSDR", "4xSDR",
                                                       "12xSDR", "1xDDR", "4xDDR", "4xQDR"};
  return sa_rate < kRates.size() ? kRates[sa_rate] : "";
}

class LogReader {
 public:
  explicit LogReader(const TextFile& file) : file_(file) {}

  absl::StatusOr<Report> Read() {
    for (const TextLine& line : file_) {
      const std::string text = AsLogged(line.text);
      const std::optional<absl::Time> time = TimeOfLogLine(text);
      if (time) {
        EndDump();
        now_ = *time;
      }
      if (absl::EndsWithIgnoreCase(text, "MAD dump:") || absl::EndsWith(text, "SMP dump:")) {
        BeginDump(line.number, absl::EndsWith(text, "SMP dump:"));
      } else if (const auto attribute = AttributeOfDump(text); attribute && !record_of_) {
        EndDump();
        BeginRecord(*attribute);
      } else if (time) {
        ReadMessage(line.number, text);
      } else if (const auto dumped = SplitDumpLine(text); dumped && (dump_ || record_of_)) {
        const absl::Status status = dump_ ? ReadHeaderValue(dumped->first, dumped->second)
                                          : ReadRecordValue(dumped->first, dumped->second);
        if (!status.ok()) return file_.Error(line.number, status.message());
      }
    }
    EndDump();
    NoteMissingRecords();
    FindLogParties(report_);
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

  absl::Status ReadHeaderValue(absl::string_view label, absl::string_view text) {
    const auto* dumped = std::ranges::find(kDumpedFields, label, &DumpedField::name);
    if (dumped == kDumpedFields.end()) return absl::OkStatus();
    WEFT_ASSIGN_OR_RETURN(
        const mad::FieldValue value,
        mad::FieldValue::Parse(dumped->field, text.substr(0, text.find_first_of(" \t"))));
    bool& seen = seen_[dumped - kDumpedFields.begin()];
    // A second value belongs to some other dump.
    if (!std::exchange(seen, true)) value.WriteTo(dump_->mad);
    return absl::OkStatus();
  }

  // The SA takes requests in order, and dumps a request's record before any that it finds.
  void BeginRecord(mad::AttributeId attribute) {
    std::deque<OpenRequest>& waiting = without_record_[attribute];
    while (!waiting.empty() && (now_ - waiting.front().since > absl::Seconds(1) ||
                                answered_.contains(waiting.front().request))) {
      waiting.pop_front();
    }
    if (waiting.empty()) {
      ++report_.unused["record dump(s) that belong to no request's MAD dump"];
      return;
    }
    record_of_ = waiting.front().request;
    with_record_.insert(*record_of_);
    waiting.pop_front();
  }

  absl::Status ReadRecordValue(absl::string_view label, absl::string_view text) {
    ReportedMad& request = report_.mads[*record_of_];
    WEFT_ASSIGN_OR_RETURN(const bool is_kept, WriteDumpedValue(label, text, request.mad));
    const bool is_unset = ParseNumber(text) == 0 || text == "::" ||
                          absl::StartsWithIgnoreCase(text, "UNKNOWN") ||
                          absl::StartsWith(text, "No State");
    if (!is_kept && !is_unset) report_.NotKept(request, absl::StrCat("a record dump's ", label));
    return absl::OkStatus();
  }

  // The SA refuses a port that is slower than the group, and only this line tells the port's rate.
  void ReadMessage(int line, absl::string_view text) {
    constexpr absl::string_view kRate = "Port's RATE ";
    if (const size_t at = text.find(kRate); at != absl::string_view::npos) {
      const absl::string_view code = text.substr(at + kRate.size());
      uint64_t rate = 0;
      if (absl::SimpleHexAtoi(code.substr(0, code.find(' ')), &rate) && !LinkRateOf(rate).empty()) {
        report_.link_rate = std::string(LinkRateOf(rate));
        return;
      }
    }
    if (const size_t at = text.find("Port's ");
        at != absl::string_view::npos && absl::StrContains(text, " is less than ")) {
      report_.AddNote("not kept: ", absl::StrCat("the reason for a refusal: ", text.substr(at)),
                      absl::StrCat("line ", line));
    }
  }

  void EndDump() {
    record_of_.reset();
    std::optional<ReportedMad> dump = std::exchange(dump_, std::nullopt);
    if (!dump) return;
    if (std::count(seen_.begin(), seen_.begin() + kNeededFields, false) > 0) {
      ++report_.unused["MAD dump(s) that are cut short"];
      return;
    }
    const mad::Mad& mad = dump->mad;
    const bool is_from_sm = mad.method() == mad::Method::kReport ||
                            (mad.is_response() && mad.method() != mad::Method::kReportResp);
    dump->from = is_from_sm ? kLogAuthor : kFirstLogClient;
    dump->to = is_from_sm ? kFirstLogClient : kLogAuthor;
    const Duration gap = TimeBetween(std::exchange(last_dump_, now_), now_);
    if (!report_.mads.empty())
      dump->time = report_.mads.back().time + report_.Gap(gap, dump->place);
    if (!is_from_sm && !mad.is_response()) {
      without_record_[mad.attribute_id()].push_back({report_.mads.size(), now_});
      by_tid_[mad.tid()] = report_.mads.size();
    } else if (const auto request = by_tid_.find(mad.tid()); request != by_tid_.end()) {
      answered_.insert(request->second);
    }
    report_.mads.push_back(*std::move(dump));
  }

  void NoteMissingRecords() {
    for (size_t index = 0; index < report_.mads.size(); ++index) {
      const ReportedMad& request = report_.mads[index];
      if (request.from == kLogAuthor || with_record_.contains(index) ||
          request.mad.Get(mad::kSa.component_mask) == 0)
        continue;
      report_.NotKept(
          request,
          "a request's record, which the log has no dump of (opensm -D 0x2b writes those); the "
          "fields that its component mask names are 0 until you fill them in");
    }
  }

  struct OpenRequest {
    size_t request;
    absl::Time since;
  };

  const TextFile& file_;
  Report report_{.parties = {{"the SM"}, {"the client"}}, .author = kLogAuthor};
  std::optional<ReportedMad> dump_;
  std::array<bool, kDumpedFields.size()> seen_{};
  absl::Time now_;
  absl::Time last_dump_;

  // Requests, by their index among the report's MADs.
  std::optional<size_t> record_of_;  // The one whose record is being read.
  std::map<mad::AttributeId, std::deque<OpenRequest>> without_record_;
  std::set<size_t> with_record_;
  std::set<size_t> answered_;
  std::map<Tid, size_t> by_tid_;
};

Report ReadIncidents(const TextFile& file) {
  Report report{.parties = {{"the SM"}}, .author = kLogAuthor};
  IncidentReader reader(report);
  std::optional<absl::Time> last;
  Duration elapsed{};
  std::string message;
  int first_line = 0;
  const auto end_message = [&] {
    if (message.empty()) return;
    reader.Read(std::exchange(message, {}), absl::StrCat("line ", first_line), elapsed);
  };
  bool may_continue = false;
  for (const TextLine& line : file) {
    const std::string text = AsLogged(line.text);
    const std::optional<absl::Time> time = TimeOfLogLine(text);
    // A mail program wraps long lines, so a message lasts until the next time or empty line.
    if (may_continue && !time && !text.empty()) {
      absl::StrAppend(&message, " ", text);
      continue;
    }
    end_message();
    if (time) elapsed += TimeBetween(std::exchange(last, time).value_or(*time), *time);
    message = text;
    first_line = line.number;
    may_continue = time.has_value();
  }
  end_message();
  return report;
}

}  // namespace

absl::StatusOr<Report> ReadLogReport(const TextFile& file) {
  WEFT_ASSIGN_OR_RETURN(Report dumps, LogReader(file).Read());
  Report incidents = ReadIncidents(file);
  const size_t lines = incidents.mads.size() / 2 + incidents.incidents.size();
  if (dumps.mads.empty() && lines > 0) {
    incidents.unused.merge(dumps.unused);
    return incidents;
  }
  if (lines > 0)
    dumps.unused
        ["line(s) about a trap, a timeout, a join or the SM's state, as the log has MAD dumps"] =
        lines;
  if (dumps.mads.empty()) dumps.unused.merge(incidents.unused);
  return dumps;
}

}  // namespace weft::scenarios
