#include "sim/flow_network.h"

#include <gmock/gmock.h>

#include <csignal>
#include <vector>

#include "sim/random.h"
#include "tests/sim/flow_workload.h"

namespace weft::sim {
namespace {

using ::testing::ElementsAre;

// A byte a nanosecond.
Link Plain(uint64_t id) { return {id, 8'000'000'000}; }

struct FlowRig {
  FlowRig() { EXPECT_TRUE(network.Prepare().ok()); }

  FlowNetwork::FlowId Start(const std::vector<Link>& links, uint64_t bytes) {
    ends.push_back(-1);
    return network.Start(links, bytes, [this, index = ends.size() - 1] {
      ends[index] = queue.now().time_since_epoch().count();
      order.push_back(index);
    });
  }
  void RunTo(int64_t nanoseconds) { queue.RunUntil(Time(Duration(nanoseconds))); }
  void Finish() {
    while (queue.RunNext()) {
    }
  }

  EventQueue queue;
  FlowNetwork network{queue};
  std::vector<int64_t> ends;
  std::vector<size_t> order;
};

TEST(FlowNetworkTest, AFlowRunsAtItsSlowestLinkAndEndsOnTheNextWholeNanosecond) {
  FlowRig rig;
  rig.RunTo(1000);
  rig.Start({{1, 32'000'000'000}, {2, 800'000'000'000}}, 4001);
  rig.Finish();
  EXPECT_THAT(rig.ends, ElementsAre(2001));
}

TEST(FlowNetworkTest, WhatOneFlowCannotUseGoesToTheOthers) {
  FlowRig rig;
  rig.Start({Plain(1), {2, 2'000'000'000}}, 1000);  // A quarter, by its own bottleneck.
  rig.Start({Plain(1)}, 1500);                      // The other three quarters.
  rig.Finish();
  EXPECT_THAT(rig.ends, ElementsAre(4000, 2000));
}

TEST(FlowNetworkTest, SharesChangeAsFlowsComeAndGo) {
  FlowRig rig;
  rig.Start({Plain(1)}, 1000);
  rig.RunTo(200);
  const FlowNetwork::FlowId second = rig.Start({Plain(1)}, 1000);
  rig.RunTo(600);
  EXPECT_EQ(rig.network.BytesCarried(second), 200);
  rig.network.Cancel(second);
  rig.Finish();
  EXPECT_THAT(rig.ends, ElementsAre(1200, -1));
}

TEST(FlowNetworkTest, TiesEndInTheOrderOfTheirStart) {
  FlowRig rig;
  for (const uint64_t link : {4, 2, 3, 1}) rig.Start({Plain(link)}, 100);
  rig.Finish();
  EXPECT_THAT(rig.order, ElementsAre(0, 1, 2, 3));
}

TEST(FlowNetworkTest, TwoNetworksDoNotSeeEachOther) {
  FlowRig one;
  FlowRig other;
  one.Start({Plain(1)}, 1000);
  one.RunTo(300);
  other.Start({Plain(1)}, 500);
  one.Start({Plain(1)}, 100);
  other.Finish();
  one.Finish();
  EXPECT_THAT(one.ends, ElementsAre(1100, 500));
  EXPECT_THAT(other.ends, ElementsAre(500));
}

TEST(FlowNetworkTest, AWorldDoesNotDependOnThoseBeforeIt) {
  const auto run = [](uint64_t seed, bool finish) {
    FlowRig rig;
    Random random(seed);
    const auto link = [](uint64_t id) { return Link{id, 13'636'363'636 * (1 + id % 4)}; };
    for (int flow = 0; flow < 40; ++flow) {
      rig.Start({link(random.Below(7)), link(7 + random.Below(7))}, random.Between(1, 1 << 20));
      rig.RunTo(int64_t{flow} * 7919);
    }
    if (finish) rig.Finish();
    return rig.ends;
  };
  const std::vector<int64_t> first = run(0, true);
  for (uint64_t seed = 1; seed < 50; ++seed) {
    run(seed, seed % 2 == 0);
    ASSERT_EQ(run(0, true), first) << "after seed " << seed;
  }
  // These worlds are long, so a clock that ran on would have lost its fractions by world 10,000.
  for (uint64_t world = 100; world < 10'000; ++world) {
    FlowRig rig;
    rig.Start({Plain(1)}, uint64_t{1} << 40);
    rig.Finish();
  }
  EXPECT_EQ(run(0, true), first);
}

TEST(FlowNetworkTest, FewFlowsEndExactlyAsMaxMinSharingSays) {
  const std::vector<PlannedFlow> flows = RandomFlows(4, 200, 1000, 1'500'000, 1'000'000, 1);
  EXPECT_LT(WorstError(flows, SimulatedEnds(flows)), 1e-6);
}

TEST(FlowNetworkTest, ManyFlowsEndWithinOnePercentOfIt) {
  for (const uint64_t spread : {0, 1'000'000}) {
    const std::vector<PlannedFlow> flows = RandomFlows(4, 700, 1000, 1'500'000, spread, 1);
    const double error = WorstError(flows, SimulatedEnds(flows));
    EXPECT_LT(error, 0.01) << spread;
    EXPECT_GT(error, 1e-6) << "no solve has served several changes";
  }
}

TEST(FlowNetworkTest, SoDoManyStreamsOfMessages) {
  for (const uint64_t spread : {0, 1'000'000}) {
    std::vector<PlannedFlow> flows = RandomFlows(4, 400, 1000, 1'500'000, spread, 1);
    for (PlannedFlow& flow : flows) flow.message_bytes = 200'000 + flow.bytes % 7 * 20'000;
    EXPECT_LT(WorstError(flows, SimulatedEnds(flows)), 0.01) << spread;
  }
}

// Its share is so small at first that its life seems 300 times as long as it is.
TEST(FlowNetworkTest, AFlowThatIsLeftAloneOnALinkGetsItAtOnce) {
  std::vector<PlannedFlow> flows;
  for (int flow = 0; flow < 300; ++flow) {
    flows.push_back({{Plain(1)}, 100'000});
    flows.push_back({{Plain(2)}, 1'000'000});
  }
  flows.push_back({{Plain(1)}, 100'000, 29'990'000});
  EXPECT_LT(WorstError(flows, SimulatedEnds(flows)), 0.01);
}

TEST(FlowNetworkTest, LeavesSigintToTheProgram) {
  struct sigaction before {};
  sigaction(SIGINT, nullptr, &before);
  const FlowRig rig;
  struct sigaction after {};
  sigaction(SIGINT, nullptr, &after);
  EXPECT_EQ(after.sa_handler, before.sa_handler);
}

}  // namespace
}  // namespace weft::sim
