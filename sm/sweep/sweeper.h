// Runs the phases of sweeps and owns the pictures. When to sweep, and whether we may configure what
// we find, is the SubnetManager's business.
//
// A heavy sweep builds a new picture while the SA answers from the last one, and hands it over once
// the tables are written and before any port is armed.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "mad/env.h"
#include "sm/config/options.h"
#include "sm/discovery/discovery.h"
#include "sm/discovery/sightings.h"
#include "sm/election/election.h"
#include "sm/ledger/late_writes.h"
#include "sm/plan/lid_assigner.h"
#include "sm/plan/partition_map.h"
#include "sm/routing/engine.h"
#include "sm/sa/subnet_administrator.h"
#include "sm/smp/fault_log.h"
#include "sm/smp/smp_window.h"
#include "sm/smp/sweep_context.h"
#include "sm/subnet.h"
#include "sm/subnet_manager.h"
#include "sm/traps/trap_ledger.h"

namespace weft::sm {

class Sweeper {
 public:
  using Done = SmpWindow::Done;

  // The references must outlive it. `sa` is null in a dry run; otherwise it must be stopped or
  // destroyed before this is, since it points into the picture.
  Sweeper(mad::Env& env, const Options& options, PortNumber port, SmpWindow& smps,
          std::unique_ptr<routing::Engine> engine, SubnetAdministrator* sa);

  // The first half of a heavy sweep: finds the subnet and the other SMs. It ends a light sweep.
  // It recalls only if the last picture can be trusted.
  void Discover(DiscoveryMode mode, absl::string_view trigger, Done done);
  // Whether Discover could read at least the SM's own port.
  bool found_own_port() const;
  // Whether Discover both met faults and missed a port that was there before.
  bool may_have_overlooked_ports() const;
  // The second half: LIDs, routes and ports. Needs found_own_port().
  void Configure(const mad::SmInfo& self, std::vector<Babbler> babblers, Done done);

  // A light sweep; needs a subnet(). Afterwards change() says what differs, or is empty.
  void Check(Done done);
  const std::string& change() const { return change_; }

  // The part of a light sweep that sm/sweep/audit.h describes; needs a subnet().
  void ReadBack(Done done);

  // Writes the multicast tables alone, between sweeps; needs a subnet(). A sweep may end it.
  void RouteGroups(Done done);

  // Marks the end of a sweep, however far it got.
  void EndSweep();

  // Someone else may have configured the subnet: the next Configure writes every table and has
  // every client register again. One that has begun does not count.
  void Distrust() { distrusts_ = true; }
  // An SM that still gives this very answer has hung, and counts as one that gives none.
  void Disregard(std::optional<mad::SmInfo> answer) { hung_sm_ = answer; }
  // Drops all that a master knows. No job of ours may go on afterwards.
  void Forget();

  // Whether a late Set, ours or another SM's, may yet undo what the last Configure wrote. A light
  // sweep would be slow to notice.
  bool fears_late_sets() const { return took_over_ || late_writes_.has_doubts(); }

  const Subnet* subnet() const { return subnet_.get(); }
  const std::vector<PeerSm>& peers() const { return peers_; }
  FaultLog& faults() { return faults_; }
  // All but `requests` and `settled`.
  const Summary& summary() const { return summary_; }

 private:
  // One job of Configure.
  struct Stage {
    absl::string_view phase;
    std::unique_ptr<Job> (*begin)(Sweeper& sweeper, const SweepContext& context);
  };
  static absl::Span<const Stage> Stages();

  SweepContext ContextOf(Subnet& subnet) { return {options_, smps_, faults_, subnet}; }
  void EnterPhase(absl::string_view phase, absl::string_view trigger = "");
  bool MayRecall() const;
  void CountNodes();
  absl::Status Plan();
  void SurveyPeers(Done done);
  void RecordSms(const mad::SmInfo& self, Subnet& subnet) const;
  void RunStage(size_t number, Done done);
  void NoteNewPeers();
  void Publish();
  void PublishPartitions(const Subnet* old);

  mad::Env& env_;
  const Options& options_;
  const PortNumber port_;
  SmpWindow& smps_;
  const std::unique_ptr<routing::Engine> engine_;
  SubnetAdministrator* const sa_;
  const PartitionMap partitions_;

  std::unique_ptr<Subnet> subnet_;  // The last picture that was written.
  std::unique_ptr<Subnet> draft_;   // The one that is being made.
  std::vector<PeerSm> peers_;
  std::optional<mad::SmInfo> hung_sm_;
  std::vector<DoubleSighting> doubles_;
  std::vector<Babbler> babblers_;
  std::vector<NodeIndex> unwatched_;  // Switches whose ports were read with PortStateChange set.
  std::vector<Gid> newcomers_;        // To be announced once their ports are up.
  LidAssigner lids_;
  LateWrites late_writes_;
  FaultLog faults_;
  Summary summary_;
  std::string change_;
  absl::string_view phase_;
  bool distrusts_ = false;
  bool took_over_ = false;  // The last Configure trusted nothing, and there are other SMs.
  // Only the first sweep of a new subnet rules out another SM's Sets, and ours on a moved cable.
  bool audits_tables_ = false;
  size_t audit_cursor_ = 0;
  int audit_pause_ = 0;  // In light sweeps.
  bool identities_checked_ = false;
};

}  // namespace weft::sm
