#include "traces/record_file.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <array>
#include <cerrno>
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
  if (pending_.size() >= kBatchBytes) Flush();
}

void RecordWriter::Flush() {
  if (pending_.empty()) return;
  Compress(Z_SYNC_FLUSH);
  file_.Flush();
}

absl::Status RecordWriter::Close() {
  Compress(Z_FINISH);
  return file_.Commit();
}

void RecordWriter::Compress(int flush_mode) {
  stream_.next_in = reinterpret_cast<Bytef*>(pending_.data());
  stream_.avail_in = pending_.size();
  std::array<char, 4096> output{};
  do {
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = output.size();
    deflate(&stream_, flush_mode);
    file_.Write(absl::string_view(output.data(), output.size() - stream_.avail_out));
  } while (stream_.avail_out == 0);
  pending_.clear();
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
