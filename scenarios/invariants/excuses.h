// The faults that have fired, with the nodes, messages and time that each could have touched. A
// fault that was only set excuses nothing.
#pragma once

#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "mad/events.h"

namespace weft::scenarios {

class Excuses {
 public:
  // It must see the sending of every MAD that a fault acts on.
  void OnEvent(const mad::Event& event);
  // A port refused to send a MAD, or a cable corrupted it. Neither leaves a MadFaulted event.
  void OnRefusal(NodeId sender, const mad::MadSent& refused, Time now);

  // While it is set, what is sent is the scenario's own, and not the work of the node's software.
  bool is_forging() const { return is_forging_; }
  void set_forging(bool is_forging) { is_forging_ = is_forging; }

  // Whether a MAD of that class, from or to `node`, was dropped, refused, changed, repeated or
  // forged at `since` or later, or was delayed until then. Both kinds of SMP count as one class.
  bool Disturbed(NodeId node, mad::MgmtClass mgmt_class, Time since) const;
  // When the last MAD that a fault has delayed goes on.
  Time last_release() const { return last_release_; }

 private:
  struct Sending {
    mad::EventId id;
    NodeId from;
    std::optional<NodeId> to;
    mad::MgmtClass mgmt_class{};
  };

  void Note(const Sending& sending, Time until);

  Sending last_sent_;  // A fault's event follows that of its MAD at once.
  absl::flat_hash_map<std::pair<NodeId, mad::MgmtClass>, Time> disturbed_until_;
  Time last_release_;
  bool is_forging_ = false;
};

}  // namespace weft::scenarios
