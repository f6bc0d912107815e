// Which channels wait for the credits of which, on one virtual lane. A cycle is a credit loop: it
// can deadlock once its buffers are full.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "fabric/checks/switch_graph.h"

namespace weft::fabric {

class ChannelDependencies {
 public:
  // `graph` must outlive it.
  explicit ChannelDependencies(const SwitchGraph& graph);

  // A route takes `next` right after `channel`.
  void Add(Channel channel, Channel next) { AddTurn(channel, graph_.sender(next).port); }
  bool Has(Channel channel, Channel next) const {
    return HasTurn(channel, graph_.sender(next).port);
  }
  // The same, by the port of the channel's receiver. Returns whether that is news.
  bool AddTurn(Channel channel, PortNumber exit) {
    if (HasTurn(channel, exit)) return false;
    turns_[channel * ports_ + exit] = true;
    return true;
  }

  // Returns an empty list if there is no cycle, and otherwise the shortest through its first
  // channel.
  std::vector<Channel> FindCycle() const;

 private:
  bool HasTurn(Channel channel, PortNumber exit) const { return turns_[channel * ports_ + exit]; }
  std::vector<Channel> Successors(Channel channel) const;
  std::optional<Channel> FindChannelOnCycle() const;

  const SwitchGraph& graph_;
  size_t ports_ = 0;         // The most that a switch has, with its port 0.
  std::vector<bool> turns_;  // By channel, and then by the port of its receiver.
};

}  // namespace weft::fabric
