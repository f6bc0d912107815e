// Runs the stages of sweeps, and owns the pictures. When to sweep is the SweepLoop's business, and
// whether we may configure what we find is the SubnetManager's.
//
// A heavy sweep builds a new picture while the SA answers from the last one. It publishes the new
// one when the forwarding tables are written, and before any port is armed.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "mad/env.h"
#include "sm/config/options.h"
#include "sm/discovery/sightings.h"
#include "sm/discovery/takeover_check.h"
#include "sm/election/election.h"
#include "sm/ledger/write_ledger.h"
#include "sm/plan/lid_assigner.h"
#include "sm/plan/partition_map.h"
#include "sm/plan/route_subnet.h"
#include "sm/sa/subnet_administrator.h"
#include "sm/smp/fault_log.h"
#include "sm/smp/smp_window.h"
#include "sm/smp/sweep_context.h"
#include "sm/subnet.h"
#include "sm/sweep/audit.h"
#include "sm/sweep/publisher.h"
#include "sm/sweep/summary.h"
#include "sm/sweep/sweep_schedule.h"
#include "sm/traps/trap_ledger.h"
#include "sm/write/p_key_history.h"

namespace weft::sm {

// A method that takes `done` cancels the window's job, and calls `done` last of all that it does.
class Sweeper {
 public:
  using Done = SmpWindow::Done;

  // The references must outlive it. `sa` is null in a dry run; otherwise it must be stopped or
  // destroyed before this is, since it points into the picture.
  Sweeper(mad::Env& env, const Options& options, PortNumber port, SmpWindow& smps,
          WriteLedger& ledger, Router router, SubnetAdministrator* sa);

  // The steps of a heavy sweep, in their order. Any but the first may be left out.

  // Finds the subnet. It sends a Set only to a switch that is in subnet().
  void Discover(const PlannedSweep& sweep, Done done);
  // Compares what the subnet holds with the options, by Gets alone, and fills in objections().
  void CheckTakeover(Done done);
  // Finds the other SMs, and asks each for its state.
  void SurveyPeers(Done done);
  // Clears PortStateChange where Discover could not, and looks at those cables again. This is the
  // first step that only a master may take.
  void VerifyCables(Done done);
  // Whether that step, or Discover, saw a cable move. A Set might then reach another node.
  bool cables_have_changed() const { return cables_have_changed_; }
  // Plans LIDs and routes, and writes all that differs. A dry run only plans.
  // REQUIRES: found_own_port().
  void Configure(const mad::SmInfo& self, std::vector<Babbler> babblers, Done done);

  // These describe what Discover found, until EndSweep.
  bool found_own_port() const;
  bool is_own_link_down() const;
  // Whether it met faults and missed a port that was there before.
  bool may_have_overlooked_ports() const;
  // Whether it is the first of a term, or met a switch that only another SM has configured.
  bool meets_unfamiliar_subnet() const;

  // A light sweep. Afterwards change() says what differs, or is empty. REQUIRES: subnet().
  void LightSweep(Done done);
  // A heavy sweep that has audited may leave a change too.
  const std::string& change() const { return change_; }

  // Writes the multicast tables alone, between sweeps. REQUIRES: subnet().
  void RouteGroups(Done done);

  // Marks the end of a sweep of any kind, however far it got.
  void EndSweep();
  // The least kind of sweep that would notice what the last heavy one left in doubt.
  SweepKind NeededTimedSweep() const;

  // To be called between heavy sweeps. REQUIRES: Router::Create accepts the new options.
  void OnOptionsChanged();
  // An SM that still gives this very answer has hung, and counts as one that gives none.
  void MarkHung(std::optional<mad::SmInfo> answer) { hung_sm_ = answer; }
  // Drops all that a master knows. No job of ours may go on afterwards.
  void EndTerm();

  // The last picture that was published, or null.
  const Subnet* subnet() const { return publisher_.subnet(); }
  const std::vector<PeerSm>& peers() const { return peers_; }
  const std::vector<std::string>& objections() const { return summary_.objections; }
  FaultLog& faults() { return faults_; }
  // All but `requests` and `settled`.
  const Summary& summary() const { return summary_; }

 private:
  // One step of writing. `begin` returns its job, or null if it has nothing to send.
  struct Stage {
    absl::string_view phase;
    std::unique_ptr<Job> (*begin)(Sweeper& sweeper, const SweepContext& context);
  };
  static absl::Span<const Stage> Stages();

  SweepContext ContextOf(Subnet& subnet) { return {options_, smps_, faults_, subnet}; }
  void EnterPhase(absl::string_view phase, absl::string_view trigger = "");
  void RunDiscovery(SweepKind kind, Done done);
  void UseWrittenKeys();
  bool MayDiscoverIncrementally() const;
  void AskPeers(Done done);
  void RecordSms(const mad::SmInfo& self, Subnet& subnet) const;
  void RouteAndWrite(Done done);
  void LeaveAsItIs(const absl::Status& reason);
  std::unique_ptr<Job> AuditIfOverdue();
  void RunStages(size_t first, Done done);
  void NoteNewPeers();

  mad::Env& env_;
  const Options& options_;
  const PortNumber port_;
  SmpWindow& smps_;
  WriteLedger& ledger_;
  SubnetAdministrator* const sa_;

  // These outlast a sweep.
  Router router_;
  std::optional<PartitionMap> partitions_;  // Always set; made anew when the options change.
  PKeyHistory p_key_history_;
  LidAssigner lids_;
  Publisher publisher_;
  Audit audit_;
  Time last_timed_sweep_;  // It moves on by an interval when another sweep audits in its place.
  FaultLog faults_;
  std::vector<PeerSm> peers_;
  std::optional<mad::SmInfo> hung_sm_;
  bool identities_checked_ = false;  // A light sweep has asked this picture's switches their GUIDs.

  // These belong to the running sweep, or to the last.
  absl::string_view phase_;
  std::unique_ptr<Subnet> draft_;  // The picture that is being made, until it is published.
  std::unique_ptr<Subnet> found_;  // A copy of it with an earlier master's tables, if any.
  Contradictions contradictions_;
  TakeoverReport takeover_;
  std::vector<NodeIndex> unwatched_;  // See sm/discovery/cable_check.h.
  bool cables_have_changed_ = false;
  std::vector<Babbler> babblers_;
  Summary summary_;
  std::string change_;
};

}  // namespace weft::sm
