#include "fabric/checks/route_tree.h"

namespace weft::fabric {

void RouteTree::Reset(Lid lid, std::optional<Channel> exit) {
  lid_ = lid;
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
    const std::optional<Channel> channel =
        graph_.ChannelOf(at, tables_.OutputPort(graph_.node(at), lid_));
    arrives = channel && channel == exit_;
    steps_[at] = channel ? Step{*channel, graph_.receiver(*channel)} : Step{};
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
