// sa_replay REQUESTS ANSWERS: sends requests to the SA through libibumad, one at a time, and writes
// down the answers. It shares no code with the product.
//
// A request is a byte for the adapter's port that sends it, a byte that is 1 if the SA may leave it
// unanswered, and 256 bytes of MAD. An answer is a 32-bit length, 0 for silence, and so many bytes.
#include <endian.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <string>

namespace {

constexpr int kPatienceMs = 20'000;

void Require(bool condition, const char* problem) {
  if (condition) return;
  std::fprintf(stderr, "sa_replay: %s\n", problem);
  std::_Exit(1);
}

class Port {
 public:
  explicit Port(int number) : fd_(umad_open_port(nullptr, number)) {
    umad_port_t port{};
    Require(fd_ >= 0 && umad_get_port(nullptr, number, &port) == 0, "cannot open the port");
    sm_lid_ = static_cast<int>(port.sm_lid);
    for (unsigned i = 0; i < port.pkeys_size; ++i) {
      if ((port.pkeys[i] & 0x7fff) == 0x7fff) p_key_index_ = static_cast<int>(i);
    }
    umad_release_port(&port);
    agent_ = umad_register(fd_, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 1, nullptr);
    Require(agent_ >= 0, "cannot register");
  }

  // An SA serves requests in order, so silence is certain once a later one has been answered.
  std::string Ask(const umad_sa_packet& request, bool may_be_dropped) {
    const uint32_t tid = Send(request);
    uint32_t last_tid = tid;
    if (may_be_dropped) {
      umad_sa_packet probe{};
      probe.mad_hdr = request.mad_hdr;
      probe.mad_hdr.method = UMAD_METHOD_GET;
      probe.mad_hdr.attr_id = htobe16(UMAD_ATTR_CLASS_PORT_INFO);
      last_tid = Send(probe);
    }
    std::string answer;
    for (uint32_t answered = 0; answered != last_tid;) {
      const std::string received = Receive();
      std::memcpy(&answered, &received[offsetof(umad_hdr, tid) + 4], sizeof(answered));
      answered = be32toh(answered);
      if (answered == tid) answer = received;
    }
    return answer;
  }

 private:
  uint32_t Send(umad_sa_packet mad) {
    mad.mad_hdr.tid = htobe64(++last_tid_);
    std::string buffer(umad_size() + sizeof(mad), '\0');
    std::memcpy(&buffer[umad_size()], &mad, sizeof(mad));
    umad_set_addr(buffer.data(), sm_lid_, 1, 0, static_cast<int>(UMAD_QKEY));
    umad_set_pkey(buffer.data(), p_key_index_);
    Require(umad_send(fd_, agent_, buffer.data(), sizeof(mad), 10 * kPatienceMs, 0) == 0,
            "cannot send");
    return last_tid_;
  }

  std::string Receive() const {
    int length = sizeof(umad_sa_packet);
    std::string buffer;
    int result = -ENOSPC;
    while (result == -ENOSPC) {
      buffer.resize(umad_size() + length);
      result = umad_recv(fd_, buffer.data(), &length, kPatienceMs);
      if (result < 0 && errno == ENOSPC) result = -ENOSPC;
    }
    Require(result >= 0 && umad_status(buffer.data()) == 0, "the SA did not answer");
    return buffer.substr(umad_size(), length);
  }

  int fd_;
  int agent_ = -1;
  int sm_lid_ = 0;
  int p_key_index_ = 0;
  uint32_t last_tid_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  Require(argc == 3 && umad_init() == 0, "usage: sa_replay REQUESTS ANSWERS");
  std::ifstream requests(argv[1], std::ios::binary);
  std::ofstream answers(argv[2], std::ios::binary);
  std::map<int, Port> ports;
  for (int number = requests.get(); requests; number = requests.get()) {
    const bool may_be_dropped = requests.get() == 1;
    umad_sa_packet request{};
    requests.read(reinterpret_cast<char*>(&request), sizeof(request));
    const std::string answer =
        ports.try_emplace(number, number).first->second.Ask(request, may_be_dropped);
    const auto length = static_cast<uint32_t>(answer.size());
    answers.write(reinterpret_cast<const char*>(&length), sizeof(length)) << answer << std::flush;
  }
  Require(answers.good(), "cannot write the answers");
}
