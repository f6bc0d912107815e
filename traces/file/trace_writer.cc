#include "traces/file/trace_writer.h"

#include <utility>

#include "mad/support/status_macros.h"
#include "traces/file/event_codec.h"
#include "traces/file/record_file.h"

namespace weft::traces {
namespace {

class ProtobufTraceWriter final : public TraceWriter {
 public:
  ProtobufTraceWriter(OutputFile file, const TraceHeader& header) : records_(std::move(file)) {
    proto::Record record;
    proto::Header& out = *record.mutable_header();
    out.set_format_version(kFormatVersion);
    out.set_scenario_file(header.scenario_file);
    out.set_scenario_text(header.scenario_text);
    for (const auto& [path, text] : header.files) {
      proto::File& file_out = *out.add_files();
      file_out.set_path(path);
      file_out.set_text(text);
    }
    for (const NodeId node : header.switches) out.add_switches(node.value());
    for (const Cable& cable : header.cables) {
      proto::Cable& cable_out = *out.add_cables();
      cable_out.set_node_a(cable.node_a.value());
      cable_out.set_port_a(cable.port_a);
      cable_out.set_node_b(cable.node_b.value());
      cable_out.set_port_b(cable.port_b);
    }
    out.set_seed(header.seed);
    for (const std::string& name : header.node_names) out.add_node_names(name);
    records_.Write(record);
    records_.Flush();
  }

  void OnEvent(const mad::Event& event) override {
    records_.Write(encoder_.Encode(event));
    // A run that crashes then leaves all that came before the fatal statement.
    if (std::holds_alternative<mad::StatementRun>(event.body)) records_.Flush();
  }

  void OnPacket(const mad::DataPacket& packet) override {
    proto::Record record;
    proto::DataPacket& out = *record.mutable_packet();
    out.set_time_ns(packet.time.time_since_epoch().count());
    out.set_sender(packet.sender.value());
    out.set_start(packet.start.data(), packet.start.size());
    out.set_length(packet.length);
    records_.Write(record);
  }

  absl::Status Close(const TraceEnd& end) override {
    proto::Record record;
    proto::End& out = *record.mutable_end();
    out.set_digest(end.digest);
    out.set_passed(end.passed);
    out.set_failure(end.failure);
    out.set_failed_line(end.failed_line);
    out.set_blamed_event(end.blamed.value());
    records_.Write(record);
    return records_.Close();
  }

 private:
  RecordWriter records_;
  EventEncoder encoder_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<TraceWriter>> TraceWriter::Create(const std::string& path,
                                                                 const TraceHeader& header) {
  WEFT_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path, OutputFile::Mode::kStream));
  return std::make_unique<ProtobufTraceWriter>(std::move(file), header);
}

}  // namespace weft::traces
