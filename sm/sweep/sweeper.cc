#include "sm/sweep/sweeper.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mad/support/status_macros.h"
#include "sm/discovery/discovery.h"
#include "sm/ledger/inheritance.h"
#include "sm/plan/route_subnet.h"
#include "sm/sweep/audit.h"
#include "sm/sweep/light_sweep.h"
#include "sm/traps/babbling_links.h"
#include "sm/write/multicast_writer.h"
#include "sm/write/p_key_writer.h"
#include "sm/write/port_writer.h"
#include "sm/write/qos_writer.h"
#include "sm/write/table_writer.h"

namespace weft::sm {
namespace {

// The end port with this GUID, if `subnet` is a picture in which it could be read.
const Port* FindKnownPort(const Subnet* subnet, Guid guid) {
  if (subnet == nullptr) return nullptr;
  const std::optional<PortRef> ref = subnet->FindPort(guid);
  return ref && subnet->port(*ref).known ? &subnet->port(*ref) : nullptr;
}

bool WasManagedBefore(const Subnet& subnet) {
  return !std::ranges::all_of(subnet.EndPorts(),
                              [&](PortRef ref) { return subnet.port(ref).never_had_sm; });
}

}  // namespace

Sweeper::Sweeper(mad::Env& env, const Options& options, PortNumber port, SmpWindow& smps,
                 std::unique_ptr<routing::Engine> engine, SubnetAdministrator* sa)
    : env_(env),
      options_(options),
      port_(port),
      smps_(smps),
      engine_(std::move(engine)),
      sa_(sa),
      partitions_(options),
      late_writes_(env, options.smp_retry.timeout),
      faults_(env) {}

void Sweeper::Discover(DiscoveryMode mode, absl::string_view trigger, Done done) {
  if (mode == DiscoveryMode::kRecall && !MayRecall()) mode = DiscoveryMode::kMaster;
  EnterPhase("DISCOVER", trigger);
  faults_.BeginSweep();
  change_.clear();
  smps_.ForgetSilentPaths();
  smps_.ForgetKeys();
  draft_ = std::make_unique<Subnet>();
  draft_->set_gid_prefix(options_.gid_prefix);
  draft_->set_node_names(&options_.node_names);
  Done elect = [this, done = std::move(done)]() mutable {
    CountNodes();
    EnterPhase("ELECT");
    peers_ = FindPeerSms(*draft_);
    SurveyPeers(std::move(done));
  };
  smps_.Run(MakeDiscovery(ContextOf(*draft_), subnet(), mode, doubles_),
            [this, elect = std::move(elect)]() mutable {
              smps_.Run(MakeSecondLook(ContextOf(*draft_), std::move(doubles_)), std::move(elect));
            });
}

// A late Set(SwitchInfo), ours or another SM's, would clear the sign of a change.
bool Sweeper::MayRecall() const {
  return subnet_ != nullptr &&
         subnet_->nodes().size() > static_cast<size_t>(options_.recall_above_nodes) &&
         summary_.subnet_up && faults_.empty() && change_.empty() && !distrusts_ &&
         !fears_late_sets() &&
         env_.Now() - smps_.last_stray_set().value_or(Time() - kLongestLateness) >=
             kLongestLateness;
}

void Sweeper::SurveyPeers(Done done) {
  smps_.Run(MakeSurvey(smps_, options_.sm_key, peers_), [this, done = std::move(done)]() mutable {
    for (PeerSm& peer : peers_) {
      if (peer.info == hung_sm_) peer.info = mad::SmInfo();
      if (!peer.has_other_key) continue;
      faults_.Warn(absl::StrCat("the SM on ", peer.name, " has another SM_Key, and is ignored"));
    }
    done();
  });
}

void Sweeper::RecordSms(const mad::SmInfo& self, Subnet& subnet) const {
  std::vector<KnownSm> sms = {{subnet.sm_port(), self}};
  for (const PeerSm& peer : peers_) {
    const std::optional<PortRef> port = subnet.FindPort(peer.guid);
    if (port && peer.info != mad::SmInfo()) sms.push_back({*port, peer.info});
  }
  subnet.set_sms(std::move(sms));
}

bool Sweeper::found_own_port() const {
  return !draft_->nodes().empty() && draft_->port(draft_->sm_port()).known;
}

bool Sweeper::may_have_overlooked_ports() const {
  return subnet_ != nullptr && !faults_.empty() &&
         std::ranges::any_of(subnet_->EndPorts(), [&](PortRef ref) {
           return FindKnownPort(draft_.get(), subnet_->port(ref).guid) == nullptr;
         });
}

void Sweeper::CountNodes() {
  summary_ = Summary();
  for (NodeIndex index = 0; index < draft_->nodes().size(); ++index) {
    const Node& node = draft_->node(index);
    if (std::ranges::none_of(node.ports, &Port::known)) continue;
    if (node.is_switch()) ++summary_.switches;
    if (node.info.Get(mad::kNodeInfo.node_type) == mad::NodeType::kCa) ++summary_.hosts;
    for (PortNumber port = 1; port <= node.port_count(); ++port) {
      if (node.ports[port].peer >= PortRef{index, port}) ++summary_.links;
    }
  }
}

void Sweeper::Configure(const mad::SmInfo& self, std::vector<Babbler> babblers, Done done) {
  EnterPhase("ROUTE");
  RecordSms(self, *draft_);
  babblers_ = std::move(babblers);
  ShunLinks(babblers_, *draft_);
  if (const absl::Status status = Plan(); !status.ok()) {
    faults_.Add(absl::StrCat("the subnet is left as it is: ", status.message()));
    done();
    return;
  }
  draft_->set_lanes(summary_.lanes);
  if (options_.dry_run) {
    subnet_ = std::move(draft_);
    done();
    return;
  }
  unwatched_ = draft_->Switches();
  std::erase_if(unwatched_, [&](NodeIndex index) {
    return !draft_->node(index).switch_info.Get(mad::kSwitchInfo.port_state_change);
  });
  if (subnet_ != nullptr) DoubtRecabledPorts(*draft_, *subnet_);
  const Subnet* written = std::exchange(distrusts_, false) ? nullptr : subnet();
  if (written != nullptr) Inherit(*written, *draft_);
  audits_tables_ |= !peers_.empty() || WasManagedBefore(*draft_);
  took_over_ = written == nullptr && !peers_.empty();
  FindStaleBlocks(ContextOf(*draft_), written, late_writes_);
  PlanEnforcement(ContextOf(*draft_), partitions_);
  RunStage(0, std::move(done));
}

// A port that is not yet up gets its tables between Armed and Active. If its node is reset before
// that, the tables follow the reset; if after, the port is in Init and refuses to become Active.
absl::Span<const Sweeper::Stage> Sweeper::Stages() {
  using Context = const SweepContext&;
  static constexpr Stage kStages[] = {
      {"ROUTE", [](Sweeper&, Context context) { return MakeTopWriter(context); }},
      {"ROUTE", [](Sweeper&, Context context) { return MakeSwitchClaimer(context); }},
      {"ROUTE",
       [](Sweeper& self, Context context) {
         return MakePKeyWriter(context, self.partitions_, PortStage::kActive);
       }},
      {"ROUTE",
       [](Sweeper&, Context context) { return MakeQosWriter(context, PortStage::kActive); }},
      {"ROUTE",
       [](Sweeper& self, Context context) {
         return MakeBlockWriter(context, self.subnet_.get(), self.late_writes_);
       }},
      {"ROUTE",
       [](Sweeper& self, Context context) {
         self.Publish();
         return MakeMulticastWriter(context, self.sa_->group_members());
       }},
      {"ARM", [](Sweeper& self,
                 Context context) { return MakePortArmer(context, std::move(self.unwatched_)); }},
      {"ARM",
       [](Sweeper& self, Context context) {
         return MakePKeyWriter(context, self.partitions_, PortStage::kArmed);
       }},
      {"ARM", [](Sweeper&, Context context) { return MakeQosWriter(context, PortStage::kArmed); }},
      {"ARM", [](Sweeper&, Context context) { return MakeResetCheck(context); }},
      {"ACTIVATE", [](Sweeper&, Context context) { return MakePortActivator(context); }},
      {"ACTIVATE",
       [](Sweeper& self, Context context) { return MakeLinkDisabler(context, self.babblers_); }},
  };
  return kStages;
}

void Sweeper::RunStage(size_t number, Done done) {
  if (number == Stages().size()) {
    for (const Gid& gid : std::exchange(newcomers_, {})) sa_->OnPortJoined(gid);
    NoteNewPeers();
    summary_.subnet_up = faults_.empty();
    done();
    return;
  }
  const Stage& stage = Stages()[number];
  EnterPhase(stage.phase);
  smps_.Run(
      stage.begin(*this, ContextOf(draft_ ? *draft_ : *subnet_)),
      [this, number, done = std::move(done)]() mutable { RunStage(number + 1, std::move(done)); });
}

// An SM that starts between our read of its port and our first Set has nobody to send trap 144 to,
// but the answer to that Set shows it. The next light sweep asks it.
void Sweeper::NoteNewPeers() {
  for (PeerSm& found : FindPeerSms(*subnet_)) {
    if (std::ranges::count(peers_, found.guid, &PeerSm::guid) == 0)
      peers_.push_back(std::move(found));
  }
}

absl::Status Sweeper::Plan() {
  WEFT_RETURN_IF_ERROR(lids_.Assign(ContextOf(*draft_)));
  WEFT_ASSIGN_OR_RETURN(RoutingOutcome outcome, RouteSubnet(*engine_, options_, subnet(), *draft_));
  summary_.routing = std::move(outcome.engine);
  summary_.routing_reason = std::move(outcome.reason);
  summary_.deadlock_free = outcome.deadlock_free;
  summary_.lanes = outcome.lanes;
  return absl::OkStatus();
}

void Sweeper::Publish() {
  const std::unique_ptr<Subnet> old = std::exchange(subnet_, std::move(draft_));
  identities_checked_ = false;
  audit_pause_ = 0;
  sa_->SetSubnet(subnet());
  if (!partitions_.is_open()) PublishPartitions(old.get());
  for (const PortRef ref : subnet_->EndPorts()) {
    const Port& port = subnet_->port(ref);
    if (FindKnownPort(old.get(), port.guid) != nullptr) continue;
    newcomers_.push_back({options_.gid_prefix, port.guid});
    if (old == nullptr) continue;
    env_.Log(mad::Severity::kInfo, kLogComponent,
             absl::StrCat(subnet_->Describe(ref), " has joined, with LID ", port.lid.value()));
  }
  if (old == nullptr) return;
  for (const PortRef ref : old->EndPorts()) {
    const Guid guid = old->port(ref).guid;
    if (FindKnownPort(subnet(), guid) != nullptr) continue;
    env_.Log(mad::Severity::kInfo, kLogComponent, absl::StrCat(old->Describe(ref), " has left"));
    sa_->OnPortLeft({options_.gid_prefix, guid});
  }
}

// The ports that have just left count too, since only their partitions may hear of that.
void Sweeper::PublishPartitions(const Subnet* old) {
  sa::Partitions known;
  for (const Subnet* picture : {old, subnet()}) {
    if (picture == nullptr) continue;
    for (const PortRef ref : picture->EndPorts()) {
      known.Assign(picture->port(ref).guid, partitions_.KeysOf(*picture, ref));
    }
  }
  sa_->SetPartitions(std::move(known));
}

void Sweeper::Check(Done done) {
  EnterPhase("LIGHT", "sweep timer");
  smps_.ForgetSilentPaths();
  change_.clear();
  const bool check_identities = !std::exchange(identities_checked_, true);
  smps_.Run(MakeLightSweep(smps_, *subnet_, faults_.silent_nodes(), check_identities, change_),
            [this, done = std::move(done)]() mutable {
              SurveyPeers([this, done = std::move(done)]() mutable {
                RecordSms(subnet_->sms().front().info, *subnet_);
                ReadBack(std::move(done));
              });
            });
}

void Sweeper::ReadBack(Done done) {
  constexpr int kSweepsBetweenRounds = 2;
  if (audit_pause_ > 0) {
    --audit_pause_;
    done();
    return;
  }
  const bool with_tables = audits_tables_ || smps_.last_stray_set();
  smps_.Run(MakeAudit(smps_, *subnet_, with_tables, audit_cursor_, change_), std::move(done));
  if (audit_cursor_ == 0) audit_pause_ = kSweepsBetweenRounds;
}

void Sweeper::RouteGroups(Done done) {
  smps_.ForgetSilentPaths();
  smps_.Run(MakeMulticastWriter(ContextOf(*subnet_), sa_->group_members()), std::move(done));
}

void Sweeper::EndSweep() {
  draft_.reset();
  summary_.problem = faults_.Summarize();
  EnterPhase("IDLE");
}

void Sweeper::Forget() {
  if (sa_ != nullptr) sa_->SetSubnet(nullptr);
  subnet_.reset();
  lids_ = LidAssigner();
}

void Sweeper::EnterPhase(absl::string_view phase, absl::string_view trigger) {
  if (phase == phase_) return;
  env_.Emit(
      mad::StateChanged{mad::Subject::kSweep, port_, std::exchange(phase_, phase), phase, trigger});
}

}  // namespace weft::sm
