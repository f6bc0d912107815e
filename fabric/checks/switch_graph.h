// A topology's switches and their ports, numbered densely for the checks' inner loops.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fabric/topology/topology.h"

namespace weft::fabric {

using SwitchIndex = uint32_t;
// One direction of a cable, known by the switch port that sends into it. Port 0 has one too.
using Channel = uint32_t;

inline constexpr SwitchIndex kNotASwitch = UINT32_MAX;

class SwitchGraph {
 public:
  explicit SwitchGraph(const Topology& topology);

  size_t switch_count() const { return nodes_.size(); }
  size_t channel_count() const { return senders_.size(); }

  NodeId node(SwitchIndex index) const { return nodes_[index]; }
  SwitchIndex IndexOf(NodeId node) const { return indices_[node.value()]; }

  // Nothing if the switch has no such port.
  std::optional<Channel> ChannelOf(SwitchIndex index, PortNumber port) const {
    const Channel channel = first_channels_[index] + port;
    return channel < first_channels_[index + 1] ? std::optional(channel) : std::nullopt;
  }
  PortRef sender(Channel channel) const { return senders_[channel]; }
  // kNotASwitch if it leads to an adapter, to the switch itself, or nowhere.
  SwitchIndex receiver(Channel channel) const { return receivers_[channel]; }
  // The port by which it enters its receiver.
  PortNumber arrival_port(Channel channel) const { return arrival_ports_[channel]; }

 private:
  std::vector<NodeId> nodes_;
  std::vector<SwitchIndex> indices_;
  std::vector<Channel> first_channels_;  // By switch, and one past the last.
  std::vector<PortRef> senders_;
  std::vector<SwitchIndex> receivers_;
  std::vector<PortNumber> arrival_ports_;
};

}  // namespace weft::fabric
