// The framing of a trace: a gzip stream of a magic line and then records, each after its length as
// a varint. For use within traces/ only.
#pragma once

#include <zlib.h>

#include <future>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "mad/support/output_file.h"
#include "traces/file/trace.pb.h"

namespace weft::traces {

class RecordWriter {
 public:
  explicit RecordWriter(OutputFile file);
  RecordWriter(const RecordWriter&) = delete;
  RecordWriter& operator=(const RecordWriter&) = delete;
  ~RecordWriter();

  void Write(const proto::Record& record);

  // Hands all records so far to the kernel, in a form that can be read if no more follow.
  void Flush();

  absl::Status Close();

 private:
  void AwaitBatch();
  void Compress(std::string& records, int flush_mode);

  OutputFile file_;
  z_stream stream_{};
  std::string pending_;
  // Another thread compresses a full batch while the run goes on, and has the file and the stream
  // to itself until it is awaited. The bytes are the same as they would be without it.
  std::string batch_;
  std::future<void> batch_written_;
};

class RecordReader {
 public:
  enum class Result { kRecord, kEndOfFile, kCutShort, kDamaged };

  // INVALID_ARGUMENT if the file cannot be read or does not start as a trace does.
  static absl::StatusOr<RecordReader> Open(const std::string& path);

  Result Read(proto::Record& record);

 private:
  explicit RecordReader(gzFile file) : file_(file, gzclose) {}

  // False if the stream ends first.
  bool ReadBytes(size_t count);
  Result WhyEnded() const;

  std::unique_ptr<gzFile_s, decltype(&gzclose)> file_;
  std::string bytes_;
};

}  // namespace weft::traces
