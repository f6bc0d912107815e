#include "sm/subnet_manager.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mad/support/status_macros.h"
#include "sm/election/election.h"
#include "sm/election/standby.h"
#include "sm/ledger/write_ledger.h"
#include "sm/sa/subnet_administrator.h"
#include "sm/smp/smp_window.h"
#include "sm/sweep/sweep_loop.h"
#include "sm/sweep/sweeper.h"
#include "sm/traps/smp_intake.h"
#include "sm/traps/trap_ledger.h"

namespace weft::sm {
namespace {

using mad::Severity;

class Manager final : public SubnetManager,
                      private SmpIntake::Listener,
                      private SweepLoop::Listener {
 public:
  Manager(mad::Env& env, mad::Transport& transport, Options options, SweepCallback on_sweep)
      : env_(env),
        transport_(transport),
        options_(std::move(options)),
        on_sweep_(std::move(on_sweep)),
        traps_(env, options_.babbling_port_policy),
        ledger_(env) {}

  absl::Status Start();

  void SweepNow() override {
    if (loop_) loop_->Request(SweepCause::kRequest);
  }
  absl::Status Reload(Options options) override;
  void Stop() override;
  State state() const override { return state_; }
  Summary summary() const override;
  const Subnet* subnet() const override { return sweeper_ ? sweeper_->subnet() : nullptr; }

 private:
  mad::SmInfo Self() const override;
  mad::SmInfo OwnSmInfo() const override;
  void OnTrap(const mad::Notice& notice) override;
  bool OnSmControl(SmControl control, const mad::SmInfo& sender) override;

  // A heavy sweep runs through these in order, and any of them may end it.
  void BeginHeavySweep(const PlannedSweep& sweep) override;
  void CheckTakeover();
  void SurveyPeers();
  void AcknowledgeHandover();
  void Elect();
  void HandOver(const PeerSm& successor);
  void VerifyPicture();
  void Configure();
  void SendTrap144ToOtherMaster();
  void EndHeavySweep();
  void EndHeavySweep(SweepOutcome outcome);

  void ApplyOptions(Options options);
  void BecomeStandby(const PeerSm& superior, absl::string_view trigger);
  void StandAside(State state, absl::string_view trigger);
  void Rediscover(SweepCause cause);
  void StopPolling();
  void Enter(State state, absl::string_view trigger);
  void Log(Severity severity, std::string text) {
    env_.Log(severity, kLogComponent, std::move(text));
  }

  // Whether an operator's DISABLE, and not an objection, keeps this SM from being active.
  bool is_disabled() const {
    return state_ == State::kNotActive && loop_->schedule().is_suspended();
  }

  mad::Env& env_;
  mad::Transport& transport_;
  Options options_;                      // The SM's parts refer to these.
  std::optional<Options> next_options_;  // They wait for the end of the running heavy sweep.
  SweepCallback on_sweep_;
  TrapLedger traps_;
  WriteLedger ledger_;

  State state_ = State::kDiscovering;
  bool has_passed_takeover_check_ = false;
  Summary summary_{.problem = "no sweep has ended yet"};
  Guid predecessor_;  // Who handed over to us, and is owed an acknowledgement.
  absl::Status control_result_;

  // No callback runs while these are destroyed, so their order matters only for their Handles.
  std::unique_ptr<SmpIntake> intake_;
  std::unique_ptr<SmpWindow> smps_;
  std::unique_ptr<Sweeper> sweeper_;
  std::unique_ptr<SubnetAdministrator> sa_;
  std::unique_ptr<Standby> standby_;
  Handle is_sm_;
  std::unique_ptr<SweepLoop> loop_;
};

absl::Status Manager::Start() {
  WEFT_RETURN_IF_ERROR(options_.ValidateAllButRouting());
  if (transport_.port().is_ethernet) {
    return absl::FailedPreconditionError("an Ethernet port has no subnet to manage");
  }
  WEFT_ASSIGN_OR_RETURN(Router router, Router::Create(options_));
  if (!options_.dry_run) {
    WEFT_ASSIGN_OR_RETURN(sa_, SubnetAdministrator::Create(env_, transport_, options_));
    sa_->WatchGroups([this] { loop_->OnGroupsChanged(); });
  }
  SmpIntake::Listener* listener = options_.dry_run ? nullptr : this;
  WEFT_ASSIGN_OR_RETURN(intake_, SmpIntake::Create(env_, transport_, options_, listener));
  // IsSM draws a master's questions at once, so it is set only while we can take them.
  if (!options_.dry_run) {
    WEFT_ASSIGN_OR_RETURN(is_sm_, transport_.ClaimIsSm());
  }
  const PortNumber port = transport_.port().number;
  smps_ = std::make_unique<SmpWindow>(env_, intake_->directed_agent(), options_, ledger_);
  sweeper_ = std::make_unique<Sweeper>(env_, options_, port, *smps_, ledger_, std::move(router),
                                       sa_.get());
  loop_ = std::make_unique<SweepLoop>(env_, transport_, options_, *smps_, *sweeper_, traps_,
                                      static_cast<SweepLoop::Listener&>(*this));
  env_.Emit(mad::StateChanged{mad::Subject::kSm, port, "", StateName(state_), "start"});
  loop_->Request(SweepCause::kStart);
  return absl::OkStatus();
}

absl::Status Manager::Reload(Options options) {
  if (state_ == State::kStopped) return absl::FailedPreconditionError("the SM has stopped");
  if (options.dry_run != options_.dry_run) {
    return absl::InvalidArgumentError("only a restart can begin or end a dry run");
  }
  WEFT_RETURN_IF_ERROR(options.ValidateAllButRouting());
  WEFT_RETURN_IF_ERROR(Router::Create(options).status());
  if (loop_->schedule().is_in_heavy_sweep()) {
    next_options_ = std::move(options);
  } else {
    ApplyOptions(std::move(options));
  }
  SweepNow();
  return absl::OkStatus();
}

void Manager::ApplyOptions(Options options) {
  const bool bears_on_election = options.priority != options_.priority ||
                                 options.sm_key != options_.sm_key ||
                                 options.m_key != options_.m_key;
  options_ = std::move(options);
  has_passed_takeover_check_ = false;
  traps_.set_disables_links(options_.babbling_port_policy);
  sweeper_->OnOptionsChanged();
  if (sa_) sa_->SetOptions(options_);
  // A standby is a promise to take over, which the new options may not be able to keep.
  if (state_ == State::kStandby && (bears_on_election || !options_.reconfigure)) {
    Rediscover(SweepCause::kRequest);
  }
}

void Manager::Stop() {
  if (state_ == State::kStopped) return;
  summary_ = summary();
  Enter(State::kStopped, "stop");
  sweeper_->EndSweep();
  // All that could still call in goes first, and only then what it would have used.
  loop_.reset();
  is_sm_.Release();
  standby_.reset();
  smps_.reset();
  intake_.reset();
  if (sa_) sa_->Stop();
  sweeper_.reset();
}

Summary Manager::summary() const {
  Summary current = summary_;
  if (smps_) current.requests = smps_->requests();
  return current;
}

mad::SmInfo Manager::Self() const {
  constexpr std::array kWireStates = {mad::SmState::kDiscovering, mad::SmState::kStandby,
                                      mad::SmState::kMaster, mad::SmState::kNotActive,
                                      mad::SmState::kNotActive};
  return mad::SmInfo()
      .Set(mad::kSmInfo.guid, transport_.port().port_guid)
      .Set(mad::kSmInfo.sm_key, options_.sm_key)
      .Set(mad::kSmInfo.act_count, static_cast<uint32_t>(smps_->requests() + intake_->answers()))
      .Set(mad::kSmInfo.priority, static_cast<uint8_t>(options_.priority))
      .Set(mad::kSmInfo.sm_state, kWireStates[static_cast<size_t>(state_)]);
}

// OpenSM hands over to any active SM that outranks it, even one that is discovering, and steps down
// whatever the answer. So we show no active state before we know that we could take its place.
mad::SmInfo Manager::OwnSmInfo() const {
  mad::SmInfo info = Self();
  if (state_ == State::kDiscovering && !options_.reconfigure && !has_passed_takeover_check_) {
    info.Set(mad::kSmInfo.sm_state, mad::SmState::kNotActive);
  }
  return info;
}

void Manager::OnTrap(const mad::Notice& notice) {
  const TrapLedger::Verdict verdict = traps_.Note(notice, subnet());
  if (verdict.is_news) sa_->Report(notice);
  if (notice.Get(mad::kNotice.trap_number) == UMAD_SM_LINK_STATE_CHANGED_TRAP) {
    ledger_.NoteLinkTrap(notice.Get(mad::kNotice.issuer_lid));
  }
  loop_->OnTrap(notice, verdict.sweep);
}

bool Manager::OnSmControl(SmControl control, const mad::SmInfo& sender) {
  switch (control) {
    case SmControl::kHandover:
      if (OwnSmInfo().Get(mad::kSmInfo.sm_state) == mad::SmState::kNotActive) return false;
      predecessor_ = sender.Get(mad::kSmInfo.guid);
      Log(Severity::kInfo,
          absl::StrCat("the SM on port ", FormatGuid(predecessor_), " hands over"));
      StopPolling();
      Enter(State::kMaster, "HANDOVER");
      ledger_.NoteHandover();
      loop_->Resume();
      loop_->Request(SweepCause::kHandover);
      return true;
    case SmControl::kAcknowledge:
      return true;  // We stepped down when the handover was answered.
    case SmControl::kDisable:
      if (state_ != State::kStandby) return is_disabled();
      StopPolling();
      Enter(State::kNotActive, "DISABLE");
      summary_.problem = "this SM has been disabled";
      summary_.holds_back = true;
      return true;
    case SmControl::kStandby:
      if (!is_disabled()) return false;
      // Only a discovery can tell which SM to poll.
      Rediscover(SweepCause::kDiscover);
      return true;
    case SmControl::kDiscover:
      if (state_ != State::kStandby) return false;
      Rediscover(SweepCause::kDiscover);
      return true;
  }
  return false;
}

void Manager::BeginHeavySweep(const PlannedSweep& sweep) {
  sweeper_->Discover(sweep, [this] { CheckTakeover(); });
}

// This comes before the survey. Of two SMs that start together, one then finds the other active.
void Manager::CheckTakeover() {
  const bool is_careful = !options_.reconfigure && !options_.dry_run;
  if (!sweeper_->found_own_port()) {
    EndHeavySweep();
  } else if (is_careful && sweeper_->is_own_link_down()) {
    // A master of nothing but its own port would claim whatever subnet it is next plugged into.
    StandAside(State::kDiscovering, "port down");
    EndHeavySweep();
  } else if (options_.dry_run || (is_careful && sweeper_->meets_unfamiliar_subnet())) {
    sweeper_->CheckTakeover([this, faults_before = sweeper_->faults().count()] {
      const bool is_complete = sweeper_->faults().count() == faults_before;
      if (!is_complete && loop_->schedule().has_retries_left()) {
        EndHeavySweep(SweepOutcome::kPostponed);
      } else {
        SurveyPeers();
      }
    });
  } else {
    SurveyPeers();
  }
}

void Manager::SurveyPeers() {
  if (sweeper_->objections().empty() || options_.dry_run) {
    has_passed_takeover_check_ = true;
    if (state_ == State::kNotActive) Enter(State::kDiscovering, "takeover check");
    sweeper_->SurveyPeers([this] { AcknowledgeHandover(); });
  } else {
    StandAside(State::kNotActive, "takeover check");
    sweeper_->SurveyPeers([this] { EndHeavySweep(SweepOutcome::kHeldBack); });
  }
}

void Manager::AcknowledgeHandover() {
  const auto owed =
      std::ranges::find(sweeper_->peers(), std::exchange(predecessor_, Guid(0)), &PeerSm::guid);
  if (owed == sweeper_->peers().end()) {
    Elect();
    return;
  }
  // If this is lost and it stays master, the next sweep will find that.
  smps_->Run(MakeSmControl(*smps_, *owed, SmControl::kAcknowledge, Self(), control_result_),
             [this] { Elect(); });
}

void Manager::Elect() {
  const PeerSm* superior = FindSuperior(Self(), sweeper_->peers());
  if (options_.dry_run) {
    Configure();
  } else if (superior == nullptr) {
    Enter(State::kMaster, "election");
    VerifyPicture();
  } else if (state_ == State::kMaster && !superior->has_other_key) {
    HandOver(*superior);
  } else {
    // A master with another SM_Key would neither take a handover nor give one.
    BecomeStandby(*superior, "election");
  }
}

void Manager::HandOver(const PeerSm& successor) {
  smps_->Run(MakeSmControl(*smps_, successor, SmControl::kHandover, Self(), control_result_),
             [this, successor] {
               if (control_result_.ok()) {
                 BecomeStandby(successor, "handover");
                 return;
               }
               sweeper_->faults().Add(absl::StrCat("handover to the SM on ", successor.name, ": ",
                                                   control_result_.message()));
               // Two masters must not both write, but somebody has to.
               if (successor.state() == mad::SmState::kMaster) {
                 EndHeavySweep();
               } else {
                 VerifyPicture();
               }
             });
}

// One unlucky SMP should not cost live ports their routes and memberships, and a moved cable should
// not be routed as it was. In either case the SM looks once more before it writes.
void Manager::VerifyPicture() {
  if (sweeper_->may_have_overlooked_ports() && loop_->schedule().may_postpone()) {
    EndHeavySweep(SweepOutcome::kPostponed);
    return;
  }
  sweeper_->VerifyCables([this] {
    if (sweeper_->cables_have_changed() && loop_->schedule().may_postpone()) {
      EndHeavySweep(SweepOutcome::kPostponed);
    } else {
      Configure();
    }
  });
}

void Manager::Configure() {
  if (const PeerSm* other = FindMaster(sweeper_->peers()); other != nullptr && !options_.dry_run) {
    // Taking its port over is what makes it look for us, even if it has missed every trap.
    sweeper_->faults().Add(absl::StrCat("the SM on ", other->name, " is master too"));
    ledger_.NoteOtherMaster();
  }
  sweeper_->Configure(Self(), traps_.TakeBabblers(), [this] {
    SendTrap144ToOtherMaster();
    EndHeavySweep();
  });
}

// It is sent again after each sweep that finds that SM master, since the trap may be lost.
void Manager::SendTrap144ToOtherMaster() {
  const PeerSm* other = FindMaster(sweeper_->peers());
  if (other == nullptr || options_.dry_run) return;
  const std::optional<PortRef> port = subnet() ? subnet()->FindPort(other->guid) : std::nullopt;
  intake_->SendTrap144(port ? subnet()->port(*port).lid : other->lid);
}

void Manager::EndHeavySweep() {
  EndHeavySweep(sweeper_->faults().is_worth_a_retry() ? SweepOutcome::kFaults
                                                      : SweepOutcome::kComplete);
}

void Manager::EndHeavySweep(SweepOutcome outcome) {
  sweeper_->EndSweep();
  const Summary before = std::exchange(summary_, sweeper_->summary());
  summary_.settled = !loop_->EndHeavySweep(outcome) || summary_.subnet_up;
  if (outcome == SweepOutcome::kPostponed) {
    summary_.objections = before.objections;  // An unfinished check has nothing new to say.
  } else if (outcome == SweepOutcome::kHeldBack) {
    summary_.problem = "the subnet holds settings that the options do not name";
    summary_.holds_back = summary_.settled = true;
  }
  if (state_ == State::kStandby) {
    summary_.problem = "another SM manages the subnet";
  } else {
    LogNews(env_, before, summary_, options_.dry_run);
  }
  if (next_options_) ApplyOptions(*std::exchange(next_options_, std::nullopt));
  if (on_sweep_) on_sweep_(summary());
}

void Manager::BecomeStandby(const PeerSm& superior, absl::string_view trigger) {
  Log(superior.has_other_key ? Severity::kWarning : Severity::kInfo,
      absl::StrFormat("giving way to the SM on %s, priority %d%s", superior.name,
                      superior.info.Get(mad::kSmInfo.priority),
                      superior.has_other_key ? ", which has another SM_Key" : ""));
  Enter(State::kStandby, trigger);
  sweeper_->EndTerm();
  loop_->Suspend();
  standby_ =
      std::make_unique<Standby>(env_, options_, *smps_, *intake_, Self(), superior,
                                [this](const std::string& reason, std::optional<mad::SmInfo> hung) {
                                  sweeper_->MarkHung(hung);
                                  Log(Severity::kWarning, reason);
                                  Rediscover(SweepCause::kMasterLost);
                                });
  EndHeavySweep();
}

// Gives up any claim to the subnet, but goes on sweeping to see whether that must stay so.
void Manager::StandAside(State state, absl::string_view trigger) {
  has_passed_takeover_check_ = false;
  predecessor_ = Guid(0);
  Enter(state, trigger);
  sweeper_->EndTerm();
}

void Manager::Rediscover(SweepCause cause) {
  StopPolling();
  Enter(State::kDiscovering, CauseName(cause));
  loop_->Resume();
  loop_->Request(cause);
}

void Manager::StopPolling() {
  if (std::exchange(standby_, nullptr)) smps_->Cancel();
}

void Manager::Enter(State state, absl::string_view trigger) {
  if (state == state_) return;
  env_.Emit(mad::StateChanged{mad::Subject::kSm, transport_.port().number, StateName(state_),
                              StateName(state), trigger});
  state_ = state;
  Log(Severity::kInfo, absl::StrCat("entering state ", StateName(state)));
  if (sa_) sa_->SetMaster(state == State::kMaster);
}

}  // namespace

absl::string_view StateName(State state) {
  constexpr std::array<absl::string_view, 5> kNames = {"DISCOVERING", "STANDBY", "MASTER",
                                                       "NOT_ACTIVE", "STOPPED"};
  return kNames[static_cast<size_t>(state)];
}

absl::StatusOr<std::unique_ptr<SubnetManager>> SubnetManager::Create(mad::Env& env,
                                                                     mad::Transport& transport,
                                                                     Options options,
                                                                     SweepCallback on_sweep) {
  auto manager = std::make_unique<Manager>(env, transport, std::move(options), std::move(on_sweep));
  WEFT_RETURN_IF_ERROR(manager->Start());
  return manager;
}

}  // namespace weft::sm
