#include "scenarios/world/cm_tap.h"

#include <utility>

#include "mad/support/check.h"
#include "mad/support/status_macros.h"

namespace weft::scenarios {

class TappedCm::TappedChannel final : public mad::Channel, public mad::Receiver {
 public:
  TappedChannel(const TappedCm& tap, PortNumber port, mad::Receiver& receiver)
      : tap_(tap), port_(port), receiver_(receiver) {}

  void Open(std::unique_ptr<mad::Channel> channel) { channel_ = std::move(channel); }

  absl::Status Send(const mad::Mad& mad, const mad::Address& to, Duration timeout) override {
    absl::Status status = channel_->Send(mad, to, timeout);
    if (tap_.watcher_) tap_.watcher_->OnSent(port_, mad, to, status);
    return status;
  }
  void OnMad(const mad::Mad& mad, const mad::Address& from) override {
    if (tap_.watcher_) tap_.watcher_->OnMad(port_, mad, from);
    receiver_.OnMad(mad, from);
  }
  void OnTimeout(Tid tid) override { receiver_.OnTimeout(tid); }

 private:
  const TappedCm& tap_;
  const PortNumber port_;
  mad::Receiver& receiver_;
  std::unique_ptr<mad::Channel> channel_;
};

class TappedCm::TappedPort final : public mad::Transport {
 public:
  TappedPort(const TappedCm& tap, mad::Transport& transport) : tap_(tap), transport_(transport) {}

  absl::StatusOr<std::unique_ptr<mad::Channel>> Register(const mad::Registration& registration,
                                                         mad::Receiver& receiver) override {
    auto tapped = std::make_unique<TappedChannel>(tap_, port().number, receiver);
    WEFT_ASSIGN_OR_RETURN(auto channel, transport_.Register(registration, *tapped));
    tapped->Open(std::move(channel));
    return tapped;
  }
  const mad::PortStatus& port() const override { return transport_.port(); }
  Handle WatchPort(absl::AnyInvocable<void(mad::PortChange)> watcher) override {
    return transport_.WatchPort(std::move(watcher));
  }
  absl::StatusOr<Handle> ClaimIsSm() override { return transport_.ClaimIsSm(); }

 private:
  const TappedCm& tap_;
  mad::Transport& transport_;
};

// An observer may delete it, so no member is read after a call that can deliver events.
class TappedCm::TappedEndpoint final : public cm::Endpoint, private cm::Endpoint::Observer {
 public:
  using Kind = CmCall::Kind;

  TappedEndpoint(CmWatcher& watcher, cm::Endpoint::Observer& observer,
                 std::unique_ptr<cm::Endpoint> endpoint)
      : watcher_(watcher), observer_(&observer), endpoint_(std::move(endpoint)) {
    endpoint_->set_observer(*this);
    watcher_.OnEndpoint(*endpoint_);
  }
  TappedEndpoint(const TappedEndpoint&) = delete;
  TappedEndpoint& operator=(const TappedEndpoint&) = delete;
  ~TappedEndpoint() override { watcher_.OnDeletion(endpoint_->local_comm_id()); }

  const cm::Id& id() const override { return endpoint_->id(); }
  bool awaits_path() const override { return endpoint_->awaits_path(); }
  mad::QueuePair* qp() const override { return endpoint_->qp(); }
  void set_observer(cm::Endpoint::Observer& observer) override { observer_ = &observer; }

  absl::Status Listen(const cm::ListenOptions& options) override {
    return Make({.kind = Kind::kListen, .listen = &options},
                [&] { return endpoint_->Listen(options); });
  }
  absl::Status Connect(const cm::ConnectOptions& options) override {
    return Make({.kind = Kind::kConnect, .private_data = options.private_data, .connect = &options},
                [&] { return endpoint_->Connect(options); });
  }
  absl::Status Accept(const cm::AcceptOptions& options) override {
    return Make({.kind = Kind::kAccept, .private_data = options.private_data, .accept = &options},
                [&] { return endpoint_->Accept(options); });
  }
  absl::Status Reject(cm::RejectReason reason, mad::ByteSpan data) override {
    return Make({Kind::kReject, data, static_cast<unsigned>(reason)},
                [&] { return endpoint_->Reject(reason, data); });
  }
  absl::Status Mra(uint8_t timeout, mad::ByteSpan data) override {
    return Make({Kind::kMra, data, timeout}, [&] { return endpoint_->Mra(timeout, data); });
  }
  absl::Status Confirm(mad::ByteSpan data) override {
    return Make({Kind::kConfirm, data}, [&] { return endpoint_->Confirm(data); });
  }
  absl::Status Disconnect(mad::ByteSpan data) override {
    return Make({Kind::kDisconnect, data}, [&] { return endpoint_->Disconnect(data); });
  }
  absl::Status ProposeAlternatePath(const cm::AlternatePath& path, mad::ByteSpan data) override {
    return Make({.kind = Kind::kLap, .private_data = data, .alternate = &path},
                [&] { return endpoint_->ProposeAlternatePath(path, data); });
  }
  absl::Status AnswerAlternatePath(cm::AprStatus status, mad::ByteSpan data) override {
    return Make({Kind::kApr, data, static_cast<unsigned>(status)},
                [&] { return endpoint_->AnswerAlternatePath(status, data); });
  }
  absl::Status Notify(cm::QpEvent event) override {
    return Make({Kind::kNotify, {}, static_cast<unsigned>(event)},
                [&] { return endpoint_->Notify(event); });
  }
  void set_auto_notify(bool automatic) override {
    Do({Kind::kAutoNotify, {}, automatic ? 1U : 0U},
       [&] { endpoint_->set_auto_notify(automatic); });
  }
  void Destroy() override {
    Do({Kind::kDestroy}, [&] { endpoint_->Destroy(); });
  }
  void HoldEvents() override {
    Do({Kind::kHoldEvents, {}, 1}, [&] { endpoint_->HoldEvents(); });
  }
  void ReleaseEvents() override {
    Do({Kind::kHoldEvents, {}, 0}, [&] { endpoint_->ReleaseEvents(); });
  }

 private:
  template <typename Call>
  absl::Status Make(const CmCall& call, const Call& make) {
    CmWatcher& watcher = watcher_;
    watcher.BeforeCall(endpoint_->local_comm_id(), call);
    absl::Status status = make();
    watcher.AfterCall(status);
    return status;
  }
  template <typename Call>
  void Do(const CmCall& call, const Call& make) {
    Make(call, [&] {
      make();
      return absl::OkStatus();
    }).IgnoreError();
  }

  void OnEvent(cm::Endpoint& /*source*/, cm::Event& event) override {
    CmWatcher& watcher = watcher_;
    if (event.request) {
      event.request =
          std::make_unique<TappedEndpoint>(watcher, *observer_, std::move(event.request));
    }
    watcher.BeforeEvent(endpoint_->local_comm_id(), event);
    observer_->OnEvent(*this, event);
    watcher.AfterEvent();
  }

  CmWatcher& watcher_;
  cm::Endpoint::Observer* observer_;
  const std::unique_ptr<cm::Endpoint> endpoint_;
};

TappedCm::TappedCm(mad::Env& env, absl::Span<mad::Transport* const> ports, mad::Verbs& verbs) {
  std::vector<mad::Transport*> tapped;
  for (mad::Transport* port : ports) {
    tapped.push_back(ports_.emplace_back(std::make_unique<TappedPort>(*this, *port)).get());
  }
  auto cm = cm::Host::Create(env, tapped, verbs);
  WEFT_CHECK(cm.ok(), "the CM's class is free when nobody has borrowed it");
  cm_ = *std::move(cm);
}

TappedCm::~TappedCm() = default;

std::unique_ptr<cm::Endpoint> TappedCm::CreateEndpoint(cm::Endpoint::Observer& observer) {
  std::unique_ptr<cm::Endpoint> endpoint = cm_->CreateEndpoint(observer);
  if (!watcher_) return endpoint;
  return std::make_unique<TappedEndpoint>(*watcher_, observer, std::move(endpoint));
}

std::unique_ptr<cm::Id> TappedCm::CreateId(cm::Id::Observer& observer) {
  if (watcher_) watcher_->OnBareId();
  return cm_->manager().CreateId(observer);
}

absl::Status TappedCm::SetOptions(const cm::Options& options) {
  WEFT_RETURN_IF_ERROR(cm_->manager().SetOptions(options));
  if (watcher_) watcher_->OnOptions(options);
  return absl::OkStatus();
}

void TappedCm::RemoveDevice() {
  if (watcher_) watcher_->OnRemoval();
  cm_->manager().RemoveDevice();
}

}  // namespace weft::scenarios
