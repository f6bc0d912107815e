#include "sim/event_queue.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "sim/random.h"

namespace weft::sim {
namespace {

TEST(EventQueue, RunsByTimeThenByOrderOfSchedulingAndSkipsWhatWasCancelled) {
  EventQueue queue;
  Random random(1, "queue");
  std::vector<std::pair<Duration, int>> expected;
  std::vector<std::pair<Duration, int>> ran;
  for (int i = 0; i < 2000; ++i) {
    const Duration delay(random.Below(50));
    const EventQueue::Ticket ticket =
        queue.After(delay, [&, i] { ran.emplace_back(queue.now().time_since_epoch(), i); });
    if (random.Chance(3, 4)) {
      queue.Cancel(ticket);
    } else {
      expected.emplace_back(delay, i);
    }
  }
  EXPECT_EQ(queue.pending(), expected.size());
  queue.RunUntil(Time(Duration(49)));
  std::sort(expected.begin(), expected.end());
  EXPECT_EQ(ran, expected);
  EXPECT_EQ(queue.pending(), 0U);
}

TEST(EventQueue, AnOldTicketCannotCancelTheStepThatTookItsPlace) {
  EventQueue queue;
  const EventQueue::Ticket old = queue.After(Duration(1), [] {});
  ASSERT_TRUE(queue.RunNext());
  const EventQueue::Ticket current = queue.After(Duration(1), [] {});
  queue.Cancel(old);
  EXPECT_TRUE(queue.IsPending(current));
}

TEST(EventQueue, CallsAndStepsShareOneOrderAndOneSlotInTurn) {
  struct Log {
    void Add(const char& name) { text += name; }
    std::string text;
  } log;
  EventQueue queue;
  std::string names = "abc";
  const Time soon(Duration(1));
  queue.Cancel(queue.CallAt<&Log::Add>(soon, log, names[0]));
  queue.At(soon, [&] { log.Add('x'); });
  queue.CallAt<&Log::Add>(soon, log, names[1]);
  queue.Cancel(queue.At(soon, [&] { log.Add('y'); }));
  queue.CallAt<&Log::Add>(Time(), log, names[2]);
  queue.RunUntil(soon);
  EXPECT_EQ(log.text, "cxb");
}

TEST(EventQueue, AStepStartsWithTheCauseUnderWhichItWasScheduled) {
  EventQueue queue;
  uint64_t seen = 0;
  queue.set_cause(7);
  queue.After(Duration(1), [&] { seen = queue.cause(); });
  queue.set_cause(8);
  EXPECT_FALSE(queue.RunNext(Time(Duration(0))));
  EXPECT_TRUE(queue.RunNext(Time(Duration(1))));
  EXPECT_EQ(seen, 7U);
}

TEST(EventQueue, SwapsOnlyStepsThatTie) {
  EventQueue queue;
  std::string order;
  for (const char name : {'a', 'b', 'c'})
    queue.After(Duration(name == 'c' ? 2 : 1), [&, name] { order += name; });
  EXPECT_TRUE(queue.NextIsTied());
  do {
    queue.SwapTie();
  } while (queue.RunNext());
  EXPECT_EQ(order, "bac");
}

TEST(Random, GivesThePublishedSplitMix64Sequence) {
  Random random(1234567);
  EXPECT_EQ(random.Next(), 6457827717110365317U);
  EXPECT_EQ(random.Next(), 3203168211198807973U);
}

TEST(Random, StreamsDifferByNameAndSeed) {
  EXPECT_NE(Random(1, "cm").Next(), Random(1, "sm").Next());
  EXPECT_NE(Random(1, "cm").Next(), Random(2, "cm").Next());
}

}  // namespace
}  // namespace weft::sim
