#include "mad/wire/ip_addressing.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace weft::mad {
namespace {

constexpr absl::string_view kIpv4GidPrefix = "::ffff:";

}  // namespace

std::optional<Gid> ParseIpAddress(absl::string_view text) {
  if (absl::StrContains(text, ':')) return ParseGid(text);
  return absl::StrContains(text, '.') ? ParseGid(absl::StrCat(kIpv4GidPrefix, text)) : std::nullopt;
}

std::string FormatIpAddress(const Gid& address) {
  const std::string text = FormatGid(address);
  return IsIpv4(address) ? std::string(absl::StripPrefix(text, kIpv4GidPrefix)) : text;
}

IpHeader MakeIpHeader(const Gid& source, uint16_t source_port, const Gid& destination) {
  const bool is_ipv4 = IsIpv4(destination);
  // Zeros, not ::ffff, go before an IPv4 address here.
  const auto written = [is_ipv4](const Gid& address) {
    return is_ipv4 ? Gid{0, Guid(address.guid.value() & UINT32_MAX)} : address;
  };
  return IpHeader()
      .Set(kIpHeader.ip_version, is_ipv4 ? 4 : 6)
      .Set(kIpHeader.source_port, source_port)
      .Set(kIpHeader.source, written(source))
      .Set(kIpHeader.destination, written(destination));
}

}  // namespace weft::mad
