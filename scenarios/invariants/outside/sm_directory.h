// Who is an SM, and what each says of itself. It holds for any SM, ours or not: a port with IsSM
// has one, and its state is the one that it last reported or answered in SMInfo.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "fabric/fabric.h"
#include "mad/events.h"
#include "mad/wire/smp_attributes.h"

namespace weft::scenarios {

namespace reference {
struct SubnetOrders;
}  // namespace reference

// What the administrator has asked of an SM, as far as the rules need it.
struct SmOrders {
  uint8_t priority = 0;
  uint64_t sm_key = 0;
  MKey m_key;
  bool asks_to_register = true;
  bool has_own_partitions = false;
  bool takes_routes_from_file = false;
  Duration sweep_interval{};
  Duration takeover_time{};  // How long a standby waits for a silent master.
  std::shared_ptr<const reference::SubnetOrders> subnet;  // All the rest.
};

struct SmRecord {
  bool is(mad::SmState wanted) const { return state == wanted; }

  std::optional<mad::SmState> state;  // Nothing until it has said.
  // These two come from its orders, or else from its answers. A key that is hidden is unknown.
  std::optional<uint8_t> priority;
  std::optional<uint64_t> sm_key;
  std::optional<SmOrders> orders;  // Nothing for an SM that a scenario has not started.
  // Differs after each restart and each change of state, also from that of any other SM.
  uint64_t term = 0;
  // Whether it reports each change of state by itself, so that nobody needs to ask it.
  bool reports_changes = false;
};

// "DISCOVERING", "STANDBY", "MASTER" or "NOT_ACTIVE".
absl::string_view SmStateName(mad::SmState state);

class SmDirectory {
 public:
  // `fabric` must outlive it.
  explicit SmDirectory(const fabric::Fabric& fabric) : fabric_(fabric) {}

  void OnEvent(const mad::Event& event);
  // REQUIRES: an SM runs on `port`.
  void SetOrders(fabric::PortRef port, const SmOrders& orders);

  // The ports on which an SM runs now, in order.
  std::vector<fabric::PortRef> ports() const;
  // Null unless an SM runs there now.
  const SmRecord* Find(fabric::PortRef port) const;
  bool IsMaster(fabric::PortRef port) const;
  bool HasEverRunOn(NodeId node) const;
  // Changes whenever an SM's state does.
  uint64_t revision() const { return terms_; }

  // How often SetOrders has been called.
  uint64_t orders_given() const { return orders_given_; }

  // Sets the state of each SM that does not report its changes to unknown, until its next answer.
  void ForgetAnswers();

 private:
  struct Entry {
    uint64_t claim = 0;  // Of IsSM. A later one means that the SM has been started again.
    std::optional<mad::SmState> last_known;
    SmRecord record;
  };

  Entry* Current(fabric::PortRef port);
  void Enter(Entry& entry, mad::SmState state);

  const fabric::Fabric& fabric_;
  std::map<fabric::PortRef, Entry> entries_;
  uint64_t terms_ = 0;
  uint64_t orders_given_ = 0;
  const SmRecord silent_;
};

}  // namespace weft::scenarios
