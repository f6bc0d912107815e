#include "cli/run/why.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <utility>

#include "scenarios/runner/run.h"
#include "traces/analysis/cause_graph.h"

#ifdef WEFT_SANITIZE
#include <sanitizer/common_interface_defs.h>
#endif

namespace weft::cli {
namespace {

// What a crashing process tells the one that will explain it.
struct CrashSite {
  size_t run;
  uint64_t event;
};

// What a signal handler needs.
pid_t witness_pid = -1;
int witness_pipe = -1;
size_t watched_run = 0;
const sim::EventQueue* watched_queue = nullptr;

// Closing the pipe is what tells a witness with nothing to do to go.
void DismissWitness() {
  if (witness_pid < 0) return;
  close(std::exchange(witness_pipe, -1));
  waitpid(std::exchange(witness_pid, -1), nullptr, 0);
}

void CallWitness() {
  if (witness_pid < 0 || watched_queue == nullptr) return;
  const CrashSite site{watched_run, watched_queue->cause()};
  if (write(witness_pipe, &site, sizeof site) == sizeof site) DismissWitness();
}

void CatchCrashes() {
  struct sigaction action = {};
  action.sa_flags = SA_RESETHAND;
  action.sa_handler = [](int signal) {
    CallWitness();
    raise(signal);
  };
  sigaction(SIGABRT, &action, nullptr);
#ifdef WEFT_SANITIZE
  __sanitizer_set_death_callback(CallWitness);
#else
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigaction(signal, &action, nullptr);
#endif
}

// Prints the chain of the last event before the crash, and ends the process there.
class CrashExplainer final : public mad::EventSink {
 public:
  CrashExplainer(std::vector<std::string> node_names, mad::EventId last)
      : graph_(std::move(node_names)), last_(last) {}

  void OnEvent(const mad::Event& event) override {
    graph_.OnEvent(event);
    if (event.id < last_) return;
    std::cerr << "the run crashed" << traces::FormatWhy(graph_.ExplainFailure(last_)) << '\n';
    _exit(0);
  }

 private:
  traces::CauseGraph graph_;
  const mad::EventId last_;
};

}  // namespace

std::string WhyItFailed(const scenarios::Plan& plan, uint64_t seed, mad::EventId blamed) {
  traces::CauseGraph graph(fabric::NodeNames(plan.topology).all());
  const scenarios::Outcome outcome =
      scenarios::Replay(plan, {.seed = seed, .sinks = {&graph}, .with_digest = false});
  return traces::FormatWhy(graph.ExplainFailure(blamed, outcome.failed_line));
}

CrashWitness::CrashWitness(const std::vector<Job>& jobs) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
  std::fflush(nullptr);
  witness_pid = fork();
  if (witness_pid == 0) {
    close(ends[1]);
    CrashSite site{};
    if (read(ends[0], &site, sizeof site) == sizeof site) {
      const auto& [plan, seed] = jobs[site.run];
      CrashExplainer explainer(fabric::NodeNames(plan.topology).all(), mad::EventId(site.event));
      scenarios::Replay(plan, {.seed = seed, .sinks = {&explainer}});
    }
    _exit(0);
  }
  close(ends[0]);
  witness_pipe = ends[1];
  if (witness_pid < 0) close(witness_pipe);
  CatchCrashes();
}

CrashWitness::~CrashWitness() { DismissWitness(); }

void CrashWitness::Watch(size_t run, scenarios::ReplayOptions& options) {
  watched_run = run;
  options.before_first_line = [](scenarios::Run& begun) { watched_queue = &begun.world().queue(); };
  options.at_end = [] { watched_queue = nullptr; };
}

}  // namespace weft::cli
