#include "cli/recording.h"

#include <algorithm>

#include "mad/support/output_file.h"
#include "mad/support/status_macros.h"

namespace weft::cli {

absl::StatusOr<Recording> Recording::Start(const RecordingFlags& flags,
                                           const traces::TraceHeader& header,
                                           const std::vector<std::string>& inputs) {
  WEFT_RETURN_IF_ERROR(CheckOutputs(flags.paths(), inputs));
  if (!flags.may_take_standard_output && std::ranges::any_of(flags.paths(), IsStandardOutput)) {
    return absl::InvalidArgumentError("standard output is taken; name a file");
  }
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
