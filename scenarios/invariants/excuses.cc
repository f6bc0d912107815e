#include "scenarios/invariants/excuses.h"

#include <algorithm>

namespace weft::scenarios {
namespace {

mad::MgmtClass WithSmpsAsOne(mad::MgmtClass mgmt_class) {
  return mgmt_class == mad::MgmtClass::kSubnDirected ? mad::MgmtClass::kSubnLidRouted : mgmt_class;
}

}  // namespace

void Excuses::OnEvent(const mad::Event& event) {
  if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) {
    last_sent_ = {event.id, event.node, sent->destination, sent->mad.mgmt_class()};
    if (is_forging_) Note(last_sent_, event.time);
  } else if (const auto* fault = std::get_if<mad::MadFaulted>(&event.body)) {
    last_release_ = std::max(last_release_, event.time + fault->delay);
    if (fault->sent == last_sent_.id) Note(last_sent_, event.time + fault->delay);
  }
}

void Excuses::OnRefusal(NodeId sender, const mad::MadSent& refused, Time now) {
  Note({{}, sender, refused.destination, refused.mad.mgmt_class()}, now);
}

void Excuses::Note(const Sending& sending, Time until) {
  for (const NodeId node : {sending.from, sending.to.value_or(sending.from)}) {
    Time& known = disturbed_until_[{node, WithSmpsAsOne(sending.mgmt_class)}];
    known = std::max(known, until);
  }
}

bool Excuses::Disturbed(NodeId node, mad::MgmtClass mgmt_class, Time since) const {
  const auto found = disturbed_until_.find(std::pair(node, WithSmpsAsOne(mgmt_class)));
  return found != disturbed_until_.end() && found->second >= since;
}

}  // namespace weft::scenarios
