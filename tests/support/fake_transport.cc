#include "tests/support/fake_transport.h"

#include <algorithm>

namespace weft::test {

class FakeTransport::FakeChannel : public mad::Channel {
 public:
  FakeChannel(FakeTransport& transport, mad::Registration registration, mad::Receiver& receiver)
      : transport_(transport),
        id_(++transport.last_id_),
        registration_(std::move(registration)),
        receiver_(receiver) {
    transport_.channels_[id_] = this;
  }
  FakeChannel(const FakeChannel&) = delete;
  FakeChannel& operator=(const FakeChannel&) = delete;
  ~FakeChannel() override { transport_.channels_.erase(id_); }

  absl::Status Send(const mad::Mad& mad, const mad::Address& to, Duration timeout) override {
    if (transport_.sends_to_fail_ > 0) {
      --transport_.sends_to_fail_;
      return transport_.send_error_;
    }
    SentMad sent{mad, to, timeout, transport_.env_.Now()};
    if (!mad.is_response()) {
      sent.mad.Set(mad::kHeader.tid, Tid(uint64_t{id_} << 32 | (mad.tid().value() & UINT32_MAX)));
      const bool is_busy = pending_.contains(sent.mad.tid()) && !mad.is_rmpp();
      if (is_busy) return absl::AlreadyExistsError("the TID is busy");
    }
    if (timeout > Duration::zero()) {
      const Tid tid = sent.mad.tid();
      pending_[tid] = transport_.env_.After("", timeout, [this, tid] { TimeOut(tid); });
    }
    transport_.sent_.push_back(sent);
    if (transport_.tap_) transport_.tap_(sent);
    return absl::OkStatus();
  }

  bool Deliver(const mad::Mad& mad, const mad::Address& from) {
    if (mad.mgmt_class() != registration_.mgmt_class) return false;
    if (mad.is_response() && pending_.erase(mad.tid()) == 0 && !mad.is_rmpp()) return false;
    receiver_.OnMad(mad, from);
    return true;
  }

  bool TimeOut(Tid tid) {
    if (pending_.erase(tid) == 0) return false;
    receiver_.OnTimeout(tid);
    return true;
  }

  bool Holds(mad::MgmtClass mgmt_class, uint8_t version, mad::Method method) const {
    return registration_.mgmt_class == mgmt_class && registration_.class_version == version &&
           std::ranges::count(registration_.methods, method) > 0;
  }

  size_t pending() const { return pending_.size(); }

 private:
  FakeTransport& transport_;
  uint32_t id_;
  mad::Registration registration_;
  mad::Receiver& receiver_;
  std::map<Tid, mad::Timer> pending_;
};

mad::PortStatus ActivePort(Lid lid) {
  const Guid node_guid(uint64_t{0x1000} * lid.value());
  const Guid port_guid(node_guid.value() + 1);
  return {.node_guid = node_guid,
          .port_guid = port_guid,
          .number = 1,
          .state = mad::PortState::kActive,
          .lid = lid,
          .sm_lid = Lid(1),
          .subnet_timeout = 18,
          .gids = {Gid{kDefaultGidPrefix, port_guid}},
          .p_keys = {kDefaultPKey}};
}

absl::StatusOr<std::unique_ptr<mad::Channel>> FakeTransport::Register(
    const mad::Registration& registration, mad::Receiver& receiver) {
  for (const mad::Method method : registration.methods) {
    if (HolderOf(registration.mgmt_class, registration.class_version, method) != nullptr) {
      return absl::AlreadyExistsError("the method is registered already");
    }
  }
  return std::make_unique<FakeChannel>(*this, registration, receiver);
}

Handle FakeTransport::WatchPort(Watcher watcher) {
  const uint32_t id = ++last_id_;
  watchers_[id] = std::make_shared<Watcher>(std::move(watcher));
  return Handle([this, id] { watchers_.erase(id); });
}

absl::StatusOr<Handle> FakeTransport::ClaimIsSm() {
  if (is_sm_) return absl::AlreadyExistsError("another SM holds this port");
  is_sm_ = true;
  return Handle([this] { is_sm_ = false; });
}

void FakeTransport::NotifyPortChange(mad::PortChange change) {
  // A copy, since a watcher may release itself or another.
  for (const auto& [id, watcher] : std::map(watchers_)) {
    if (watchers_.contains(id)) (*watcher)(change);
  }
}

bool FakeTransport::Deliver(const mad::Mad& mad, const mad::Address& from) {
  FakeChannel* channel =
      mad.is_response()
          ? OwnerOf(mad.tid())
          : HolderOf(mad.mgmt_class(), mad.Get(mad::kHeader.class_version), mad.method());
  return channel != nullptr && channel->Deliver(mad, from);
}

bool FakeTransport::TimeOut(Tid tid) {
  FakeChannel* channel = OwnerOf(tid);
  return channel != nullptr && channel->TimeOut(tid);
}

void FakeTransport::FailSends(absl::Status error, int count) {
  send_error_ = std::move(error);
  sends_to_fail_ = count;
}

size_t FakeTransport::pending_sends() const {
  size_t count = 0;
  for (const auto& [id, channel] : channels_) count += channel->pending();
  return count;
}

FakeTransport::FakeChannel* FakeTransport::OwnerOf(Tid tid) const {
  const auto found = channels_.find(static_cast<uint32_t>(tid.value() >> 32));
  return found == channels_.end() ? nullptr : found->second;
}

FakeTransport::FakeChannel* FakeTransport::HolderOf(mad::MgmtClass mgmt_class, uint8_t version,
                                                    mad::Method method) const {
  for (const auto& [id, channel] : channels_) {
    if (channel->Holds(mgmt_class, version, method)) return channel;
  }
  return nullptr;
}

}  // namespace weft::test
