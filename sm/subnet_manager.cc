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
#include "sm/sa/subnet_administrator.h"
#include "sm/smp/smp_window.h"
#include "sm/sweep/sweeper.h"
#include "sm/traps/smp_intake.h"
#include "sm/traps/trap_ledger.h"

namespace weft::sm {
namespace {

using mad::Severity;
using std::chrono::milliseconds;

// One event raises several traps, such as one from each end of a cable; they share a sweep.
constexpr Duration kTrapCoalescing = milliseconds(10);
// A storm of traps gets one sweep in this time.
constexpr Duration kStormCoalescing = milliseconds(1000);
// So does a port that others readdress so often, with no such pause between.
constexpr int kDuelCount = 10;
constexpr Duration kDuelPause = milliseconds(5000);
// A sweep that met faults is repeated after each of these, and then at the usual interval.
constexpr std::array<Duration, 3> kRetryDelays = {milliseconds(100), milliseconds(400),
                                                  milliseconds(1600)};

class Manager final : public SubnetManager, private SmpIntake::Listener {
 public:
  Manager(mad::Env& env, mad::Transport& transport, Options options, SweepCallback on_sweep)
      : env_(env),
        transport_(transport),
        options_(std::move(options)),
        on_sweep_(std::move(on_sweep)),
        traps_(env, options_.babbling_port_policy) {}

  absl::Status Start();

  void SweepNow() override { RequestSweep("request", Duration::zero()); }
  void Stop() override;
  State state() const override { return state_; }
  Summary summary() const override;
  const Subnet* subnet() const override { return sweeper_ ? sweeper_->subnet() : nullptr; }

 private:
  mad::SmInfo OwnSmInfo() const override;
  void OnTrap(const mad::Notice& notice) override;
  bool OnSmControl(SmControl control, const mad::SmInfo& sender) override;
  void OnPortChange(mad::PortChange change);

  void RequestSweep(absl::string_view trigger, Duration delay);
  void ScheduleHeavySweep(absl::string_view trigger, Duration delay);
  void StartHeavySweep(absl::string_view trigger);
  void AcknowledgeHandover();
  void Elect();
  void HandOver(const PeerSm& successor);
  void Configure();
  void CallOnRival();
  void EndHeavySweep();
  void ScheduleNextSweep();
  void LogOutcome(const Summary& before);
  void ScheduleLightSweep();
  void EndLightSweep();
  void RouteGroupsIfChanged();

  void BecomeStandby(const PeerSm& superior, absl::string_view trigger);
  void Rediscover(absl::string_view trigger);
  void Enter(State state, absl::string_view trigger);
  void Log(Severity severity, std::string text) {
    env_.Log(severity, kLogComponent, std::move(text));
  }

  mad::Env& env_;
  mad::Transport& transport_;
  const Options options_;
  SweepCallback on_sweep_;
  TrapLedger traps_;

  State state_ = State::kDiscovering;
  Summary summary_{.problem = "no sweep has ended yet"};
  bool in_heavy_sweep_ = false;
  bool looks_again_ = false;  // The last heavy sweep doubted what it found, and wrote nothing.
  absl::string_view wanted_sweep_;  // The trigger of a heavy sweep that has not begun, if any.
  Duration wanted_delay_{};
  bool only_links_changed_ = false;  // Nothing but trap 128 has asked for the next heavy sweep.
  bool groups_changed_ = false;      // The multicast tables may lag behind the SA.
  bool starts_afresh_ = false;       // The next heavy sweep is to trust nothing.
  size_t retries_ = 0;               // Of kRetryDelays, since the last outside cause.
  int readdressings_ = 0;
  Time last_readdressed_;
  Guid predecessor_;  // Who handed over to us, and is owed an acknowledgement.
  absl::Status control_result_;

  // No callback runs while these are destroyed, so their order matters only for their Handles.
  std::unique_ptr<SmpIntake> intake_;
  std::unique_ptr<SmpWindow> smps_;
  std::unique_ptr<Sweeper> sweeper_;
  std::unique_ptr<SubnetAdministrator> sa_;
  std::unique_ptr<Standby> standby_;
  Handle is_sm_;
  Handle port_watch_;
  mad::Timer sweep_timer_;
  mad::Timer groups_timer_;
};

absl::Status Manager::Start() {
  WEFT_RETURN_IF_ERROR(options_.ValidateAllButRouting());
  if (transport_.port().is_ethernet) {
    return absl::FailedPreconditionError("an Ethernet port has no subnet to manage");
  }
  WEFT_ASSIGN_OR_RETURN(auto engine, routing::MakeEngine(options_.routing, {options_.root_guids,
                                                                            options_.lfts_file}));
  if (!options_.dry_run) {
    WEFT_ASSIGN_OR_RETURN(sa_, SubnetAdministrator::Create(env_, transport_, options_));
    sa_->WatchGroups([this] {
      groups_changed_ = true;
      RouteGroupsIfChanged();
    });
  }
  Listener* listener = options_.dry_run ? nullptr : this;
  WEFT_ASSIGN_OR_RETURN(intake_, SmpIntake::Create(env_, transport_, options_, listener));
  // IsSM draws a master's questions at once, so it is set only while we can take them.
  if (!options_.dry_run) {
    WEFT_ASSIGN_OR_RETURN(is_sm_, transport_.ClaimIsSm());
  }
  const PortNumber port = transport_.port().number;
  smps_ = std::make_unique<SmpWindow>(env_, intake_->directed_agent(), options_);
  sweeper_ = std::make_unique<Sweeper>(env_, options_, port, *smps_, std::move(engine), sa_.get());
  port_watch_ = transport_.WatchPort([this](mad::PortChange change) { OnPortChange(change); });
  env_.Emit(mad::StateChanged{mad::Subject::kSm, port, "", StateName(state_), "start"});
  RequestSweep("start", Duration::zero());
  return absl::OkStatus();
}

void Manager::Stop() {
  if (state_ == State::kStopped) return;
  summary_ = summary();
  Enter(State::kStopped, "stop");
  sweeper_->EndSweep();
  // All that could still call in goes first, and only then what it would have used.
  sweep_timer_.Cancel();
  groups_timer_.Cancel();
  port_watch_.Release();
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

mad::SmInfo Manager::OwnSmInfo() const {
  const mad::SmState wire_state = state_ == State::kMaster    ? mad::SmState::kMaster
                                  : state_ == State::kStandby ? mad::SmState::kStandby
                                                              : mad::SmState::kDiscovering;
  return mad::SmInfo()
      .Set(mad::kSmInfo.guid, transport_.port().port_guid)
      .Set(mad::kSmInfo.sm_key, options_.sm_key)
      .Set(mad::kSmInfo.act_count, static_cast<uint32_t>(smps_->requests() + intake_->answers()))
      .Set(mad::kSmInfo.priority, static_cast<uint8_t>(options_.priority))
      .Set(mad::kSmInfo.sm_state, wire_state);
}

void Manager::OnTrap(const mad::Notice& notice) {
  using Sweep = TrapLedger::Verdict::Sweep;
  const TrapLedger::Verdict verdict = traps_.Note(notice, subnet());
  if (verdict.is_news) sa_->Report(notice);
  // Trap 144 may be another SM's call for a handover, which no timed sweep would hear.
  const bool is_heeded =
      options_.sweep_on_trap || notice.Get(mad::kNotice.trap_number) == UMAD_SM_LOCAL_CHANGES_TRAP;
  if (verdict.sweep == Sweep::kNone || !is_heeded) return;
  const bool only_links = only_links_changed_ &&
                          notice.Get(mad::kNotice.trap_number) == UMAD_SM_LINK_STATE_CHANGED_TRAP;
  RequestSweep("trap", verdict.sweep == Sweep::kSoon ? kTrapCoalescing : kStormCoalescing);
  only_links_changed_ = only_links;
}

bool Manager::OnSmControl(SmControl control, const mad::SmInfo& sender) {
  switch (control) {
    case SmControl::kHandover:
      predecessor_ = sender.Get(mad::kSmInfo.guid);
      Log(Severity::kInfo,
          absl::StrCat("the SM on port ", FormatGuid(predecessor_), " hands over"));
      if (std::exchange(standby_, nullptr)) smps_->Cancel();
      Enter(State::kMaster, "HANDOVER");
      starts_afresh_ = true;
      RequestSweep("HANDOVER", kTrapCoalescing);
      return true;
    case SmControl::kAcknowledge:
      return true;  // We stepped down when the handover was answered.
    case SmControl::kDiscover:
      if (state_ != State::kStandby) return false;
      Rediscover("DISCOVER");
      return true;
    default:
      return false;
  }
}

// With no switch there is nobody to send a trap, and with our own link down none can arrive.
void Manager::OnPortChange(mad::PortChange change) {
  const mad::PortStatus& port = transport_.port();
  const bool link_changed =
      change == mad::PortChange::kState && port.state < mad::PortState::kArmed;
  const bool readdressed = (change == mad::PortChange::kLid || change == mad::PortChange::kSmLid) &&
                           state_ == State::kMaster && subnet() != nullptr &&
                           (port.lid != subnet()->sm_lid() || port.sm_lid != subnet()->sm_lid());
  if (readdressed) {
    // Two masters that cannot hear each other would take the ports back and forth without rest.
    const bool is_duel = env_.Now() - std::exchange(last_readdressed_, env_.Now()) < kDuelPause;
    readdressings_ = is_duel ? std::min(readdressings_ + 1, kDuelCount) : 0;
    RequestSweep("port change", readdressings_ < kDuelCount ? kTrapCoalescing : kStormCoalescing);
  } else if (link_changed) {
    RequestSweep("port change", kTrapCoalescing);
  }
}

void Manager::RequestSweep(absl::string_view trigger, Duration delay) {
  if (state_ == State::kStandby || state_ == State::kStopped) return;
  retries_ = 0;
  only_links_changed_ = false;
  // A sweep that is already on its way is not put off, or a storm of traps would starve it.
  if (!wanted_sweep_.empty() && delay >= wanted_delay_) return;
  wanted_sweep_ = trigger;
  wanted_delay_ = delay;
  if (!in_heavy_sweep_) ScheduleHeavySweep(trigger, delay);
}

void Manager::ScheduleHeavySweep(absl::string_view trigger, Duration delay) {
  sweep_timer_ = env_.After("heavy sweep", delay, [this, trigger] { StartHeavySweep(trigger); });
}

void Manager::StartHeavySweep(absl::string_view trigger) {
  sweep_timer_.Cancel();
  in_heavy_sweep_ = true;
  groups_changed_ |= smps_->has_job();
  wanted_sweep_ = {};
  if (std::exchange(starts_afresh_, false)) sweeper_->Distrust();
  const bool recalls = std::exchange(only_links_changed_, true) && trigger == "trap";
  const DiscoveryMode mode = state_ != State::kMaster ? DiscoveryMode::kReadOnly
                             : recalls                ? DiscoveryMode::kRecall
                                                      : DiscoveryMode::kMaster;
  const auto discover = [this, mode, trigger] {
    sweeper_->Discover(mode, trigger, [this] { AcknowledgeHandover(); });
  };
  // It takes the place of a light sweep, and discovery reads no table.
  trigger == "sweep timer" && subnet() != nullptr ? sweeper_->ReadBack(discover) : discover();
}

void Manager::AcknowledgeHandover() {
  const auto owed =
      std::ranges::find(sweeper_->peers(), std::exchange(predecessor_, Guid(0)), &PeerSm::guid);
  if (owed == sweeper_->peers().end()) {
    Elect();
    return;
  }
  // If this is lost and it stays master, the next sweep will find that.
  smps_->Run(MakeSmControl(*smps_, *owed, SmControl::kAcknowledge, OwnSmInfo(), control_result_),
             [this] { Elect(); });
}

void Manager::Elect() {
  const PeerSm* superior = FindSuperior(OwnSmInfo(), sweeper_->peers());
  if (!sweeper_->found_own_port()) {
    EndHeavySweep();
  } else if (options_.dry_run) {
    Configure();
  } else if (superior == nullptr) {
    Enter(State::kMaster, "election");
    Configure();
  } else if (state_ == State::kMaster) {
    HandOver(*superior);
  } else {
    BecomeStandby(*superior, "election");
  }
}

void Manager::HandOver(const PeerSm& successor) {
  smps_->Run(MakeSmControl(*smps_, successor, SmControl::kHandover, OwnSmInfo(), control_result_),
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
                 Configure();
               }
             });
}

void Manager::Configure() {
  // One unlucky SMP should not cost live ports their routes and memberships: look once more first.
  looks_again_ =
      !looks_again_ && retries_ < kRetryDelays.size() && sweeper_->may_have_overlooked_ports();
  if (looks_again_) {
    EndHeavySweep();
    return;
  }
  if (const PeerSm* rival = FindMaster(sweeper_->peers()); rival != nullptr && !options_.dry_run) {
    // Taking its port over is what makes it look for us, even if it has missed every trap.
    sweeper_->faults().Add(absl::StrCat("the SM on ", rival->name, " is master too"));
    sweeper_->Distrust();
    starts_afresh_ = true;  // It may write after we have.
  }
  sweeper_->Configure(OwnSmInfo(), traps_.TakeBabblers(), [this] {
    CallOnRival();
    EndHeavySweep();
  });
}

// Said again after each sweep that finds it master, since the trap may be lost.
void Manager::CallOnRival() {
  const PeerSm* rival = FindMaster(sweeper_->peers());
  if (rival == nullptr || options_.dry_run) return;
  const std::optional<PortRef> port = subnet() ? subnet()->FindPort(rival->guid) : std::nullopt;
  intake_->AnnounceTo(port ? subnet()->port(*port).lid : rival->lid);
}

void Manager::EndHeavySweep() {
  in_heavy_sweep_ = false;
  sweeper_->EndSweep();
  const Summary before = std::exchange(summary_, sweeper_->summary());
  if (state_ == State::kStandby) {
    summary_.problem = "another SM manages the subnet";
    summary_.settled = true;
  } else {
    ScheduleNextSweep();
    LogOutcome(before);
    RouteGroupsIfChanged();
  }
  if (on_sweep_) on_sweep_(summary());
}

void Manager::ScheduleNextSweep() {
  const FaultLog& faults = sweeper_->faults();
  const bool retries = !faults.empty() && retries_ < kRetryDelays.size();
  summary_.settled = !retries && (summary_.subnet_up || wanted_sweep_.empty());
  if (!wanted_sweep_.empty()) {
    ScheduleHeavySweep(wanted_sweep_, std::max(wanted_delay_, kTrapCoalescing));
  } else if (retries) {
    ScheduleHeavySweep("retry", std::min(kRetryDelays[retries_++], options_.sweep_interval));
  } else if (options_.dry_run) {
    return;
  } else if (faults.needs_heavy_sweep() || subnet() == nullptr || options_.force_heavy_sweep ||
             sweeper_->fears_late_sets() ||
             // Only a heavy sweep shows our key to every port, and so ends a lease that has begun.
             options_.m_key_lease_seconds != 0) {
    ScheduleHeavySweep("sweep timer", options_.sweep_interval);
  } else {
    ScheduleLightSweep();
  }
}

void Manager::LogOutcome(const Summary& before) {
  const auto size_of = [](const Summary& of) {
    return absl::StrFormat("%d switches, %d hosts, %d links", of.switches, of.hosts, of.links);
  };
  const std::string size = size_of(summary_);
  if (size == size_of(before) && summary_.problem == before.problem) return;
  if (!summary_.problem.empty()) {
    Log(Severity::kWarning, absl::StrCat("subnet incomplete: ", size, "; ", summary_.problem));
  } else if (summary_.subnet_up || options_.dry_run) {
    Log(Severity::kInfo,
        absl::StrCat(options_.dry_run ? "dry run: " : "subnet up: ", size, ", routed by ",
                     summary_.routing, summary_.routing_reason.empty() ? "" : ": ",
                     summary_.routing_reason));
  }
}

void Manager::ScheduleLightSweep() {
  sweep_timer_ = env_.After("light sweep", options_.sweep_interval, [this] {
    groups_changed_ |= smps_->has_job();
    sweeper_->Check([this] { EndLightSweep(); });
  });
}

void Manager::EndLightSweep() {
  sweeper_->EndSweep();
  RouteGroupsIfChanged();
  if (!sweeper_->change().empty()) {
    Log(Severity::kInfo, absl::StrCat("a light sweep found a change: ", sweeper_->change()));
    RequestSweep("light sweep", Duration::zero());
  } else if (FindMaster(sweeper_->peers()) != nullptr ||
             FindSuperior(OwnSmInfo(), sweeper_->peers()) != nullptr) {
    RequestSweep("another SM", Duration::zero());
  } else if (traps_.has_recovered_ports()) {
    RequestSweep("healthy link", Duration::zero());
  } else if (wanted_sweep_.empty()) {
    ScheduleLightSweep();
  }
}

// A sweep has the right of way: it ends this job, and calls here again when it is over.
void Manager::RouteGroupsIfChanged() {
  if (!groups_changed_ || options_.dry_run || groups_timer_.pending()) return;
  groups_timer_ = env_.After("", Duration::zero(), [this] {
    if (smps_->has_job() || subnet() == nullptr) return;
    groups_changed_ = false;
    sweeper_->RouteGroups([this, faults_before = sweeper_->faults().count()] {
      if (sweeper_->faults().count() > faults_before) RequestSweep("multicast", kTrapCoalescing);
      RouteGroupsIfChanged();
    });
  });
}

void Manager::BecomeStandby(const PeerSm& superior, absl::string_view trigger) {
  Log(Severity::kInfo, absl::StrFormat("giving way to the SM on %s, priority %d", superior.name,
                                       superior.info.Get(mad::kSmInfo.priority)));
  Enter(State::kStandby, trigger);
  sweeper_->Forget();
  wanted_sweep_ = {};
  standby_ =
      std::make_unique<Standby>(env_, options_, *smps_, *intake_, OwnSmInfo(), superior,
                                [this](const std::string& reason, std::optional<mad::SmInfo> hung) {
                                  sweeper_->Disregard(hung);
                                  Log(Severity::kWarning, reason);
                                  Rediscover("SMInfo poll");
                                });
  EndHeavySweep();
}

void Manager::Rediscover(absl::string_view trigger) {
  smps_->Cancel();
  standby_.reset();
  Enter(State::kDiscovering, trigger);
  RequestSweep(trigger, Duration::zero());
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
  constexpr std::array<absl::string_view, 4> kNames = {"DISCOVERING", "STANDBY", "MASTER",
                                                       "STOPPED"};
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
