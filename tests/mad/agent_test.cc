#include "mad/agent.h"

#include <gtest/gtest.h>

#include <optional>
#include <vector>

#include "tests/support/fake_env.h"
#include "tests/support/fake_transport.h"
#include "tests/support/status.h"

namespace weft::mad {
namespace {

using std::chrono_literals::operator""ms;

class AgentTest : public testing::Test {
 protected:
  void SetUp() override {
    const Registration registration{MgmtClass::kSubnLidRouted, 1, {Method::kTrap}};
    ASSERT_OK_AND_ASSIGN(agent_,
                         Agent::Create(env_, transport_, registration, [this](const Message& trap) {
                           agent_.reset();
                           requests_.push_back(trap);
                         }));
  }

  Handle Call(absl::AnyInvocable<void()> then = [] {}) {
    return agent_->Call(
        MakeMad(MgmtClass::kSubnLidRouted, Method::kGet, NodeInfo::kId), peer_, {},
        [this, then = std::move(then)](const absl::StatusOr<Message>& response) mutable {
          then();
          results_.push_back(response);
        });
  }

  bool Answer(size_t send, uint16_t status = 0) {
    return transport_.Deliver(MakeResponse(transport_.sent().at(send).mad, status), peer_);
  }

  const Address peer_ = SmiAddress(Lid(9));
  test::FakeEnv env_;
  test::FakeTransport transport_{env_};
  std::unique_ptr<Agent> agent_;
  std::vector<Message> requests_;
  std::vector<absl::StatusOr<Message>> results_;
};

TEST_F(AgentTest, EachResponseGoesToItsOwnCallWhateverItsStatus) {
  const Handle first = Call();
  const Handle second = Call();
  EXPECT_EQ(agent_->outstanding(), 2);
  Answer(1, UMAD_STATUS_INVALID_ATTR_VALUE);
  Answer(0);
  Answer(0);
  ASSERT_EQ(results_.size(), 2);
  EXPECT_EQ(results_[0]->mad.tid(), transport_.sent()[1].mad.tid());
  EXPECT_EQ(results_[0]->mad.status(), UMAD_STATUS_INVALID_ATTR_VALUE);
  EXPECT_EQ(results_[1]->mad.tid(), transport_.sent()[0].mad.tid());
  EXPECT_EQ(results_[1]->from, peer_);
  EXPECT_EQ(agent_->outstanding(), 0);
}

TEST_F(AgentTest, RetriesUnderOneTidAndThenGivesUp) {
  const Handle call = Call();
  env_.Advance(799ms);
  EXPECT_THAT(results_, testing::IsEmpty());
  env_.Advance(1ms);
  EXPECT_THAT(results_,
              testing::ElementsAre(test::FailsWith(absl::StatusCode::kDeadlineExceeded, "")));
  ASSERT_EQ(transport_.sent().size(), 4);
  EXPECT_EQ(transport_.sent()[3].mad, transport_.sent()[0].mad);
  EXPECT_EQ(transport_.sent()[3].time, Time(600ms));
}

TEST_F(AgentTest, ALateAnswerToAnEarlierTransmissionCounts) {
  const Handle call = Call();
  env_.Advance(300ms);
  Answer(0);
  env_.RunUntilIdle();
  ASSERT_EQ(results_.size(), 1);
  EXPECT_OK(results_[0]);
  EXPECT_EQ(transport_.sent().size(), 2);
}

TEST_F(AgentTest, AReleasedCallIsSilentAndItsBusyTidIsNotUsedAgain) {
  Call().Release();
  EXPECT_EQ(agent_->outstanding(), 0);
  const Handle next = Call();
  ASSERT_EQ(transport_.sent().size(), 2);
  EXPECT_TRUE(Answer(0));
  EXPECT_THAT(results_, testing::IsEmpty());
  Answer(1);
  env_.RunUntilIdle();
  EXPECT_EQ(results_.size(), 1);
  EXPECT_EQ(transport_.sent().size(), 2);
}

TEST_F(AgentTest, ASendErrorComesLaterThanTheCall) {
  transport_.FailSends(absl::InvalidArgumentError("no such route"));
  const Handle call = Call();
  EXPECT_THAT(results_, testing::IsEmpty());
  env_.RunUntilIdle();
  EXPECT_THAT(results_,
              testing::ElementsAre(test::FailsWith(absl::StatusCode::kInvalidArgument, "route")));
}

TEST_F(AgentTest, ACallbackMayReleaseItsHandleAndDestroyTheAgent) {
  Handle first;
  first = Call([&] {
    first.Release();
    agent_.reset();
  });
  const Handle second = Call();
  transport_.FailSends(absl::UnavailableError("down"));
  const Handle third = Call();
  Answer(0);
  EXPECT_EQ(env_.pending_timers(), 0);
  EXPECT_EQ(results_.size(), 1);
}

TEST_F(AgentTest, TheRequestHandlerMayDestroyTheAgent) {
  const Mad trap = MakeMad(MgmtClass::kSubnLidRouted, Method::kTrap, UMAD_ATTR_NOTICE);
  transport_.Deliver(trap, peer_);
  ASSERT_EQ(requests_.size(), 1);
  EXPECT_EQ(requests_[0].mad, trap);
  EXPECT_EQ(transport_.channels(), 0);
}

TEST_F(AgentTest, ARegistrationThatIsTakenIsRefused) {
  EXPECT_THAT(
      Agent::Create(env_, transport_, {MgmtClass::kSubnLidRouted, 1, {Method::kTrap}}, nullptr),
      test::FailsWith(absl::StatusCode::kAlreadyExists, ""));
}

}  // namespace
}  // namespace weft::mad
