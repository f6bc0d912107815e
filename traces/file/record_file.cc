#include "traces/file/record_file.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mad/support/check.h"
#include "mad/support/text.h"

namespace weft::traces {
namespace {

constexpr absl::string_view kTraceMagic = "weft trace\n";
constexpr size_t kBatchBytes = size_t{64} << 10;
constexpr int kGzipWindowBits = MAX_WBITS + 16;
constexpr int kZlibMemoryLevel = 8;
// The longest varint that a record's length may take. It bounds a record at 256 MiB.
constexpr int kMaxLengthBytes = 4;

// The caller's thread may begin to wait for a signal while this one still runs, and must get it.
template <typename Work>
std::future<void> StartDeafToSignals(Work work) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::future<void> done = std::async(work);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return done;
}

}  // namespace

RecordWriter::RecordWriter(OutputFile file) : file_(std::move(file)), pending_(kTraceMagic) {
  const int result = deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, kGzipWindowBits,
                                  kZlibMemoryLevel, Z_DEFAULT_STRATEGY);
  WEFT_CHECK(result == Z_OK, "there is memory for zlib");
}

RecordWriter::~RecordWriter() {
  Flush();
  deflateEnd(&stream_);
}

void RecordWriter::Write(const proto::Record& record) {
  using google::protobuf::io::CodedOutputStream;
  const size_t size = record.ByteSizeLong();
  const size_t start = pending_.size();
  pending_.resize(start + CodedOutputStream::VarintSize64(size) + size);
  auto* const target = reinterpret_cast<uint8_t*>(&pending_[start]);
  record.SerializeWithCachedSizesToArray(CodedOutputStream::WriteVarint64ToArray(size, target));
  if (pending_.size() < kBatchBytes) return;
  AwaitBatch();
  batch_.swap(pending_);
  batch_written_ = StartDeafToSignals([this] { Compress(batch_, Z_SYNC_FLUSH); });
}

void RecordWriter::Flush() {
  AwaitBatch();
  if (!pending_.empty()) Compress(pending_, Z_SYNC_FLUSH);
}

absl::Status RecordWriter::Close() {
  AwaitBatch();
  Compress(pending_, Z_FINISH);
  return file_.Commit();
}

void RecordWriter::AwaitBatch() {
  if (batch_written_.valid()) batch_written_.get();
}

void RecordWriter::Compress(std::string& records, int flush_mode) {
  stream_.next_in = reinterpret_cast<Bytef*>(records.data());
  stream_.avail_in = records.size();
  std::array<char, 4096> output{};
  do {
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = output.size();
    deflate(&stream_, flush_mode);
    file_.Write(absl::string_view(output.data(), output.size() - stream_.avail_out));
  } while (stream_.avail_out == 0);
  file_.Flush();
  records.clear();
}

absl::StatusOr<RecordReader> RecordReader::Open(const std::string& path) {
  RecordReader reader(gzopen(path.c_str(), "rbe"));
  if (reader.file_ == nullptr) {
    return absl::InvalidArgumentError(
        absl::StrCat(Printable(path), ": cannot read: ", std::strerror(errno)));
  }
  if (!reader.ReadBytes(kTraceMagic.size()) || reader.bytes_ != kTraceMagic) {
    return absl::InvalidArgumentError(absl::StrCat(Printable(path), ": not a Weft trace"));
  }
  return reader;
}

RecordReader::Result RecordReader::Read(proto::Record& record) {
  size_t size = 0;
  for (int i = 0; i < kMaxLengthBytes; ++i) {
    if (!ReadBytes(1)) return WhyEnded();
    const auto byte = static_cast<uint8_t>(bytes_[0]);
    size |= size_t{byte & 0x7fU} << (7 * i);
    if (byte >= 0x80) continue;
    if (!ReadBytes(size)) return WhyEnded();
    return record.ParseFromString(bytes_) ? Result::kRecord : Result::kDamaged;
  }
  return Result::kDamaged;
}

bool RecordReader::ReadBytes(size_t count) {
  bytes_.clear();
  // Grows with what arrives, so that a damaged length does not claim memory.
  while (bytes_.size() < count) {
    const size_t start = bytes_.size();
    const size_t wanted = std::min(count - start, kBatchBytes);
    bytes_.resize(start + wanted);
    if (gzfread(&bytes_[start], 1, wanted, file_.get()) != wanted) return false;
  }
  return true;
}

RecordReader::Result RecordReader::WhyEnded() const {
  int error = Z_OK;
  gzerror(file_.get(), &error);
  if (error == Z_OK) return Result::kEndOfFile;
  return error == Z_BUF_ERROR ? Result::kCutShort : Result::kDamaged;
}

}  // namespace weft::traces
