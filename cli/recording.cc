#include "cli/recording.h"

#include <set>

#include "mad/support/status_macros.h"

namespace weft::cli {

absl::StatusOr<Recording> Recording::Start(const RecordingFlags& flags,
                                           const traces::TraceHeader& header) {
  const std::multiset<std::string> paths = {flags.trace, flags.pcap, flags.html};
  for (const std::string& path : paths) {
    if (path.empty() || paths.count(path) == 1) continue;
    return absl::InvalidArgumentError("--trace, --pcap and --html need a file each");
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
