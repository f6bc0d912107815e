// The files of `--trace`, `--pcap` and `--html`.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "traces/file/trace_writer.h"
#include "traces/page/page_writer.h"
#include "traces/pcap/pcap_writer.h"

namespace weft::cli {

// An empty path asks for no file.
struct RecordingFlags {
  bool any() const { return !trace.empty() || !pcap.empty() || !html.empty(); }
  // Refuses a file that is standard output, one of `inputs`, named twice (also among
  // `other_outputs`), or an existing file of another kind. Commands that print call it first.
  absl::Status Check(const std::vector<std::string>& inputs = {},
                     std::vector<std::string> other_outputs = {}) const;

  std::string trace;
  std::string pcap;
  std::string html;
  bool trace_data = false;  // Whether the trace holds data packets, as a capture always does.
};

class Recording {
 public:
  // Creates no file if any of them would replace one of another kind.
  static absl::StatusOr<Recording> Start(const RecordingFlags& flags,
                                         const traces::TraceHeader& header);

  std::vector<mad::EventSink*> sinks() const;
  std::vector<mad::PacketSink*> packet_sinks() const;

  // Returns the first error of any write.
  absl::Status Finish(const traces::TraceEnd& end);

 private:
  std::unique_ptr<traces::TraceWriter> trace_;
  std::unique_ptr<traces::PcapWriter> pcap_;
  std::unique_ptr<traces::PageWriter> page_;
  bool traces_data_ = false;
};

}  // namespace weft::cli
