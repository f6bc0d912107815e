// Random flows on a fat tree, and when they end: by a FlowNetwork, and by max-min sharing that is
// worked out anew at every start and end, with no SimGrid.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <vector>

#include "sim/flow_network.h"
#include "sim/random.h"

namespace weft::sim {

struct PlannedFlow {
  std::vector<Link> links;
  uint64_t bytes = 0;
  int64_t start = 0;                    // In nanoseconds.
  uint64_t message_bytes = UINT64_MAX;  // It is sent as flows of at most this size, in turn.
};

// Flows between random hosts of a three-level fat tree of 32 Gb/s links, which start within
// `spread` nanoseconds. The links' IDs are small numbers.
inline std::vector<PlannedFlow> RandomFlows(uint64_t radix, size_t count, uint64_t least_bytes,
                                            uint64_t most_bytes, uint64_t spread, uint64_t seed) {
  const uint64_t half = radix / 2;
  const uint64_t hosts = radix * half * half;
  Random random(seed);
  std::vector<PlannedFlow> flows(count);
  for (PlannedFlow& flow : flows) {
    const uint64_t from = random.Below(hosts);
    const uint64_t to = (from + random.Between(1, hosts - 1)) % hosts;
    // Each level has a link up and a link down for every host, and the target chooses among them.
    for (uint64_t level = 0, width = 1; level < 3 && from / width != to / width;
         ++level, width *= half) {
      flow.links.push_back({2 * level * hosts + from / width * width + to % width, 32'000'000'000});
      flow.links.push_back({(2 * level + 1) * hosts + to, 32'000'000'000});
    }
    flow.bytes = random.Between(least_bytes, most_bytes);
    flow.start = static_cast<int64_t>(random.Between(0, spread));
  }
  std::ranges::stable_sort(flows, {}, &PlannedFlow::start);
  return flows;
}

// Empty if SimGrid cannot be loaded.
inline std::vector<double> SimulatedEnds(const std::vector<PlannedFlow>& flows) {
  EventQueue queue;
  FlowNetwork network(queue);
  if (!network.Prepare().ok()) return {};
  std::vector<double> ends(flows.size());
  const std::function<void(size_t, uint64_t)> send = [&](size_t i, uint64_t left) {
    ends[i] = static_cast<double>(queue.now().time_since_epoch().count());
    const uint64_t bytes = std::min(left, flows[i].message_bytes);
    if (bytes != 0)
      network.Start(flows[i].links, bytes, [&, i, left, bytes] { send(i, left - bytes); });
  };
  for (size_t i = 0; i < flows.size(); ++i) {
    queue.At(Time(Duration(flows[i].start)), [&, i] { send(i, flows[i].bytes); });
  }
  while (queue.RunNext()) {
  }
  return ends;
}

// Progressive filling: the link with the smallest fair share fixes the rates of its flows. The
// result is by flow, in bytes a nanosecond.
inline std::vector<double> MaxMinRates(const std::vector<PlannedFlow>& flows,
                                       const std::vector<size_t>& running) {
  struct Share {
    double free = 0;
    int open = 0;
    std::vector<size_t> flows;
  };
  std::vector<Share> links;
  for (const size_t flow : running) {
    for (const Link& link : flows[flow].links) {
      if (link.id >= links.size()) links.resize(link.id + 1);
      links[link.id].free = static_cast<double>(link.bits_per_second) / 8e9;
      ++links[link.id].open;
      links[link.id].flows.push_back(flow);
    }
  }
  const auto fair_share = [](const Share& link) {
    return link.open == 0 ? std::numeric_limits<double>::infinity() : link.free / link.open;
  };
  std::vector<double> rates(flows.size());
  for (size_t fixed = 0; fixed < running.size();) {
    const Share& tightest = *std::ranges::min_element(links, {}, fair_share);
    const double rate = fair_share(tightest);
    for (const size_t flow : tightest.flows) {
      if (rates[flow] != 0) continue;
      rates[flow] = rate;
      ++fixed;
      for (const Link& link : flows[flow].links) {
        links[link.id].free -= rate;
        --links[link.id].open;
      }
    }
  }
  return rates;
}

// `flows` are in the order of their starts.
inline std::vector<double> ExactEnds(const std::vector<PlannedFlow>& flows) {
  std::vector<double> ends(flows.size());
  std::vector<double> left(flows.size());
  std::vector<size_t> running;
  double now = 0;
  for (size_t next = 0; next < flows.size() || !running.empty();) {
    for (; next < flows.size() && static_cast<double>(flows[next].start) <= now; ++next) {
      left[next] = static_cast<double>(flows[next].bytes);
      running.push_back(next);
    }
    const std::vector<double> rates = MaxMinRates(flows, running);
    double until = next < flows.size() ? static_cast<double>(flows[next].start)
                                       : std::numeric_limits<double>::infinity();
    for (const size_t flow : running) until = std::min(until, now + left[flow] / rates[flow]);
    for (const size_t flow : running) {
      left[flow] -= rates[flow] * (until - now);
      ends[flow] = until;
    }
    std::erase_if(running, [&](size_t flow) { return left[flow] < 1e-3; });
    now = until;
  }
  return ends;
}

// The largest error of an end, as a part of its flow's exact life. Rounding up to a whole
// nanosecond is no error.
inline double WorstError(const std::vector<PlannedFlow>& flows, const std::vector<double>& ends) {
  const std::vector<double> exact = ExactEnds(flows);
  double worst = 0;
  for (size_t i = 0; i < flows.size(); ++i) {
    const double life = exact[i] - static_cast<double>(flows[i].start);
    worst = std::max(worst, (std::abs(ends.at(i) - exact[i]) - 1) / life);
  }
  return worst;
}

}  // namespace weft::sim
