// One agent of a client: what Linux's ib_umad and ib_mad do above a Transport. That is retries, the
// return of a request that has timed out, and RMPP for an agent that leaves it to the kernel.
#pragma once

#include <infiniband/umad.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "mad/env.h"
#include "mad/rmpp_receiver.h"
#include "mad/rmpp_sender.h"
#include "mad/transport.h"
#include "programs/kernel/struct_bytes.h"
#include "programs/kernel/umad/mad_outbox.h"
#include "programs/preload/protocol.h"

namespace weft::programs {

class UmadAgent final : private mad::Receiver {
 public:
  static constexpr size_t kMaxPendingSends = 65536;
  // A client that leaves this much unread loses the MADs that come next.
  static constexpr size_t kMaxUnreadBytes = size_t{16} << 20;

  // Messages for the client go to `outbox`, under `id`. Both references must outlive the agent.
  UmadAgent(mad::Env& env, MadOutbox& outbox, uint32_t id) : env_(env), outbox_(outbox), id_(id) {}

  // Once, before Send. Both return 0, or the kernel's errno.
  int Register(mad::Transport& transport, const dropin::AgentSpec& spec);
  int Send(const ib_user_mad_t& header, absl::string_view bytes);

 private:
  // The class, and the half of the TID that is the client's.
  using Key = std::pair<mad::MgmtClass, uint32_t>;

  struct Outgoing {
    mad::Message message;  // Its `from` is where it goes.
    ib_mad_addr_t given_address;
    Duration timeout;
    uint32_t retries_left = 0;
    mad::Timer timer;
  };

  static Key KeyOf(const mad::Mad& mad) {
    return {mad.mgmt_class(), static_cast<uint32_t>(mad.tid().value())};
  }
  bool IsTransfer(const mad::Mad& mad) const { return sender_.has_value() && mad.is_rmpp(); }

  absl::Status Transmit(const Outgoing& outgoing);
  void AwaitResponse(const Key& key);
  void RetryOrReturn(const Key& key);

  void OnMad(const mad::Mad& mad, const mad::Address& from) override;
  void OnTimeout(Tid tid) override { tid_high_half_ = tid.value() >> 32; }
  void OnRmpp(const mad::Mad& mad, const mad::Address& from);
  void OnAck(const mad::Mad& ack, const mad::RmppKey& key, const mad::Address& from);
  void OnMessage(const mad::Message& message);
  void Deliver(ib_user_mad_t header, mad::ByteSpan start, mad::ByteSpan rest = {});

  mad::Env& env_;
  MadOutbox& outbox_;
  const uint32_t id_;
  uint64_t tid_high_half_ = 0;
  std::unique_ptr<mad::Channel> channel_;
  // Both are absent if the client does its own RMPP, or none.
  std::optional<mad::RmppSender> sender_;
  std::optional<mad::RmppReceiver> receiver_;
  std::map<Key, Outgoing> pending_;
};

}  // namespace weft::programs
