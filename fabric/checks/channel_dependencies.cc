#include "fabric/checks/channel_dependencies.h"

#include <algorithm>
#include <cstdint>

namespace weft::fabric {

ChannelDependencies::ChannelDependencies(const SwitchGraph& graph) : graph_(graph) {
  for (Channel channel = 0; channel < graph.channel_count(); ++channel) {
    ports_ = std::max<size_t>(ports_, graph.sender(channel).port + 1);
  }
  turns_.resize(graph.channel_count() * ports_);
}

std::vector<Channel> ChannelDependencies::Successors(Channel channel) const {
  std::vector<Channel> successors;
  const SwitchIndex receiver = graph_.receiver(channel);
  if (receiver == kNotASwitch) return successors;
  for (PortNumber port = 1; const auto next = graph_.ChannelOf(receiver, port); ++port) {
    if (HasTurn(channel, port)) successors.push_back(*next);
  }
  return successors;
}

// Depth first, on a stack of its own, since a path may take in every channel.
std::optional<Channel> ChannelDependencies::FindChannelOnCycle() const {
  enum class Mark : uint8_t { kNew, kOpen, kClosed };
  std::vector<Mark> marks(graph_.channel_count(), Mark::kNew);
  std::vector<Channel> stack;
  for (Channel root = 0; root < marks.size(); ++root) {
    stack.push_back(root);
    while (!stack.empty()) {
      const Channel channel = stack.back();
      if (marks[channel] != Mark::kNew) {
        marks[channel] = Mark::kClosed;
        stack.pop_back();
        continue;
      }
      marks[channel] = Mark::kOpen;
      for (const Channel next : Successors(channel)) {
        if (marks[next] == Mark::kOpen) return next;
        if (marks[next] == Mark::kNew) stack.push_back(next);
      }
    }
  }
  return std::nullopt;
}

std::vector<Channel> ChannelDependencies::FindCycle() const {
  const std::optional<Channel> first = FindChannelOnCycle();
  if (!first) return {};
  // Breadth first, until the search is back at its start.
  constexpr Channel kUnreached = UINT32_MAX;
  std::vector<Channel> previous(graph_.channel_count(), kUnreached);
  std::vector<Channel> queue = {*first};
  for (size_t head = 0; previous[*first] == kUnreached; ++head) {
    for (const Channel next : Successors(queue[head])) {
      if (previous[next] != kUnreached) continue;
      previous[next] = queue[head];
      queue.push_back(next);
    }
  }
  std::vector<Channel> cycle = {previous[*first]};
  while (cycle.back() != *first) cycle.push_back(previous[cycle.back()]);
  std::ranges::reverse(cycle);
  return cycle;
}

}  // namespace weft::fabric
