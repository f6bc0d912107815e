#include "mad/wire/link_rate.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace weft::mad {
namespace {

// The fields that came with XDR, in a byte that older ports leave zero.
constexpr Field<PortInfo, uint8_t> kLinkSpeedExtActive2{"link_speed_ext_active2", Byte(56, 1),
                                                        Bits(2)};
constexpr Field<PortInfo, uint8_t> kLinkSpeedExtSupported2{"link_speed_ext_supported2", Byte(56, 3),
                                                           Bits(2)};
constexpr Field<PortInfo, uint8_t> kLinkSpeedExtEnabled2{"link_speed_ext_enabled2", Byte(56, 5),
                                                         Bits(3)};

struct WidthCode {
  uint8_t lanes;
  uint8_t bit;  // In PortInfo's widths.
};
constexpr auto kWidthCodes = std::to_array<WidthCode>({{1, 1}, {2, 16}, {4, 2}, {8, 4}, {12, 8}});

struct SpeedCode {
  LinkSpeed speed;
  const char* name;
  // PortInfo has outgrown its speed field twice. The newest field that is not zero counts.
  uint8_t bit;
  uint8_t ext_bit;
  uint8_t ext2_bit;
  uint32_t nominal_mbps;  // Of one lane, as the SA's rates count it.
  uint64_t data_bits_per_second;
};
// In LinkSpeed's order. FDR10 is a vendor's speed, which PortInfo shows as QDR.
constexpr auto kSpeedCodes = std::to_array<SpeedCode>({
    {LinkSpeed::kSdr, "SDR", 1, 0, 0, 2'500, 2'000'000'000},
    {LinkSpeed::kDdr, "DDR", 2, 0, 0, 5'000, 4'000'000'000},
    {LinkSpeed::kQdr, "QDR", 4, 0, 0, 10'000, 8'000'000'000},
    {LinkSpeed::kFdr10, "FDR10", 4, 0, 0, 10'000, 10'000'000'000},
    {LinkSpeed::kFdr, "FDR", 4, 1, 0, 14'000, 14'062'500'000 * 64 / 66},
    {LinkSpeed::kEdr, "EDR", 4, 2, 0, 25'000, 25'000'000'000},
    {LinkSpeed::kHdr, "HDR", 4, 4, 0, 50'000, 50'000'000'000},
    {LinkSpeed::kNdr, "NDR", 4, 8, 0, 100'000, 100'000'000'000},
    {LinkSpeed::kXdr, "XDR", 4, 8, 1, 200'000, 200'000'000'000},
});

// By rate code; 0 and 1 are reserved.
constexpr auto kSaRateMbps = std::to_array<uint32_t>(
    {0,       0,       2'500,  10'000,  30'000,  5'000,   20'000,   40'000,  60'000,
     80'000,  120'000, 14'000, 56'000,  112'000, 168'000, 25'000,   100'000, 200'000,
     300'000, 28'000,  50'000, 400'000, 600'000, 800'000, 1'200'000});

const SpeedCode& CodeOf(LinkSpeed speed) { return kSpeedCodes[static_cast<size_t>(speed)]; }

// The bit of a speed and those of all slower ones.
uint8_t AndSlower(uint8_t bit) { return bit == 0 ? 0 : bit * 2 - 1; }

}  // namespace

std::optional<LinkRate> LinkRate::Parse(absl::string_view text) {
  const size_t times = text.find_first_of("xX");
  if (times == absl::string_view::npos) return std::nullopt;
  const auto* width = std::ranges::find_if(kWidthCodes, [&](const WidthCode& code) {
    return absl::AlphaNum(code.lanes).Piece() == text.substr(0, times);
  });
  const auto* named = std::ranges::find_if(kSpeedCodes, [&](const SpeedCode& code) {
    return absl::EqualsIgnoreCase(code.name, text.substr(times + 1));
  });
  if (width == kWidthCodes.end() || named == kSpeedCodes.end()) return std::nullopt;
  return LinkRate{width->lanes, named->speed};
}

std::string LinkRate::text() const { return absl::StrCat(lanes, "x", CodeOf(speed).name); }

std::optional<LinkRate> LinkRate::Of(const PortInfo& port, uint32_t capability_mask) {
  const bool extended = (capability_mask & kIsExtendedSpeedsSupported) != 0;
  const uint8_t ext = extended ? port.Get(kPortInfo.link_speed_ext_active) : 0;
  const uint8_t ext2 = extended ? port.Get(kLinkSpeedExtActive2) : 0;
  const auto* active = std::ranges::find_if(kSpeedCodes, [&](const SpeedCode& code) {
    if (ext2 != 0) return code.ext2_bit == ext2;
    return ext != 0 ? code.ext_bit == ext : code.bit == port.Get(kPortInfo.link_speed_active);
  });
  const auto* width =
      std::ranges::find(kWidthCodes, port.Get(kPortInfo.link_width_active), &WidthCode::bit);
  if (width == kWidthCodes.end() || active == kSpeedCodes.end()) return std::nullopt;
  return LinkRate{width->lanes, active->speed};
}

void LinkRate::WriteTo(PortInfo& port) const {
  uint8_t widths = 0;
  for (const WidthCode& width : kWidthCodes) {
    // 2x came late, so only a port that runs at 2x claims it.
    if (width.lanes == lanes || (width.lanes < lanes && width.lanes != 2)) widths |= width.bit;
  }
  const SpeedCode& code = CodeOf(speed);
  port.Set(kPortInfo.link_width_supported, widths)
      .Set(kPortInfo.link_width_enabled, widths)
      .Set(kPortInfo.link_speed_supported, AndSlower(code.bit))
      .Set(kPortInfo.link_speed_enabled, AndSlower(code.bit))
      .Set(kPortInfo.link_speed_ext_supported, AndSlower(code.ext_bit))
      .Set(kPortInfo.link_speed_ext_enabled, AndSlower(code.ext_bit))
      .Set(kLinkSpeedExtSupported2, code.ext2_bit)
      .Set(kLinkSpeedExtEnabled2, code.ext2_bit);
  WriteActiveTo(port);
}

void LinkRate::WriteActiveTo(PortInfo& port) const {
  for (const WidthCode& width : kWidthCodes) {
    if (width.lanes == lanes) port.Set(kPortInfo.link_width_active, width.bit);
  }
  const SpeedCode& code = CodeOf(speed);
  port.Set(kPortInfo.link_speed_active, code.bit)
      .Set(kPortInfo.link_speed_ext_active, code.ext_bit)
      .Set(kLinkSpeedExtActive2, code.ext2_bit);
}

std::optional<LinkRate> LinkRate::Negotiate(const PortInfo& a, const PortInfo& b) const {
  const auto both_have = [&](const Field<PortInfo, uint8_t>& enabled, uint8_t bit) {
    return (a.Get(enabled) & b.Get(enabled) & bit) == bit;
  };
  const auto width = std::find_if(kWidthCodes.rbegin(), kWidthCodes.rend(), [&](const auto& code) {
    return code.lanes <= lanes && both_have(kPortInfo.link_width_enabled, code.bit);
  });
  const auto best = std::find_if(kSpeedCodes.rbegin(), kSpeedCodes.rend(), [&](const auto& code) {
    // No other speed falls back to FDR10, which only some vendors' devices have.
    if (code.speed > speed || (code.speed == LinkSpeed::kFdr10 && code.speed != speed))
      return false;
    if (code.ext_bit == 0) return both_have(kPortInfo.link_speed_enabled, code.bit);
    return both_have(kPortInfo.link_speed_ext_enabled, code.ext_bit) &&
           both_have(kLinkSpeedExtEnabled2, code.ext2_bit);
  });
  if (width == kWidthCodes.rend() || best == kSpeedCodes.rend()) return std::nullopt;
  return LinkRate{width->lanes, best->speed};
}

uint64_t LinkRate::data_bits_per_second() const {
  return lanes * CodeOf(speed).data_bits_per_second;
}

uint8_t LinkRate::sa_rate() const {
  // The SA asks at each hop of each path. By speed and then by lanes.
  static constexpr auto kCodes = [] {
    std::array<std::array<uint8_t, kWidthCodes.back().lanes + 1>, kSpeedCodes.size()> codes{};
    for (size_t row = 0; row < codes.size(); ++row) {
      for (size_t width = 0; width < codes[row].size(); ++width) {
        // The fastest code that the link can carry: the widest XDR links have none of their own.
        const size_t mbps = width * kSpeedCodes[row].nominal_mbps;
        const auto* best = std::ranges::max_element(
            kSaRateMbps, {}, [mbps](uint32_t rate) { return rate <= mbps ? rate : 0; });
        codes[row][width] = static_cast<uint8_t>(best - kSaRateMbps.begin());
      }
    }
    return codes;
  }();
  return kCodes[static_cast<size_t>(speed)].at(lanes);
}

uint32_t SaRateMbps(uint8_t sa_rate) {
  return sa_rate < kSaRateMbps.size() ? kSaRateMbps[sa_rate] : 0;
}

}  // namespace weft::mad
