// The faults of a run, and what they decide for each transmission.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "fabric/fault.h"
#include "fabric/fault_index.h"
#include "fabric/recorder.h"
#include "sim/random.h"

namespace weft::fabric {

// The sum of the faults that fired on one MAD.
struct Fate {
  void Record(Recorder& recorder, NodeId sender, mad::EventId sent) const;

  bool dropped = false;
  bool rewritten = false;
  bool delayed = false;
  Duration delay{};
  uint32_t duplicates = 0;
  mad::EventId set_by;  // Of the fault that dropped it, or else of the last that fired.
};

class FaultList {
 public:
  explicit FaultList(uint64_t seed) : seed_(seed) {}

  FaultId Add(Fault fault, mad::EventId set_by);
  uint64_t times_fired(FaultId id) const { return entries_[id.value()].fired; }
  void RemoveAll() {
    refusals_ = FaultIndex();
    at_senders_ = ByTarget();
    on_cables_.clear();
  }

  // Whether any that can still fire is for its type.
  bool MayActOn(const mad::Mad& mad) const {
    return (!at_senders_.mads.empty() && at_senders_.mads.MayActOn(mad)) ||
           (!refusals_.empty() && refusals_.MayActOn(mad));
  }

  // Fires the faults that refuse `sent`; false if none was due.
  bool Refuses(NodeId sender, const mad::MadSent& sent);
  void WatchRefusals(RefusalWatcher watcher) { on_refusal_ = std::move(watcher); }
  void WatchData(DataWatcher watcher) { on_data_ = std::move(watcher); }
  // Fires the other faults that are due for `sent`. Rewrites go into `on_wire`, in the order of
  // Add.
  Fate Apply(NodeId sender, const mad::MadSent& sent, mad::Mad& on_wire);
  // The same for one burst of packets.
  Fate ApplyToData(Fault::Target target, NodeId sender, std::optional<NodeId> destination);

  // The functions above leave out the faults that act on a cable, which are fired by those below.

  bool has_cable_faults() const { return !on_cables_.empty(); }
  // Both return the event that set the fault, if one corrupts what now leaves by `exit`.
  std::optional<mad::EventId> CorruptsMad(PortRef exit, NodeId sender, const mad::MadSent& sent);
  std::optional<mad::EventId> CorruptsData(PortRef exit, Fault::Target target, NodeId sender,
                                           std::optional<NodeId> destination);
  void WatchCableLosses(LossWatcher watcher) { on_cable_loss_ = std::move(watcher); }

 private:
  struct Entry {
    bool spent() const { return fault.count && fired >= *fault.count; }
    void Fire(Fate& fate);

    Fault fault;
    sim::Random random;
    mad::EventId set_by;
    uint64_t fired = 0;
  };

  struct ByTarget {
    FaultIndex& For(Fault::Target target) {
      if (target == Fault::Target::kMad) return mads;
      return target == Fault::Target::kData ? data : acks;
    }

    FaultIndex mads;
    FaultIndex data;
    FaultIndex acks;
  };

  FaultIndex& IndexOf(const Fault& fault);
  // Fires those of `index` that are due and draw their chance, and returns them.
  std::vector<FaultId> Fire(FaultIndex& index, NodeId sender, const mad::MadSent& sent, Fate& fate);
  std::optional<mad::EventId> FireOnCable(PortRef exit, Fault::Target target, NodeId sender,
                                          const mad::MadSent& sent);

  uint64_t seed_;
  std::vector<Entry> entries_;  // By FaultId.
  // These hold the faults that can still fire.
  FaultIndex refusals_;
  ByTarget at_senders_;
  std::map<PortRef, ByTarget> on_cables_;  // Only ports that have some.
  RefusalWatcher on_refusal_;
  LossWatcher on_cable_loss_;
  DataWatcher on_data_;
};

}  // namespace weft::fabric
