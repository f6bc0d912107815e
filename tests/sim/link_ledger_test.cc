// Lanes and waiting, as a FlowNetwork shows them.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <vector>

#include "sim/flow_network.h"
#include "sim/random.h"

namespace weft::sim {
namespace {

constexpr uint64_t kBytePerNanosecond = 8'000'000'000;

struct LaneRig final : LinkOwner {
  LaneRig() { EXPECT_TRUE(network.Prepare().ok()); }

  Arbitration ArbitrationOf(uint64_t link) const override { return arbitration.at(link); }
  void OnWait(uint64_t link, uint32_t /*lanes*/, Duration before, Duration now) override {
    waits[link] += (now - before).count();
  }
  FlowNetwork::FlowId Start(const std::vector<Link>& links, uint64_t bytes) {
    return network.Start(links, bytes, [] {});
  }

  std::map<uint64_t, Arbitration> arbitration;
  std::map<uint64_t, int64_t> waits;
  EventQueue queue;
  FlowNetwork network{queue, this};
};

TEST(LinkLedgerTest, OnlyTheLinksBeforeABottleneckWait) {
  LaneRig rig;
  const auto link = [](uint64_t id) { return Link{id, kBytePerNanosecond}; };
  rig.Start({link(1), link(2), {3, kBytePerNanosecond / 4}, link(4)}, 1000);
  rig.Start({link(5), link(2)}, 750);  // It fills link 2 for the first quarter of the time.
  while (rig.queue.RunNext()) {
  }
  EXPECT_EQ(rig.waits, (std::map<uint64_t, int64_t>{{1, 3000}, {2, 2250}, {5, 250}}));
}

// Shares are right if no link is overfull, and each flow has a full link on which no lane gets more
// for its weight, and no flow of its lane is faster.
TEST(LinkLedgerTest, EachFlowOfARandomNetworkHasAFairBottleneck) {
  constexpr uint64_t kLinks = 6;
  constexpr double kTolerance = 0.002;
  constexpr Duration kWhile = std::chrono::milliseconds(10);
  for (uint64_t seed = 1; seed <= 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed, "lanes");
    LaneRig rig;
    std::vector<uint64_t> capacities;  // In bytes a nanosecond.
    for (uint64_t link = 0; link < kLinks; ++link) {
      capacities.push_back(1 + random.Next() % 8);
      for (uint32_t& weight : rig.arbitration[link].low) weight = 1 + random.Next() % 8;
    }
    std::map<FlowNetwork::FlowId, std::vector<Link>> flows;
    for (int count = 0; count < 10; ++count) {
      std::vector<Link> path;
      for (uint64_t link = random.Next() % kLinks; link < kLinks; link += 1 + random.Next() % 3) {
        path.push_back({link, capacities[link] * kBytePerNanosecond,
                        static_cast<uint8_t>(random.Next() % 3), /*is_arbitrated=*/true});
      }
      flows[rig.Start(path, uint64_t{1} << 40)] = path;
      if (count % 4 == 3) rig.network.Cancel(flows.extract(flows.begin()).key());
      rig.queue.RunUntil(rig.queue.now() + Duration(1));
    }
    rig.queue.RunUntil(rig.queue.now() + kWhile);

    std::map<FlowNetwork::FlowId, double> rates;
    std::vector<std::array<double, kLanes>> use(kLinks), fastest(kLinks);
    for (const auto& [id, path] : flows) {
      const double rate = rates[id] =
          static_cast<double>(rig.network.BytesCarried(id)) / static_cast<double>(kWhile.count());
      for (const Link& link : path) {
        use[link.id][link.lane] += rate;
        fastest[link.id][link.lane] = std::max(fastest[link.id][link.lane], rate);
      }
    }
    for (const auto& [id, path] : flows) {
      bool has_bottleneck = false;
      for (const Link& link : path) {
        double total = 0;
        double most_for_weight = 0;
        const auto& weights = rig.arbitration[link.id].low;
        for (size_t lane = 0; lane < kLanes; ++lane) {
          total += use[link.id][lane];
          most_for_weight = std::max(most_for_weight, use[link.id][lane] / weights[lane]);
        }
        const double filled = total / static_cast<double>(capacities[link.id]);
        EXPECT_LE(filled, 1 + kTolerance);
        has_bottleneck |=
            filled > 1 - kTolerance && rates[id] > fastest[link.id][link.lane] * (1 - kTolerance) &&
            use[link.id][link.lane] / weights[link.lane] > most_for_weight * (1 - kTolerance);
      }
      EXPECT_TRUE(has_bottleneck) << "flow " << id;
    }
  }
}

}  // namespace
}  // namespace weft::sim
