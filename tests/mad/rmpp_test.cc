// RMPP through the Agent. The scripted peers read and write rdma-core's own header structure, with
// the numbers that Linux uses.
#include <endian.h>
#include <gtest/gtest.h>

#include <bit>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "mad/agent.h"
#include "mad/rmpp_receiver.h"
#include "mad/rmpp_sender.h"
#include "sim/random.h"
#include "tests/support/fake_env.h"
#include "tests/support/fake_transport.h"
#include "tests/support/status.h"

namespace weft::mad {
namespace {

using std::chrono_literals::operator""s;
using testing::ElementsAre;
using testing::IsEmpty;

struct RmppHeader {
  uint8_t type;
  uint8_t flags;  // 1 active, 2 first, 4 last.
  uint32_t segment = 0;
  uint32_t length_or_window = 0;
  uint8_t status = 0;
  uint8_t version = 1;
};

Mad WithRmpp(const Mad& mad, const RmppHeader& header) {
  auto packet = std::bit_cast<umad_sa_packet>(mad.bytes);
  packet.rmpp_hdr = {header.version,
                     header.type,
                     header.flags,
                     header.status,
                     htobe32(header.segment),
                     htobe32(header.length_or_window)};
  Mad result;
  result.bytes = std::bit_cast<decltype(result.bytes)>(packet);
  return result;
}

// "METHOD TYPE FLAGS SEGMENT LENGTH_OR_WINDOW STATUS" for each MAD sent since the last call.
std::vector<std::string> TakeRmppHeaders(test::FakeTransport& transport) {
  constexpr std::array kTypes = {"none", "data", "ack", "stop", "abort"};
  std::vector<std::string> lines;
  for (const test::SentMad& sent : transport.TakeSent()) {
    const auto packet = std::bit_cast<umad_sa_packet>(sent.mad.bytes);
    const umad_rmpp_hdr& rmpp = packet.rmpp_hdr;
    lines.push_back(absl::StrFormat("%02x %s %d %d %d %d", packet.mad_hdr.method,
                                    kTypes.at(rmpp.rmpp_type), rmpp.rmpp_rtime_flags & 7,
                                    be32toh(rmpp.seg_num), be32toh(rmpp.paylen_newwin),
                                    rmpp.rmpp_status));
  }
  return lines;
}

std::vector<uint8_t> CountingBytes(size_t size) {
  std::vector<uint8_t> data(size);
  for (size_t i = 0; i < size; ++i) data[i] = i % 251;
  return data;
}

// A server that answers each request with `table_`, and a client.
class RmppTest : public testing::Test {
 protected:
  void SetUp() override {
    const auto serve = [this](const Message& request) {
      requests_.push_back(request);
      served_ = server_->SendRmpp(MakeResponse(request.mad), table_, request.from);
    };
    ASSERT_OK_AND_ASSIGN(
        server_,
        Agent::Create(env_, server_port_,
                      {MgmtClass::kSubnAdm, 2, {Method::kGetTable, Method::kGetMulti}}, serve));
    ASSERT_OK_AND_ASSIGN(client_,
                         Agent::Create(env_, client_port_, {MgmtClass::kSubnAdm, 2}, nullptr));
  }

  void Call(RetryPolicy policy = {1s, 3}) {
    results_.clear();
    call_ = client_->Call(
        query_, to_server_, policy,
        [this](const absl::StatusOr<Message>& result) { results_.push_back(result); });
    response_ = MakeResponse(client_port_.TakeSent().back().mad);
  }

  void ToClient(const RmppHeader& header) {
    client_port_.Deliver(WithRmpp(response_, header), to_server_);
  }
  void ToServer(const RmppHeader& header) {
    server_port_.Deliver(WithRmpp(query_, header), to_client_);
  }
  void AskServer(size_t table_size) {
    table_ = CountingBytes(table_size);
    server_port_.Deliver(query_, to_client_);
  }

  // Loses, repeats and reorders what `from` sends.
  void Connect(test::FakeTransport& from, test::FakeTransport& to, const Address& source,
               sim::Random& random, unsigned loss_percent) {
    from.OnSend([=, this, &to, &random](const test::SentMad& sent) {
      if (random.Chance(loss_percent, 100)) return;
      for (int copies = random.Chance(1, 10) ? 2 : 1; copies > 0; --copies) {
        env_.queue().After(Duration(random.Below(1000)),
                           [&to, mad = sent.mad, source] { to.Deliver(mad, source); });
      }
    });
  }

  const Address to_server_{.lid = Lid(1)};
  const Address to_client_{.lid = Lid(2)};
  test::FakeEnv env_;
  test::FakeTransport server_port_{env_};
  test::FakeTransport client_port_{env_};
  std::unique_ptr<Agent> server_;
  std::unique_ptr<Agent> client_;
  Mad query_ = MakeMad(MgmtClass::kSubnAdm, Method::kGetTable, UMAD_SA_ATTR_PATH_REC);
  Mad response_;
  std::vector<uint8_t> table_;
  std::vector<Message> requests_;
  absl::Status served_;
  Handle call_;
  std::vector<absl::StatusOr<Message>> results_;
};

TEST_F(RmppTest, PayloadLengthsCountTheSaHeaderOfEachSegment) {
  for (const auto& [size, first] :
       std::vector<std::pair<size_t, std::string>>{{0, "92 data 7 1 20 0"},
                                                   {56, "92 data 7 1 76 0"},
                                                   {200, "92 data 7 1 220 0"},
                                                   {201, "92 data 3 1 241 0"},
                                                   {448, "92 data 3 1 508 0"}}) {
    query_.Set(kHeader.tid, Tid(size));
    AskServer(size);
    EXPECT_THAT(TakeRmppHeaders(server_port_), ElementsAre(first));
  }
}

TEST_F(RmppTest, TheSenderKeepsWithinTheWindowAndResendsWhatIsNotAcknowledged) {
  AskServer(648);
  server_port_.TakeSent();
  ToServer({2, 1, 1, 3});
  EXPECT_THAT(TakeRmppHeaders(server_port_), ElementsAre("92 data 1 2 0 0", "92 data 1 3 0 0"));
  ToServer({2, 1, 1, 3});
  ToServer({2, 1, 2, 3});
  EXPECT_THAT(TakeRmppHeaders(server_port_), IsEmpty());
  env_.Advance(2s);
  EXPECT_THAT(TakeRmppHeaders(server_port_), ElementsAre("92 data 1 3 0 0"));
  ToServer({2, 1, 3, 3});
  env_.Advance(2s);
  EXPECT_THAT(TakeRmppHeaders(server_port_), ElementsAre("92 data 1 3 0 0"));
  ToServer({2, 1, 3, UINT32_MAX});
  EXPECT_THAT(TakeRmppHeaders(server_port_), ElementsAre("92 data 5 4 68 0"));
  ToServer({2, 1, 4, UINT32_MAX});
  EXPECT_EQ(server_->outstanding(), 0);
  EXPECT_EQ(env_.pending_timers(), 0);
}

TEST_F(RmppTest, ASilentReceiverIsAbortedAfterThreeRetries) {
  AskServer(8);
  env_.RunUntilIdle();
  const std::string data = "92 data 7 1 28 0";
  EXPECT_THAT(TakeRmppHeaders(server_port_),
              ElementsAre(data, data, data, data, "92 abort 1 0 0 126"));
  EXPECT_EQ(server_->outstanding(), 0);
}

TEST_F(RmppTest, ARepeatedRequestGetsTheSameDataAndAnotherQuestionNewData) {
  AskServer(8);
  AskServer(16);
  query_.Set(kSa.component_mask, 1);
  AskServer(24);
  EXPECT_THAT(TakeRmppHeaders(server_port_),
              ElementsAre("92 data 7 1 28 0", "92 data 7 1 28 0", "92 data 7 1 44 0"));
  EXPECT_EQ(server_->outstanding(), 1);
}

TEST_F(RmppTest, TheSenderEndsOnABadAckAStopOrAnAbort) {
  for (const auto& [header, reply] : std::vector<std::pair<RmppHeader, std::vector<std::string>>>{
           {{2, 1, 1, 0}, {"92 abort 1 0 0 122"}},
           {{2, 1, 2, 9}, {"92 abort 1 0 0 123"}},
           {{2, 1, 1, 9, 5}, {"92 abort 1 0 0 124"}},
           {{3, 1, 0, 0, 1}, {}},
           {{4, 1, 0, 0, 127, 9}, {}}}) {
    AskServer(1000);
    server_port_.TakeSent();
    ToServer(header);
    EXPECT_EQ(TakeRmppHeaders(server_port_), reply);
    EXPECT_EQ(server_->outstanding(), 0);
  }
}

TEST_F(RmppTest, TheNumberOfOutgoingTransfersIsBounded) {
  for (size_t tid = 0; tid <= RmppSender::kMaxTransfers; ++tid) {
    ASSERT_OK(served_);
    query_.Set(kHeader.tid, Tid(tid));
    AskServer(0);
  }
  EXPECT_THAT(served_, test::FailsWith(absl::StatusCode::kResourceExhausted, ""));
}

TEST_F(RmppTest, TheReceiverAcknowledgesTheFirstSegmentEachWindowAndTheLast) {
  Call();
  ToClient({1, 3, 1, 66 * 220 + 28});
  ToClient({1, 1, 66});  // Beyond the window.
  for (uint32_t segment = 65; segment > 1; --segment) ToClient({1, 1, segment});
  ToClient({1, 5, 67, 28});
  EXPECT_THAT(results_, IsEmpty());
  EXPECT_EQ(client_->outstanding(), 1);
  ToClient({1, 1, 66});
  EXPECT_THAT(TakeRmppHeaders(client_port_),
              ElementsAre("12 ack 1 1 65 0", "12 ack 1 65 129 0", "12 ack 1 67 129 0"));
  ASSERT_EQ(results_.size(), 1);
  EXPECT_EQ(results_[0]->rmpp_data.size(), 66 * 200 + 8);
}

TEST_F(RmppTest, ALastSegmentJustInTimeIsDeliveredOnceAndAcknowledgedForTenSeconds) {
  Call();
  ToClient({1, 3, 1, 248});
  env_.Advance(40s - Duration(1));
  ToClient({1, 5, 2, 28});
  env_.Advance(10s - Duration(1));
  ToClient({1, 5, 2, 28});
  env_.Advance(Duration(1));
  ToClient({1, 5, 2, 28});
  EXPECT_THAT(TakeRmppHeaders(client_port_),
              ElementsAre("12 ack 1 1 65 0", "12 ack 1 2 65 0", "12 ack 1 2 65 0"));
  ASSERT_EQ(results_.size(), 1);
  EXPECT_OK(results_[0]);
  EXPECT_EQ(env_.pending_timers(), 0);
}

TEST_F(RmppTest, ALastSegmentAtTheTimeoutIsDropped) {
  Call();
  ToClient({1, 3, 1, 248});
  env_.Advance(40s);
  ToClient({1, 5, 2, 28});
  env_.RunUntilIdle();
  EXPECT_THAT(TakeRmppHeaders(client_port_), ElementsAre("12 ack 1 1 65 0", "12 abort 1 0 0 118"));
  EXPECT_THAT(results_, ElementsAre(test::FailsWith(absl::StatusCode::kAborted, "118")));
}

TEST_F(RmppTest, TheReceiverEndsOnABadSegmentOrAnAbort) {
  for (const auto& [header, reply] : std::vector<std::pair<RmppHeader, std::vector<std::string>>>{
           {{1, 5, 2, 221}, {"12 abort 1 0 0 119"}},
           {{1, 5, 2, 19}, {"12 abort 1 0 0 119"}},
           {{1, 3, 2}, {"12 abort 1 0 0 120"}},
           {{9, 1, 2}, {"12 abort 1 0 0 121"}},
           {{1, 1, 2, 0, 7}, {"12 abort 1 0 0 124"}},
           {{1, 1, 2, 0, 0, 2}, {"12 abort 1 0 0 125"}},
           {{4, 1, 0, 0, 126}, {}}}) {
    Call();
    ToClient({1, 3, 1});
    client_port_.TakeSent();
    ToClient(header);
    EXPECT_EQ(TakeRmppHeaders(client_port_), reply);
    EXPECT_THAT(results_, ElementsAre(test::FailsWith(absl::StatusCode::kAborted, "")));
  }
}

TEST_F(RmppTest, AnAbsurdLengthAndAnUnwantedResponseAreStopped) {
  Call();
  ToClient({1, 3, 1, UINT32_MAX});
  EXPECT_THAT(results_, ElementsAre(test::FailsWith(absl::StatusCode::kAborted, "status 1")));
  ToClient({1, 3, 1, 440});
  EXPECT_THAT(TakeRmppHeaders(client_port_), ElementsAre("12 stop 1 0 0 1", "12 stop 1 0 0 1"));
}

TEST_F(RmppTest, AStraySegmentThatEndsTheSendDoesNotStrandTheCall) {
  Call({1s, 1});
  ToClient({1, 1, 2});
  ASSERT_EQ(client_port_.pending_sends(), 0);
  env_.RunUntilIdle();
  EXPECT_EQ(client_port_.sent().size(), 1);
  EXPECT_THAT(results_, ElementsAre(test::FailsWith(absl::StatusCode::kDeadlineExceeded, "")));
}

TEST_F(RmppTest, ARequestMayComeByRmppButNotWithoutEnd) {
  query_.Set(kHeader.method, Method::kGetMulti);
  ToServer({1, 3, 1, 248});
  ToServer({1, 5, 2, 28});
  ASSERT_EQ(requests_.size(), 1);
  EXPECT_EQ(requests_[0].rmpp_data.size(), 208);
  EXPECT_THAT(TakeRmppHeaders(server_port_),
              ElementsAre("94 ack 1 1 65 0", "94 ack 1 2 65 0", "94 data 7 1 20 0"));

  query_.Set(kHeader.tid, Tid(7));
  ToServer({1, 3, 1});
  for (uint32_t n = 2; n < RmppReceiver::kMaxRequestBytes / 100; ++n) ToServer({1, 1, n});
  EXPECT_EQ(TakeRmppHeaders(server_port_).back(), "94 stop 1 0 0 1");
}

TEST_F(RmppTest, DataSurvivesLossDuplicationAndReordering) {
  sim::Random random(1);
  Connect(client_port_, server_port_, to_client_, random, 3);
  Connect(server_port_, client_port_, to_server_, random, 3);
  for (int round = 0; round < 60; ++round) {
    SCOPED_TRACE(round);
    table_ = CountingBytes(random.Below(round % 2 == 0 ? 600 : 40'000));
    Call();
    env_.RunUntilIdle();
    ASSERT_EQ(results_.size(), 1);
    ASSERT_OK(results_[0]);
    EXPECT_EQ(results_[0]->rmpp_data, table_);
  }
}

TEST_F(RmppTest, EveryCallEndsOnceAmidHeavyLossAndGarbage) {
  sim::Random random(2);
  Connect(client_port_, server_port_, to_client_, random, 30);
  Connect(server_port_, client_port_, to_server_, random, 30);
  const auto draw = [&] { return random.Chance(1, 8) ? random.Next() : random.Below(5); };
  table_ = CountingBytes(900);
  for (int round = 0; round < 300; ++round) {
    Call();
    query_.Set(kHeader.tid, response_.tid());
    for (int step = 0; step < 10; ++step) {
      RmppHeader header{};
      header.type = draw();
      header.flags = random.Below(8) | 1;
      header.segment = draw();
      header.length_or_window = draw() * 20;
      random.Chance(1, 2) ? ToClient(header) : ToServer(header);
      env_.Advance(Duration(random.Below(800)));
    }
    env_.RunUntilIdle();
    ASSERT_EQ(results_.size(), 1) << round;
    ASSERT_EQ(client_->outstanding() + server_->outstanding(), 0) << round;
  }
}

}  // namespace
}  // namespace weft::mad
