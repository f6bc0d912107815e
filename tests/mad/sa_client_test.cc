#include "mad/sa_client.h"

#include <gtest/gtest.h>

#include <vector>

#include "mad/rmpp.h"
#include "tests/support/fake_env.h"
#include "tests/support/fake_transport.h"
#include "tests/support/status.h"

namespace weft::mad {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;

class SaClientTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_OK_AND_ASSIGN(client_, SaClient::Create(env_, transport_)); }

  void Ask(size_t count = 1) {
    while (count-- > 0) {
      const auto wanted = PathRecord().Set(kPathRecord.dlid, Lid(handles_.size() + 1));
      handles_.push_back(client_->Exchange<PathRecord>(
          Method::kGet, wanted, kPathRecord.dlid.component,
          [this](const absl::StatusOr<PathRecord>& path) { results_.push_back(path); }));
    }
  }

  void AnswerAll(uint16_t status = 0) {
    for (const test::SentMad& sent : transport_.TakeSent()) {
      transport_.Deliver(MakeResponse(sent.mad, status), sent.to);
    }
  }

  void ExpectOneFailure(absl::StatusCode code, const char* text) {
    EXPECT_THAT(std::exchange(results_, {}), testing::ElementsAre(test::FailsWith(code, text)));
  }

  test::FakeEnv env_;
  test::FakeTransport transport_{env_};
  std::vector<Handle> handles_;  // They outlive the client.
  std::unique_ptr<SaClient> client_;
  std::vector<absl::StatusOr<PathRecord>> results_;
};

TEST_F(SaClientTest, AsksTheSmOfThePortInTheDefaultPartition) {
  transport_.mutable_port().sm_sl = 3;
  transport_.mutable_port().p_keys = {PKey(0x8001), PKey(0x7fff)};
  Ask();
  EXPECT_EQ(transport_.sent().at(0).to, (Address{.lid = Lid(1), .sl = 3, .p_key_index = 1}));
  AnswerAll();
  ASSERT_EQ(results_.size(), 1);
  EXPECT_EQ(results_[0]->Get(kPathRecord.dlid), Lid(1));
}

TEST_F(SaClientTest, NamesTheSasRefusal) {
  Ask();
  AnswerAll(0x0300);
  ExpectOneFailure(absl::StatusCode::kNotFound, "");
  Ask();
  AnswerAll(0x0600);
  ExpectOneFailure(absl::StatusCode::kFailedPrecondition, "0x0600 (insufficient components)");
  Ask();
  AnswerAll(0xff00);
  ExpectOneFailure(absl::StatusCode::kFailedPrecondition, "0xff00");
}

TEST_F(SaClientTest, FailsLaterThanTheCallWithoutAnSm) {
  transport_.mutable_port().sm_lid = Lid(0);
  Ask();
  EXPECT_THAT(results_, testing::IsEmpty());
  env_.RunUntilIdle();
  ExpectOneFailure(absl::StatusCode::kUnavailable, "no SM");
}

TEST_F(SaClientTest, BusyEndsAQueryAtOnce) {
  Ask();
  AnswerAll(UMAD_STATUS_BUSY);
  ExpectOneFailure(absl::StatusCode::kFailedPrecondition, "0x0001 (busy)");
  env_.RunUntilIdle();
  EXPECT_THAT(transport_.sent(), testing::IsEmpty());
}

TEST_F(SaClientTest, SilenceIsRetriedTenTimes) {
  Ask();
  env_.Advance(4399ms);
  EXPECT_EQ(transport_.sent().size(), 11);
  EXPECT_THAT(results_, testing::IsEmpty());
  env_.Advance(1ms);
  ExpectOneFailure(absl::StatusCode::kDeadlineExceeded, "");
}

TEST_F(SaClientTest, APortThatRequiresAGrhUsesTheSasWellKnownGid) {
  transport_.mutable_port().requires_grh = true;
  transport_.mutable_port().gids = {{0xfec0'0000'0000'0007, Guid(9)}};
  Ask();
  EXPECT_EQ(transport_.sent().at(0).to.grh,
            (Grh{.gid = {0xfec0'0000'0000'0007, Guid(0x0200'0000'0000'0002)}}));
}

TEST_F(SaClientTest, AQueryFollowsATakeover) {
  Ask();
  env_.Advance(2s);
  transport_.TakeSent();
  transport_.mutable_port().sm_lid = Lid(7);
  transport_.NotifyPortChange(PortChange::kSmLid);
  ASSERT_EQ(transport_.sent().size(), 1);
  EXPECT_EQ(transport_.sent()[0].to.lid, Lid(7));
  AnswerAll();
  ASSERT_EQ(results_.size(), 1);
  EXPECT_OK(results_[0]);
}

TEST_F(SaClientTest, AThousandQueriesPassThroughTheWindowInOrder) {
  Ask(1000);
  while (!transport_.sent().empty()) {
    EXPECT_LE(transport_.pending_sends(), SaClient::kWindow);
    AnswerAll();
    env_.Advance({});
  }
  ASSERT_EQ(results_.size(), 1000);
  for (size_t i = 0; i < 1000; ++i) EXPECT_EQ(results_[i]->Get(kPathRecord.dlid), Lid(i + 1));
}

TEST_F(SaClientTest, ADeadSaFailsTheWaitingQueriesInTheSameTime) {
  Ask(300);
  env_.Advance(4400ms);
  EXPECT_EQ(results_.size(), 300);
  EXPECT_THAT(results_, testing::Each(test::FailsWith(absl::StatusCode::kDeadlineExceeded, "")));
}

TEST_F(SaClientTest, ReleasedQueriesAreNeitherSentNorAnswered) {
  Ask(100);
  handles_.clear();
  env_.RunUntilIdle();
  EXPECT_EQ(transport_.sent().size(), SaClient::kWindow);
  EXPECT_THAT(results_, testing::IsEmpty());
}

TEST_F(SaClientTest, ATableIsCutByTheAttributeOffsetAndItsCallbackMayDestroyTheClient) {
  std::vector<McMemberRecord> table;
  handles_.push_back(client_->GetTable<McMemberRecord>(
      {}, 0, [&](const absl::StatusOr<std::vector<McMemberRecord>>& records) {
        client_.reset();
        table = records.value();
      }));
  const test::SentMad sent = transport_.sent().at(0);
  const auto second = McMemberRecord().Set(kMcMemberRecord.mlid, Lid(0xc001));
  Mad segment = MakeRmpp(MakeResponse(sent.mad), RmppType::kData);
  segment.Set(kRmpp.first, true)
      .Set(kRmpp.last, true)
      .Set(kRmpp.segment_number, 1)
      .Set(kRmpp.payload_length, 20 + 2 * 56)
      .Set(kSa.attribute_offset, 7)
      .Write(segment.payload_offset() + 56, second);
  transport_.Deliver(segment, sent.to);
  EXPECT_THAT(table, testing::ElementsAre(McMemberRecord(), second));
  EXPECT_EQ(env_.pending_timers(), 0);
}

}  // namespace
}  // namespace weft::mad
