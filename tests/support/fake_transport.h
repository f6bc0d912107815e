// A Transport with the test in the place of the wire. It keeps all the rules of mad/transport.h:
// registrations are exclusive, requests get a high TID half, sends time out by the Env's clock, and
// a response that nobody waits for is dropped.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "mad/env.h"
#include "mad/transport.h"

namespace weft::test {

struct SentMad {
  mad::Mad mad;  // As on the wire, with the Transport's half of the TID.
  mad::Address to;
  Duration timeout{};
  Time time;
};

// Port 1 of an adapter, Active in the default partition, with the SM at LID 1. Its node GUID is
// 0x1000 * `lid`, and its port GUID one more.
mad::PortStatus ActivePort(Lid lid);

class FakeTransport : public mad::Transport {
 public:
  explicit FakeTransport(mad::Env& env, mad::PortStatus port = ActivePort(Lid(2)))
      : env_(env), port_(std::move(port)) {}

  const mad::PortStatus& port() const override { return port_; }
  absl::StatusOr<std::unique_ptr<mad::Channel>> Register(const mad::Registration& registration,
                                                         mad::Receiver& receiver) override;
  Handle WatchPort(absl::AnyInvocable<void(mad::PortChange)> watcher) override;
  absl::StatusOr<Handle> ClaimIsSm() override;

  // Watchers hear of a change only through NotifyPortChange.
  mad::PortStatus& mutable_port() { return port_; }
  void NotifyPortChange(mad::PortChange change);
  bool is_sm() const { return is_sm_; }

  // Hands `mad` over at once. False if the rules drop it.
  bool Deliver(const mad::Mad& mad, const mad::Address& from);
  // Ends the send with this TID ahead of its time. False if there is none.
  bool TimeOut(Tid tid);

  const std::vector<SentMad>& sent() const { return sent_; }
  std::vector<SentMad> TakeSent() { return std::exchange(sent_, {}); }
  // `tap` runs inside each send that succeeds, so it must deliver from a timer.
  void OnSend(std::function<void(const SentMad&)> tap) { tap_ = std::move(tap); }
  // The next `count` sends return `error`, and are not recorded.
  void FailSends(absl::Status error, int count = 1);

  size_t pending_sends() const;
  size_t channels() const { return channels_.size(); }

 private:
  class FakeChannel;
  using Watcher = absl::AnyInvocable<void(mad::PortChange)>;

  FakeChannel* OwnerOf(Tid tid) const;
  FakeChannel* HolderOf(mad::MgmtClass mgmt_class, uint8_t version, mad::Method method) const;

  mad::Env& env_;
  mad::PortStatus port_;
  bool is_sm_ = false;
  uint32_t last_id_ = 0;                       // Of channels and watchers.
  std::map<uint32_t, FakeChannel*> channels_;  // By the high half of their TIDs.
  std::map<uint32_t, std::shared_ptr<Watcher>> watchers_;
  std::vector<SentMad> sent_;
  std::function<void(const SentMad&)> tap_;
  absl::Status send_error_;
  int sends_to_fail_ = 0;
};

}  // namespace weft::test
