// The drop-in and its server keep the kernel's rules, whatever a client does.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <infiniband/umad.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <numeric>
#include <random>

#include "mad/wire/smp_attributes.h"
#include "programs/preload/port_pairs.h"
#include "programs/preload/protocol.h"
#include "tests/support/served_fabric.h"

namespace weft::test {
namespace {

using ::testing::HasSubstr;

constexpr int kLongMs = 60'000;
constexpr size_t kSaHeaderSize = 56;

// An ib_user_mad with room for `size` bytes.
struct Buffer {
  explicit Buffer(size_t size = mad::Mad::kSize) : bytes(umad_size() + size), length(size) {}
  explicit Buffer(const mad::Mad& mad, size_t size = mad::Mad::kSize) : Buffer(size) {
    std::memcpy(data(), mad.bytes.data(), std::min(size, mad::Mad::kSize));
  }

  void* get() { return bytes.data(); }
  uint8_t* data() { return &bytes[umad_size()]; }
  mad::Mad mad() {
    mad::Mad start;
    std::memcpy(start.bytes.data(), data(), std::min<size_t>(length, mad::Mad::kSize));
    return start;
  }
  std::vector<uint8_t> From(size_t offset) { return {data() + offset, data() + length}; }

  std::vector<uint8_t> bytes;
  int length;
};

// One port with one agent.
struct Caller {
  Caller(const char* ca, mad::MgmtClass mgmt_class, uint64_t methods = 0, uint8_t rmpp = 0)
      : port(umad_open_port(ca, 0)) {
    umad_reg_attr wanted{
        static_cast<uint8_t>(mgmt_class), mad::ClassVersion(mgmt_class), 0, {methods, 0}, 0, rmpp};
    error = umad_register2(port, &wanted, &agent);
    umad_port_t shown{};
    EXPECT_EQ(umad_get_port(ca, 0, &shown), 0);
    lid = shown.base_lid;
    umad_release_port(&shown);
  }
  Caller(const Caller&) = delete;
  ~Caller() { umad_close_port(port); }

  int Send(Buffer buffer, int to, int timeout_ms = 0, int retries = 0) const {
    umad_set_addr(buffer.get(), to, buffer.mad().is_smp() ? 0 : 1, 0, kGsiQKey.value());
    return umad_send(port, agent, buffer.get(), buffer.length, timeout_ms, retries);
  }
  Buffer Receive(size_t size = mad::Mad::kSize) const {
    Buffer buffer(size);
    EXPECT_EQ(umad_recv(port, buffer.get(), &buffer.length, kLongMs), agent);
    return buffer;
  }

  int port;
  uint32_t agent = 0;
  int error = 0;
  int lid = 0;
};

constexpr uint64_t Bit(mad::Method method) { return uint64_t{1} << static_cast<int>(method); }

mad::Mad SaRequest(mad::Method method, uint32_t tid) {
  return mad::MakeMad(mad::MgmtClass::kSubnAdm, method, 0x3a).Set(mad::kHeader.tid, Tid(tid));
}

Buffer Transfer(mad::Mad headers, size_t size) {
  Buffer buffer(headers.Set(mad::kRmpp.active, true), size);
  std::iota(buffer.data() + kSaHeaderSize, buffer.data() + size, 1);
  return buffer;
}

// The SM is on host0; weft0 is host1, and weft1 is host2.
class DropInTest : public testing::Test {
 protected:
  DropInTest() {
    setenv(dropin::kSocketVariable, fabric_.socket().c_str(), 1);
    setenv(dropin::kNodeVariable, "host1,host2", 1);
  }

  int Connect() const {
    sockaddr_un address{AF_UNIX};
    fabric_.socket().copy(address.sun_path, sizeof(address.sun_path) - 1);
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    EXPECT_EQ(connect(fd, reinterpret_cast<sockaddr*>(&address), sizeof(address)), 0);
    return fd;
  }

  void ExpectOthersAreServed() const {
    EXPECT_THAT(fabric_.Ask({"smpquery", "-D", "nodedesc", "0,1"}), HasSubstr("switch0"));
  }

  ServedFabric fabric_{{"--fabric", "star:hosts=3", "--sm"}};
};

TEST_F(DropInTest, ARequestIsRepeatedAndThenComesBack) {
  const Caller asker("weft0", mad::MgmtClass::kSubnAdm);
  const Caller silent("weft1", mad::MgmtClass::kSubnAdm, Bit(mad::Method::kGet));
  Buffer request(SaRequest(mad::Method::kGet, 7));
  std::iota(request.data() + kSaHeaderSize, request.data() + request.length, 1);
  const auto start = std::chrono::steady_clock::now();
  ASSERT_EQ(asker.Send(request, silent.lid, 50, 2), 0);
  Buffer returned = asker.Receive();
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(150));
  EXPECT_EQ(umad_status(returned.get()), ETIMEDOUT);
  EXPECT_EQ(returned.length, 24);

  for (int copy = 0; copy < 3; ++copy) {
    Buffer arrived = silent.Receive();
    EXPECT_EQ(arrived.From(16), request.From(16));
    EXPECT_EQ(arrived.mad().tid(), returned.mad().tid());
    EXPECT_EQ(be16toh(umad_get_mad_addr(arrived.get())->lid), asker.lid);
    EXPECT_EQ(silent.Send(Buffer(mad::MakeResponse(arrived.mad())), asker.lid), 0);
  }
  EXPECT_EQ(umad_poll(silent.port, 0), -ETIMEDOUT);
  EXPECT_EQ(umad_poll(asker.port, 50), -ETIMEDOUT) << "late responses are dropped";
}

TEST_F(DropInTest, TheQKeyIsAlwaysTheQpsOwn) {
  const Caller asker("weft0", mad::MgmtClass::kSubnAdm);
  const Caller hearer("weft1", mad::MgmtClass::kSubnAdm, Bit(mad::Method::kGet));
  Buffer request(SaRequest(mad::Method::kGet, 7));
  umad_set_addr(request.get(), hearer.lid, 1, 0, 0x1234);
  ASSERT_EQ(umad_send(asker.port, asker.agent, request.get(), request.length, 0, 0), 0);
  EXPECT_EQ(hearer.Receive().mad().method(), mad::Method::kGet);
}

TEST_F(DropInTest, RmppCarriesAnySizeBothWays) {
  const Caller asker("weft0", mad::MgmtClass::kSubnAdm, 0, 1);
  const Caller answerer("weft1", mad::MgmtClass::kSubnAdm, Bit(mad::Method::kGetMulti), 1);
  for (const size_t size : {56, 256, 257, 500'001}) {
    SCOPED_TRACE(size);
    Buffer request = Transfer(SaRequest(mad::Method::kGetMulti, size), 1000);
    ASSERT_EQ(asker.Send(request, answerer.lid, kLongMs), 0);
    Buffer arrived = answerer.Receive(2000);
    EXPECT_EQ(arrived.From(kSaHeaderSize), request.From(kSaHeaderSize));
    Buffer response = Transfer(mad::MakeResponse(arrived.mad()), size);
    ASSERT_EQ(answerer.Send(response, asker.lid), 0);
    if (size > mad::Mad::kSize) {
      Buffer small;
      EXPECT_EQ(umad_recv(asker.port, small.get(), &small.length, kLongMs), -ENOSPC);
      EXPECT_EQ(errno, ENOSPC);
      EXPECT_EQ(small.length, size);
    }
    EXPECT_EQ(asker.Receive(size).From(kSaHeaderSize), response.From(kSaHeaderSize));
  }
  // A refusal is a single MAD.
  ASSERT_EQ(asker.Send(Transfer(SaRequest(mad::Method::kGetMulti, 1), 300), answerer.lid, kLongMs),
            0);
  mad::Mad refusal = mad::MakeResponse(answerer.Receive(300).mad(), mad::SaStatus(3));
  ASSERT_EQ(answerer.Send(Buffer(refusal.Set(mad::kRmpp.active, false)), asker.lid), 0);
  EXPECT_EQ(asker.Receive().mad().status(), mad::SaStatus(3));
}

TEST_F(DropInTest, RefusesWhatTheKernelRefuses) {
  const Caller first("weft0", mad::MgmtClass::kSubnAdm, Bit(mad::Method::kGet));
  EXPECT_EQ(Caller("weft0", mad::MgmtClass::kSubnAdm, Bit(mad::Method::kGet)).error, EINVAL);
  EXPECT_EQ(Caller("weft0", mad::MgmtClass::kPerf, 0, /*rmpp=*/1).error, EINVAL);
  const mad::Mad get = SaRequest(mad::Method::kGet, 1);
  EXPECT_EQ(first.Send(Buffer(get), 999, kLongMs), 0);
  for (const Buffer& bad : {Buffer(get), Buffer(SaRequest(mad::Method::kGet, 2), 257), Buffer(3)}) {
    EXPECT_EQ(first.Send(bad, 999, kLongMs), -EIO);
    EXPECT_EQ(errno, EINVAL);
  }
  for (int id = 1; id < UMAD_CA_MAX_AGENTS; ++id) {
    EXPECT_EQ(umad_register(first.port, UMAD_CLASS_PERF_MGMT, 1, 0, nullptr), id);
  }
  EXPECT_LT(umad_register(first.port, UMAD_CLASS_PERF_MGMT, 1, 0, nullptr), 0);
  EXPECT_EQ(umad_open_port("weft2", 0), -ENODEV);
  EXPECT_LT(umad_open_port("weft0", 2), 0);
}

TEST_F(DropInTest, IsSmFollowsItsFile) {
  const auto is_sm = [] {
    umad_port_t port{};
    EXPECT_EQ(umad_get_port("weft1", 1, &port), 0);
    umad_release_port(&port);
    return (be32toh(port.capmask) & mad::kIsSm) != 0;
  };
  char path[256];
  ASSERT_EQ(umad_get_issm_path("weft1", 1, path, sizeof(path)), 0);
  EXPECT_FALSE(is_sm());
  for (const int mode : {O_RDONLY | O_NONBLOCK, O_RDONLY, O_RDWR}) {
    const int held = open(path, mode | O_CLOEXEC);
    EXPECT_TRUE(is_sm());
    close(held);
    EXPECT_FALSE(is_sm());
  }
}

TEST_F(DropInTest, EachAdapterIsItsOwnPairOfSmiAndGsi) {
  std::array<dropin::PortPair, 3> pairs{};
  auto* const theirs = reinterpret_cast<umad_ca_pair*>(pairs.data());
  EXPECT_EQ(umad_get_smi_gsi_pairs(theirs, 1), 1);
  EXPECT_EQ(umad_get_smi_gsi_pairs(theirs, pairs.size()), 2);
  EXPECT_STREQ(pairs[1].gsi.ca_name, "weft1");
  EXPECT_EQ(umad_get_smi_gsi_pair_by_ca_name("weft1", 2, theirs, 1), 1);
  EXPECT_EQ(umad_get_smi_gsi_pair_by_ca_name("weft2", 0, theirs, 1), 1);

  ASSERT_EQ(umad_get_smi_gsi_pair_by_ca_name("weft1", 0, theirs, 1), 0);
  EXPECT_STREQ(pairs[0].smi.ca_name, "weft1");
  EXPECT_EQ(pairs[0].smi.preferred_port, 1);
  const int port = umad_open_smi_port(pairs[0].smi.ca_name, 1);
  EXPECT_GE(port, 0);
  umad_close_port(port);
}

TEST_F(DropInTest, AClientBorrowsTheCmClass) {
  {
    const Caller peer("weft0", mad::MgmtClass::kCm, Bit(mad::Method::kSend));
    ASSERT_EQ(peer.error, 0);
    ASSERT_TRUE(fabric_.Console("connect first on=host2 to=host1 service=1"));
    EXPECT_EQ(peer.Receive().mad().attribute_id(), 0x10);
    EXPECT_EQ(Caller("weft1", mad::MgmtClass::kCm, Bit(mad::Method::kSend)).error, EINVAL);
  }
  ASSERT_TRUE(fabric_.Console("connect second on=host2 to=host1 service=1"));
  EXPECT_TRUE(fabric_.Console("expect event second REJECTED reason=8"));
}

TEST_F(DropInTest, ALossOfPowerClosesThePortsOfThatNodeAlone) {
  const Caller doomed("weft0", mad::MgmtClass::kCm, Bit(mad::Method::kSend));
  char path[256];
  ASSERT_EQ(umad_get_issm_path("weft0", 1, path, sizeof(path)), 0);
  const int held = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  ASSERT_TRUE(fabric_.Console("poweroff host1"));
  Buffer buffer;
  EXPECT_EQ(umad_recv(doomed.port, buffer.get(), &buffer.length, kLongMs), -EIO);
  EXPECT_EQ(umad_open_port("weft0", 1), -ENODEV);
  ASSERT_TRUE(fabric_.Console("reboot host1"));
  EXPECT_EQ(Caller("weft0", mad::MgmtClass::kCm, Bit(mad::Method::kSend)).error, 0);
  close(held);
  ExpectOthersAreServed();
}

TEST_F(DropInTest, AClientThatDoesNotReadOrIsKilledHarmsNoOther) {
  const Caller deaf("weft0", mad::MgmtClass::kSubnDirected);
  mad::Mad get = mad::MakeDirectedSmp(mad::Method::kGet, mad::NodeInfo::kId, 0, {});
  constexpr int kMoreThanASocketHolds = 600;
  for (int tid = 0; tid < kMoreThanASocketHolds; ++tid) {
    ASSERT_EQ(deaf.Send(Buffer(get.Set(mad::kHeader.tid, Tid(tid))), 0xffff, kLongMs), 0);
  }
  ExpectOthersAreServed();
  for (uint32_t tid = 0; tid < kMoreThanASocketHolds; ++tid) {
    ASSERT_EQ(static_cast<uint32_t>(deaf.Receive().mad().tid().value()), tid);
  }

  const std::vector<std::string> ping = {"ibping", "-c",  "1",
                                         "-t",     "200", std::to_string(deaf.lid)};
  for (int life = 0; life < 2; ++life) {
    const auto server = fabric_.Start({"ibping", "-S"}, "host1");
    EXPECT_TRUE(
        Eventually([&] { return fabric_.Run(ping).out.find("Pong") != std::string::npos; }));
    server->Signal(SIGKILL);
    EXPECT_EQ(server->Wait(), 128 + SIGKILL);
  }
}

TEST_F(DropInTest, NonsenseHarmsNoOther) {
  std::mt19937 random(1);
  const auto noise = [&](size_t size) {
    std::string bytes(size, 0);
    for (char& byte : bytes) byte = static_cast<char>(random() % 3 == 0 ? random() : random() % 4);
    return bytes;
  };
  const auto framed = [](dropin::Request request, const std::string& body) {
    return std::string(reinterpret_cast<const char*>(&request), sizeof(request)) + body;
  };
  std::vector<int> sockets;
  const auto say = [&](const std::string& bytes) {
    send(sockets.emplace_back(Connect()), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    return sockets.back();
  };
  for (const std::string& bad : {noise(100), framed({.size = UINT32_MAX}, "")}) {
    pollfd hang_up{say(bad), POLLRDHUP};
    EXPECT_EQ(poll(&hang_up, 1, kLongMs), 1);
  }
  say(framed({.operation = dropin::Operation::kSend, .size = 1 << 20}, "never finished"));
  std::string requests = framed({.operation = dropin::Operation::kOpen, .port = 1}, "");
  for (int i = 0; i < 300; ++i) {
    const uint32_t size = std::array{0, 4, 24, 88, 320}[random() % 5];
    requests += framed({.operation = static_cast<dropin::Operation>(random() % 7), .size = size},
                       noise(size));
  }
  say(requests);

  const Caller babbler("weft0", mad::MgmtClass::kSubnAdm, Bit(mad::Method::kGet), 1);
  for (int i = 0; i < 300; ++i) {
    Buffer buffer;
    noise(buffer.bytes.size()).copy(static_cast<char*>(buffer.get()), buffer.bytes.size());
    babbler.Send(buffer, random() % 5, random() % 3, random() % 2);
  }
  ExpectOthersAreServed();
  for (const int fd : sockets) close(fd);
}

TEST_F(DropInTest, TheSocketIsItsOwnersAlone) {
  using std::filesystem::perms;
  const std::filesystem::path socket = fabric_.socket();
  EXPECT_EQ(status(socket).permissions(), perms::owner_read | perms::owner_write);
  EXPECT_EQ(status(socket.parent_path()).permissions(), perms::owner_all);
}

}  // namespace
}  // namespace weft::test
