#include "traces/file/trace_reader.h"

#include <filesystem>
#include <utility>

#include "absl/strings/str_format.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "traces/file/event_codec.h"
#include "traces/file/record_file.h"

namespace weft::traces {
namespace {

class ProtobufTraceReader final : public TraceReader {
 public:
  ProtobufTraceReader(const std::string& path, RecordReader records)
      : path_(Printable(path)), records_(std::move(records)) {}

  absl::Status ReadHeader() {
    WEFT_RETURN_IF_ERROR(ReadRecord());
    if (!record_.has_header()) return Loss(Result::kDamaged);
    const proto::Header& in = record_.header();
    if (in.format_version() > kFormatVersion) {
      return absl::InvalidArgumentError(
          absl::StrFormat("%s: the trace has format %d, and this Weft reads up to format %d", path_,
                          in.format_version(), kFormatVersion));
    }
    header_ = {.scenario_file = in.scenario_file(),
               .scenario_text = in.scenario_text(),
               .seed = in.seed(),
               .node_names = {in.node_names().begin(), in.node_names().end()}};
    for (const proto::File& file : in.files()) header_.files[file.path()] = file.text();
    for (const uint32_t node : in.switches()) header_.switches.emplace_back(node);
    for (const proto::Cable& cable : in.cables()) {
      header_.cables.push_back({NodeId(cable.node_a()), static_cast<PortNumber>(cable.port_a()),
                                NodeId(cable.node_b()), static_cast<PortNumber>(cable.port_b())});
    }
    return absl::OkStatus();
  }

  const TraceHeader& header() const override { return header_; }
  const std::optional<TraceEnd>& end() const override { return end_; }

  void WatchPackets(std::function<void(const mad::DataPacket&)> watcher) override {
    packet_watcher_ = std::move(watcher);
  }

  absl::StatusOr<std::optional<mad::Event>> Next() override {
    if (!status_.ok()) return status_;
    if (end_.has_value()) return std::nullopt;
    absl::StatusOr<std::optional<mad::Event>> event = ReadEvent();
    status_ = event.status();
    return event;
  }

 private:
  using Result = RecordReader::Result;

  absl::StatusOr<std::optional<mad::Event>> ReadEvent() {
    WEFT_RETURN_IF_ERROR(ReadRecord());
    while (record_.has_packet()) {
      WEFT_RETURN_IF_ERROR(ReadPacket());
      WEFT_RETURN_IF_ERROR(ReadRecord());
    }
    if (record_.has_end()) {
      WEFT_RETURN_IF_ERROR(ReadEnd());
      return std::nullopt;
    }
    std::optional<mad::Event> event = decoder_.Decode(record_.event());
    if (!event.has_value()) return Loss(Result::kDamaged);
    ++events_;
    last_time_ = event->time;
    return event;
  }

  absl::Status ReadPacket() const {
    constexpr uint32_t kLongestPacket = 8192;  // More than an LRH can announce.
    const proto::DataPacket& in = record_.packet();
    if (in.time_ns() > INT64_MAX || in.length() > kLongestPacket ||
        in.start().size() > in.length()) {
      return Loss(Result::kDamaged);
    }
    if (!packet_watcher_) return absl::OkStatus();
    packet_watcher_({Time(Duration(in.time_ns())),
                     NodeId(in.sender()),
                     {in.start().begin(), in.start().end()},
                     in.length()});
    return absl::OkStatus();
  }

  absl::Status ReadEnd() {
    const proto::End& in = record_.end();
    TraceEnd end{in.digest(), in.passed(), in.failure(), in.failed_line(),
                 mad::EventId(in.blamed_event())};
    // Reading on makes zlib verify its checksum of the whole stream.
    const Result after = records_.Read(record_);
    if (after != Result::kEndOfFile) return Loss(after);
    end_ = std::move(end);
    return absl::OkStatus();
  }

  absl::Status ReadRecord() {
    const Result result = records_.Read(record_);
    return result == Result::kRecord ? absl::OkStatus() : Loss(result);
  }

  absl::Status Loss(Result result) const {
    const bool cut = result == Result::kCutShort || result == Result::kEndOfFile;
    return absl::DataLossError(absl::StrFormat("%s: the trace is %s after %d events, at %s", path_,
                                               cut ? "cut short" : "damaged", events_,
                                               FormatTime(last_time_)));
  }

  std::string path_;
  RecordReader records_;
  proto::Record record_;
  EventDecoder decoder_;
  std::function<void(const mad::DataPacket&)> packet_watcher_;
  TraceHeader header_;
  std::optional<TraceEnd> end_;
  absl::Status status_;
  uint64_t events_ = 0;
  Time last_time_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<TraceReader>> TraceReader::Open(const std::string& path) {
  WEFT_ASSIGN_OR_RETURN(RecordReader records, RecordReader::Open(path));
  auto reader = std::make_unique<ProtobufTraceReader>(path, std::move(records));
  WEFT_RETURN_IF_ERROR(reader->ReadHeader());
  return reader;
}

bool TraceReader::IsTrace(const std::string& path) {
  std::error_code missing;
  return std::filesystem::is_regular_file(path, missing) && RecordReader::Open(path).ok();
}

absl::Status TraceReader::Replay(mad::EventSink& sink) {
  while (true) {
    WEFT_ASSIGN_OR_RETURN(const std::optional<mad::Event> event, Next());
    if (!event.has_value()) return absl::OkStatus();
    sink.OnEvent(*event);
  }
}

}  // namespace weft::traces
