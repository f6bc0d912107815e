#include "scenarios/runner/run.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "mad/support/status_macros.h"
#include "scenarios/invariants/judge.h"
#include "scenarios/world/programs.h"
#include "scenarios/world/subnet_managers.h"

namespace weft::scenarios {
namespace {

// The node whose NodeInfo or PortInfo no SM can read while `fault` stands, if there is one.
std::optional<NodeId> SilencedBy(const fabric::Fault& fault) {
  const mad::Match& match = fault.match;
  if (fault.target != fabric::Fault::Target::kMad || fault.link) return std::nullopt;
  if (fault.kind != fabric::Fault::Kind::kDropped || fault.count || fault.skip != 0 ||
      fault.chance_per_million != fabric::Fault::kCertain || !match.fields.empty()) {
    return std::nullopt;
  }
  for (const mad::AttributeId attribute : {mad::NodeInfo::kId, mad::PortInfo::kId}) {
    const mad::Mad get = mad::MakeDirectedSmp(mad::Method::kGet, attribute, 0, {});
    if (match.from && match.type.Includes(mad::MakeResponse(get))) return match.from;
    if (match.to && match.type.Includes(get)) return match.to;
  }
  return std::nullopt;
}

std::vector<mad::EventSink*> Joined(std::vector<mad::EventSink*> ours,
                                    const std::vector<mad::EventSink*>& others) {
  ours.insert(ours.end(), others.begin(), others.end());
  return ours;
}

}  // namespace

Run::Run(const fabric::Topology& topology, const fabric::NodeNames& names, uint64_t seed,
         Interests interests, const std::vector<mad::EventSink*>& sinks)
    : formatter_(names.all()),
      history_(std::move(interests)),
      world_(topology, seed, Joined({&formatter_, &history_}, sinks)),
      sms_(std::make_unique<SubnetManagers>(world_, sm_directory_)) {
  judge_ = std::make_unique<Judge>(*this);
  world_.fabric().AddSink(*judge_);
  world_.fabric().WatchRefusals(
      [this](NodeId sender, const mad::MadSent& refused) { judge_->OnRefusal(sender, refused); });
  world_.fabric().WatchCableLosses([this](NodeId sender, const mad::MadSent& lost) {
    judge_->excuses().OnRefusal(sender, lost, now());
  });
}

// The actors refer to the members that would otherwise go before them.
Run::~Run() { world_.KillAll(); }

void Run::SkipIdleSendings() {
  world_.fabric().FilterSendings(
      [this](const mad::Mad& mad) { return Judge::MayJudge(mad) || history_.Keeps(mad); });
}

absl::Status Run::PrepareForPrograms(const ProgramLines& lines) {
  WEFT_ASSIGN_OR_RETURN(programs_, Programs::Create(*this, lines));
  return absl::OkStatus();
}

void Run::AddFault(const fabric::Fault& fault, int line, bool optional) {
  faults_.push_back({world_.fabric().AddFault(fault), line, optional});
  longest_delay_ += fault.delay;
  if (const std::optional<NodeId> node = SilencedBy(fault)) silenced_.push_back(*node);
}

void Run::Heal() {
  world_.fabric().Heal();
  silenced_.clear();
}

inline void Run::CountStep() {
  if (now() != instant_) {
    // All that is pending may be due now, and each of those may lead to a few more.
    instant_ = now();
    steps_left_in_instant_ = 100'000 + 16 * world_.queue().pending();
  }
  if (!pacer_) ++steps_;
  if (steps_ > kMaxSteps || --steps_left_in_instant_ == 0) NoteRunaway();
}

absl::StatusOr<bool> Run::Await(Time deadline, absl::FunctionRef<bool()> done) {
  while (!done()) {
    if (pacer_) WEFT_RETURN_IF_ERROR(pacer_(deadline));
    if (tie_watcher_ || !ties_to_swap_.empty()) CountTie(deadline);
    if (!world_.queue().RunNext(deadline)) {
      world_.queue().RunUntil(deadline);
      return false;
    }
    CountStep();
    if (judge_->EndStep() || watch_ || !aborted_.ok()) WEFT_RETURN_IF_ERROR(CheckInvariants());
  }
  return true;
}

absl::Status Run::Sleep(Duration duration) {
  return Await(now() + duration, [] { return false; }).status();
}

absl::Status Run::CheckInvariants() {
  judge_->EndStep();
  if (watch_) WEFT_RETURN_IF_ERROR(watch_());
  if (!aborted_.ok()) return aborted_;
  const std::optional<Violation>& broken = judge_->verdicts().violation();
  if (!broken) return absl::OkStatus();
  Blame(broken->event);
  return Failure(absl::StrCat("invariant broken: ", broken->text));
}

void Run::NoteRunaway() {
  aborted_ = Failure(
      steps_ > kMaxSteps
          ? absl::StrCat("the run is past its limit of ", kMaxSteps, " steps")
          : absl::StrCat("invariant broken: time does not advance past ", FormatTime(now())));
}

void Run::CountTie(Time deadline) {
  sim::EventQueue& queue = world_.queue();
  if (queue.NextTime() > deadline || !queue.NextIsTied()) return;
  if (ties_to_swap_.contains(++ties_)) queue.SwapTie();
  if (tie_watcher_) tie_watcher_(ties_);
}

}  // namespace weft::scenarios
