// One's own protocol on simulated hosts: a client connects, sends a word and gets it back.
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fixture/fabric_test.h"

namespace {

using namespace std::chrono_literals;
using weft::cm::Endpoint;
using weft::cm::Event;
using weft::cm::EventKind;
using weft::fixture::Faults;
using weft::fixture::Node;
using weft::fixture::Ok;
using weft::fixture::Simulation;
using weft::mad::Completion;

constexpr weft::ServiceId kEchoService(7);
constexpr uint32_t kLongestWord = 64;

weft::mad::SendRequest Message(std::vector<uint8_t> bytes) {
  return {.opcode = IBV_WR_SEND,
          .length = static_cast<uint32_t>(bytes.size()),
          .payload = std::move(bytes)};
}

class EchoServer final : public Endpoint::Observer {
 public:
  explicit EchoServer(Node node) : listener_(node.cm.CreateEndpoint(*this)) {
    EXPECT_TRUE(Ok(listener_->Listen({.service = kEchoService})));
  }

  void OnEvent(Endpoint& endpoint, Event& event) override {
    if (event.kind == EventKind::kConnectRequest) return Accept(std::move(event.request));
    if (event.kind != EventKind::kEstablished && &endpoint != listener_.get()) Close(endpoint);
  }

 private:
  void Accept(std::unique_ptr<Endpoint> request) {
    if (!request->Accept({}).ok()) return request->Destroy();
    Endpoint& endpoint = *request;
    connections_[&endpoint] = std::move(request);
    EXPECT_TRUE(Ok(endpoint.qp()->PostReceive({.length = kLongestWord})));
    endpoint.qp()->set_completion_handler([this, &endpoint](const Completion& completion) {
      if (completion.status != IBV_WC_SUCCESS) return Close(endpoint);
      if (completion.opcode != IBV_WC_RECV) return;
      EXPECT_TRUE(Ok(endpoint.qp()->PostSend(Message(completion.payload))));
    });
  }

  void Close(Endpoint& endpoint) {
    endpoint.Destroy();
    connections_.erase(&endpoint);
  }

  std::unique_ptr<Endpoint> listener_;
  std::map<const Endpoint*, std::unique_ptr<Endpoint>> connections_;
};

// Starts again, a second after anything goes wrong or a minute after nothing has come.
class EchoClient final : public Endpoint::Observer {
 public:
  EchoClient(Node node, weft::Gid server, std::string word)
      : node_(node), server_(server), word_(std::move(word)) {
    Connect();
  }

  const std::optional<std::string>& echo() const { return echo_; }

  void OnEvent(Endpoint& endpoint, Event& event) override {
    if (event.kind == EventKind::kConnectResponse && endpoint.Confirm().ok()) return;
    if (event.kind == EventKind::kEstablished) return Send(*endpoint.qp());
    GiveUp();
  }

 private:
  void GiveUp() {
    endpoint_->Destroy();
    if (!echo_) ConnectAfter(1s);
  }

  void ConnectAfter(weft::Duration delay) {
    retry_ = node_.env.After("echo retry", delay, [this] { Connect(); });
  }

  void Connect() {
    if (endpoint_ != nullptr) endpoint_->Destroy();
    endpoint_ = node_.cm.CreateEndpoint(*this);
    const bool has_begun =
        endpoint_->Connect({.destination = server_, .service = kEchoService}).ok();
    ConnectAfter(has_begun ? 60s : 1s);
  }

  void Send(weft::mad::QueuePair& qp) {
    qp.set_completion_handler([this](const Completion& completion) {
      if (completion.status != IBV_WC_SUCCESS) return GiveUp();
      if (completion.opcode != IBV_WC_RECV) return;
      echo_.emplace(completion.payload.begin(), completion.payload.end());
      retry_.Cancel();
    });
    EXPECT_TRUE(Ok(qp.PostReceive({.length = kLongestWord})));
    EXPECT_TRUE(Ok(qp.PostSend(Message({word_.begin(), word_.end()}))));
  }

  const Node node_;
  const weft::Gid server_;
  const std::string word_;
  std::unique_ptr<Endpoint> endpoint_;
  weft::mad::Timer retry_;
  std::optional<std::string> echo_;
};

// Asks the SA for all its multicast groups.
struct GroupCounter {
  explicit GroupCounter(Node node)
      : query(node.sa.GetTable<weft::mad::McMemberRecord>({}, 0, [this](const auto& groups) {
          if (groups.ok()) count = groups->size();
        })) {}

  std::optional<size_t> count;
  weft::Handle query;
};

class Echo : public weft::fixture::FabricTest {
 protected:
  static weft::fixture::Service<EchoClient> StartBoth(Simulation& fabric) {
    EXPECT_TRUE(Ok(fabric.StartService<EchoServer>("host1")));
    return *fabric.StartService<EchoClient>("host2", *fabric.GidOf("host1"), "hello");
  }
};

TEST_F(Echo, SurvivesALostRep) {
  Simulate("star:hosts=3", [](Simulation& fabric) {
    ASSERT_TRUE(Ok(fabric.Run("sm start on=host0\nexpect subnet up\ndrop REP")));
    const auto client = StartBoth(fabric);
    ASSERT_TRUE(Ok(fabric.Await(10s, [&] { return client->echo().has_value(); })));
    EXPECT_EQ(client->echo(), "hello");
    EXPECT_TRUE(Ok(fabric.Run("expect count mad REP is=2")));
  });
}

TEST_F(Echo, GetsThroughOnceFaultsStop) {
  Explore("star:hosts=3", 1, 200, [](Simulation& fabric) {
    ASSERT_TRUE(Ok(fabric.Run("sm start on=host0\nexpect subnet up")));
    ASSERT_TRUE(Ok(fabric.Disturb(4, Faults::kAny)));
    const auto client = StartBoth(fabric);
    ASSERT_TRUE(Ok(fabric.Run("sleep 30s\nrestore")));
    ASSERT_TRUE(Ok(fabric.Await(5min, [&] { return client->echo().has_value(); })));
    EXPECT_EQ(client->echo(), "hello");
  });
}

TEST_F(Echo, GivesWayToAScript) {
  Simulate("pair", [](Simulation& fabric) {
    const auto server = fabric.Start<EchoServer>("host1");
    ASSERT_TRUE(Ok(fabric.Run("script host1")));
    EXPECT_TRUE(server->expired());
  });
}

TEST_F(Echo, TheSaHasTheBroadcastGroup) {
  Simulate("pair", [](Simulation& fabric) {
    ASSERT_TRUE(Ok(fabric.Run("sm start on=host0\nexpect subnet up")));
    const auto counter = fabric.Start<GroupCounter>("host1");
    ASSERT_TRUE(Ok(fabric.Run("sleep 1ms")));
    EXPECT_EQ(counter->lock()->count, 1U);
    ASSERT_TRUE(Ok(fabric.Run("reboot host1")));
    EXPECT_TRUE(counter->expired());
  });
}

}  // namespace
