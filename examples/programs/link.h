// What the five programs of this folder share: one RC connection through rdma_cm, on which each
// message is a number. There is no bug in this file.
//
// Each program is run as `NAME server` or `NAME client HOST`, and a last word `mended` takes its
// bug out. A program that gives up exits with status 1.
#pragma once

#include <netinet/in.h>
#include <poll.h>
#include <rdma/rdma_verbs.h>

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>
#include <optional>

namespace example {

inline constexpr uint16_t kPort = 7000;
inline constexpr int kPatienceMs = 2000;
inline constexpr int kForever = -1;

struct Event {
  rdma_cm_event_type type;
  rdma_cm_id* id;
};

inline bool IsReadable(int descriptor, int milliseconds) {
  pollfd wanted{descriptor, POLLIN, 0};
  return poll(&wanted, 1, milliseconds) == 1;
}

inline std::optional<Event> NextEvent(rdma_event_channel* channel, int milliseconds) {
  rdma_cm_event* event = nullptr;
  if (!IsReadable(channel->fd, milliseconds) || rdma_get_cm_event(channel, &event) != 0) return {};
  const Event copy{event->event, event->id};
  rdma_ack_cm_event(event);
  return copy;
}

class Link {
 public:
  // Null if the server cannot be reached.
  static std::unique_ptr<Link> Connect(const char* host) {
    auto link = std::make_unique<Link>();
    rdma_addrinfo hints{};
    hints.ai_port_space = RDMA_PS_TCP;
    rdma_addrinfo* found = nullptr;
    if (link->channel_ == nullptr || rdma_getaddrinfo(host, "7000", &hints, &found) != 0) return {};
    rdma_conn_param options = Options();
    const bool is_up =
        rdma_create_id(link->channel_, &link->id_, nullptr, RDMA_PS_TCP) == 0 &&
        rdma_resolve_addr(link->id_, nullptr, found->ai_dst_addr, kPatienceMs) == 0 &&
        link->Await(RDMA_CM_EVENT_ADDR_RESOLVED) &&
        rdma_resolve_route(link->id_, kPatienceMs) == 0 &&
        link->Await(RDMA_CM_EVENT_ROUTE_RESOLVED) && link->MakeQp() &&
        rdma_connect(link->id_, &options) == 0 && link->Await(RDMA_CM_EVENT_ESTABLISHED);
    rdma_freeaddrinfo(found);
    return is_up ? std::move(link) : nullptr;
  }

  // Answers the next request that comes to `listener`, with one receive posted. The connection is
  // not established yet. Null if the listener has failed.
  static std::unique_ptr<Link> Accept(rdma_event_channel* listener) {
    while (listener != nullptr) {
      const std::optional<Event> request = NextEvent(listener, kForever);
      if (!request || request->type != RDMA_CM_EVENT_CONNECT_REQUEST) break;
      auto link = std::make_unique<Link>();
      link->id_ = request->id;
      rdma_conn_param options = Options();
      if (link->channel_ != nullptr && rdma_migrate_id(link->id_, link->channel_) == 0 &&
          link->MakeQp() && link->PostReceive() && rdma_accept(link->id_, &options) == 0) {
        return link;
      }
    }
    return {};
  }

  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() {
    if (id_ != nullptr && id_->qp != nullptr) {
      rdma_disconnect(id_);
      rdma_destroy_qp(id_);
    }
    if (region_ != nullptr) rdma_dereg_mr(region_);
    if (id_ != nullptr) rdma_destroy_id(id_);
    if (channel_ != nullptr) rdma_destroy_event_channel(channel_);
  }

  rdma_event_channel* channel() const { return channel_; }
  // The buffers of receives and of sends.
  uint64_t& in() { return buffers_.in; }
  uint64_t& out() { return buffers_.out; }

  // Each is false if it has failed, or if its time is over.
  bool PostReceive() { return rdma_post_recv(id_, nullptr, &in(), sizeof(in()), region_) == 0; }
  bool PostSend() {
    return rdma_post_send(id_, nullptr, &out(), sizeof(out()), region_, IBV_SEND_SIGNALED) == 0;
  }
  bool AwaitReceive(int milliseconds = kPatienceMs) {
    return AwaitWork(id_->recv_cq, milliseconds);
  }
  bool AwaitSend() { return AwaitWork(id_->send_cq, kPatienceMs); }
  bool Send(uint64_t number) {
    out() = number;
    return PostSend() && AwaitSend();
  }
  bool Await(rdma_cm_event_type type, int milliseconds = kPatienceMs) {
    const std::optional<Event> event = NextEvent(channel_, milliseconds);
    return event && event->type == type;
  }

 private:
  static rdma_conn_param Options() {
    rdma_conn_param options{};
    options.retry_count = 2;
    options.rnr_retry_count = 6;
    return options;
  }

  static bool AwaitWork(ibv_cq* queue, int milliseconds) {
    while (ibv_req_notify_cq(queue, 0) == 0) {
      ibv_wc completion;
      if (ibv_poll_cq(queue, 1, &completion) == 1) return completion.status == IBV_WC_SUCCESS;
      void* context = nullptr;
      if (!IsReadable(queue->channel->fd, milliseconds) ||
          ibv_get_cq_event(queue->channel, &queue, &context) != 0) {
        break;
      }
      ibv_ack_cq_events(queue, 1);
    }
    return false;
  }

  bool MakeQp() {
    ibv_qp_init_attr attributes{};
    attributes.cap = {16, 16, 1, 1, 0};
    attributes.qp_type = IBV_QPT_RC;
    if (rdma_create_qp(id_, nullptr, &attributes) != 0) return false;
    region_ = rdma_reg_msgs(id_, &buffers_, sizeof(buffers_));
    return region_ != nullptr;
  }

  rdma_event_channel* const channel_ = rdma_create_event_channel();
  rdma_cm_id* id_ = nullptr;
  ibv_mr* region_ = nullptr;
  struct {
    uint64_t in = 0;
    uint64_t out = 0;
  } buffers_;
};

// Null if it cannot.
inline rdma_event_channel* Listen() {
  rdma_event_channel* channel = rdma_create_event_channel();
  rdma_cm_id* id = nullptr;
  sockaddr_in any{AF_INET, htons(kPort), {}, {}};
  if (channel == nullptr || rdma_create_id(channel, &id, nullptr, RDMA_PS_TCP) != 0 ||
      rdma_bind_addr(id, reinterpret_cast<sockaddr*>(&any)) != 0 || rdma_listen(id, 16) != 0) {
    return nullptr;
  }
  std::puts("listening");
  return channel;
}

// A server that sends each number back, to one client after another.
inline bool Echo(bool /*is_mended*/) {
  rdma_event_channel* listener = Listen();
  while (const std::unique_ptr<Link> link = Link::Accept(listener)) {
    while (link->AwaitReceive(kPatienceMs / 2) && link->PostReceive() && link->Send(link->in())) {
    }
  }
  return false;
}

// A client that sends one number and waits for the answer.
inline bool AskOnce(const char* host, bool /*is_mended*/) {
  const std::unique_ptr<Link> link = Link::Connect(host);
  return link && link->PostReceive() && link->Send(1) && link->AwaitReceive();
}

inline int Main(int count, char** words, bool (*server)(bool is_mended),
                bool (*client)(const char* host, bool is_mended)) {
  const bool is_mended = std::strcmp(words[count - 1], "mended") == 0;
  if (count > 1 && std::strcmp(words[1], "server") == 0) return server(is_mended) ? 0 : 1;
  if (count > 2 && std::strcmp(words[1], "client") == 0) return client(words[2], is_mended) ? 0 : 1;
  std::fprintf(stderr, "usage: %s server|client HOST [mended]\n", words[0]);
  return 2;
}

}  // namespace example
