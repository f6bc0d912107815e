// The subnet of a master that has had its time since anything last changed, so that all its
// promises are due. This is an index into the fabric's true state, and is valid until that changes.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "scenarios/invariants/outside/sm/orders.h"
#include "scenarios/invariants/outside/subnet.h"

namespace weft::scenarios::reference {

// How often each kind of thing has happened in a run. Two of them tell what lies between.
struct Tally {
  uint32_t changes = 0;   // Instants at which links or nodes went down or came up.
  uint32_t faults = 0;    // Whatever else may have hidden a port from an SM.
  uint32_t upsets = 0;    // Those two, and all else that may set off a sweep.
  uint32_t orders = 0;    // Starts of an SM, and new options for one.
  uint32_t settings = 0;  // Those of them whose Settings differed from the ones before.
  uint32_t writers = 0;   // Sets from another port than the Set before.
  uint32_t plans = 0;     // Sets of an SM that has other orders for LIDs or routes than that one's.
};

// What an SM has told its administrator.
struct SmReport {
  int lanes = 1;            // The VLs that its routes need.
  bool holds_back = false;  // Its orders leave it no way to configure the subnet.
  bool has_faults = false;
  std::string engine;  // The one that has made its routes.
};

struct SettledSubnet {
  using PortRef = fabric::PortRef;

  const fabric::Fabric& fabric() const { return evidence.fabric(); }
  const Settings& settings() const { return orders->settings; }
  const fabric::Port& port(PortRef ref) const { return fabric().port(ref); }
  const fabric::NodeSpec& node(PortRef ref) const { return fabric().topology().node(ref.node); }
  PortRef EndOf(PortRef ref) const { return node(ref).is_switch() ? PortRef{ref.node, 0} : ref; }
  Gid GidOf(PortRef end) const { return {settings().gid_prefix, port(end).guid}; }
  // Whether the capability mask of the node's end port has that bit.
  bool Supports(PortRef ref, uint32_t capability) const {
    return (port(EndOf(ref)).info.Get(mad::kPortInfo.capability_mask) & capability) != 0;
  }

  std::optional<PortRef> FindLid(Lid lid) const;
  std::optional<PortRef> FindGuid(Guid guid) const;
  // A link-local GID names its port under any subnet prefix.
  bool IsLocal(const Gid& gid) const;
  std::optional<PortRef> FindGid(const Gid& gid) const;

  // These go by the tables that the ports hold.
  bool IsMember(PortRef end, PKey key) const;
  bool CanTalk(PortRef a, PortRef b, PKey key) const;
  bool CanSee(PortRef viewer, PortRef end) const;
  // In the order of their LIDs.
  std::vector<PortRef> SeenBy(PortRef viewer) const;

  const Evidence& evidence;
  PortRef master;
  uint64_t term = 0;
  std::shared_ptr<const SubnetOrders> orders;
  Part part;
  std::map<Lid, PortRef> by_lid;
  std::map<Guid, PortRef> by_guid;
  Tally tally;
  SmReport report;
  // Whether the SM has had no other orders than these.
  bool has_first_orders = false;
  // Whether ports may hold what other settings or another kind of SM left in them, or what an
  // earlier SM sent along a cable that had moved.
  bool has_leftovers = false;
  // Whether a Set or an answer in this master's term may have done damage that leaves no sign.
  bool may_be_damaged = false;
};

}  // namespace weft::scenarios::reference
