#include "mad/support/text_file.h"

#include <fcntl.h>
#include <iconv.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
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

absl::Status TooManyLines(absl::string_view file) {
  return FileError(file, absl::StrCat("more than the limit of ", TextFile::kMaxLines, " lines"));
}

// Reads plain and gzipped files alike, and closes `descriptor`. It stops at the first block that
// passes a limit, so that an endless pipe or a small file that unpacks to a huge one costs little.
absl::StatusOr<std::string> ReadAndClose(int descriptor, absl::string_view name, size_t max_bytes) {
  gzFile file = gzdopen(descriptor, "r");
  if (file == nullptr) {
    close(descriptor);
    return CannotRead(name, ENOMEM);
  }
  const absl::Cleanup finish = [file] { gzclose(file); };
  std::string bytes;
  std::string block(size_t{64} << 10, '\0');
  size_t lines = 0;
  for (int count = 0; (count = gzread(file, block.data(), block.size())) > 0;) {
    bytes.append(block, 0, count);
    lines += std::count(block.data(), block.data() + count, '\n');
    if (bytes.size() > max_bytes) return TooLarge(name, max_bytes);
    if (lines > TextFile::kMaxLines) return TooManyLines(name);
  }
  int error = Z_OK;
  gzerror(file, &error);
  if (error == Z_ERRNO) return CannotRead(name, errno);
  if (error != Z_OK) return FileError(name, "the gzip data is damaged or cut short");
  return bytes;
}

// zlib reads whole gzip files only from a descriptor.
absl::StatusOr<std::string> Gunzip(absl::string_view name, absl::string_view packed,
                                   size_t max_bytes) {
  const int descriptor = memfd_create("gzip", MFD_CLOEXEC);
  if (descriptor < 0) return CannotRead(name, errno);
  if (pwrite(descriptor, packed.data(), packed.size(), 0) != std::ssize(packed)) {
    close(descriptor);
    return CannotRead(name, ENOMEM);
  }
  return ReadAndClose(descriptor, name, max_bytes);
}

// Returns iconv's name for the encoding that a byte order mark declares, or null for UTF-8.
const char* DeclaredEncoding(absl::string_view bytes) {
  if (absl::StartsWith(bytes, {"\xff\xfe\0\0", 4})) return "UTF-32LE";
  if (absl::StartsWith(bytes, {"\0\0\xfe\xff", 4})) return "UTF-32BE";
  if (absl::StartsWith(bytes, "\xff\xfe")) return "UTF-16LE";
  if (absl::StartsWith(bytes, "\xfe\xff")) return "UTF-16BE";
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

absl::StatusOr<std::string> CleanLines(absl::string_view name, absl::string_view raw,
                                       TextKind kind) {
  absl::ConsumeSuffix(&raw, "\x1a");  // DOS's end of file.
  std::string text;
  if (raw.empty()) return text;
  text.reserve(raw.size() + 1);
  const char newline = absl::StrContains(absl::StripSuffix(raw, "\n"), '\n') ? '\n' : '\r';
  absl::ConsumeSuffix(&raw, "\n");
  absl::ConsumeSuffix(&raw, "\r");
  if (std::cmp_greater_equal(std::count(raw.begin(), raw.end(), newline), TextFile::kMaxLines)) {
    return TooManyLines(name);
  }
  int number = 0;
  for (absl::string_view line : absl::StrSplit(raw, newline)) {
    ++number;
    if (absl::StrContains(line, '\0')) {
      return LineError(name, number,
                       "this is binary data, not text; if it is UTF-16, save it as UTF-8 or with a "
                       "byte order mark");
    }
    if (line.size() > TextFile::kMaxLineBytes) {
      return LineError(
          name, number,
          absl::StrCat("the line is longer than the limit of ", TextFile::kMaxLineBytes, " bytes"));
    }
    // A byte order mark may start any line, because files get concatenated.
    absl::ConsumePrefix(&line, "\xef\xbb\xbf");
    line = line.substr(0, line.find_last_not_of('\r') + 1);
    if (kind == TextKind::kPasted && !line.empty()) {
      text += AsBeforePasting(line);
    } else {
      text.append(line.data(), line.size());
    }
    text += '\n';
  }
  return text;
}

}  // namespace

absl::Status LineError(absl::string_view file, int line, absl::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat(Printable(file), ":", line, ": ", cause));
}

std::string NameInMessages(const std::string& path) { return path == "-" ? "<stdin>" : path; }

absl::StatusOr<std::string> ReadUnpacked(const std::string& path, size_t max_bytes) {
  const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return CannotRead(NameInMessages(path), errno);
  return ReadAndClose(descriptor, NameInMessages(path), max_bytes);
}

absl::StatusOr<TextFile> TextFile::Read(const std::string& path, TextKind kind, size_t max_bytes) {
  WEFT_ASSIGN_OR_RETURN(std::string bytes, ReadUnpacked(path, max_bytes));
  return FromMemory(NameInMessages(path), std::move(bytes), kind, max_bytes);
}

absl::StatusOr<TextFile> TextFile::FromMemory(std::string name, std::string bytes, TextKind kind,
                                              size_t max_bytes) {
  if (bytes.size() > max_bytes) return TooLarge(name, max_bytes);
  // A stored trace may hold its scenario's files still packed.
  if (absl::StartsWith(bytes, "\x1f\x8b")) {
    WEFT_ASSIGN_OR_RETURN(bytes, Gunzip(name, bytes, max_bytes));
  }
  if (const char* encoding = DeclaredEncoding(bytes)) {
    WEFT_ASSIGN_OR_RETURN(bytes, ToUtf8(name, std::move(bytes), encoding));
  }
  WEFT_ASSIGN_OR_RETURN(std::string text, CleanLines(name, bytes, kind));
  return TextFile(std::move(name), std::move(text));
}

}  // namespace weft
