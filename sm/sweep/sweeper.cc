#include "sm/sweep/sweeper.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mad/support/check.h"
#include "sm/discovery/cable_check.h"
#include "sm/discovery/discovery.h"
#include "sm/discovery/table_reader.h"
#include "sm/plan/planned_changes.h"
#include "sm/sweep/light_sweep.h"
#include "sm/traps/babbling_links.h"
#include "sm/write/multicast_writer.h"
#include "sm/write/p_key_writer.h"
#include "sm/write/port_writer.h"
#include "sm/write/qos_writer.h"
#include "sm/write/table_writer.h"

namespace weft::sm {

Sweeper::Sweeper(mad::Env& env, const Options& options, PortNumber port, SmpWindow& smps,
                 WriteLedger& ledger, Router router, SubnetAdministrator* sa)
    : env_(env),
      options_(options),
      port_(port),
      smps_(smps),
      ledger_(ledger),
      sa_(sa),
      router_(std::move(router)),
      partitions_(std::in_place, options),
      publisher_(env, sa),
      faults_(env) {}

void Sweeper::Discover(const PlannedSweep& sweep, Done done) {
  EnterPhase("DISCOVER", CauseName(sweep.cause));
  ledger_.BeginHeavySweep();
  smps_.ForgetSilentPaths();
  if (subnet() == nullptr || sweep.cause == SweepCause::kTimer) last_timed_sweep_ = env_.Now();
  if (sweep.cause != SweepCause::kTimer || subnet() == nullptr) {
    RunDiscovery(sweep.kind, std::move(done));
    return;
  }
  // This sweep takes the place of a light one, and discovery reads no table.
  smps_.Run(audit_.NextShare(smps_, *publisher_.subnet(), change_),
            [this, kind = sweep.kind, done = std::move(done)]() mutable {
              RunDiscovery(kind, std::move(done));
            });
}

void Sweeper::RunDiscovery(SweepKind kind, Done done) {
  DiscoveryMode mode = options_.dry_run ? DiscoveryMode::kReadOnly : DiscoveryMode::kMaster;
  if (kind == SweepKind::kIncremental && MayDiscoverIncrementally()) {
    mode = DiscoveryMode::kIncremental;
  }
  faults_.BeginSweep();
  change_.clear();
  peers_.clear();
  smps_.ForgetSilentPaths();
  UseWrittenKeys();
  draft_ = std::make_unique<Subnet>();
  draft_->set_gid_prefix(options_.gid_prefix);
  draft_->set_node_names(&options_.node_names);
  Done count = [this, done = std::move(done)]() mutable {
    summary_ = CountNodes(*draft_);
    EnterPhase("ELECT");
    done();
  };
  smps_.Run(MakeDiscovery(ContextOf(*draft_), subnet(), mode, ledger_.trapped_switches(),
                          contradictions_),
            [this, count = std::move(count)]() mutable {
              smps_.Run(MakeSecondLook(ContextOf(*draft_), std::move(contradictions_),
                                       cables_have_changed_),
                        std::move(count));
            });
}

// If the options name a new M_Key, the ports still hold the one that we gave them, by whatever path
// they are reached.
void Sweeper::UseWrittenKeys() {
  if (subnet() == nullptr) return smps_.ResetKeys(options_.m_key);
  const auto key_of = [](const Port& port) {
    return port.configured_by_us ? port.info.Get(mad::kPortInfo.m_key) : MKey(0);
  };
  smps_.ResetKeys(key_of(subnet()->port(subnet()->sm_port())));
  for (const PortRef ref : subnet()->EndPorts()) {
    smps_.UseKey(subnet()->PathTo(ref), key_of(subnet()->port(ref)));
  }
}

bool Sweeper::MayDiscoverIncrementally() const {
  return subnet() != nullptr &&
         subnet()->nodes().size() > static_cast<size_t>(options_.incremental_above_nodes) &&
         summary_.subnet_up && faults_.empty() && change_.empty() &&
         ledger_.AllowsIncrementalDiscovery();
}

bool Sweeper::found_own_port() const {
  return !draft_->nodes().empty() && draft_->port(draft_->sm_port()).known;
}

bool Sweeper::is_own_link_down() const {
  const PortRef own = draft_->sm_port();
  return own.port != 0 && draft_->port(own).state() == mad::PortState::kDown;
}

bool Sweeper::may_have_overlooked_ports() const {
  return subnet() != nullptr && faults_.is_worth_a_retry() &&
         std::ranges::any_of(subnet()->EndPorts(), [&](PortRef ref) {
           return FindKnownPort(draft_.get(), subnet()->port(ref).guid) == nullptr;
         });
}

bool Sweeper::meets_unfamiliar_subnet() const {
  return subnet() == nullptr || std::ranges::any_of(draft_->Switches(), [&](NodeIndex index) {
           const Node& node = draft_->node(index);
           return !node.ports[0].never_had_sm && !ledger_.HasConfigured(node);
         });
}

void Sweeper::CheckTakeover(Done done) {
  smps_.Run(MakeTakeoverCheck(ContextOf(*draft_), *partitions_, takeover_),
            [this, done = std::move(done)]() mutable {
              summary_.objections = std::move(takeover_.objections);
              summary_.changes = std::move(takeover_.changes);
              done();
            });
}

void Sweeper::SurveyPeers(Done done) {
  peers_ = FindPeerSms(*draft_, options_.dry_run);
  AskPeers(std::move(done));
}

void Sweeper::AskPeers(Done done) {
  smps_.Run(MakeSurvey(smps_, options_.sm_key, peers_), [this, done = std::move(done)]() mutable {
    for (PeerSm& peer : peers_) {
      if (peer.info == hung_sm_) peer.info = mad::SmInfo();
      if (!peer.has_other_key || peer.state() == mad::SmState::kMaster) continue;
      faults_.Warn(absl::StrCat("the SM on ", peer.name, " has another SM_Key, and is ignored"));
    }
    const PeerSm* master = FindMaster(peers_);
    summary_.master = master != nullptr ? master->name : "";
    done();
  });
}

void Sweeper::RecordSms(const mad::SmInfo& self, Subnet& subnet) const {
  std::vector<KnownSm> sms = {{subnet.sm_port(), self}};
  for (const PeerSm& peer : peers_) {
    const std::optional<PortRef> port = subnet.FindPort(peer.guid);
    if (port && peer.info != mad::SmInfo() && !peer.has_other_key)
      sms.push_back({*port, peer.info});
  }
  subnet.set_sms(std::move(sms));
}

void Sweeper::VerifyCables(Done done) {
  unwatched_ = FindUnwatchedSwitches(*draft_);
  if (unwatched_.empty()) {
    done();
    return;
  }
  EnterPhase("VERIFY");
  smps_.Run(MakePortStateChangeClearer(ContextOf(*draft_), unwatched_),
            [this, done = std::move(done)]() mutable {
              smps_.Run(MakeCableCheck(ContextOf(*draft_), unwatched_, cables_have_changed_),
                        std::move(done));
            });
}

void Sweeper::Configure(const mad::SmInfo& self, std::vector<Babbler> babblers, Done done) {
  EnterPhase("ROUTE");
  RecordSms(self, *draft_);
  babblers_ = std::move(babblers);
  AvoidBabblingLinks(babblers_, *draft_);
  if (const absl::Status status = lids_.Assign(ContextOf(*draft_)); !status.ok()) {
    LeaveAsItIs(status);
    done();
  } else if ((subnet() == nullptr || options_.dry_run) && HoldsForwardingTables(*draft_)) {
    found_ = std::make_unique<Subnet>(*draft_);
    smps_.Run(MakeTableReader(smps_, *found_),
              [this, done = std::move(done)]() mutable { RouteAndWrite(std::move(done)); });
  } else {
    RouteAndWrite(std::move(done));
  }
}

void Sweeper::RouteAndWrite(Done done) {
  absl::StatusOr<RoutingOutcome> outcome =
      router_.Route(options_, found_ ? found_.get() : subnet(), *draft_);
  if (!outcome.ok()) {
    LeaveAsItIs(outcome.status());
    done();
    return;
  }
  summary_.routing = std::move(outcome->engine);
  summary_.routing_reason = std::move(outcome->reason);
  summary_.deadlock_free = outcome->deadlock_free;
  summary_.lanes = outcome->lanes;
  draft_->set_lanes(summary_.lanes);
  FitTablesToSwitches(ContextOf(*draft_));
  PlanEnforcement(ContextOf(*draft_), *partitions_);
  if (options_.dry_run) {
    for (std::string& line : PlannedChanges(*draft_, found_.get(), options_)) {
      summary_.changes.push_back(std::move(line));
    }
    publisher_.Publish(std::move(draft_), *partitions_);
    done();
    return;
  }
  // An earlier master's tables guide the routes, but what we have not written we do not trust.
  ledger_.Reconcile(subnet(), *draft_);
  RunStages(0, std::move(done));
}

void Sweeper::LeaveAsItIs(const absl::Status& reason) {
  faults_.Add(absl::StrCat("the subnet is left as it is: ", reason.message()));
  summary_.holds_back = true;
}

// A port that is not yet up gets its tables between Armed and Active. If its node is reset before
// that, the tables follow the reset; if after, the port is in Init and refuses to become Active.
absl::Span<const Sweeper::Stage> Sweeper::Stages() {
  using Context = const SweepContext&;
  using Result = std::unique_ptr<Job>;
  static constexpr Stage kStages[] = {
      {"ROUTE", [](Sweeper&, Context context) { return MakeTopWriter(context); }},
      {"ROUTE", [](Sweeper&, Context context) { return MakeSwitchAddressWriter(context); }},
      {"ROUTE",
       [](Sweeper& self, Context context) {
         return MakePKeyWriter(context, *self.partitions_, PortStage::kActive,
                               &self.p_key_history_);
       }},
      {"ROUTE",
       [](Sweeper&, Context context) { return MakeQosWriter(context, PortStage::kActive); }},
      {"ROUTE",
       [](Sweeper& self, Context context) {
         return MakeBlockWriter(context, self.publisher_.subnet(), self.ledger_);
       }},
      {"PUBLISH",
       [](Sweeper& self, Context) -> Result {
         self.publisher_.Publish(std::move(self.draft_), *self.partitions_);
         self.identities_checked_ = false;
         self.audit_.EndPause();
         return nullptr;
       }},
      {"MULTICAST",
       [](Sweeper& self, Context context) -> Result {
         if (!self.options_.multicast) return nullptr;
         return MakeMulticastWriter(context, self.sa_->group_members());
       }},
      {"ARM", [](Sweeper& self,
                 Context context) { return MakePortArmer(context, std::move(self.unwatched_)); }},
      {"ARM",
       [](Sweeper& self, Context context) {
         return MakePKeyWriter(context, *self.partitions_, PortStage::kArmed, &self.p_key_history_);
       }},
      {"ARM", [](Sweeper&, Context context) { return MakeQosWriter(context, PortStage::kArmed); }},
      {"ARM", [](Sweeper&, Context context) { return MakeResetCheck(context); }},
      {"ACTIVATE", [](Sweeper&, Context context) { return MakePortActivator(context); }},
      {"ACTIVATE",
       [](Sweeper& self, Context context) { return MakeLinkDisabler(context, self.babblers_); }},
      {"ACTIVATE", [](Sweeper& self, Context) { return self.AuditIfOverdue(); }},
  };
  return kStages;
}

// Each heavy sweep puts the next timed one off. Without this, the audit would never find damage
// that keeps traps coming, such as a wrong route for their TrapRepress.
std::unique_ptr<Job> Sweeper::AuditIfOverdue() {
  if ((env_.Now() - last_timed_sweep_) / 2 < options_.sweep_interval) return nullptr;
  last_timed_sweep_ = env_.Now() - options_.sweep_interval;
  return audit_.NextShare(smps_, *publisher_.subnet(), change_);
}

void Sweeper::RunStages(size_t first, Done done) {
  for (size_t number = first; number < Stages().size(); ++number) {
    const Stage& stage = Stages()[number];
    EnterPhase(stage.phase);
    std::unique_ptr<Job> job =
        stage.begin(*this, ContextOf(draft_ ? *draft_ : *publisher_.subnet()));
    if (job == nullptr) continue;
    smps_.Run(std::move(job), [this, number, done = std::move(done)]() mutable {
      RunStages(number + 1, std::move(done));
    });
    return;
  }
  publisher_.PublishKeys(*partitions_);
  publisher_.AnnounceNewPorts();
  NoteNewPeers();
  summary_.subnet_up = faults_.empty();
  done();
}

// An SM that starts between our read of its port and our first Set has nobody to send trap 144 to,
// but the answer to that Set shows it. The next light sweep asks it.
void Sweeper::NoteNewPeers() {
  for (PeerSm& found : FindPeerSms(*subnet())) {
    if (std::ranges::count(peers_, found.guid, &PeerSm::guid) == 0) {
      peers_.push_back(std::move(found));
    }
  }
}

void Sweeper::LightSweep(Done done) {
  EnterPhase("LIGHT", CauseName(SweepCause::kTimer));
  last_timed_sweep_ = env_.Now();
  smps_.ForgetSilentPaths();
  change_.clear();
  Done audit = [this, done = std::move(done)]() mutable {
    RecordSms(subnet()->sms().front().info, *publisher_.subnet());
    // The heavy sweep that a change calls for should not have to wait.
    if (!change_.empty()) return done();
    smps_.Run(audit_.NextShare(smps_, *publisher_.subnet(), change_), std::move(done));
  };
  const bool check_identities = !std::exchange(identities_checked_, true);
  smps_.Run(MakeLightSweep(smps_, *subnet(), faults_.silent_nodes(), check_identities, change_),
            [this, audit = std::move(audit)]() mutable { AskPeers(std::move(audit)); });
}

void Sweeper::RouteGroups(Done done) {
  smps_.ForgetSilentPaths();
  const SweepContext context = ContextOf(*publisher_.subnet());
  const std::vector<GroupMembers> changed = sa_->TakeChangedGroups();
  smps_.Run(subnet()->are_groups_written() ? MakeMulticastUpdater(context, changed)
                                           : MakeMulticastWriter(context, sa_->group_members()),
            std::move(done));
}

void Sweeper::EndSweep() {
  draft_.reset();
  found_.reset();
  summary_.problem = faults_.Summarize();
  EnterPhase("IDLE");
}

SweepKind Sweeper::NeededTimedSweep() const {
  return subnet() == nullptr || faults_.needs_heavy_sweep() || ledger_.may_have_stale_sets()
             ? SweepKind::kFull
             : SweepKind::kLight;
}

void Sweeper::OnOptionsChanged() {
  const absl::Status status = router_.Reload(options_);
  WEFT_CHECK(status.ok(), "new options are checked before they take effect");
  partitions_.emplace(options_);
}

void Sweeper::EndTerm() {
  publisher_.Withdraw();
  ledger_.EndTerm();
  lids_.OnStandby();
  router_.Forget();
}

void Sweeper::EnterPhase(absl::string_view phase, absl::string_view trigger) {
  if (phase == phase_) return;
  env_.Emit(
      mad::StateChanged{mad::Subject::kSweep, port_, std::exchange(phase_, phase), phase, trigger});
}

}  // namespace weft::sm
