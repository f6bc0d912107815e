#include "sim/agenda.h"

#include <gtest/gtest.h>

#include <set>
#include <utility>

#include "sim/random.h"

namespace weft::sim {
namespace {

TEST(Agenda, AgreesWithASortedSet) {
  Random random(1);
  Agenda agenda;
  std::set<std::pair<uint64_t, uint64_t>> sorted;  // Time, and then order of arrival.
  uint64_t now = 0;
  uint64_t arrivals = 0;
  for (int round = 0; round < 200; ++round) {
    const uint64_t spread = uint64_t{1} << random.Below(40);
    for (uint64_t left = random.Below(600); left > 0; --left) {
      const uint64_t time = now + random.Below(spread);
      agenda.Add(now, time, arrivals);
      sorted.emplace(time, arrivals++);
    }
    if (random.Below(10) == 0) {
      agenda.RemoveIf([](const Agenda::Entry& entry) { return entry.value % 3 == 0; });
      std::erase_if(sorted, [](const auto& entry) { return entry.second % 3 == 0; });
    }
    // The last entry that is looked at stays, with the horizon ahead of the clock.
    for (uint64_t left = random.Below(900); !sorted.empty(); --left) {
      ASSERT_EQ(std::pair(agenda.First().time, agenda.First().value), *sorted.begin());
      if (left == 0) break;
      now = sorted.extract(sorted.begin()).value().first;
      agenda.Remove(agenda.First());
    }
    ASSERT_EQ(agenda.size(), sorted.size());
  }
}

}  // namespace
}  // namespace weft::sim
