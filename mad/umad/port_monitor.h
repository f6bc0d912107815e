// Keeps a real port's status current, and tells watchers what changed.
//
// libibumad has no events, so it is asked every second, and at once when the kernel reports an
// event or a PortInfo of this port passes by with news.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>

#include "mad/transport.h"
#include "mad/umad/event_loop.h"
#include "mad/umad/kernel_port.h"
#include "mad/umad/port_choice.h"

namespace weft::umad {

class PortMonitor {
 public:
  using Watcher = absl::AnyInvocable<void(mad::PortChange)>;

  // `loop` must outlive it.
  PortMonitor(EventLoop& loop, const LocalPort& port);
  PortMonitor(const PortMonitor&) = delete;
  PortMonitor& operator=(const PortMonitor&) = delete;

  const mad::PortStatus& status() const { return status_; }

  // Watchers run from a timer, never inside a call of this class.
  Handle Watch(Watcher watcher);

  // Any response that the port has received.
  void OnResponse(const mad::Mad& response);
  // The device is gone for good.
  void OnRemoved();

 private:
  void Poll();
  // Returns whether the library had anything new to say.
  bool Refresh();
  void Adopt(mad::PortStatus status);
  void Note(mad::PortChange change);
  void Announce();

  EventLoop& loop_;
  std::unique_ptr<KernelPort> kernel_;  // May be null.
  LocalPort last_read_;
  mad::PortStatus status_;
  std::set<mad::PortChange> unannounced_;
  // Shared, so that a watcher can release its own Handle.
  std::map<uint64_t, std::shared_ptr<Watcher>> watchers_;
  uint64_t last_watcher_id_ = 0;
  mad::Timer poll_timer_;
  mad::Timer announcement_;
};

}  // namespace weft::umad
