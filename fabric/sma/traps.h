// The traps that SMAs send to their SM, again and again until they are repressed.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "fabric/devices.h"
#include "fabric/network.h"
#include "fabric/parameters.h"
#include "sim/event_queue.h"

namespace weft::fabric {

// A port that babbles can also raise traps 130 and 131.
enum class Trap : uint16_t {
  kLinkStateChanged = UMAD_SM_LINK_STATE_CHANGED_TRAP,
  kLinkIntegrity = UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP,
  kCapabilitiesChanged = UMAD_SM_LOCAL_CHANGES_TRAP,
};

class Traps {
 public:
  // All must outlive it.
  Traps(const Parameters& parameters, sim::EventQueue& queue, const Devices& devices,
        Network& network)
      : parameters_(parameters), queue_(queue), devices_(devices), network_(network) {}
  Traps(const Traps&) = delete;
  Traps& operator=(const Traps&) = delete;
  ~Traps() { Quiet(); }

  // Does nothing if the end port of `about` knows no SM. A trap about a change replaces the same
  // trap if that is still waiting, under a new TID, so that a late repress of the old one cannot
  // hide the new change. A trap about errors adds nothing to one that waits.
  void Raise(PortRef about, Trap trap);
  // False if no trap of that port waits under `tid`.
  bool Repress(PortRef end, Tid tid);
  bool IsWaiting(PortRef end) const;
  // As in Fabric.
  void Babble(PortRef port, Trap trap, Duration interval);
  void StopBabbling();
  void Forget(NodeId node);
  // Forgets all, and ignores Raise from now on.
  void Quiet();

 private:
  struct Waiting {
    Tid tid;
    sim::EventQueue::Ticket next_send = 0;
  };
  using Table = std::map<std::pair<PortRef, Trap>, Waiting>;

  Table::const_iterator FindWaiting(PortRef end, std::optional<Tid> tid) const;
  void SendAfter(Duration delay, Table::iterator entry);
  void Send(PortRef about, Trap trap, Tid tid);
  Table::iterator Erase(Table::const_iterator entry);

  const Parameters& parameters_;
  sim::EventQueue& queue_;
  const Devices& devices_;
  Network& network_;
  Table waiting_;
  std::map<PortRef, sim::EventQueue::Ticket> babblers_;
  uint32_t last_tid_ = 0;
  bool quiet_ = false;
};

}  // namespace weft::fabric
