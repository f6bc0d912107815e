#include "mad/support/text_file.h"

#include <fcntl.h>
#include <iconv.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "mad/support/pasted_text.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft {
namespace {

using ReadBuffer = std::array<char, size_t{64} << 10>;

thread_local FileTexts* cached_texts = nullptr;

absl::Status FileError(absl::string_view file, absl::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat(Printable(file), ": ", cause));
}

absl::Status CannotRead(absl::string_view file, int error) {
  if (error == EISDIR) return FileError(file, "this is a folder, not a file");
  return FileError(file, "cannot read it: " + std::generic_category().message(error));
}

absl::Status TooLarge(absl::string_view file, size_t max_bytes) {
  return FileError(file, absl::StrCat("larger than the limit of ", max_bytes, " bytes"));
}

// Stops soon after `max_bytes`, so that an endless device or pipe is refused too.
absl::StatusOr<std::string> ReadBytes(int descriptor, absl::string_view name, size_t max_bytes) {
  std::string bytes;
  ReadBuffer buffer;
  while (bytes.size() <= max_bytes) {
    const ssize_t count = read(descriptor, buffer.data(), buffer.size());
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return CannotRead(name, errno);
    if (count > 0) bytes.append(buffer.data(), count);
  }
  return bytes;
}

absl::StatusOr<std::string> Gunzip(absl::string_view name, std::string packed, size_t max_bytes) {
  constexpr int kGzipWrapper = 16;
  z_stream stream{};
  if (inflateInit2(&stream, kGzipWrapper + MAX_WBITS) != Z_OK) return CannotRead(name, ENOMEM);
  const absl::Cleanup finish = [&stream] { inflateEnd(&stream); };
  stream.next_in = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_in = packed.size();
  std::string bytes;
  ReadBuffer buffer;
  while (bytes.size() <= max_bytes) {
    stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream.avail_out = buffer.size();
    const int result = inflate(&stream, Z_NO_FLUSH);
    bytes.append(buffer.data(), buffer.size() - stream.avail_out);
    if (result == Z_STREAM_END) {
      if (stream.avail_in == 0) break;
      inflateReset(&stream);  // Concatenated gzip files are one gzip file.
    } else if (result != Z_OK) {
      return FileError(name, "the gzip data is damaged or cut short");
    }
  }
  return bytes;
}

// The iconv name of an encoding whose units are wider than a byte, or null.
const char* WideEncodingOf(absl::string_view bytes) {
  if (absl::StartsWith(bytes, {"\xff\xfe\0\0", 4})) return "UTF-32LE";
  if (absl::StartsWith(bytes, {"\0\0\xfe\xff", 4})) return "UTF-32BE";
  if (absl::StartsWith(bytes, "\xff\xfe")) return "UTF-16LE";
  if (absl::StartsWith(bytes, "\xfe\xff")) return "UTF-16BE";
  // With no byte order mark, UTF-16 shows in the zero halves of its first two characters.
  if (bytes.size() < 4) return nullptr;
  if (bytes[0] != 0 && bytes[1] == 0 && bytes[2] != 0 && bytes[3] == 0) return "UTF-16LE";
  if (bytes[0] == 0 && bytes[1] != 0 && bytes[2] == 0 && bytes[3] != 0) return "UTF-16BE";
  return nullptr;
}

absl::StatusOr<std::string> ToUtf8(absl::string_view name, std::string wide, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    return FileError(name, absl::StrCat("this system cannot convert ", encoding));
  }
  const absl::Cleanup finish = [converter] { iconv_close(converter); };
  std::string text(wide.size() / 2 * 3, '\0');  // Two bytes become three at most.
  char* in = wide.data();
  char* out = text.data();
  size_t in_left = wide.size();
  size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  text.resize(text.size() - out_left);
  if (in_left == 0) return text;
  return LineError(name, 1 + static_cast<int>(std::ranges::count(text, '\n')),
                   absl::StrCat("the ", encoding, " text is damaged or cut short"));
}

absl::StatusOr<std::string> CleanLines(absl::string_view name, absl::string_view raw) {
  absl::ConsumeSuffix(&raw, "\x1a");  // DOS's end of file.
  std::string text;
  if (raw.empty()) return text;
  text.reserve(raw.size() + 1);
  const char newline = absl::StrContains(absl::StripSuffix(raw, "\n"), '\n') ? '\n' : '\r';
  absl::ConsumeSuffix(&raw, "\n");
  absl::ConsumeSuffix(&raw, "\r");
  int number = 0;
  for (absl::string_view line : absl::StrSplit(raw, newline)) {
    ++number;
    if (absl::StrContains(line, '\0')) {
      return LineError(name, number, "this is binary data, not text");
    }
    if (line.size() > TextFile::kMaxLineBytes) {
      return LineError(
          name, number,
          absl::StrCat("the line is longer than the limit of ", TextFile::kMaxLineBytes, " bytes"));
    }
    // On any line, since files get concatenated.
    absl::ConsumePrefix(&line, "\xef\xbb\xbf");
    line = line.substr(0, line.find_last_not_of('\r') + 1);
    absl::StrAppend(&text, AsBeforePasting(line), "\n");
  }
  return text;
}

}  // namespace

absl::Status LineError(absl::string_view file, int line, absl::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat(Printable(file), ":", line, ": ", cause));
}

absl::StatusOr<TextFile> TextFile::Read(const std::string& path, size_t max_bytes) {
  const bool standard_input = path == "-";
  const std::string name = standard_input ? "<stdin>" : path;
  if (cached_texts != nullptr && cached_texts->contains(path)) {
    return FromMemory(name, cached_texts->at(path), max_bytes);
  }
  const int descriptor =
      standard_input ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return CannotRead(name, errno);
  const absl::Cleanup finish = [descriptor] { close(descriptor); };
  WEFT_ASSIGN_OR_RETURN(std::string bytes, ReadBytes(descriptor, name, max_bytes));
  if (cached_texts != nullptr) (*cached_texts)[path] = bytes;
  return FromMemory(name, std::move(bytes), max_bytes);
}

absl::StatusOr<TextFile> TextFile::FromMemory(std::string name, std::string bytes,
                                              size_t max_bytes) {
  if (bytes.size() <= max_bytes && absl::StartsWith(bytes, "\x1f\x8b")) {
    WEFT_ASSIGN_OR_RETURN(bytes, Gunzip(name, std::move(bytes), max_bytes));
  }
  if (bytes.size() > max_bytes) return TooLarge(name, max_bytes);
  if (const char* encoding = WideEncodingOf(bytes)) {
    WEFT_ASSIGN_OR_RETURN(bytes, ToUtf8(name, std::move(bytes), encoding));
  }
  WEFT_ASSIGN_OR_RETURN(std::string text, CleanLines(name, bytes));
  return TextFile(std::move(name), std::move(text));
}

FileCache::FileCache(FileTexts& texts) : outer_(std::exchange(cached_texts, &texts)) {}

FileCache::~FileCache() { cached_texts = outer_; }

}  // namespace weft
