#include "mad/wire/link_rate.h"

#include <gmock/gmock.h>
#include <infiniband/mad.h>
#include <infiniband/verbs.h>

#include <array>
#include <string>

namespace weft::mad {
namespace {

std::string AsLibibmadPrints(PortInfo& port, MAD_FIELDS field) {
  uint32_t value = mad_get_field(port.bytes.data(), 0, field);
  std::array<char, 64> text{};
  return mad_dump_val(field, text.data(), text.size(), &value);
}

TEST(LinkRateTest, LibibmadAndLibibverbsReadWhatWeWrite) {
  struct Case {
    const char* text;
    const char* width;
    MAD_FIELDS speed_field;
    const char* speed;
    ibv_rate sa_rate;
  };
  for (const Case& rate_case : std::to_array<Case>({
           {"1xSDR", "1X", IB_PORT_LINK_SPEED_ACTIVE_F, "2.5 Gbps", IBV_RATE_2_5_GBPS},
           {"12xDDR", "12X", IB_PORT_LINK_SPEED_ACTIVE_F, "5.0 Gbps", IBV_RATE_60_GBPS},
           {"8xQDR", "8X", IB_PORT_LINK_SPEED_ACTIVE_F, "10.0 Gbps", IBV_RATE_80_GBPS},
           {"4xFDR", "4X", IB_PORT_LINK_SPEED_EXT_ACTIVE_F, "14.0625 Gbps", IBV_RATE_56_GBPS},
           {"4xEDR", "4X", IB_PORT_LINK_SPEED_EXT_ACTIVE_F, "25.78125 Gbps", IBV_RATE_100_GBPS},
           {"2xHDR", "2X", IB_PORT_LINK_SPEED_EXT_ACTIVE_F, "53.125 Gbps", IBV_RATE_100_GBPS},
           {"4xNDR", "4X", IB_PORT_LINK_SPEED_EXT_ACTIVE_F, "106.25 Gbps", IBV_RATE_400_GBPS},
           // To tools that are older than XDR, it shows as the fastest that they know.
           {"4xXDR", "4X", IB_PORT_LINK_SPEED_EXT_ACTIVE_F, "106.25 Gbps", IBV_RATE_800_GBPS},
       })) {
    SCOPED_TRACE(rate_case.text);
    const LinkRate rate = LinkRate::Parse(rate_case.text).value_or(LinkRate());
    EXPECT_EQ(rate.text(), rate_case.text);
    PortInfo port;
    rate.WriteTo(port);
    EXPECT_EQ(AsLibibmadPrints(port, IB_PORT_LINK_WIDTH_ACTIVE_F), rate_case.width);
    EXPECT_EQ(AsLibibmadPrints(port, rate_case.speed_field), rate_case.speed);
    EXPECT_EQ(rate.sa_rate(), rate_case.sa_rate);
    EXPECT_EQ(LinkRate::Of(port, kIsExtendedSpeedsSupported), rate);
  }
}

// Debian 12's libibmad is older than XDR. These bits are those that rdma-core 65's reads.
TEST(LinkRateTest, XdrIsWhereNewerToolsLookForIt) {
  constexpr uint8_t kActiveSupportedAndEnabled = 1 << 5 | 1 << 3 | 1;
  PortInfo port;
  LinkRate{4, LinkSpeed::kXdr}.WriteTo(port);
  EXPECT_EQ(port.bytes[56], kActiveSupportedAndEnabled);

  LinkRate{4, LinkSpeed::kNdr}.WriteTo(port);
  EXPECT_EQ(port.bytes[56], 0);
  port.bytes[56] = kActiveSupportedAndEnabled;
  EXPECT_EQ(LinkRate::Of(port, kIsExtendedSpeedsSupported), (LinkRate{4, LinkSpeed::kXdr}));
  port.bytes[56] &= ~0x60;  // An XDR port whose link runs at NDR.
  EXPECT_EQ(LinkRate::Of(port, kIsExtendedSpeedsSupported), (LinkRate{4, LinkSpeed::kNdr}));
}

TEST(LinkRateTest, SaRatesAreThoseOfLibibverbs) {
  for (int code = IBV_RATE_2_5_GBPS; code <= IBV_RATE_1200_GBPS; ++code) {
    // libibverbs counts line encoding in, which adds up to a sixteenth.
    const int signalling = ibv_rate_to_mbps(static_cast<ibv_rate>(code));
    EXPECT_THAT(SaRateMbps(code),
                testing::AllOf(testing::Le(signalling), testing::Ge(signalling * 16 / 17)));
  }
  EXPECT_EQ(SaRateMbps(63), 0);
}

TEST(LinkRateTest, ExtendedSpeedsCountOnlyWithTheCapability) {
  PortInfo port;
  EXPECT_EQ(LinkRate::Of(port, 0), std::nullopt);
  LinkRate{4, LinkSpeed::kEdr}.WriteTo(port);
  EXPECT_EQ(LinkRate::Of(port, 0), (LinkRate{4, LinkSpeed::kQdr}));
}

TEST(LinkRateTest, ParsesOnlyRealWidthsAndSpeeds) {
  EXPECT_EQ(LinkRate::Parse("4Xfdr10"), (LinkRate{4, LinkSpeed::kFdr10}));
  for (const char* text : {"", "4x", "xQDR", "3xQDR", "260xQDR", "4xFDR1", "QDR"}) {
    EXPECT_EQ(LinkRate::Parse(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace weft::mad
