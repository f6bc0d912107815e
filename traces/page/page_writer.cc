#include "traces/page/page_writer.h"

#include <deque>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "mad/match.h"
#include "mad/support/output_file.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "traces/analysis/cause_graph.h"
#include "traces/page_template.h"

namespace weft::traces {
namespace {

// Printable leaves no control character and only valid UTF-8. With no '<', the text cannot end the
// element that holds it.
std::string PageString(absl::string_view text) {
  return absl::StrCat(
      "\"",
      absl::StrReplaceAll(Printable(text), {{"\\", "\\\\"}, {"\"", "\\\""}, {"<", "\\u003c"}}),
      "\"");
}

template <typename Range, typename Format>
std::string PageArray(const Range& items, Format format) {
  const auto append = [&](std::string* out, const auto& item) {
    absl::StrAppend(out, format(item));
  };
  return absl::StrCat("[", absl::StrJoin(items, ",", append), "]");
}

std::string PageLines(absl::string_view text) {
  return PageArray(std::vector<absl::string_view>(absl::StrSplit(text, '\n')), PageString);
}

int64_t PageNode(NodeId node) { return node == mad::kNoNode ? -1 : int64_t{node.value()}; }

// traces/page/data.js reads what this writes.
class HtmlPageWriter final : public PageWriter {
 public:
  HtmlPageWriter(OutputFile file, const TraceHeader& header)
      : file_(std::move(file)), header_(header), graph_(header.node_names, kMostEvents) {}

  void OnEvent(const mad::Event& event) override {
    graph_.OnEvent(event);
    if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) {
      Keep(event.id, sent->mad);
    } else if (const auto* received = std::get_if<mad::MadReceived>(&event.body)) {
      if (received->sent == mad::EventId()) Keep(event.id, received->mad);
    } else if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
      const std::string start = absl::StrCat("[", event.id.value(), ",", PageNode(event.node), ",");
      if (change->subject == mad::Subject::kPort) {
        port_changes_.push_back(absl::StrCat(start, change->number, ",", Word(change->to), "]"));
      } else if (change->subject == mad::Subject::kNode) {
        power_changes_.push_back(absl::StrCat(start, change->to == "OFF" ? "true" : "false", "]"));
      }
    }
  }

  absl::Status Close(const TraceEnd& end) override {
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(kPageTemplate, "RUN_AS_JSON");
    file_.Write(parts.first);
    WriteRun(end);
    file_.Write(parts.second);
    return file_.Commit();
  }

 private:
  void Keep(mad::EventId id, const mad::Mad& mad) {
    if (mads_.size() == kMostEvents) mads_.pop_front();
    mads_.emplace_back(id, mad);
  }

  // Its index in the list of words, which holds each text once.
  size_t Word(absl::string_view text) {
    const auto [entry, is_new] = word_numbers_.try_emplace(text, words_.size());
    if (is_new) words_.push_back(PageString(text));
    return entry->second;
  }

  std::string FieldsOf(mad::EventId id) {
    const auto found = std::ranges::lower_bound(mads_, id, {}, &KeptMad::first);
    if (found == mads_.end() || found->first != id) return "[]";
    std::vector<size_t> words;
    for (const mad::FieldSpec& field : mad::MadType::Of(found->second).fields()) {
      const mad::FieldValue value = mad::FieldValue::Read(field, found->second);
      if (!value.is_zero()) words.push_back(Word(absl::StrCat(field.name, "=", value.text())));
    }
    return PageArray(words, std::identity());
  }

  void WriteRun(const TraceEnd& end) {
    const auto number_of = [](auto strong) { return strong.value(); };
    file_.Write(absl::StrCat(
        "{\"file\":", PageString(header_.scenario_file), ",\"seed\":\"", header_.seed,
        "\",\"digest\":", PageString(end.digest), ",\"passed\":", end.passed ? "true" : "false",
        ",\"failure\":", PageLines(end.failure), ",\"failedLine\":", end.failed_line,
        ",\"blamed\":", end.blamed.value(), ",\"why\":",
        PageArray(end.passed ? Chain() : graph_.ChainOfFailure(end.blamed, end.failed_line),
                  [](const ChainLine& line) {
                    return absl::StrCat("[", line.event.value(), ",",
                                        line.time.time_since_epoch().count(), ",",
                                        PageString(line.where), ",", PageString(line.what), "]");
                  }),
        ",\"scenario\":", PageLines(header_.scenario_text),
        ",\"nodes\":", PageArray(header_.node_names, PageString),
        ",\"switches\":", PageArray(header_.switches, number_of), ",\"cables\":",
        PageArray(header_.cables,
                  [](const Cable& cable) {
                    return absl::StrCat("[", cable.node_a.value(), ",", cable.port_a, ",",
                                        cable.node_b.value(), ",", cable.port_b, "]");
                  }),
        ",\"portChanges\":[", absl::StrJoin(port_changes_, ","), "],\"powerChanges\":[",
        absl::StrJoin(power_changes_, ","), "],\"events\":["));
    const char* separator = "";
    for (const CauseGraph::Entry& entry : graph_.entries()) {
      const size_t where = Word(entry.where);
      const size_t what = Word(entry.what);
      file_.Write(absl::StrCat(
          std::exchange(separator, ",\n"), "[", entry.id.value(), ",", entry.cause.value(), ",",
          entry.sent.value(), ",", entry.time.time_since_epoch().count(), ",", PageNode(entry.node),
          ",", PageNode(entry.destination), ",", static_cast<int>(entry.kind), ",",
          entry.is_routine ? 1 : 0, ",", where, ",", what, ",", PageArray(entry.grounds, number_of),
          ",", FieldsOf(entry.id), ",", entry.qpn.value(), "]"));
    }
    file_.Write(absl::StrCat("],\"words\":[", absl::StrJoin(words_, ","), "]}"));
  }

  using KeptMad = std::pair<mad::EventId, mad::Mad>;

  OutputFile file_;
  const TraceHeader header_;
  CauseGraph graph_;
  std::deque<KeptMad> mads_;
  std::vector<std::string> port_changes_;
  std::vector<std::string> power_changes_;
  std::vector<std::string> words_;
  absl::flat_hash_map<std::string, size_t> word_numbers_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<PageWriter>> PageWriter::Create(const std::string& path,
                                                               const TraceHeader& header) {
  WEFT_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
  return std::make_unique<HtmlPageWriter>(std::move(file), header);
}

}  // namespace weft::traces
