// The operating system of one simulated node: what its CM and SM are given in place of a real one.
#pragma once

#include <cstddef>
#include <memory>

#include "fabric/fabric.h"
#include "hca_model/qp/qpn_allocator.h"
#include "mad/env.h"
#include "mad/ids.h"
#include "mad/transport.h"
#include "mad/verbs.h"

namespace weft::hca_model {

class Adapter;

// What the software on a node has not let go of.
struct Resources {
  size_t timers = 0;
  size_t qps = 0;
  size_t channels = 0;
  size_t pending_sends = 0;

  friend bool operator==(const Resources&, const Resources&) = default;
};

// An operating system that brings its own MAD layer, as a guest does.
class Driver : public fabric::Software {
 public:
  // The Host holds nothing back for it.
  virtual void OnPause(bool paused) = 0;
};

// Lasts for one boot of an adapter or a switch, which has one Host at a time. The Fabric must
// outlive it, and it must outlive all that it hands out. None of its callbacks may destroy it.
class Host {
 public:
  Host(fabric::Fabric& fabric, NodeId node);
  ~Host();

  NodeId node() const;
  mad::Env& env();
  // `port` is one of an adapter's, or 0 on a switch.
  mad::Transport& transport(PortNumber port);
  mad::Verbs& verbs();
  // The whole device, of which verbs() shows a part.
  Adapter& adapter();

  // While the Handle lives, `driver` gets the MADs and changes of all ports, and the Transports
  // refuse agents and SMs. FAILED_PRECONDITION if they have any now, or if there is another driver.
  absl::StatusOr<Handle> Divert(Driver& driver);

  void set_qpn_reuse(QpnReuse reuse);
  // As ibv_query_qp; null if no live QP has that number.
  const ibv_qp_attr* QueryQp(Qpn number) const;

  // Holds back MADs, timeouts, port changes, timers and completions, as stopping a process does.
  // The SMA still answers, QPs still carry data, and calls into the Host still work. What is
  // cancelled meanwhile is never delivered.
  void Pause();
  // Delivers what was held, in order, before it returns.
  void Resume();
  bool paused() const;

  Resources resources() const;
  // Whether software on that end port waits for the answer to an SMP.
  bool awaits_smp(PortNumber port) const;
  // The sends that await an answer on the channel whose ID is the high half of `tid`.
  size_t pending_sends(PortNumber port, Tid tid) const;

 private:
  struct Kernel;

  std::unique_ptr<Kernel> kernel_;
};

}  // namespace weft::hca_model
