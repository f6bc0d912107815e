// When something last happened that may mislead an SM. The checks of our SM's own workings ask for
// exact results, and so judge only what lies clear of that.
#pragma once

#include <algorithm>
#include <optional>

#include "mad/events.h"
#include "scenarios/invariants/outside/evidence.h"

namespace weft::scenarios {

class Troubles {
 public:
  // `evidence` must outlive it.
  explicit Troubles(const Evidence& evidence) : evidence_(evidence) {}

  void OnEvent(const mad::Event& event);
  void OnRefusal() { NoteFault(evidence_.fabric().queue().now()); }

  // A MAD was lost, faulted, refused or forged, or a node has changed in another way than by a
  // link. A delayed MAD counts until it is released.
  std::optional<Time> last_fault() const { return last_fault_; }
  // A link went down or came up.
  std::optional<Time> last_link_change() const { return last_link_change_; }
  bool is_calm_since(Time time) const { return last_fault_ < time && last_link_change_ < time; }
  // Whether anything in the run may have changed a device with no sign that an SM could see.
  bool may_have_done_damage() const { return has_damage_ || evidence_.fabric().recablings() > 0; }

 private:
  void NoteFault(Time until) { last_fault_ = std::max(last_fault_, std::optional(until)); }

  const Evidence& evidence_;
  std::optional<Time> last_fault_;
  std::optional<Time> last_link_change_;
  bool has_damage_ = false;
};

bool IsLinkChange(const mad::StateChanged& change);

}  // namespace weft::scenarios
