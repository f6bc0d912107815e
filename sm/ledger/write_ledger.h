// Answers one question for a master: what in the subnet may differ from what I wrote?
//
// A confirmed Set can be undone in four ways. The node is reset; another master writes to it; a
// cable moves, so that the Set reaches another node than was meant; or an older Set arrives late.
// The ledger is told of each sign of these, and turns them into marks on the next picture:
// Node::unconfirmed_blocks, Port::configured_by_us, and tables that are left empty. The writers
// send whatever those marks leave open. What leaves no sign is found by sm/sweep/audit.h.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "mad/env.h"
#include "mad/wire/smp_attributes.h"
#include "sm/subnet.h"

namespace weft::sm {

// Far more than a packet may live in a fabric, since a stalled SMA or host can hold one too.
inline constexpr Duration kLongestLateness = std::chrono::minutes(2);

// One block of a switch's forwarding table, as it goes on the wire.
mad::LinearForwardingTable BlockOf(const Node& node, uint32_t number);

class WriteLedger {
 public:
  // `env` must outlive the ledger, which only reads its clock.
  explicit WriteLedger(const mad::Env& env) : env_(env) {}

  Time now() const { return env_.Now(); }

  // A Set was repeated or given up, so a copy of it may still be under way.
  void NoteStraySet(mad::AttributeId attribute);
  // A Set of a forwarding block has ended, answered or not.
  void NoteBlockSet(const Node& node, uint32_t number, bool was_repeated);
  // A switch has sent trap 128. Its PortStateChange may be clear by the time we read it, since
  // another SM can clear it too.
  void NoteLinkTrap(Lid issuer) { trapped_since_sweep_.insert(issuer); }
  // Another master has been at work until now. The next heavy sweep to begin trusts nothing.
  void NoteHandover() { next_sweep_ = Trust::kNothing; }
  // Another master is still at work. The running sweep trusts nothing, and neither does the next,
  // since that master may write after we have.
  void NoteOtherMaster() { this_sweep_ = next_sweep_ = Trust::kNothing; }
  // The switch may have been reset since Reconcile, so all its tables are to be written.
  static void NotePossibleReset(Node& node);

  void BeginHeavySweep();
  // This SM is no longer master.
  void EndTerm() { configured_switches_.clear(); }

  // Marks in `planned`, which has its LIDs and routes, what need not be written again. `written`
  // is the last picture that this master wrote, or null.
  void Reconcile(const Subnet* written, Subnet& planned);

  // Whether a late Set, ours or another SM's, may yet undo what the last sweep did. A light sweep
  // would be slow to notice that.
  bool may_have_stale_sets() const;
  // Whether a switch whose PortStateChange is clear can be taken to be as it was.
  bool AllowsIncrementalDiscovery() const;
  // The switches for which that does not hold in the running sweep.
  const absl::flat_hash_set<Lid>& trapped_switches() const { return trapped_before_sweep_; }
  // Whether this master has set out to write to the switch at any time in its term.
  bool HasConfigured(const Node& node) const { return configured_switches_.contains(node.guid()); }

 private:
  enum class Trust : uint8_t { kWhatShowsNoChange, kNothing };

  // A Set of a forwarding block that may still be under way.
  struct LateBlock {
    mad::LinearForwardingTable content;
    Time given_up;
    bool is_outdated = false;  // The block has since been written with other entries.
  };

  // `held` is the switch as it was last written, or null if it may hold anything.
  void MarkBlocksToRewrite(const Node* held, Node& planned) const;

  const mad::Env& env_;
  Trust this_sweep_ = Trust::kWhatShowsNoChange;
  Trust next_sweep_ = Trust::kWhatShowsNoChange;
  // The last sweep trusted nothing, and there are other SMs, whose Sets we cannot count.
  bool has_just_taken_over_ = false;
  std::optional<Time> last_stray_set_;
  // A late Set(SwitchInfo) can clear the only sign of a link's change. This lasts until a heavy
  // sweep begins when none can be under way.
  std::optional<Time> last_stray_switch_info_;
  std::map<std::pair<Guid, uint32_t>, LateBlock> late_blocks_;  // By switch and block number.
  absl::flat_hash_set<Guid> configured_switches_;
  absl::flat_hash_set<Lid> trapped_since_sweep_;
  absl::flat_hash_set<Lid> trapped_before_sweep_;
};

}  // namespace weft::sm
