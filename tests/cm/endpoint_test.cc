// Two Hosts on a wire, with the test as their applications and their SA.
#include "cm/endpoint.h"

#include <cerrno>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/cm/rig.h"
#include "tests/support/status.h"

namespace weft::cm {
namespace {

absl::Status Unused() { return absl::UnimplementedError("not in this fake"); }

class FakeQp : public mad::QueuePair {
 public:
  FakeQp(std::set<Qpn>& live, Qpn number) : live_(live), number_(number) {}
  ~FakeQp() override { live_.erase(number_); }

  Qpn number() const override { return number_; }
  ibv_qp_state state() const override { return state_; }
  absl::Status Modify(const mad::QpChange& change) override {
    state_ = change.attributes.qp_state;
    entered[state_] = change.attributes;
    return absl::OkStatus();
  }
  void set_event_handler(EventHandler handler) override { raise = std::move(handler); }

  // The CM moves no data.
  absl::Status PostSend(mad::SendRequest /*request*/) override { return Unused(); }
  absl::Status PostReceive(const mad::ReceiveRequest& /*request*/) override { return Unused(); }
  absl::Status AttachMulticast(const Gid& /*mgid*/, Lid /*mlid*/) override { return Unused(); }
  absl::Status DetachMulticast(const Gid& /*mgid*/, Lid /*mlid*/) override { return Unused(); }
  void set_completion_handler(CompletionHandler /*handler*/) override {}

  std::map<ibv_qp_state, ibv_qp_attr> entered;
  EventHandler raise;

 private:
  std::set<Qpn>& live_;
  Qpn number_;
  ibv_qp_state state_ = IBV_QPS_RESET;
};

struct FakeVerbs : mad::Verbs {
  mad::AdapterLimits limits() const override { return {}; }
  absl::StatusOr<std::unique_ptr<mad::QueuePair>> CreateQp(const mad::QpOptions& options) override {
    const Qpn number = options.number ? *options.number : Qpn(next++);
    if (!live.insert(number).second) return absl::AlreadyExistsError("QPN in use");
    return std::make_unique<FakeQp>(live, number);
  }
  absl::StatusOr<std::unique_ptr<mad::MemoryRegion>> RegisterMemory(uint32_t /*length*/) override {
    return Unused();
  }

  uint32_t next = 0x40;
  std::set<Qpn> live;
};

const ibv_qp_attr& AttributesAt(const Endpoint& endpoint, ibv_qp_state state) {
  return static_cast<FakeQp*>(endpoint.qp())->entered.at(state);
}

// One adapter and its application, which accepts and confirms unless it is `manual`.
struct Side : Endpoint::Observer {
  Side(test::FakeEnv& env, Lid lid)
      : port(env, test::ActivePort(lid)), host(Host::Create(env, {&port}, verbs).value()) {}

  void OnEvent(Endpoint& endpoint, Event& event) override {
    EXPECT_FALSE(std::exchange(in_callback, true)) << "callbacks nest";
    log.emplace_back(Name(event.kind));
    code = event.code;
    if (event.request) {
      Endpoint& child = *endpoints.emplace_back(std::move(event.request));
      if (!manual && !child.Accept({}).ok()) log.emplace_back("failed");
    }
    if (event.kind == EventKind::kConnectResponse && !manual) {
      EXPECT_OK(endpoint.Confirm());
    }
    if (hook) hook(event);
    in_callback = false;
  }

  Endpoint& Create() { return *endpoints.emplace_back(host->CreateEndpoint(*this)); }
  // Its events and the CM messages that it sent, since the last time.
  std::string TakeLog() { return absl::StrJoin(std::exchange(log, {}), " "); }

  test::FakeTransport port;
  FakeVerbs verbs;
  std::unique_ptr<Host> host;
  std::vector<std::unique_ptr<Endpoint>> endpoints;
  std::vector<std::string> log;
  int64_t code = 0;
  bool manual = false;
  bool in_callback = false;
  std::function<void(Event&)> hook;
};

struct EndpointTest : testing::Test {
  EndpointTest() {
    Wire(active, passive);
    Wire(passive, active);
    EXPECT_OK(listener.Listen({.service = kService, .backlog = 2}));
  }

  void TearDown() override {
    for (Side* side : {&active, &passive}) {
      for (const auto& endpoint : side->endpoints) {
        if (endpoint) endpoint->Destroy();
      }
    }
    env.RunUntilIdle();
    for (Side* side : {&active, &passive}) {
      EXPECT_EQ(side->host->manager().census(), Census{});
      EXPECT_TRUE(side->verbs.live.empty());
    }
  }

  void Wire(Side& from, Side& to) {
    from.port.OnSend([this, &from, &to](const test::SentMad& sent) {
      const Lid source = from.port.port().lid;
      if (const std::optional<Message> message = MessageOf(sent.mad)) {
        from.log.emplace_back(Name(*message));
        if (!cut) Carry(to, sent.mad, source);
      } else if (!cut) {
        Carry(from, mad::MakeResponse(sent.mad).set_payload(PathBetween(source, kPeerLid)), Lid(1));
      }
    });
  }

  void Carry(Side& to, const mad::Mad& mad, Lid source) {
    in_flight.push_back(env.After("", std::chrono::microseconds(1),
                                  [&to, mad, source] { to.port.Deliver(mad, {.lid = source}); }));
  }

  void Settle() { env.Advance(std::chrono::milliseconds(1)); }

  Endpoint& Connect(bool datagram = false) {
    Endpoint& endpoint = active.Create();
    EXPECT_OK(
        endpoint.Connect({.destination = kPeerLid, .service = kService, .datagram = datagram}));
    Settle();
    return endpoint;
  }

  Endpoint& Establish() {
    Endpoint& endpoint = Connect();
    active.log.clear();
    passive.log.clear();
    return endpoint;
  }

  Endpoint& child() { return *passive.endpoints.back(); }

  test::FakeEnv env;
  Side active{env, kOurLid};
  Side passive{env, kPeerLid};
  Endpoint& listener = passive.Create();
  std::vector<mad::Timer> in_flight;
  bool cut = false;
};

TEST_F(EndpointTest, ConnectsAndDisconnectsInTheDocumentedOrder) {
  Endpoint& client = Connect();
  EXPECT_EQ(active.TakeLog(), "REQ CONNECT_RESPONSE RTU ESTABLISHED");
  EXPECT_EQ(passive.TakeLog(), "CONNECT_REQUEST REP ESTABLISHED");
  for (const auto& [one, other] : {std::pair(&client, &child()), std::pair(&child(), &client)}) {
    EXPECT_EQ(one->qp()->state(), IBV_QPS_RTS);
    EXPECT_EQ(AttributesAt(*one, IBV_QPS_RTR).dest_qp_num, other->qp()->number().value());
    EXPECT_EQ(AttributesAt(*one, IBV_QPS_RTR).rq_psn, AttributesAt(*other, IBV_QPS_RTS).sq_psn);
    EXPECT_EQ(AttributesAt(*one, IBV_QPS_RTS).timeout, 19);
    EXPECT_EQ(AttributesAt(*one, IBV_QPS_RTS).retry_cnt, 7);
  }
  EXPECT_EQ(AttributesAt(child(), IBV_QPS_RTR).ah_attr.dlid, kOurLid.value());

  ASSERT_OK(client.Disconnect());
  env.RunUntilIdle();
  EXPECT_EQ(active.TakeLog(), "DREQ DISCONNECTED TIMEWAIT_EXIT");
  EXPECT_EQ(passive.TakeLog(), "DISCONNECTED DREP TIMEWAIT_EXIT");
  EXPECT_EQ(client.qp()->state(), IBV_QPS_ERR);
  EXPECT_EQ(child().qp()->state(), IBV_QPS_ERR);

  ASSERT_OK(client.Connect({.destination = PathBetween(kOurLid, kPeerLid), .service = kService}));
  Settle();
  EXPECT_EQ(client.state(), State::kEstablished);
  EXPECT_EQ(client.qp()->number(), Qpn(0x40));
}

TEST_F(EndpointTest, FailedCallsTakeNothing) {
  Connect();
  Endpoint& endpoint = active.Create();
  env.ClearEvents();
  const std::vector<uint8_t> too_much(93);
  EXPECT_EQ(endpoint.Connect({.destination = kPeerLid, .private_data = too_much}).code(),
            absl::StatusCode::kInvalidArgument);
  EXPECT_EQ(endpoint.Connect({.destination = kPeerLid, .qpn = Qpn(0x40)}).code(),
            absl::StatusCode::kAlreadyExists);
  EXPECT_EQ(endpoint.Accept({}).code(), absl::StatusCode::kFailedPrecondition);
  active.port.mutable_port().state = mad::PortState::kDown;
  EXPECT_EQ(endpoint.Connect({.destination = kPeerLid}).code(), absl::StatusCode::kUnavailable);
  EXPECT_EQ(endpoint.qp(), nullptr);
  EXPECT_EQ(active.verbs.next, 0x41);
  EXPECT_TRUE(env.events().empty());
}

TEST_F(EndpointTest, SilentSaGivesAPathError) {
  cut = true;
  Endpoint& client = Connect();
  EXPECT_THAT(client.Listen({}), test::FailsWith(absl::StatusCode::kFailedPrecondition, "query"));
  env.RunUntilIdle();
  EXPECT_EQ(active.TakeLog(), "PATH_ERROR");
  EXPECT_EQ(active.code, -ETIMEDOUT);
  EXPECT_OK(client.Listen({}));
}

TEST_F(EndpointTest, UnansweredDreqEndsInOneDisconnected) {
  ASSERT_OK(active.host->manager().SetOptions({.retries = 1}));
  Endpoint& client = Establish();
  cut = true;
  ASSERT_OK(client.Disconnect());
  env.Advance(std::chrono::seconds(13));
  EXPECT_EQ(active.TakeLog(), "DREQ DREQ DISCONNECTED");
  EXPECT_EQ(active.code, -ETIMEDOUT);
}

TEST_F(EndpointTest, CrossedDreqsDisconnectEachSideOnce) {
  ASSERT_OK(Establish().Disconnect());
  ASSERT_OK(child().Disconnect());
  Settle();
  EXPECT_EQ(active.TakeLog(), "DREQ DISCONNECTED DREP");
  EXPECT_EQ(passive.TakeLog(), "DREQ DISCONNECTED DREP");
}

TEST_F(EndpointTest, DreqIsAnsweredWhileEventsAreHeld) {
  Endpoint& client = Establish();
  child().HoldEvents();
  ASSERT_OK(client.Disconnect());
  Settle();
  EXPECT_EQ(passive.TakeLog(), "DREP");
  env.ClearEvents();
  child().ReleaseEvents();
  EXPECT_EQ(env.EventsOf<mad::Raised>().at(0).kind, "DISCONNECTED");
}

TEST_F(EndpointTest, CallbackMayDeleteItsEndpoint) {
  Endpoint& client = Establish();
  passive.hook = [this](Event&) {
    child().Destroy();
    passive.endpoints.back().reset();
  };
  ASSERT_OK(client.Disconnect());
  Settle();
  EXPECT_EQ(passive.TakeLog(), "DISCONNECTED DREP");
}

TEST_F(EndpointTest, RequestBeyondTheBacklogIsDroppedAndComesAgain) {
  listener.HoldEvents();
  Connect();
  Connect();
  const Endpoint& third = Connect();
  EXPECT_EQ(passive.host->manager().census().ids, 3);
  listener.ReleaseEvents();
  EXPECT_EQ(passive.TakeLog(), "CONNECT_REQUEST REP CONNECT_REQUEST REP");
  Settle();
  EXPECT_EQ(third.state(), State::kReqSent);
  env.Advance(std::chrono::seconds(7));
  EXPECT_EQ(third.state(), State::kEstablished);
}

TEST_F(EndpointTest, WithdrawnRequestIsStillDeliveredFirst) {
  listener.HoldEvents();
  Connect().Destroy();
  Settle();
  listener.ReleaseEvents();
  EXPECT_EQ(passive.TakeLog(), "CONNECT_REQUEST failed REJECTED");
  EXPECT_EQ(passive.code, 4);
  EXPECT_EQ(env.EventsOf<mad::Raised>().back().number, child().local_comm_id().value());
}

TEST_F(EndpointTest, DestroyedListenerRejectsOnlyUndeliveredRequests) {
  const Endpoint& early = Establish();
  listener.HoldEvents();
  const Endpoint& late = Connect();
  listener.Destroy();
  Settle();
  EXPECT_EQ(active.TakeLog(), "REQ REJECTED");
  EXPECT_EQ(active.code, 28);
  EXPECT_EQ(late.qp()->state(), IBV_QPS_ERR);
  EXPECT_EQ(early.state(), State::kEstablished);
}

TEST_F(EndpointTest, DataStandsInForALateRtu) {
  active.manual = true;
  Endpoint& client = Connect();
  EXPECT_EQ(child().qp()->state(), IBV_QPS_RTS);
  ASSERT_OK(child().Notify(QpEvent::kCommEstablished));
  ASSERT_OK(client.Confirm());
  env.RunUntilIdle();
  EXPECT_EQ(passive.TakeLog(), "CONNECT_REQUEST REP ESTABLISHED");
}

TEST_F(EndpointTest, AgreedAlternatePathIsLoadedOnBothSides) {
  Endpoint& client = Establish();
  ASSERT_OK(client.ProposeAlternatePath(
      {PathBetween(kOurLid, kPeerLid).Set(mad::kPathRecord.sl, 5)}, {}));
  Settle();
  ASSERT_OK(child().AnswerAlternatePath(AprStatus::kSuccess, {}));
  Settle();
  EXPECT_EQ(active.TakeLog(), "LAP ALT_PATH_RESPONSE");
  EXPECT_EQ(passive.TakeLog(), "ALT_PATH_REQUEST APR");
  EXPECT_EQ(AttributesAt(client, IBV_QPS_RTS).alt_ah_attr.sl, 5);
  EXPECT_EQ(AttributesAt(child(), IBV_QPS_RTS).alt_ah_attr.sl, 5);
}

TEST_F(EndpointTest, EventsOfTheQpReachTheCmUnlessToldNotTo) {
  active.manual = true;
  Connect();
  auto& qp = *static_cast<FakeQp*>(child().qp());
  child().set_auto_notify(false);
  qp.raise(IBV_EVENT_COMM_EST);
  child().set_auto_notify(true);
  qp.raise(IBV_EVENT_SQ_DRAINED);
  EXPECT_EQ(child().state(), State::kRepSent);
  qp.raise(IBV_EVENT_COMM_EST);
  qp.raise(IBV_EVENT_COMM_EST);
  EXPECT_EQ(passive.TakeLog(), "CONNECT_REQUEST REP ESTABLISHED");
}

TEST_F(EndpointTest, TheEndOfAConnectionCancelsTheQueryForItsAlternatePath) {
  Endpoint& client = Establish();
  ASSERT_OK(client.ProposeAlternatePath({kPeerLid}, {}));
  ASSERT_OK(client.Disconnect());
  Settle();
  EXPECT_EQ(active.TakeLog(), "DREQ DISCONNECTED");
}

TEST_F(EndpointTest, SidrFindsADatagramQp) {
  Qpn found;
  active.hook = [&found](Event& event) { found = event.message.Get(mad::kSidrRep.qpn); };
  Connect(/*datagram=*/true);
  EXPECT_EQ(active.TakeLog(), "SIDR_REQ ESTABLISHED");
  EXPECT_EQ(found, child().qp()->number());
  active.hook = nullptr;
  listener.Destroy();
  Connect(/*datagram=*/true);
  EXPECT_EQ(active.TakeLog(), "SIDR_REQ UNREACHABLE");
  EXPECT_EQ(active.code, 1);
}

}  // namespace
}  // namespace weft::cm
