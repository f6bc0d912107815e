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
  const FaultId id(static_cast<uint32_t>(entries_.size()));
  entries_.push_back(
      {std::move(fault), sim::Random(seed_, absl::StrCat("fault ", id.value())), set_by});
  const Entry& entry = entries_.back();
  if (entry.spent()) return id;
  if (entry.fault.link) return armed_on_cables_.emplace_back(id);
  (entry.fault.target == Fault::Target::kMad ? armed_ : armed_for_data_).push_back(id);
  return id;
}

bool FaultList::Entry::FiresOn(NodeId sender, const mad::MadSent& sent) {
  return fault.match.Matches(sender, sent) && FiresOnMatch();
}

bool FaultList::Entry::FiresOnData(Fault::Target target, NodeId sender,
                                   std::optional<NodeId> destination) {
  return fault.target == target && fault.match.from.value_or(sender) == sender &&
         (!fault.match.to || fault.match.to == destination) && FiresOnMatch();
}

bool FaultList::Entry::FiresOnMatch() {
  return ++matched > fault.skip && random.Chance(fault.chance_per_million, Fault::kCertain);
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

bool FaultList::Refuses(NodeId sender, const mad::MadSent& sent) {
  bool refused = false;
  for (const FaultId id : armed_) {
    Entry& entry = entries_[id.value()];
    if (!entry.fault.refuses || entry.spent() || !entry.FiresOn(sender, sent)) continue;
    ++entry.fired;
    refused = true;
  }
  if (refused && on_refusal_) on_refusal_(sender, sent);
  return refused;
}

Fate FaultList::Apply(NodeId sender, const mad::MadSent& sent, mad::Mad& on_wire) {
  Fate fate;
  for (const FaultId id : armed_) {
    Entry& entry = entries_[id.value()];
    if (entry.fault.refuses || !entry.FiresOn(sender, sent)) continue;
    entry.Fire(fate);
    for (const mad::FieldValue& value : entry.fault.rewrites) value.WriteTo(on_wire);
  }
  std::erase_if(armed_, [this](FaultId id) { return entries_[id.value()].spent(); });
  return fate;
}

Fate FaultList::ApplyToData(Fault::Target target, NodeId sender,
                            std::optional<NodeId> destination) {
  if (on_data_) on_data_(target, sender, destination);
  Fate fate;
  for (const FaultId id : armed_for_data_) {
    Entry& entry = entries_[id.value()];
    if (entry.FiresOnData(target, sender, destination)) entry.Fire(fate);
  }
  std::erase_if(armed_for_data_, [this](FaultId id) { return entries_[id.value()].spent(); });
  return fate;
}

std::optional<mad::EventId> FaultList::FireOnCable(PortRef exit,
                                                   absl::FunctionRef<bool(Entry&)> fires) {
  Fate fate;
  for (const FaultId id : armed_on_cables_) {
    Entry& entry = entries_[id.value()];
    if (entry.fault.link == exit && fires(entry)) entry.Fire(fate);
  }
  if (!fate.dropped) return std::nullopt;
  std::erase_if(armed_on_cables_, [this](FaultId id) { return entries_[id.value()].spent(); });
  return fate.set_by;
}

std::optional<mad::EventId> FaultList::CorruptsMad(PortRef exit, NodeId sender,
                                                   const mad::MadSent& sent) {
  const std::optional<mad::EventId> set_by = FireOnCable(exit, [&](Entry& entry) {
    return entry.fault.target == Fault::Target::kMad && entry.FiresOn(sender, sent);
  });
  if (set_by && on_cable_loss_) on_cable_loss_(sender, sent);
  return set_by;
}

std::optional<mad::EventId> FaultList::CorruptsData(PortRef exit, Fault::Target target,
                                                    NodeId sender,
                                                    std::optional<NodeId> destination) {
  return FireOnCable(exit,
                     [&](Entry& entry) { return entry.FiresOnData(target, sender, destination); });
}

}  // namespace weft::fabric
