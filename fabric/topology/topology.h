// Nodes and cables: what a fabric is made of, before anything runs on it.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "mad/ids.h"
#include "mad/wire/link_rate.h"
#include "mad/wire/smp_attributes.h"

namespace weft::fabric {

// Port 255 means "no route" in a forwarding table.
inline constexpr int kMaxPorts = 254;
// Twice what the unicast LIDs of one subnet can address.
inline constexpr int kMaxNodes = 100'000;

struct PortRef {
  NodeId node;
  PortNumber port = 0;

  friend std::strong_ordering operator<=>(const PortRef&, const PortRef&) = default;
};

struct PortSpec {
  Guid guid;  // Of an adapter's port, or a switch's port 0.
  Lid lid;    // What it held when the fabric was dumped, or 0.
  uint8_t lmc = 0;
  std::optional<PortRef> peer;
  mad::LinkRate rate;  // Of the cable.

  friend bool operator==(const PortSpec&, const PortSpec&) = default;
};

struct NodeSpec {
  bool is_switch() const { return type == mad::NodeType::kSwitch; }
  PortNumber port_count() const { return static_cast<PortNumber>(ports.size() - 1); }

  mad::NodeType type = mad::NodeType::kCa;
  Guid guid;
  Guid system_image_guid;
  uint32_t vendor_id = 0;
  uint16_t device_id = 0;
  std::string description;
  std::vector<PortSpec> ports;  // By number; entry 0 is used by switches only.

  friend bool operator==(const NodeSpec&, const NodeSpec&) = default;
};

class Topology {
 public:
  // Its ports must have no peers yet.
  NodeId Add(NodeSpec node);
  // Both ports must exist and be free.
  void Connect(PortRef a, PortRef b, mad::LinkRate rate = {});
  // Removes the cable at `end`, if there is one.
  void Disconnect(PortRef end);

  // A NodeId is an index into this.
  const std::vector<NodeSpec>& nodes() const { return nodes_; }
  const NodeSpec& node(NodeId id) const { return nodes_[id.value()]; }
  const PortSpec& port(PortRef ref) const { return node(ref.node).ports[ref.port]; }

  void SetLid(PortRef ref, Lid lid, uint8_t lmc);
  // The GUIDs of its ports move by as much.
  void SetGuid(NodeId id, Guid guid);

  // Where the SM or a command runs by default.
  std::optional<PortRef> FirstCabledHostPort() const;
  // A switch's port 0, or an adapter's first cabled port (port 1 if it has none).
  PortRef DefaultPort(NodeId id) const;
  // The ports that take a LID: each switch's port 0 and every cabled port of other nodes.
  std::vector<PortRef> EndPorts() const;

  size_t switch_count() const;

 private:
  std::vector<NodeSpec> nodes_;
};

// How users name nodes: by description where that is unique, and always by GUID.
class NodeNames {
 public:
  explicit NodeNames(const Topology& topology);

  // By NodeId: the description if it is unique, or else the GUID in hex. Not quoted or escaped.
  const std::vector<std::string>& all() const { return names_; }
  const std::string& operator[](NodeId id) const { return names_[id.value()]; }

  // "leaf0:3", as a scenario would write it; safe to print.
  std::string PortName(PortRef ref) const;

  // Takes a description, a node GUID or a port GUID.
  std::optional<NodeId> Lookup(absl::string_view name) const;
  // The error suggests the nearest name, or the GUIDs of the nodes that share the description.
  absl::StatusOr<NodeId> Find(absl::string_view name) const;

 private:
  std::vector<std::string> names_;
  absl::flat_hash_map<std::string, std::vector<NodeId>> by_description_;
  absl::flat_hash_map<Guid, NodeId> by_guid_;
};

}  // namespace weft::fabric
