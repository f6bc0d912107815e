#include "mad/ids.h"

#include <arpa/inet.h>

#include <array>

#include "absl/strings/str_format.h"
#include "mad/wire/field.h"

namespace weft {

std::optional<Gid> ParseGid(absl::string_view text) {
  std::array<uint8_t, 16> bytes{};
  if (inet_pton(AF_INET6, std::string(text).c_str(), bytes.data()) != 1) return std::nullopt;
  return mad::ReadGid(bytes.data());
}

std::string FormatGid(const Gid& gid) {
  std::array<uint8_t, 16> bytes{};
  mad::WriteGid(bytes.data(), gid);
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
}

std::string FormatGuid(Guid guid) { return absl::StrFormat("0x%016x", guid.value()); }

}  // namespace weft
