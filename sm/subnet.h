// The SM's picture of the subnet: what one sweep found, and what the SM has since written to it.
// All of it came from the wire, so an attribute may hold any value; only the indices and
// references that this class hands out are known to be in range.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "mad/ids.h"
#include "mad/wire/smp_attributes.h"

namespace weft::sm {

// An index into Subnet::nodes(). It means nothing in another picture: remember GUIDs instead.
using NodeIndex = uint32_t;

// The ports that an SMP leaves through, from the SM's own onwards.
using DirectedPath = absl::InlinedVector<PortNumber, 8>;

// As smpquery -D takes it: "0,1,5".
std::string FormatPath(const DirectedPath& path);

struct PortRef {
  NodeIndex node = 0;
  PortNumber port = 0;

  friend std::strong_ordering operator<=>(const PortRef&, const PortRef&) = default;
};

// An end port is one that holds a LID: a switch's port 0, or any port of another node.
struct Port {
  mad::PortState state() const { return info.Get(mad::kPortInfo.port_state); }
  // The number of LIDs that it holds, from `lid` on.
  uint16_t lid_count() const { return uint16_t{1} << lmc; }

  bool known = false;  // Whether `info` was read.
  mad::PortInfo info;  // As last read or confirmed; its state may lag the port's by one SMP.
  std::optional<PortRef> peer;  // Set only if both ends of the link are known.

  // These describe an end port that was reached. For any other port they are zero or empty.
  Guid guid;
  Lid lid;          // As assigned; `info` shows it once the port has taken it.
  uint8_t lmc = 0;  // As assigned, like `lid`.
  DirectedPath path;
  // It has taken a Set from this master, and has been neither reset nor readdressed since.
  bool configured_by_us = false;
  // It knew no SM when it was found, so its tables were as at power-on.
  bool never_had_sm = false;

  // This switch port is to drop the packets that its adapter's partitions do not allow.
  bool enforces_p_keys = false;
  // Its link must not become Active in this sweep, since a table that it needs is not in place.
  bool hold_in_armed = false;
  // Its link reports errors, so routes do not use it.
  bool avoid_in_routing = false;

  // Its tables as this master has written them. Empty if it has not, or they may have been lost.
  std::vector<PKey> p_keys;                  // By index; the rest are zero.
  std::optional<mad::SlToVlTable> sl_to_vl;  // On a switch, from every input port to this one.
  std::vector<uint8_t> vl_arbitration_low;   // Pairs of VL and weight, as on the wire.
  std::vector<uint8_t> vl_arbitration_high;
};

// A port that runs an SM, and what that SM last said of itself.
struct KnownSm {
  PortRef port;
  mad::SmInfo info;
};

struct Node {
  bool is_switch() const { return info.Get(mad::kNodeInfo.node_type) == mad::NodeType::kSwitch; }
  Guid guid() const { return info.Get(mad::kNodeInfo.node_guid); }
  PortNumber port_count() const { return static_cast<PortNumber>(ports.size() - 1); }

  // The port that a switch sends `lid` to, or mad::kNoRoute.
  PortNumber Route(Lid lid) const {
    return lid.value() < forwarding_table.size() ? forwarding_table[lid.value()] : mad::kNoRoute;
  }
  uint32_t block_count() const {
    constexpr size_t kSize = mad::LinearForwardingTable::kSize;
    return static_cast<uint32_t>((forwarding_table.size() + kSize - 1) / kSize);
  }
  absl::Span<const PortNumber> BlockEntries(uint32_t block) const {
    constexpr size_t kSize = mad::LinearForwardingTable::kSize;
    return absl::MakeConstSpan(forwarding_table).subspan(block * kSize, kSize);
  }

  mad::NodeInfo info;        // As read through the first port that was reached.
  std::string description;   // Raw bytes, up to the first zero.
  std::vector<Port> ports;   // By number; entry 0 is used by switches only.
  bool is_described = true;  // If not, `description` is the last picture's, or empty.

  // The rest describes a switch.
  mad::SwitchInfo switch_info;
  std::vector<PortNumber> forwarding_table;  // By LID, as written.
  std::vector<uint32_t> unconfirmed_blocks;  // Those of its 64-LID blocks that may not be there.
  std::vector<uint8_t> service_levels;  // By LID, for the paths that enter here. Empty is all 0.
  // The blocks that it is known to hold, by attribute modifier; the others may hold anything.
  std::map<uint32_t, mad::MulticastForwardingTable> multicast_table;
  // The blocks from this number on are known to be empty.
  uint32_t multicast_extent = UINT32_MAX;
  // By lane: the ports by which it may join a multicast tree without closing a credit loop.
  std::vector<std::vector<PortNumber>> multicast_uplinks;
};

class Subnet {
 public:
  // In the order of discovery; the first is the SM's own.
  const std::vector<Node>& nodes() const { return nodes_; }
  const Node& node(NodeIndex index) const { return nodes_[index]; }
  Node& node(NodeIndex index) { return nodes_[index]; }
  const Port& port(PortRef ref) const { return nodes_[ref.node].ports[ref.port]; }
  Port& port(PortRef ref) { return nodes_[ref.node].ports[ref.port]; }

  // The end port that the SM runs on. There must be a node.
  PortRef sm_port() const { return EndPortOf({0, local_port_}); }
  Lid sm_lid() const { return port(sm_port()).lid; }
  uint64_t gid_prefix() const { return gid_prefix_; }

  // Port 0 for any port of a switch; otherwise `ref` itself.
  PortRef EndPortOf(PortRef ref) const {
    return node(ref.node).is_switch() ? PortRef{ref.node, 0} : ref;
  }
  bool IsEndPort(PortRef ref) const { return EndPortOf(ref) == ref; }
  // The size of its P_Key table.
  size_t PKeyCapacity(PortRef ref) const;
  // Where SMPs about this port go.
  const DirectedPath& PathTo(PortRef ref) const { return port(EndPortOf(ref)).path; }

  // The attribute modifier of a Get or Set of this port's PortInfo. It tells a node that has
  // extended speeds, and no other, that the SM understands them.
  uint32_t PortInfoModifier(PortRef ref) const;

  // The end ports and the switches that could be read, in the order of nodes().
  std::vector<PortRef> EndPorts() const;
  std::vector<NodeIndex> Switches() const;

  std::optional<NodeIndex> FindNode(Guid node_guid) const;
  // These two find end ports.
  std::optional<PortRef> FindPort(Guid port_guid) const;
  std::optional<PortRef> FindLid(Lid lid) const;
  // The highest LID that is assigned.
  Lid top_lid() const;

  // The SL on which the routes expect packets from the end port `source` to `destination`.
  uint8_t PathSl(PortRef source, Lid destination) const;

  // The data VLs that the routes need.
  int lanes() const { return lanes_; }

  // The SL of each multicast group, by MLID, as its tree was last planned.
  const std::map<Lid, uint8_t>& group_sls() const { return group_sls_; }
  // Whether the last job that wrote multicast tables has ended, and with no fault.
  bool are_groups_written() const { return are_groups_written_; }

  // This SM first, and then the others that answered.
  const std::vector<KnownSm>& sms() const { return sms_; }

  // For the log: `"leaf3" (0x0002c90300000004) port 5 at path 0,1,7`.
  std::string Describe(PortRef ref) const;

  // The rest is for the SM, which builds the picture.

  void set_gid_prefix(uint64_t prefix) { gid_prefix_ = prefix; }
  // Describe() prefers these names, by node GUID, to descriptions. They must outlive the picture.
  void set_node_names(const std::map<Guid, std::string>* names) { node_names_ = names; }
  // The node's GUID must be new, and its port count at most 254.
  NodeIndex AddNode(const mad::NodeInfo& info);
  // `guid` must be new.
  void AddEndPort(PortRef ref, Guid guid, DirectedPath path);
  void Link(PortRef a, PortRef b);
  // The 2^`lmc` LIDs from `lid` on must be unicast LIDs that are free.
  void AssignLid(PortRef ref, Lid lid, uint8_t lmc = 0);
  void set_lanes(int lanes) { lanes_ = lanes; }
  std::map<Lid, uint8_t>& mutable_group_sls() { return group_sls_; }
  void set_groups_written(bool are_written) { are_groups_written_ = are_written; }
  void set_sms(std::vector<KnownSm> sms) { sms_ = std::move(sms); }

 private:
  std::vector<Node> nodes_;
  PortNumber local_port_ = 0;
  int lanes_ = 1;
  uint64_t gid_prefix_ = kDefaultGidPrefix;
  const std::map<Guid, std::string>* node_names_ = nullptr;
  absl::flat_hash_map<Guid, NodeIndex> nodes_by_guid_;
  absl::flat_hash_map<Guid, PortRef> ports_by_guid_;
  std::vector<std::optional<PortRef>> ports_by_lid_;
  std::vector<KnownSm> sms_;
  std::map<Lid, uint8_t> group_sls_;
  bool are_groups_written_ = false;
};

}  // namespace weft::sm
