// The CM's registration on one port.
#pragma once

#include <cstdint>
#include <list>
#include <memory>

#include "absl/status/status.h"
#include "cm/connection_manager.h"
#include "mad/env.h"
#include "mad/transport.h"

namespace weft::cm {

class Port final : private mad::Receiver {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual void OnMad(Port& port, const mad::Mad& mad, const mad::Address& from) = 0;
    virtual void OnRemoved() = 0;
  };

  Port(mad::Env& env, mad::Transport& transport, Owner& owner, uint8_t class_version)
      : env_(env), transport_(transport), owner_(owner), class_version_(class_version) {}

  absl::Status Open();
  // Nothing is received from then on, and sends fail.
  void Close();

  const mad::PortStatus& status() const { return transport_.port(); }
  Counters& counters() { return counters_; }

  // An exchange's messages share one TID, and a kernel refuses a TID until the send before it has
  // left the adapter. Such a message waits here, with all that follow it, and counts as sent.
  absl::Status Send(mad::Mad mad, const mad::Address& to);

 private:
  struct Waiting {
    mad::Mad mad;
    mad::Address to;
    int refusals = 0;
  };

  void OnMad(const mad::Mad& mad, const mad::Address& from) override;
  void OnTimeout(Tid /*tid*/) override {}  // No send of ours has a timeout.

  void SendWaitingSoon();
  void SendWaiting();

  mad::Env& env_;
  mad::Transport& transport_;
  Owner& owner_;
  uint8_t class_version_;
  std::unique_ptr<mad::Channel> channel_;
  Handle watch_;
  Counters counters_;
  std::list<Waiting> waiting_;
  mad::Timer busy_timer_;
};

}  // namespace weft::cm
