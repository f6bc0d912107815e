#include "tests/hca_model/transport_contract.h"

#include <gmock/gmock.h>

#include <chrono>

#include "tests/support/status.h"

namespace weft::test {
namespace {

using mad::Method;
using mad::MgmtClass;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

// Short enough for a wall clock, and far enough apart for a busy one.
constexpr Duration kTransit = std::chrono::milliseconds(20);
constexpr Duration kTimeout = std::chrono::milliseconds(200);

mad::Registration SaAgent(std::vector<Method> methods, uint8_t version = 2) {
  return {MgmtClass::kSubnAdm, version, std::move(methods)};
}

mad::Mad Query(uint64_t tid, Method method = Method::kGet) {
  return mad::MakeMad(MgmtClass::kSubnAdm, method, UMAD_SA_ATTR_PATH_REC)
      .Set(mad::kHeader.tid, Tid(tid));
}

mad::Mad AsRmpp(mad::Mad mad, mad::RmppType type) {
  return mad.Set(mad::kRmpp.version, 1).Set(mad::kRmpp.type, type).Set(mad::kRmpp.active, true);
}

}  // namespace

void TransportContract::SetUp() {
  ASSERT_OK_AND_ASSIGN(client_, backend_->near().Register(SaAgent({}), client_inbox_));
  ASSERT_OK_AND_ASSIGN(server_, backend_->far().Register(SaAgent({Method::kGet}), server_inbox_));
}

absl::Status TransportContract::Send(const mad::Mad& mad, Duration timeout) {
  absl::Status status = client_->Send(mad, {backend_->far().port().lid}, timeout);
  backend_->Wait(kTransit);
  return status;
}

void TransportContract::Reply(const mad::Mad& response) {
  EXPECT_OK(server_->Send(response, server_inbox_.last_sender, Duration()));
  backend_->Wait(kTransit);
}

TEST_P(TransportContract, RegistrationIsExclusiveWhileItLasts) {
  mad::Transport& port = backend_->far();
  Inbox inbox;
  EXPECT_THAT(port.Register(SaAgent({Method::kSet, Method::kGet}), inbox),
              FailsWith(absl::StatusCode::kAlreadyExists, ""));
  EXPECT_OK(port.Register(SaAgent({Method::kSet}), inbox));
  EXPECT_OK(port.Register(SaAgent({Method::kGet}, 1), inbox));
  server_.reset();
  EXPECT_OK(port.Register(SaAgent({Method::kGet}), inbox));
}

TEST_P(TransportContract, SendEndsInOneResponse) {
  ASSERT_OK(Send(Query(1), kTimeout));
  ASSERT_THAT(server_inbox_.mads, SizeIs(1));
  EXPECT_EQ(server_inbox_.last_sender.lid, backend_->near().port().lid);
  const mad::Mad response = mad::MakeResponse(server_inbox_.mads[0]);
  Reply(response);
  Reply(response);
  backend_->Wait(2 * kTimeout);
  EXPECT_THAT(client_inbox_.mads, ElementsAre(response));
  EXPECT_THAT(client_inbox_.timeouts, IsEmpty());
}

TEST_P(TransportContract, SendTransmitsOnceAndEndsInOneTimeout) {
  ASSERT_OK(Send(Query(1), kTimeout));
  EXPECT_THAT(client_inbox_.timeouts, IsEmpty());
  backend_->Wait(3 * kTimeout);
  ASSERT_THAT(server_inbox_.mads, SizeIs(1));
  EXPECT_THAT(client_inbox_.timeouts, ElementsAre(server_inbox_.mads[0].tid()));
  Reply(mad::MakeResponse(server_inbox_.mads[0]));
  EXPECT_THAT(client_inbox_.mads, IsEmpty());
}

TEST_P(TransportContract, SendWithNoTimeoutGetsNeither) {
  ASSERT_OK(Send(Query(1), Duration()));
  ASSERT_OK(Send(Query(1), Duration()));
  Reply(mad::MakeResponse(server_inbox_.mads.at(1)));
  EXPECT_THAT(client_inbox_.mads, IsEmpty());
  EXPECT_THAT(client_inbox_.timeouts, IsEmpty());
}

TEST_P(TransportContract, TidIsBusyUntilItsSendEnds) {
  ASSERT_OK(Send(Query(1), kTimeout));
  EXPECT_THAT(Send(Query(1), kTimeout), FailsWith(absl::StatusCode::kAlreadyExists, ""));
  EXPECT_THAT(Send(Query(1), Duration()), FailsWith(absl::StatusCode::kAlreadyExists, ""));
  EXPECT_OK(Send(AsRmpp(Query(1), mad::RmppType::kAck), Duration()));
  backend_->Wait(2 * kTimeout);
  EXPECT_OK(Send(Query(1), kTimeout));
}

TEST_P(TransportContract, OwnsTheHighHalfOfTheTid) {
  ASSERT_OK(Send(Query(0xaaaa'aaaa'0000'0007), Duration()));
  ASSERT_OK(Send(Query(0xbbbb'bbbb'0000'0007), Duration()));
  ASSERT_OK_AND_ASSIGN(client_, backend_->near().Register(SaAgent({}), client_inbox_));
  ASSERT_OK(Send(Query(7), Duration()));
  const std::vector<mad::Mad>& got = server_inbox_.mads;
  ASSERT_THAT(got, SizeIs(3));
  EXPECT_EQ(got[0].tid().value() & UINT32_MAX, 7);
  EXPECT_EQ(got[0].tid(), got[1].tid());
  EXPECT_NE(got[0].tid(), got[2].tid());
}

TEST_P(TransportContract, RmppSegmentsNeedNoPendingSend) {
  ASSERT_OK(Send(Query(1), kTimeout));
  const mad::Mad segment =
      AsRmpp(mad::MakeResponse(server_inbox_.mads.at(0)), mad::RmppType::kData);
  Reply(segment);
  Reply(segment);
  backend_->Wait(2 * kTimeout);
  EXPECT_THAT(client_inbox_.mads, SizeIs(2));
  EXPECT_THAT(client_inbox_.timeouts, IsEmpty());
}

TEST_P(TransportContract, UnclaimedSetIsAnsweredAndOtherMethodsAreNot) {
  ASSERT_OK(Send(Query(1, Method::kSet), kTimeout));
  ASSERT_OK(Send(Query(2, Method::kGetTable), kTimeout));
  backend_->Wait(2 * kTimeout);
  ASSERT_THAT(client_inbox_.mads, SizeIs(1));
  EXPECT_EQ(client_inbox_.mads[0].status(), UMAD_STATUS_ATTR_NOT_SUPPORTED);
  EXPECT_THAT(client_inbox_.timeouts, SizeIs(1));
  EXPECT_THAT(server_inbox_.mads, IsEmpty());
}

TEST_P(TransportContract, LoopbackIsNotDeliveredInsideTheSend) {
  ASSERT_OK(server_->Send(Query(1), {backend_->far().port().lid}, Duration()));
  EXPECT_THAT(server_inbox_.mads, IsEmpty());
  backend_->Wait(kTransit);
  EXPECT_THAT(server_inbox_.mads, SizeIs(1));
}

TEST_P(TransportContract, CallbackMayDestroyItsChannelWhichForgetsItsSends) {
  client_inbox_.after_each = [this] { client_.reset(); };
  ASSERT_OK(Send(Query(1), kTimeout));
  ASSERT_OK(Send(Query(2), kTimeout));
  backend_->Wait(2 * kTimeout);
  EXPECT_THAT(client_inbox_.timeouts, SizeIs(1));
}

TEST_P(TransportContract, DirectedRouteMustStartAtThisPort) {
  mad::Transport& port = backend_->near();
  ASSERT_OK_AND_ASSIGN(client_, port.Register({MgmtClass::kSubnDirected, 1}, client_inbox_));
  const uint8_t other_port = port.port().number + 1;
  EXPECT_THAT(client_->Send(mad::MakeDirectedSmp(Method::kGet, mad::NodeInfo::kId, 0, {other_port}),
                            mad::kDirectedAddress, kTimeout),
              FailsWith(absl::StatusCode::kInvalidArgument, ""));
  EXPECT_OK(client_->Send(mad::MakeDirectedSmp(Method::kGet, mad::NodeInfo::kId, 0, {}),
                          mad::kDirectedAddress, kTimeout));
  EXPECT_THAT(client_inbox_.mads, IsEmpty());
  backend_->Wait(kTransit);
  EXPECT_EQ(client_inbox_.mads.at(0).payload<mad::NodeInfo>().Get(mad::kNodeInfo.port_guid),
            port.port().port_guid);
}

TEST_P(TransportContract, IsSmShowsInPortInfoWhileItIsHeld) {
  mad::Transport& port = backend_->near();
  ASSERT_OK_AND_ASSIGN(client_, port.Register({MgmtClass::kSubnDirected, 1}, client_inbox_));
  const auto is_sm = [this] {
    client_inbox_.mads.clear();
    EXPECT_OK(client_->Send(mad::MakeDirectedSmp(Method::kGet, mad::PortInfo::kId, 0, {}),
                            mad::kDirectedAddress, kTimeout));
    backend_->Wait(kTransit);
    const auto info = client_inbox_.mads.at(0).payload<mad::PortInfo>();
    return (info.Get(mad::kPortInfo.capability_mask) & mad::kIsSm) != 0;
  };
  ASSERT_OK_AND_ASSIGN(Handle claim, port.ClaimIsSm());
  EXPECT_THAT(port.ClaimIsSm(), FailsWith(absl::StatusCode::kAlreadyExists, ""));
  EXPECT_TRUE(is_sm());
  claim.Release();
  EXPECT_FALSE(is_sm());
}

}  // namespace weft::test
