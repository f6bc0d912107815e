// One agent on a Device. It keeps its own account of the sends that wait for a response, because
// the kernel says nothing of a send that fails in the adapter, and ibsim has no timers at all.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <tuple>

#include "mad/transport.h"
#include "mad/umad/device.h"
#include "mad/umad/event_loop.h"

namespace weft::umad {

class AgentChannel final : public mad::Channel {
 public:
  // What the channels of a port share. All of it must outlive them.
  struct Context {
    EventLoop& loop;
    Device& device;
    const mad::PortStatus& status;
    std::map<AgentId, AgentChannel*> channels;  // Each enters and removes itself.
  };

  // Takes `agent` over. `receiver` must outlive it.
  AgentChannel(Context& context, AgentId agent, mad::Registration registration,
               mad::Receiver& receiver);
  AgentChannel(const AgentChannel&) = delete;
  AgentChannel& operator=(const AgentChannel&) = delete;
  ~AgentChannel() override;

  absl::Status Send(const mad::Mad& mad, const mad::Address& to, Duration timeout) override;

  const mad::Registration& registration() const { return registration_; }
  bool IsWaitingOn(const mad::Mad& sent) const { return pending_.contains(KeyOf(sent)); }

  // These call the Receiver, which may destroy the channel.
  void OnMad(const mad::Mad& mad, const mad::Address& from);
  void OnTimeout(const mad::Mad& sent);

 private:
  // The class, whether it is a response, and as much of the TID as the sender chooses.
  using Key = std::tuple<mad::MgmtClass, bool, uint64_t>;
  struct PendingSend {
    Lid to;
    mad::Timer backstop;
  };
  struct HeldSend {
    mad::Mad mad;
    mad::Address to;
    Duration timeout;
    int attempts = 0;
  };

  static Key KeyOf(const mad::Mad& sent);
  static Key RequestKeyOf(const mad::Mad& mad);

  bool IsBusy(const mad::Mad& mad, Lid to) const;
  absl::Status TransmitOrHold(const mad::Mad& mad, const mad::Address& to, Duration timeout);
  absl::Status Transmit(const mad::Mad& mad, const mad::Address& to, Duration timeout);
  bool MayBeFinishing(const mad::Mad& mad, const absl::Status& refusal) const;
  void TransmitHeld();
  void Await(const mad::Mad& mad, Lid to, Duration timeout);
  bool EndSend(const Key& key);
  Tid WireTid(const mad::Mad& mad) const;

  Context& context_;
  const AgentId agent_;
  const mad::Registration registration_;
  mad::Receiver& receiver_;
  std::optional<uint32_t> tid_high_half_;  // The kernel's, once a MAD has come back with it.
  std::multimap<Key, PendingSend> pending_;
  std::deque<Key> recent_;  // The last few that went out.
  std::deque<HeldSend> held_;
  mad::Timer hold_timer_;
};

// The key at `index` of the port's table, as events name it.
PKey PKeyAt(const mad::PortStatus& status, uint16_t index);

}  // namespace weft::umad
