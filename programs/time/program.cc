#include "programs/time/program.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "programs/time/executable.h"
#include "programs/time/stacks.h"

namespace weft::programs {
namespace {

using lockstep::BitOf;
using lockstep::Order;
using lockstep::Report;

constexpr int kStatusOfSignals = 128;
constexpr size_t kLongestOutputLine = 4096;
constexpr uint64_t kCrashSignals = BitOf(SIGSEGV) | BitOf(SIGBUS) | BitOf(SIGFPE) | BitOf(SIGILL) |
                                   BitOf(SIGABRT) | BitOf(SIGTRAP) | BitOf(SIGSYS);

Time AsTime(int64_t nanoseconds) { return Time(Duration(nanoseconds)); }

}  // namespace

std::string SignalName(int signal) {
  const char* name = sigabbrev_np(signal);
  return name == nullptr ? absl::StrCat("signal ", signal) : absl::StrCat("SIG", name);
}

std::string ProgramRecord::LastWords() const {
  constexpr ptrdiff_t kLastLines = 5;
  constexpr ptrdiff_t kMostLinesOfReport = 100;
  const auto report = std::ranges::find_if(output, [](const std::string& line) {
    return absl::StrContains(line, "Sanitizer: ") || absl::StrContains(line, ": runtime error: ");
  });
  const auto first =
      report != output.end() ? report : output.end() - std::min(std::ssize(output), kLastLines);
  std::string text;
  for (auto line = first; line != output.end() && line - first < kMostLinesOfReport; ++line) {
    absl::StrAppend(&text, "\n  | ", Printable(*line));
    if (absl::StartsWith(*line, "SUMMARY: ")) break;
  }
  return text;
}

Program::Program(Stage& stage, NodeId node, std::unique_ptr<Process> process, ProgramRecord& record)
    : stage_(stage),
      queue_(stage.fabric.queue()),
      node_(node),
      record_(record),
      process_(std::move(process)) {
  changes_ = stage_.pacer.AddProgram(process_->waits(), [this](LockStepPacer::Change change) {
    lockstep::Baton& baton = process_->baton();
    const bool is_memory = change == LockStepPacer::Change::kMemory;
    if (is_memory && !baton.is_polling) return;
    (is_memory ? baton.memory_changed : baton.descriptors_changed) = true;
    Wake();
  });
  output_ = stage_.pacer.Watch(process_->output(), POLLIN, [this] { ReadOutput(); });
  last_turn_ = process_->AwaitBaton();
  if (last_turn_.ok()) RecordLoadedFiles();
  wake_ = queue_.now();
  ActOnReport();
}

Program::~Program() {
  if (is_running() && !stage_.fabric.powered(node_)) {
    RecordEnd(kStatusOfSignals + SIGKILL, "lost power", mad::Severity::kInfo);
  }
  Remove();
}

void Program::Stop() {
  if (is_running())
    RecordEnd(kStatusOfSignals + SIGKILL, "was killed at the end", mad::Severity::kDebug);
  Remove();
}

void Program::Pause() {
  is_paused_ = true;
  ScheduleTurn();
}

void Program::Resume() {
  is_paused_ = false;
  ScheduleTurn();
}

void Program::Signal(int signal) {
  Log(mad::Severity::kInfo, " is sent " + SignalName(signal));
  signals_sent_ |= BitOf(signal);
  if (signal == SIGKILL) {
    RecordEnd(kStatusOfSignals + signal, "was ended by SIGKILL", mad::Severity::kInfo);
    return Remove();
  }
  if (signal == SIGSTOP || signal == SIGCONT) is_stopped_ = signal == SIGSTOP;
  if (signal != SIGSTOP) process_->baton().signals |= BitOf(signal);
  wake_ = queue_.now();
  ScheduleTurn();
}

void Program::LimitWork(uint64_t switch_points) {
  lockstep::Baton& baton = process_->baton();
  baton.most_switch_points = baton.switch_points + switch_points;
}

std::optional<Time> Program::next_timer() const {
  const int64_t next = process_->baton().next_timer;
  return next == lockstep::kNever ? std::nullopt : std::optional(AsTime(next));
}

void Program::Wake() {
  if (wake_ <= queue_.now()) return;
  wake_ = queue_.now();
  ScheduleTurn();
}

void Program::ScheduleTurn() {
  if (is_in_turn_) return;
  queue_.Cancel(step_);
  if (!is_running() || is_paused_ || is_stopped_ || wake_ == Time::max()) return;
  step_ = queue_.At(wake_, [this] { TakeTurn(); });
}

void Program::TakeTurn() {
  lockstep::Baton& baton = process_->baton();
  is_in_turn_ = true;
  baton.quiet_until = stage_.pacer.QuietUntil().time_since_epoch().count();
  baton.now = queue_.now().time_since_epoch().count();
  last_turn_ = process_->Run(Order::kRun);
  wake_ = AsTime(baton.wake);
  step_ = queue_.At(AsTime(baton.now), [this] { EndTurn(); });
}

void Program::EndTurn() {
  is_in_turn_ = false;
  if (std::exchange(process_->baton().opened_or_closed, false)) stage_.server.LookAtIsSmFiles();
  stage_.pacer.Dispatch();
  ActOnReport();
}

void Program::ActOnReport() {
  const lockstep::Baton& baton = process_->baton();
  if (!last_turn_.ok()) {
    ReadOutput();
    return Refuse(last_turn_.message(), "");
  }
  const int code = baton.code;
  switch (baton.report) {
    case Report::kWaiting:
      if (baton.switch_points > baton.most_switch_points) {
        Log(mad::Severity::kInfo, " is still busy, and is paused until the end");
        is_paused_ = true;
      }
      return ScheduleTurn();
    case Report::kExited:
      RecordEnd(code, absl::StrCat("exited with status ", code),
                code == 0 ? mad::Severity::kInfo : mad::Severity::kWarning);
      return Remove();
    case Report::kKilled:
      break;
    case Report::kUnknownCall:
      return Refuse(
          absl::StrCat("calls ", SystemCallName(code), ", which virtual time does not emulate"),
          DescribeStacks(*process_).details);
    default:
      return Refuse(absl::StrCat(Printable({baton.text.data(),
                                            strnlen(baton.text.data(), baton.text.size())}),
                                 ", which would not repeat"),
                    DescribeStacks(*process_).details);
  }
  const bool was_sent = (signals_sent_ & BitOf(code)) != 0;
  const bool is_crash = !was_sent && (kCrashSignals & BitOf(code)) != 0;
  RecordEnd(kStatusOfSignals + code,
            absl::StrCat(is_crash ? "crashed with " : "was ended by ", SignalName(code)),
            is_crash   ? mad::Severity::kError
            : was_sent ? mad::Severity::kInfo
                       : mad::Severity::kWarning);
  if (is_crash) {
    const StackText stack = DescribeStacks(*process_);
    has_failed_ =
        stage_.on_crash(record_, absl::StrCat(record_.name, " ", record_.end->text, stack.place,
                                              stack.details, record_.LastWords()));
  }
  if (!has_failed_) Remove();
}

void Program::ReadOutput() {
  std::array<char, 1 << 16> bytes;
  const ssize_t count = read(process_->output(), bytes.data(), bytes.size());
  if (count == 0) output_.Release();
  for (const char c : absl::string_view(bytes.data(), std::max<ssize_t>(count, 0))) {
    if (c != '\n') unfinished_line_.push_back(c);
    if (c == '\n' || unfinished_line_.size() == kLongestOutputLine) {
      AddLine(std::exchange(unfinished_line_, {}));
    }
  }
}

void Program::AddLine(absl::string_view line) {
  record_.output.push_back(absl::StrReplaceAll(line, {{stage_.folder, "$RUN"}}));
  Log(mad::Severity::kInfo, ": " + record_.output.back());
}

// A seed holds for one set of binaries. Those that are loaded later are recorded at the end.
void Program::RecordLoadedFiles() {
  for (std::string& path : LoadedFiles(*process_)) {
    if (std::ranges::count(recorded_files_, path) != 0) continue;
    Log(mad::Severity::kDebug, absl::StrCat(" has loaded ", path.substr(path.rfind('/') + 1),
                                            ", build ID ", BuildIdOf(path)));
    recorded_files_.push_back(std::move(path));
  }
}

void Program::RecordEnd(int status, std::string text, mad::Severity severity) {
  ReadOutput();
  if (!unfinished_line_.empty()) AddLine(std::exchange(unfinished_line_, {}));
  const uint64_t cause = queue_.cause();
  RecordLoadedFiles();
  queue_.set_cause(cause);
  const mad::EventId event = Log(severity, " " + text);
  record_.end = {status, std::move(text), event};
}

void Program::Refuse(absl::string_view what, absl::string_view details) {
  has_failed_ = true;
  Log(mad::Severity::kError, absl::StrCat(" ", what));
  stage_.on_refusal(absl::StrCat(record_.name, " ", what, details, record_.LastWords()));
}

// The server then finds the program's sockets closed, and tears down what it held.
void Program::Remove() {
  queue_.Cancel(step_);
  is_in_turn_ = false;
  changes_.Release();
  output_.Release();
  if (process_ == nullptr) return;
  if (debugger_ != nullptr) debugger_->Interrupt();
  debugger_.reset();
  process_.reset();
  if (stage_.fabric.powered(node_)) stage_.server.LookAtIsSmFiles();
  stage_.pacer.DispatchInNextStep();
}

std::string Program::Stacks() {
  if (process_->baton().report != Report::kWaiting || !process_->Run(Order::kShowStacks).ok())
    return "";
  return DescribeStacks(*process_).details;
}

std::string Program::WhyItHangs(bool is_awaited) {
  const lockstep::Baton& baton = process_->baton();
  if (is_stopped_ || baton.report != Report::kWaiting || !process_->Run(Order::kShowStacks).ok())
    return "";
  std::string problem;
  if (baton.has_lock_cycle || (baton.is_all_blocked && !baton.catches_signals))
    problem = " is deadlocked";
  for (const int signal : {SIGINT, SIGTERM}) {
    if ((signals_sent_ & BitOf(signal)) != 0 && (is_awaited || baton.is_main_blocked)) {
      problem = " hangs after " + SignalName(signal);
    }
  }
  if (problem.empty()) return "";
  const StackText stacks = DescribeStacks(*process_);
  return absl::StrCat(record_.name, problem, stacks.place, stacks.details);
}

absl::Status Program::Debug() {
  if (process_ == nullptr)
    return absl::NotFoundError(record_.name + " has ended, so gdb cannot attach");
  if (debugger_ != nullptr) return absl::OkStatus();
  WEFT_ASSIGN_OR_RETURN(debugger_, Debugger::Attach(*process_));
  return absl::OkStatus();
}

mad::EventId Program::Log(mad::Severity severity, absl::string_view text) {
  return stage_.fabric.Emit(node_,
                            mad::Logged{severity, "program", absl::StrCat(record_.name, text)});
}

}  // namespace weft::programs
