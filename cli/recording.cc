#include "cli/recording.h"

#include "mad/support/status_macros.h"

namespace weft::cli {

absl::StatusOr<Recording> Recording::Start(const RecordingFlags& flags,
                                           const traces::TraceHeader& header) {
  if (!flags.trace.empty() && flags.trace == flags.pcap) {
    return absl::InvalidArgumentError("--trace and --pcap need a file each");
  }
  Recording recording;
  if (!flags.pcap.empty()) {
    WEFT_ASSIGN_OR_RETURN(recording.pcap_, traces::PcapWriter::Create(flags.pcap));
  }
  if (!flags.trace.empty()) {
    WEFT_ASSIGN_OR_RETURN(recording.trace_, traces::TraceWriter::Create(flags.trace, header));
  }
  return recording;
}

std::vector<mad::EventSink*> Recording::sinks() const {
  std::vector<mad::EventSink*> sinks = {trace_.get(), pcap_.get()};
  std::erase(sinks, nullptr);
  return sinks;
}

absl::Status Recording::Finish(const traces::TraceEnd& end) {
  absl::Status status;
  if (trace_ != nullptr) status.Update(trace_->Close(end));
  if (pcap_ != nullptr) status.Update(pcap_->Close());
  return status;
}

}  // namespace weft::cli
