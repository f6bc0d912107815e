#include "scenarios/world/programs.h"

#include <netinet/in.h>

#include <fstream>
#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "programs/preloaded_libraries.h"
#include "scenarios/invariants/judge.h"
#include "sim/random.h"

namespace weft::scenarios {
namespace {

// False if it does not fit.
template <size_t kSize>
bool CopyInto(absl::string_view text, std::array<char, kSize>& to) {
  return text.copy(to.data(), kSize - 1) == text.size();
}

// Never 0.
uint64_t ScheduleOf(uint64_t seed, const std::string& name) {
  return sim::DeriveSeed(seed, name) | 1;
}

ProgramSite::Owner OwnerOfScenario(Run& run) {
  return {[&run](absl::string_view what) { run.Abort(Failure(Printable(what))); },
          // A scenario has no console, and a client that asks for one is never answered.
          [](const std::string&, const programs::Site::LineDone&) { return Handle(); }};
}

}  // namespace

absl::StatusOr<std::unique_ptr<Programs>> Programs::Create(Run& run, ProgramLines lines) {
  WEFT_ASSIGN_OR_RETURN(std::unique_ptr<programs::RunFolder> folder, programs::RunFolder::Create());
  return std::unique_ptr<Programs>(new Programs(run, std::move(lines), std::move(folder)));
}

Programs::Programs(Run& run, ProgramLines lines, std::unique_ptr<programs::RunFolder> folder)
    : run_(run),
      lines_(std::move(lines)),
      folder_(std::move(folder)),
      pacer_(run.world().queue()),
      site_(run, pacer_, folder_->socket(), OwnerOfScenario(run)),
      stage_{run.world().fabric(),
             pacer_,
             site_.server(),
             folder_->path(),
             std::bind_front(&Programs::OnCrash, this),
             [&run](const std::string& problem) { run.Abort(Failure("refused: " + problem)); }},
      no_crash_(run.judge().AddRule("program_no_crash")),
      no_hang_(run.judge().AddRule("program_no_hang")) {
  run_.set_pacer([this](Time deadline) {
    pacer_.AwaitStep(deadline);
    return absl::OkStatus();
  });
  run_.world().OnBoot([this](NodeId node) {
    for (auto& [name, entry] : entries_) {
      if (entry.spec.restarts && entry.spec.port.node == node) run_.Abort(Launch(entry));
    }
  });
}

Programs::~Programs() { run_.set_pacer(nullptr); }

Programs::Entry* Programs::Find(const std::string& name) {
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : &found->second;
}

programs::Program* Programs::ActorOf(const Entry& entry) {
  return run_.world().Find<programs::Program>(
      entry.spec.port.node,
      [&](const programs::Program& program) { return &program.record() == &entry.record; });
}

programs::Program* Programs::Running(const std::string& name) {
  const Entry* entry = Find(name);
  programs::Program* program = entry == nullptr ? nullptr : ActorOf(*entry);
  return program != nullptr && program->is_running() ? program : nullptr;
}

absl::Status Programs::Start(const ProgramSpec& spec) {
  if (Running(spec.name) != nullptr) return Failure(spec.name + " is still running");
  Entry& entry = entries_[spec.name];
  if (const programs::Program* ended = ActorOf(entry))
    run_.world().Kill(entry.spec.port.node, *ended);
  entry.spec = spec;
  entry.record.name = spec.name;
  if (run_.world().host(spec.port.node) == nullptr) {
    return Failure(absl::StrCat(QuotedIfNeeded(spec.place), " is powered off"));
  }
  // No optional=1 may hide what the machine lacks.
  run_.Abort(Launch(entry));
  return absl::OkStatus();
}

absl::StatusOr<programs::Launch> Programs::PrepareLaunch(const ProgramSpec& spec) {
  WEFT_ASSIGN_OR_RETURN(
      const programs::PreloadedLibraries libraries,
      programs::FindPreloadedLibraries({programs::kTimeLibrary, programs::kRdmaLibrary}));
  WEFT_ASSIGN_OR_RETURN(const std::string home,
                        folder_->FolderOf(run_.world().names()[spec.port.node]));
  for (const auto& [name, text] : spec.files) {
    if (!(std::ofstream(absl::StrCat(home, "/", name)) << text << std::flush)) {
      return absl::UnavailableError(absl::StrCat("cannot write in ", Printable(home)));
    }
  }
  // Leak detection and LLVM's symbolizer would each start a process.
  constexpr const char* kSanitizers =
      "abort_on_error=1:halt_on_error=1:detect_leaks=0:external_symbolizer_path=:verify_asan_link_"
      "order=0";
  std::map<std::string, std::string> variables = spec.variables;
  variables.insert({{"PATH", "/usr/sbin:/usr/bin"},
                    {"HOME", home},
                    {"TMPDIR", home},
                    {"OSM_CACHE_DIR", home},
                    {"OSM_TMP_DIR", home},
                    {"TZ", "UTC0"},
                    {"LC_ALL", "C"},
                    {"ASAN_OPTIONS", kSanitizers},
                    {"UBSAN_OPTIONS", kSanitizers},
                    {"GLIBC_TUNABLES", "glibc.pthread.rseq=0"},
                    {"LD_LIBRARY_PATH", libraries.folder},
                    {"LD_PRELOAD", libraries.preload},
                    {dropin::kSocketVariable, folder_->socket().path()},
                    {dropin::kNodeVariable, spec.place}});
  programs::Launch launch{spec.path, spec.arguments, {}, home};
  for (const auto& [name, value] : variables)
    launch.environment.push_back(absl::StrCat(name, "=", value));
  return launch;
}

absl::Status Programs::Launch(Entry& entry) {
  constexpr int kMostProcesses = 100'000;  // Their IDs then begin again, and fit a futex's 30 bits.
  const ProgramSpec& spec = entry.spec;
  World& world = run_.world();
  entry.record = {spec.name};
  entry.lines_seen = 0;
  entry.is_awaited = false;
  WEFT_ASSIGN_OR_RETURN(const programs::Launch launch, PrepareLaunch(spec));
  bool fits = true;
  auto process = programs::Process::Start(launch, [&](lockstep::Baton& baton) {
    baton.seed =
        sim::DeriveSeed(world.fabric().seed(), absl::StrCat("program ", spec.name, ++entry.starts));
    baton.schedule = schedule_ == 0 ? 0 : ScheduleOf(schedule_, spec.name);
    baton.process_id =
        lockstep::kFirstProcessId + processes_++ % kMostProcesses * lockstep::kIdsPerProcess;
    baton.address = site_.server().addresses().Of(spec.port).value_or(INADDR_LOOPBACK);
    baton.now = run_.now().time_since_epoch().count();
    CopyInto(world.names()[spec.port.node], baton.host_name);
    fits = CopyInto(folder_->socket().path(), baton.socket) &&
           CopyInto(folder_->path(), baton.folder) &&
           CopyInto(launch.directory + "/root", baton.node_root);
  });
  if (!process.ok()) return Failure(absl::StrCat(spec.name, " ", process.status().message()));
  if (!fits) return Failure(absl::StrCat("the path ", Printable(launch.directory), " is too long"));
  world.fabric().Emit(
      spec.port.node,
      mad::Logged{mad::Severity::kInfo, "program",
                  absl::StrCat(spec.name, " starts: ", absl::StrJoin(spec.arguments, " "))});
  programs::Program& program =
      world.Start(spec.port.node, std::make_unique<programs::Program>(
                                      stage_, spec.port.node, *std::move(process), entry.record));
  if (world.paused(spec.port.node)) program.Pause();
  return absl::OkStatus();
}

void Programs::Disturb(uint64_t seed) {
  schedule_ = seed;
  for (const auto& [name, entry] : entries_) {
    if (programs::Program* program = Running(name)) program->Disturb(ScheduleOf(seed, name));
  }
}

bool Programs::OnCrash(const programs::ProgramRecord& record, const std::string& problem) {
  if (lines_.expected_exits.contains({record.name, record.end->status})) return false;
  no_crash_.Break(problem, record.end->event);
  return true;
}

void Programs::LimitWork() {
  constexpr uint64_t kMostSwitchPoints = 100'000;
  // An SM may have a large fabric to sweep several times, and is judged by the result.
  constexpr uint64_t kMostSwitchPointsOfSm = 100'000'000;
  for (const auto& [name, entry] : entries_) {
    programs::Program* program = Running(name);
    if (program == nullptr) continue;
    const SmRecord* sm = run_.sm_directory().Find(entry.spec.port);
    const bool is_sm = sm != nullptr && !sm->reports_changes;
    program->LimitWork(is_sm ? kMostSwitchPointsOfSm : kMostSwitchPoints);
  }
}

void Programs::JudgeHangs() {
  for (const auto& [name, entry] : entries_) {
    no_crash_.Pass();
    programs::Program* program = Running(name);
    const std::string problem = program == nullptr ? "" : program->WhyItHangs(entry.is_awaited);
    problem.empty() ? no_hang_.Pass() : no_hang_.Break(problem);
  }
}

absl::Status Programs::Debug(const std::string& name) {
  const Entry* entry = Find(name);
  programs::Program* program = entry == nullptr ? nullptr : ActorOf(*entry);
  if (program == nullptr) return absl::NotFoundError(name + " does not run, so gdb cannot attach");
  return program->Debug();
}

}  // namespace weft::scenarios
