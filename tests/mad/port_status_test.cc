#include <gtest/gtest.h>

#include "mad/transport.h"

namespace weft::mad {
namespace {

TEST(PortStatusTest, FindsAPartitionAndPrefersFullMembership) {
  const PortStatus port{.p_keys = {PKey(0x7fff), PKey(0), PKey(0xffff), PKey(0x0002)}};
  EXPECT_EQ(port.FindPKey(PKey(0x7fff)), 2);
  EXPECT_EQ(port.FindPKey(PKey(0x8002)), 3);
  EXPECT_EQ(port.FindPKey(PKey(0x8003)), std::nullopt);
  EXPECT_EQ(port.FindPKey(PKey(0x8000)), std::nullopt);
}

TEST(PortStatusTest, AnUnusedGidEntryMatchesNothing) {
  const Gid gid{kDefaultGidPrefix, Guid(7)};
  const PortStatus port{.gids = {Gid{}, gid}};
  EXPECT_EQ(port.FindGid(gid), 1);
  EXPECT_EQ(port.FindGid(Gid{}), std::nullopt);
}

}  // namespace
}  // namespace weft::mad
