#include "fabric/fault_list.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"

namespace weft::fabric {
namespace {

// Keeps a sum of delays far from the end of the clock.
constexpr Duration kLongestDelay = std::chrono::years(10);

}  // namespace

void Fate::Record(Recorder& recorder, NodeId sender, mad::EventId sent) const {
  const auto note = [&](Fault::Kind kind, Duration by = {}) {
    recorder.Emit(sender, mad::MadFaulted{sent, kind, by}, set_by);
  };
  if (dropped) return note(Fault::Kind::kDropped);
  if (rewritten) note(Fault::Kind::kRewritten);
  if (delayed) note(Fault::Kind::kDelayed, delay);
  for (uint32_t i = 0; i < duplicates; ++i) note(Fault::Kind::kDuplicated);
}

FaultId FaultList::Add(Fault fault, mad::EventId set_by) {
  if (fault.target != Fault::Target::kMad) {
    fault.match = {.from = fault.match.from, .to = fault.match.to};
  }
  const FaultId id(static_cast<uint32_t>(entries_.size()));
  entries_.push_back(
      {std::move(fault), sim::Random(seed_, absl::StrCat("fault ", id.value())), set_by});
  const Entry& entry = entries_.back();
  if (entry.spent()) return id;
  IndexOf(entry.fault).Add(id, entry.fault.match, entry.fault.skip);
  return id;
}

FaultIndex& FaultList::IndexOf(const Fault& fault) {
  if (fault.link) return on_cables_[*fault.link].For(fault.target);
  return fault.refuses && fault.target == Fault::Target::kMad ? refusals_
                                                              : at_senders_.For(fault.target);
}

void FaultList::Entry::Fire(Fate& fate) {
  ++fired;
  if (!fate.dropped) fate.set_by = set_by;
  switch (fault.kind) {
    case Fault::Kind::kDropped:
      fate.dropped = true;
      break;
    case Fault::Kind::kDuplicated:
      ++fate.duplicates;
      break;
    case Fault::Kind::kDelayed:
      fate.delayed = true;
      fate.delay = std::min(fate.delay + fault.delay, kLongestDelay);
      break;
    case Fault::Kind::kRewritten:
      fate.rewritten = true;
      break;
  }
}

std::vector<FaultId> FaultList::Fire(FaultIndex& index, NodeId sender, const mad::MadSent& sent,
                                     Fate& fate) {
  std::vector<FaultId> fired;
  for (const FaultId id : index.CountAndFind(sender, sent)) {
    Entry& entry = entries_[id.value()];
    if (!entry.random.Chance(entry.fault.chance_per_million, Fault::kCertain)) continue;
    entry.Fire(fate);
    fired.push_back(id);
    if (entry.spent()) index.Remove(id, entry.fault.match);
  }
  return fired;
}

bool FaultList::Refuses(NodeId sender, const mad::MadSent& sent) {
  Fate fate;
  const bool refused = !Fire(refusals_, sender, sent, fate).empty();
  if (refused && on_refusal_) on_refusal_(sender, sent);
  return refused;
}

Fate FaultList::Apply(NodeId sender, const mad::MadSent& sent, mad::Mad& on_wire) {
  Fate fate;
  for (const FaultId id : Fire(at_senders_.mads, sender, sent, fate)) {
    for (const mad::FieldValue& value : entries_[id.value()].fault.rewrites) value.WriteTo(on_wire);
  }
  return fate;
}

Fate FaultList::ApplyToData(Fault::Target target, NodeId sender,
                            std::optional<NodeId> destination) {
  if (on_data_) on_data_(target, sender, destination);
  Fate fate;
  FaultIndex& index = at_senders_.For(target);
  if (!index.empty()) Fire(index, sender, {.destination = destination}, fate);
  return fate;
}

std::optional<mad::EventId> FaultList::FireOnCable(PortRef exit, Fault::Target target,
                                                   NodeId sender, const mad::MadSent& sent) {
  const auto found = on_cables_.find(exit);
  if (found == on_cables_.end()) return std::nullopt;
  ByTarget& faults = found->second;
  Fate fate;
  Fire(faults.For(target), sender, sent, fate);
  if (faults.mads.empty() && faults.data.empty() && faults.acks.empty()) on_cables_.erase(found);
  if (!fate.dropped) return std::nullopt;
  return fate.set_by;
}

std::optional<mad::EventId> FaultList::CorruptsMad(PortRef exit, NodeId sender,
                                                   const mad::MadSent& sent) {
  const std::optional<mad::EventId> set_by = FireOnCable(exit, Fault::Target::kMad, sender, sent);
  if (set_by && on_cable_loss_) on_cable_loss_(sender, sent);
  return set_by;
}

std::optional<mad::EventId> FaultList::CorruptsData(PortRef exit, Fault::Target target,
                                                    NodeId sender,
                                                    std::optional<NodeId> destination) {
  return FireOnCable(exit, target, sender, {.destination = destination});
}

}  // namespace weft::fabric
