#include "sm/sweeper.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mad/support/status_macros.h"
#include "sm/discovery.h"
#include "sm/light_sweep.h"
#include "sm/port_writer.h"
#include "sm/route_subnet.h"
#include "sm/table_writer.h"

namespace weft::sm {
namespace {

// The end port with this GUID, if `subnet` is a picture in which it could be read.
const Port* FindKnownPort(const Subnet* subnet, Guid guid) {
  if (subnet == nullptr) return nullptr;
  const std::optional<PortRef> ref = subnet->FindPort(guid);
  return ref && subnet->port(*ref).known ? &subnet->port(*ref) : nullptr;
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
      faults_(env) {}

void Sweeper::Discover(bool is_master, absl::string_view trigger, Done done) {
  EnterPhase("DISCOVER", trigger);
  faults_.BeginSweep();
  smps_.ForgetSilentPaths();
  draft_ = std::make_unique<Subnet>();
  draft_->set_gid_prefix(options_.gid_prefix);
  smps_.Run(MakeDiscovery(ContextOf(*draft_), subnet(), is_master),
            [this, done = std::move(done)]() mutable {
              CountNodes();
              EnterPhase("ELECT");
              peers_ = FindPeerSms(*draft_);
              smps_.Run(MakeSurvey(smps_, peers_), std::move(done));
            });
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

void Sweeper::Configure(Done done) {
  EnterPhase("ROUTE");
  if (const absl::Status status = Plan(); !status.ok()) {
    faults_.Add(absl::StrCat("the subnet is left as it is: ", status.message()));
    done();
    return;
  }
  if (options_.dry_run) {
    subnet_ = std::move(draft_);
    done();
    return;
  }
  std::vector<NodeIndex> unwatched = draft_->Switches();
  std::erase_if(unwatched, [&](NodeIndex index) {
    return !draft_->node(index).switch_info.Get(mad::kSwitchInfo.port_state_change);
  });
  const bool trusts = !std::exchange(distrusts_, false);
  smps_.Run(MakeTableWriter(ContextOf(*draft_), trusts ? subnet() : nullptr),
            [this, trusts, unwatched = std::move(unwatched), done = std::move(done)]() mutable {
              Publish(trusts);
              BringUpPorts(std::move(unwatched), std::move(done));
            });
}

absl::Status Sweeper::Plan() {
  WEFT_RETURN_IF_ERROR(lids_.Assign(*draft_, faults_));
  WEFT_ASSIGN_OR_RETURN(RoutingOutcome outcome, RouteSubnet(*engine_, options_, subnet(), *draft_));
  summary_.routing = std::move(outcome.engine);
  summary_.routing_reason = std::move(outcome.reason);
  summary_.deadlock_free = outcome.deadlock_free;
  summary_.lanes = outcome.lanes;
  return absl::OkStatus();
}

void Sweeper::Publish(bool keeps_enrolment) {
  const std::unique_ptr<Subnet> old = std::exchange(subnet_, std::move(draft_));
  identities_checked_ = false;
  sa_->SetSubnet(subnet());
  for (const PortRef ref : subnet_->EndPorts()) {
    Port& port = subnet_->port(ref);
    const Port* before = FindKnownPort(old.get(), port.guid);
    port.enrolled = keeps_enrolment && before != nullptr && before->enrolled;
    if (before != nullptr) continue;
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

void Sweeper::BringUpPorts(std::vector<NodeIndex> unwatched, Done done) {
  Done announce = [this, done = std::move(done)]() mutable {
    for (const Gid& gid : std::exchange(newcomers_, {})) sa_->OnPortJoined(gid);
    summary_.subnet_up = faults_.empty();
    done();
  };
  EnterPhase("ARM");
  smps_.Run(MakePortArmer(ContextOf(*subnet_), std::move(unwatched)),
            [this, announce = std::move(announce)]() mutable {
              EnterPhase("ACTIVATE");
              smps_.Run(MakePortActivator(ContextOf(*subnet_)), std::move(announce));
            });
}

void Sweeper::Check(Done done) {
  EnterPhase("LIGHT", "sweep timer");
  smps_.ForgetSilentPaths();
  change_.clear();
  const bool check_identities = !std::exchange(identities_checked_, true);
  smps_.Run(MakeLightSweep(smps_, *subnet_, faults_.silent_nodes(), check_identities, change_),
            [this, done = std::move(done)]() mutable {
              smps_.Run(MakeSurvey(smps_, peers_), std::move(done));
            });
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
