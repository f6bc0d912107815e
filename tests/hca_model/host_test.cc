#include "hca_model/host.h"

#include <gmock/gmock.h>

#include "tests/fabric/rig.h"
#include "tests/hca_model/transport_contract.h"

namespace weft::test {
namespace {

using hca_model::Host;
using hca_model::Resources;
using mad::PortChange;
using std::chrono::microseconds;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

class ModelBackend : public Backend {
 public:
  explicit ModelBackend(fabric::PortRef far) : far_(rig_.fabric, far.node), far_port_(far.port) {
    rig_.BringUp();
  }

  mad::Transport& near() override { return near_.transport(1); }
  mad::Transport& far() override { return far_.transport(far_port_); }
  void Wait(Duration time) override { rig_.Advance(time); }

 private:
  Rig rig_;
  Host near_{rig_.fabric, kHost0};
  Host far_;
  PortNumber far_port_;
};

std::unique_ptr<Backend> TwoAdapters() {
  return std::make_unique<ModelBackend>(fabric::PortRef{kHost1, 1});
}

std::unique_ptr<Backend> AdapterAndSwitch() {
  return std::make_unique<ModelBackend>(fabric::PortRef{kRight, 0});
}

INSTANTIATE_TEST_SUITE_P(Model, TransportContract,
                         ::testing::Values(&TwoAdapters, &AdapterAndSwitch));

class HostTest : public ::testing::Test, public Rig {
 protected:
  void SetUp() override {
    BringUp();
    ASSERT_OK_AND_ASSIGN(channel_,
                         port_.Register({mad::MgmtClass::kCm, 2, {mad::Method::kSend}}, inbox_));
  }

  void SendToHost() { EXPECT_OK(fabric.Transmit({kHost0, 1}, Datagram(), {kHost2Lid})); }

  Host host_{fabric, kHost2};
  mad::Transport& port_ = host_.transport(1);
  Inbox inbox_;
  std::unique_ptr<mad::Channel> channel_;
};

TEST_F(HostTest, ResumeDeliversInOrderWhatWasNotCancelled) {
  std::vector<std::string> order;
  inbox_.after_each = [&] { order.emplace_back(inbox_.timeouts.empty() ? "MAD" : "timeout"); };
  const Handle watch = port_.WatchPort([&](PortChange) { order.emplace_back("port"); });
  const auto start = [&](const char* name, int delay) {
    return host_.env().After(name, microseconds(delay), [&, name] { order.emplace_back(name); });
  };
  host_.Pause();
  const mad::Timer early = start("early", 0);
  SendToHost();
  mad::Timer cancelled = start("cancelled", 5);
  ASSERT_OK(channel_->Send(Datagram(), {kHost0Lid}, microseconds(10)));
  const mad::Timer late = start("late", 20);
  EXPECT_EQ(StatusOf(GetSmp<mad::NodeInfo>({1, 2})), 0);
  fabric.LinkDown({kHost2, 1});
  Advance();
  EXPECT_THAT(order, IsEmpty());
  EXPECT_TRUE(early.pending());
  cancelled.Cancel();
  host_.Resume();
  EXPECT_THAT(order, ElementsAre("early", "MAD", "timeout", "late", "port"));
  EXPECT_FALSE(early.pending());
  EXPECT_THAT(All<mad::TimerFired>(kHost2), SizeIs(2));
}

TEST_F(HostTest, BacklogIsBoundedAndDiesWithItsChannel) {
  const uint32_t limit = fabric.parameters().paused_mad_limit;
  host_.Pause();
  for (uint32_t i = 0; i <= limit; ++i) SendToHost();
  Advance();
  EXPECT_THAT(Losses(), ElementsAre("receive queue full"));
  inbox_.after_each = [&] { host_.Pause(); };
  host_.Resume();
  EXPECT_THAT(inbox_.mads, SizeIs(1));
  channel_.reset();
  host_.Resume();
  EXPECT_THAT(inbox_.mads, SizeIs(1));
}

TEST_F(HostTest, WatchersHearOfEachChangeAfterThePortShowsIt) {
  std::vector<PortChange> changes;
  Handle once = port_.WatchPort([&](PortChange) {
    EXPECT_EQ(port_.port().lid, Lid(40));
    once.Release();
  });
  const Handle watch = port_.WatchPort([&](PortChange change) { changes.push_back(change); });
  StatusOf(SetSmp({1, 2}, 1,
                  Unchanged({1, 2}, 1)
                      .Set(mad::kPortInfo.lid, Lid(40))
                      .Set(mad::kPortInfo.master_sm_lid, kHost0Lid)
                      .Set(mad::kPortInfo.gid_prefix, 5)
                      .Set(mad::kPortInfo.client_reregister, true)));
  StatusOf(SetSmp({1, 2}, 1, mad::PKeyTable{{{0x80, 9}}}));
  fabric.LinkDown({kHost2, 1});
  Advance();
  EXPECT_FALSE(once.held());
  EXPECT_THAT(changes,
              ElementsAre(PortChange::kLid, PortChange::kSmLid, PortChange::kGids,
                          PortChange::kClientReregister, PortChange::kPKeys, PortChange::kState));
  EXPECT_EQ(port_.port(), fabric.StatusOf({kHost2, 1}));
  EXPECT_EQ(port_.port().FindPKey(PKey(9)), 32);
  EXPECT_EQ(port_.port().sm_lid, kHost0Lid);
}

TEST_F(HostTest, SmInfoGoesUpToTheSoftware) {
  ASSERT_OK_AND_ASSIGN(
      channel_, port_.Register({mad::MgmtClass::kSubnDirected, 1, {mad::Method::kGet}}, inbox_));
  inbox_.after_each = [&] {
    EXPECT_OK(channel_->Send(mad::MakeResponse(inbox_.mads.back()), inbox_.last_sender, {}));
  };
  EXPECT_EQ(StatusOf(GetSmp<mad::SmInfo>({1, 2})), 0);
  EXPECT_EQ(StatusOf(GetSmp<mad::NodeInfo>({1, 2})), 0);
  EXPECT_THAT(inbox_.mads, SizeIs(1));
}

TEST_F(HostTest, CountsWhatIsLive) {
  {
    const mad::Timer timer = host_.env().After("", microseconds(1), [] {});
    const auto qp = host_.verbs().CreateQp({});
    ASSERT_OK(channel_->Send(Datagram(), {kHost0Lid}, std::chrono::seconds(1)));
    EXPECT_EQ(host_.resources(), (Resources{1, 1, 1, 1}));
    channel_.reset();
  }
  Advance();
  EXPECT_EQ(host_.resources(), Resources());
  EXPECT_EQ(queue.pending(), 0);
}

TEST(HostSeedTest, DependsOnRunNodeBootAndPurpose) {
  const auto seed = [](uint64_t run, NodeId node, bool reboot, const char* purpose) {
    Rig rig(run);
    if (reboot) rig.fabric.PowerOff(node);
    rig.fabric.PowerOn(node);
    return Host(rig.fabric, node).env().Seed(purpose);
  };
  const uint64_t first = seed(1, kHost0, false, "a");
  EXPECT_EQ(seed(1, kHost0, false, "a"), first);
  EXPECT_NE(seed(2, kHost0, false, "a"), first);
  EXPECT_NE(seed(1, kHost1, false, "a"), first);
  EXPECT_NE(seed(1, kHost0, true, "a"), first);
  EXPECT_NE(seed(1, kHost0, false, "b"), first);
}

}  // namespace
}  // namespace weft::test
