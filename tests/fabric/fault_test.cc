#include <gmock/gmock.h>

#include "tests/fabric/rig.h"

namespace weft::test {
namespace {

using fabric::Fault;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

// Sends datagrams numbered from 1 to host1. The result is the numbers that arrive, in order.
std::vector<uint32_t> SendNumbered(Rig& rig, uint32_t count) {
  rig.events.clear();
  for (uint32_t number = 1; number <= count; ++number) {
    EXPECT_OK(rig.fabric.Transmit({kHost0, 1}, Datagram(number), {kHost1Lid}));
  }
  rig.Advance();
  EXPECT_THAT(rig.All<mad::MadSent>(), SizeIs(count));
  std::vector<uint32_t> numbers;
  for (const mad::MadReceived& received : rig.All<mad::MadReceived>(kHost1)) {
    numbers.push_back(received.mad.attribute_modifier());
  }
  return numbers;
}

TEST(FaultTest, FaultsCombineAsTheLanguageSays) {
  const mad::FieldValue nine{mad::kHeader.attribute_modifier, 9};
  const Fault drop{.kind = Fault::Kind::kDropped};
  const Fault duplicate{.kind = Fault::Kind::kDuplicated};
  const Fault delay{.kind = Fault::Kind::kDelayed, .delay = std::chrono::microseconds(5)};
  const Fault rewrite{.kind = Fault::Kind::kRewritten, .rewrites = {nine}};
  struct Case {
    const char* name;
    std::vector<Fault> faults;
    std::vector<uint32_t> arrivals;
    std::vector<uint64_t> fired;
  };
  const std::vector<Case> cases = {
      {"drop", {drop}, {2, 3, 4}, {1}},
      {"skip and count", {{.skip = 1, .count = 2}}, {1, 4}, {2}},
      {"all", {{.count = std::nullopt}}, {}, {4}},
      {"skips in any order", {{.skip = 3}, {.skip = 1}, {.skip = UINT64_MAX}}, {1, 3}, {1, 1, 0}},
      {"another destination", {{.match = {.to = kHost2}}}, {1, 2, 3, 4}, {0}},
      {"delay", {delay}, {2, 3, 4, 1}, {1}},
      {"a duplicate is not counted", {duplicate, {.skip = 1}}, {1, 1, 3, 4}, {1, 1}},
      {"all apply", {duplicate, delay, rewrite}, {2, 3, 4, 9, 9}, {1, 1, 1}},
      {"a drop wins", {duplicate, drop}, {2, 3, 4}, {1, 1}},
      {"a rewrite is not matched", {rewrite, {.match = {.fields = {nine}}}}, {9, 2, 3, 4}, {1, 0}},
  };
  for (const Case& test : cases) {
    SCOPED_TRACE(test.name);
    Rig rig;
    rig.BringUp();
    for (const Fault& fault : test.faults) rig.fabric.AddFault(fault);
    EXPECT_EQ(SendNumbered(rig, 4), test.arrivals);
    EXPECT_EQ(rig.All<mad::MadSent>().at(0).mad, Datagram(1));
    rig.fabric.Heal();
    EXPECT_THAT(SendNumbered(rig, 2), ElementsAre(1, 2));
    for (uint32_t id = 0; id < test.fired.size(); ++id) {
      EXPECT_EQ(rig.fabric.times_fired(fabric::FaultId(id)), test.fired[id]);
    }
    EXPECT_EQ(rig.fabric.mads_in_flight(), 0);
  }
}

TEST(FaultTest, ActsOnTheResponsesOfAnSma) {
  Rig rig;
  rig.fabric.AddFault({.match = {.from = kRight, .to = kHost0}});
  EXPECT_FALSE(rig.Ask(GetSmp<mad::NodeInfo>({1, 3})));
  EXPECT_THAT(rig.All<mad::MadFaulted>(kRight), SizeIs(1));
  EXPECT_THAT(rig.Losses(), IsEmpty());
}

TEST(FaultTest, ChanceFollowsTheSeed) {
  const auto survivors = [](uint64_t seed) {
    Rig rig(seed);
    rig.BringUp();
    rig.fabric.AddFault({.count = std::nullopt, .chance_per_million = 250'000});
    return SendNumbered(rig, 1000);
  };
  const std::vector<uint32_t> first = survivors(1);
  EXPECT_NEAR(static_cast<double>(first.size()), 750, 60);
  EXPECT_EQ(survivors(1), first);
  EXPECT_NE(survivors(2), first);
}

}  // namespace
}  // namespace weft::test
