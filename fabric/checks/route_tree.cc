#include "fabric/checks/route_tree.h"

#include <algorithm>

namespace weft::fabric {
namespace {

constexpr size_t kEntriesPerCopy = mad::LinearForwardingTable::kSize;

}  // namespace

const RouteTree::BlockCopy& RouteTree::CopyOf(size_t block) {
  BlockCopy& copy = copies_[block % copies_.size()];
  if (copy.number == block) return copy;
  copy.number = block;
  // One block more, so that there is a first entry even with no switch.
  copy.entries.assign((steps_.size() + 1) * kEntriesPerCopy, kNoRoute);
  const size_t first = block * kEntriesPerCopy;
  for (SwitchIndex index = 0; index < steps_.size(); ++index) {
    const NodeId node = graph_.node(index);
    const size_t end = std::min(
        {first + kEntriesPerCopy, tables_[node].size(), tables_.top(node).value() + size_t{1}});
    if (first >= end) continue;
    std::copy_n(&tables_[node][first], end - first, &copy.entries[index * kEntriesPerCopy]);
  }
  return copy;
}

void RouteTree::Reset(Lid lid, std::optional<Channel> exit) {
  ports_ = &CopyOf(lid.value() / kEntriesPerCopy).entries[lid.value() % kEntriesPerCopy];
  exit_ = exit;
  visits_.assign(steps_.size(), Visit::kNotYet);
  delivering_.clear();
  loops_.clear();
}

bool RouteTree::Follow(SwitchIndex start) {
  bool arrives = false;
  SwitchIndex at = start;
  while (at != kNotASwitch && visits_[at] == Visit::kNotYet) {
    visits_[at] = Visit::kOnPath;
    path_.push_back(at);
    const PortNumber port = ports_[at * kEntriesPerCopy];
    const std::optional<Channel> channel = graph_.ChannelOf(at, port);
    arrives = channel && channel == exit_;
    steps_[at] = channel ? Step{*channel, port, graph_.receiver(*channel)} : Step{};
    at = steps_[at].next;
  }
  int switches = 0;
  if (at != kNotASwitch) {
    if (visits_[at] == Visit::kOnPath) RecordLoopFrom(at);
    switches = steps_[at].switches;
    arrives = switches != 0;
  }
  for (; !path_.empty(); path_.pop_back()) {
    visits_[path_.back()] = Visit::kDone;
    if (!arrives) continue;
    steps_[path_.back()].switches = ++switches;
    delivering_.push_back(path_.back());
  }
  return arrives;
}

void RouteTree::RecordLoopFrom(SwitchIndex first) {
  std::vector<Channel>& loop = loops_.emplace_back();
  SwitchIndex at = first;
  do {
    loop.push_back(steps_[at].channel);
    at = steps_[at].next;
  } while (at != first);
}

}  // namespace weft::fabric
