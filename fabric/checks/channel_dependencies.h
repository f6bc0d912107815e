// Which channels wait for the credits of which, on one virtual lane. A cycle is a credit loop: it
// can deadlock once its buffers are full.
#pragma once

#include <bitset>
#include <optional>
#include <vector>

#include "fabric/checks/switch_graph.h"

namespace weft::fabric {

class ChannelDependencies {
 public:
  // `graph` must outlive it.
  explicit ChannelDependencies(const SwitchGraph& graph)
      : graph_(graph), next_ports_(graph.channel_count()) {}

  // A route takes `next` right after `channel`.
  void Add(Channel channel, Channel next) { next_ports_[channel][graph_.sender(next).port] = true; }
  bool Has(Channel channel, Channel next) const {
    return next_ports_[channel][graph_.sender(next).port];
  }

  // Returns an empty list if there is no cycle, and otherwise the shortest through its first
  // channel.
  std::vector<Channel> FindCycle() const;

 private:
  std::vector<Channel> Successors(Channel channel) const;
  std::optional<Channel> FindChannelOnCycle() const;

  const SwitchGraph& graph_;
  std::vector<std::bitset<kMaxPorts + 1>> next_ports_;  // By channel, ports of its receiver.
};

}  // namespace weft::fabric
