#include "cli/recording.h"

#include <algorithm>
#include <array>

#include "mad/support/output_file.h"
#include "mad/support/status_macros.h"

namespace weft::cli {

absl::Status RecordingFlags::Check(const std::vector<std::string>& inputs,
                                   std::vector<std::string> other_outputs) const {
  // Unlike a recording, text may follow what is printed, if it asks for /dev/stdout.
  if (std::ranges::any_of(std::array{trace, pcap, html}, IsStandardOutput) ||
      std::ranges::count(other_outputs, "-") != 0) {
    return absl::InvalidArgumentError("standard output is taken; name a file");
  }
  other_outputs.insert(other_outputs.begin(), {trace, pcap, html});
  return CheckOutputs(other_outputs, inputs);
}

absl::StatusOr<Recording> Recording::Start(const RecordingFlags& flags,
                                           const traces::TraceHeader& header) {
  Recording recording;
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

absl::Status Recording::Finish(const traces::TraceEnd& end) {
  absl::Status status;
  if (trace_ != nullptr) status.Update(trace_->Close(end));
  if (pcap_ != nullptr) status.Update(pcap_->Close());
  if (page_ != nullptr) status.Update(page_->Close(end));
  return status;
}

}  // namespace weft::cli
