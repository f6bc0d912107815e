#include "cli/recording.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "mad/support/output_file.h"
#include "mad/support/status_macros.h"
#include "traces/file/trace_reader.h"

namespace weft::cli {
namespace {

// A pcap file starts with one of these numbers, by its byte order and the unit of its times.
bool StartsLikePcap(absl::string_view start) {
  constexpr std::array kMagics = {"\xa1\xb2\xc3\xd4", "\xd4\xc3\xb2\xa1", "\xa1\xb2\x3c\x4d",
                                  "\x4d\x3c\xb2\xa1"};
  return std::ranges::count(kMagics, start.substr(0, 4)) != 0;
}

bool StartsLikeHtml(absl::string_view start) {
  start = absl::StripLeadingAsciiWhitespace(start);
  return absl::StartsWithIgnoreCase(start, "<!DOCTYPE html") ||
         absl::StartsWithIgnoreCase(start, "<html");
}

absl::Status CheckKindsOfOldFiles(const RecordingFlags& flags) {
  WEFT_RETURN_IF_ERROR(CheckReplacesOnly("a trace", flags.trace, [&](absl::string_view) {
    return traces::TraceReader::IsTrace(flags.trace);
  }));
  WEFT_RETURN_IF_ERROR(CheckReplacesOnly("a pcap file", flags.pcap, StartsLikePcap));
  return CheckReplacesOnly("an HTML page", flags.html, StartsLikeHtml);
}

}  // namespace

absl::Status RecordingFlags::Check(const std::vector<std::string>& inputs,
                                   std::vector<std::string> other_outputs) const {
  // Unlike a recording, text may follow what is printed, if it asks for /dev/stdout.
  if (std::ranges::any_of(std::array{trace, pcap, html}, IsStandardOutput) ||
      std::ranges::count(other_outputs, "-") != 0) {
    return absl::InvalidArgumentError("standard output is taken; name a file");
  }
  other_outputs.insert(other_outputs.begin(), {trace, pcap, html});
  WEFT_RETURN_IF_ERROR(CheckOutputs(other_outputs, inputs));
  return CheckKindsOfOldFiles(*this);
}

absl::StatusOr<Recording> Recording::Start(const RecordingFlags& flags,
                                           const traces::TraceHeader& header) {
  WEFT_RETURN_IF_ERROR(CheckKindsOfOldFiles(flags));
  Recording recording;
  recording.traces_data_ = flags.trace_data;
  if (!flags.html.empty()) {
    WEFT_ASSIGN_OR_RETURN(recording.page_, traces::PageWriter::Create(flags.html, header));
  }
  if (!flags.pcap.empty()) {
    WEFT_ASSIGN_OR_RETURN(recording.pcap_, traces::PcapWriter::Create(flags.pcap));
  }
  if (!flags.trace.empty()) {
    WEFT_ASSIGN_OR_RETURN(recording.trace_, traces::TraceWriter::Create(flags.trace, header));
  }
  return recording;
}

std::vector<mad::EventSink*> Recording::sinks() const {
  std::vector<mad::EventSink*> sinks = {trace_.get(), pcap_.get(), page_.get()};
  std::erase(sinks, nullptr);
  return sinks;
}

std::vector<mad::PacketSink*> Recording::packet_sinks() const {
  std::vector<mad::PacketSink*> sinks = {traces_data_ ? trace_.get() : nullptr, pcap_.get()};
  std::erase(sinks, nullptr);
  return sinks;
}

absl::Status Recording::Finish(const traces::TraceEnd& end) {
  absl::Status status;
  if (trace_ != nullptr) status.Update(trace_->Close(end));
  if (pcap_ != nullptr) status.Update(pcap_->Close());
  if (page_ != nullptr) status.Update(page_->Close(end));
  return status;
}

}  // namespace weft::cli
