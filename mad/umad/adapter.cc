#include "mad/umad/adapter.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "mad/umad/verbs_objects.h"
#include "mad/umad/verbs_qp.h"

namespace weft::umad {
namespace {

bool IsQpEvent(ibv_event_type type) {
  return (type >= IBV_EVENT_QP_FATAL && type <= IBV_EVENT_PATH_MIG_ERR) ||
         type == IBV_EVENT_QP_LAST_WQE_REACHED;
}

class VerbsRegion final : public mad::MemoryRegion {
 public:
  explicit VerbsRegion(RegisteredBytes memory) : memory_(std::move(memory)) {}

  mad::RemoteMemory start() const override {
    return {memory_.address(), memory_.region ? memory_.region->rkey : 0};
  }
  absl::Span<uint8_t> bytes() override { return absl::MakeSpan(memory_.bytes); }

 private:
  RegisteredBytes memory_;
};

class VerbsAdapter final : public Adapter {
 public:
  explicit VerbsAdapter(Owned<ibv_context> context) : context_(std::move(context)) {}

  absl::Status Start(EventLoop& loop) {
    WEFT_RETURN_IF_ERROR(
        VerbsStatus("query the adapter", ibv_query_device(context_.get(), &device_)));
    domain_.reset(ibv_alloc_pd(context_.get()));
    if (domain_ == nullptr) return VerbsStatus("allocate a protection domain", errno);
    channel_.reset(ibv_create_comp_channel(context_.get()));
    if (channel_ == nullptr) return VerbsStatus("create a completion channel", errno);
    // Destroying a QP withdraws its events, perhaps after the loop has seen them.
    for (const int fd : {channel_->fd, context_->async_fd}) {
      if (fcntl(fd, F_SETFL, O_NONBLOCK) != 0) return VerbsStatus("watch the adapter", errno);
    }
    completion_watch_ = loop.WatchReadable(channel_->fd, [this] { OnCompletionEvent(); });
    event_watch_ = loop.WatchReadable(context_->async_fd, [this] { OnAsyncEvent(); });
    return absl::OkStatus();
  }

  mad::AdapterLimits limits() const override {
    const auto one_byte = [](int count) { return static_cast<uint8_t>(std::min(count, 255)); };
    return {.ack_delay = device_.local_ca_ack_delay,
            .max_responder_resources = one_byte(device_.max_qp_rd_atom),
            .max_initiator_depth = one_byte(device_.max_qp_init_rd_atom)};
  }

  absl::StatusOr<std::unique_ptr<mad::QueuePair>> CreateQp(const mad::QpOptions& options) override {
    return VerbsQp::Create(*domain_, *channel_, options);
  }

  absl::StatusOr<std::unique_ptr<mad::MemoryRegion>> RegisterMemory(uint32_t length) override {
    WEFT_ASSIGN_OR_RETURN(RegisteredBytes memory,
                          RegisteredBytes::Create(*domain_, std::vector<uint8_t>(length),
                                                  IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                                      IBV_ACCESS_REMOTE_READ));
    return std::make_unique<VerbsRegion>(std::move(memory));
  }

  absl::StatusOr<uint8_t> ActiveMtu(PortNumber port) const override {
    ibv_port_attr attributes{};
    WEFT_RETURN_IF_ERROR(
        VerbsStatus("query the port", ibv_query_port(context_.get(), port, &attributes)));
    return static_cast<uint8_t>(attributes.active_mtu);
  }

 private:
  // An event is acknowledged before it is delivered, as destroying its QP would wait for that.
  // Any error but an empty queue means that the adapter is gone, which its Port reports.
  void OnCompletionEvent() {
    ibv_cq* cq = nullptr;
    void* owner = nullptr;
    if (ibv_get_cq_event(channel_.get(), &cq, &owner) != 0) {
      if (errno != EAGAIN) completion_watch_.Release();
      return;
    }
    ibv_ack_cq_events(cq, 1);
    static_cast<VerbsQp*>(owner)->DeliverCompletions();
  }

  void OnAsyncEvent() {
    ibv_async_event event{};
    if (ibv_get_async_event(context_.get(), &event) != 0) {
      if (errno != EAGAIN) event_watch_.Release();
      return;
    }
    void* owner = IsQpEvent(event.event_type) ? event.element.qp->qp_context : nullptr;
    ibv_ack_async_event(&event);
    if (owner != nullptr) static_cast<VerbsQp*>(owner)->DeliverEvent(event.event_type);
  }

  Owned<ibv_context> context_;
  ibv_device_attr device_{};
  Owned<ibv_pd> domain_;
  Owned<ibv_comp_channel> channel_;
  Handle completion_watch_;
  Handle event_watch_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Adapter>> Adapter::Open(EventLoop& loop,
                                                       const std::string& ca_name) {
  WEFT_ASSIGN_OR_RETURN(Owned<ibv_context> context, OpenDevice(ca_name));
  auto adapter = std::make_unique<VerbsAdapter>(std::move(context));
  if (const absl::Status started = adapter->Start(loop); !started.ok()) {
    return absl::UnavailableError(absl::StrCat(Printable(ca_name), ": ", started.message()));
  }
  return adapter;
}

}  // namespace weft::umad
