#include "mad/umad/event_loop.h"

#include <fcntl.h>
#include <gmock/gmock.h>

#include <array>
#include <csignal>

#include "mad/umad/descriptor.h"
#include "tests/support/background_process.h"
#include "tests/support/status.h"

namespace weft::umad {
namespace {

using std::chrono::milliseconds;
using testing::ElementsAre;

class EventLoopTest : public testing::Test, public mad::EventSink {
 protected:
  void OnEvent(const mad::Event& event) override { events_.push_back(event); }

  std::vector<mad::Event> events_;
  std::vector<int> calls_;
  EventLoop loop_;
};

TEST_F(EventLoopTest, TimersFireInOrderNeverEarlyAndNotOnceCancelled) {
  const mad::Timer last = loop_.After("", milliseconds(20), [&] { calls_.push_back(3); });
  mad::Timer cancelled;
  const mad::Timer first = loop_.After("", Duration(), [&] {
    calls_.push_back(1);
    cancelled.Cancel();
  });
  cancelled = loop_.After("", Duration(), [&] { calls_.push_back(0); });
  const mad::Timer second = loop_.After("", Duration(), [&] { calls_.push_back(2); });
  ASSERT_TRUE(loop_.RunUntil([&] { return calls_.size() == 3; }, test::kPatience));
  EXPECT_GE(loop_.Now(), last.due());
  EXPECT_FALSE(last.pending());
  EXPECT_THAT(calls_, testing::UnorderedElementsAre(1, 2, 3));
  EXPECT_LT(std::ranges::find(calls_, 1), std::ranges::find(calls_, 2));
  EXPECT_FALSE(loop_.RunUntil([] { return false; }, milliseconds(1)));
}

TEST_F(EventLoopTest, ATimersEventsFollowFromWhatStartedIt) {
  loop_.AddSink(*this);
  loop_.Log(mad::Severity::kInfo, "test", "the cause");
  const mad::Timer timer = loop_.After("retry", Duration(), [] {});
  loop_.Log(mad::Severity::kInfo, "test", "something else");
  loop_.RunUntil([&] { return !timer.pending(); });
  ASSERT_EQ(events_.size(), 3);
  EXPECT_EQ(std::get<mad::TimerFired>(events_[2].body).name, "retry");
  EXPECT_EQ(events_[2].id, mad::EventId(3));
  EXPECT_EQ(events_[2].cause, events_[0].id);
}

TEST_F(EventLoopTest, ACallbackMayReleaseItsOwnWatchAndAnother) {
  const Descriptor ready(open("/dev/null", O_RDWR));
  std::array<Handle, 2> watches;
  watches[0] = loop_.WatchReadable(ready.get(), [&] {
    watches = {};
    calls_.push_back(0);
  });
  watches[1] = loop_.WatchReadable(ready.get(), [&] { calls_.push_back(1); });
  loop_.RunFor(milliseconds(5));
  EXPECT_THAT(calls_, ElementsAre(0));
}

TEST_F(EventLoopTest, SignalsArriveAsCallbacksAndALateOneDoesNotKill) {
  ASSERT_OK_AND_ASSIGN(Handle signals, loop_.WatchSignals({SIGUSR1, SIGUSR2}, [&](int signal) {
    calls_.push_back(signal);
  }));
  raise(SIGUSR2);
  ASSERT_TRUE(loop_.RunUntil([&] { return !calls_.empty(); }, test::kPatience));
  raise(SIGUSR1);
  signals.Release();
  EXPECT_THAT(calls_, ElementsAre(SIGUSR2));
}

TEST_F(EventLoopTest, SeedsDifferByPurposeAndByRun) {
  EXPECT_EQ(loop_.Seed("cm"), loop_.Seed("cm"));
  EXPECT_NE(loop_.Seed("cm"), loop_.Seed("sm"));
  EXPECT_NE(loop_.Seed("cm"), EventLoop().Seed("cm"));
}

}  // namespace
}  // namespace weft::umad
