// Link widths and speeds, and how PortInfo and the SA encode them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "mad/wire/smp_attributes.h"

namespace weft::mad {

enum class LinkSpeed : uint8_t { kSdr, kDdr, kQdr, kFdr10, kFdr, kEdr, kHdr, kNdr, kXdr };

struct LinkRate {
  // As ibnetdiscover writes it, in either case: "4xQDR".
  static std::optional<LinkRate> Parse(absl::string_view text);
  std::string text() const;

  // From the active width and speeds. `capability_mask` is that of the port, or of a switch's port
  // 0; it says whether the extended speeds are valid. FDR10 reads as QDR.
  static std::optional<LinkRate> Of(const PortInfo& port, uint32_t capability_mask);
  // Fills in the active, enabled and supported widths and speeds.
  void WriteTo(PortInfo& port) const;
  // Fills in only the active ones.
  void WriteActiveTo(PortInfo& port) const;
  // The rate at which a cable of this rate trains between two ports: the greatest width and speed
  // that both have enabled. Returns nothing if they have none in common.
  std::optional<LinkRate> Negotiate(const PortInfo& a, const PortInfo& b) const;

  // What is left after line encoding: 32e9 for 4xQDR.
  uint64_t data_bits_per_second() const;
  // The rate code of a PathRecord or MCMemberRecord.
  uint8_t sa_rate() const;

  friend bool operator==(const LinkRate&, const LinkRate&) = default;

  uint8_t lanes = 4;  // 1, 2, 4, 8 or 12.
  LinkSpeed speed = LinkSpeed::kQdr;
};

// SA rate codes are not in the order of their rates; compare them by this. 0 for an unknown code.
uint32_t SaRateMbps(uint8_t sa_rate);

}  // namespace weft::mad
