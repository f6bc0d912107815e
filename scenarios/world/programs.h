// The unmodified programs of a run, by the names that the scenario gives them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "programs/time/program.h"
#include "programs/time/run_folder.h"
#include "scenarios/invariants/verdicts.h"
#include "scenarios/language/program_lines.h"
#include "scenarios/world/program_site.h"

namespace weft::scenarios {

// As a `program` line gives it.
struct ProgramSpec {
  std::string name;
  fabric::PortRef port;
  std::string place;  // NODE or NODE:PORT.
  std::string path;
  std::vector<std::string> arguments;
  std::map<std::string, std::string> variables;
  std::map<std::string, std::string> files;  // The texts to put in its folder, by name.
  bool restarts = false;
};

// While it lives, the run is paced in lock-step.
class Programs {
 public:
  struct Entry {
    ProgramSpec spec;
    programs::ProgramRecord record;  // Of its latest start.
    size_t lines_seen = 0;           // `expect output` looks from here on.
    bool is_awaited = false;         // An `expect exit` has waited in vain.
    uint64_t starts = 0;
  };

  // `run` must outlive it, and must kill all actors first.
  static absl::StatusOr<std::unique_ptr<Programs>> Create(Run& run, ProgramLines lines);
  Programs(const Programs&) = delete;
  Programs& operator=(const Programs&) = delete;
  ~Programs();

  // Fails if its node is off, or if a program of that name still runs.
  absl::Status Start(const ProgramSpec& spec);
  // Null if it has never been started.
  Entry* Find(const std::string& name);
  // Null unless it runs now.
  programs::Program* Running(const std::string& name);

  // From now on, `seed` chooses preemptions and stalls in every program.
  void Disturb(uint64_t seed);
  // After the last line. A program that never rests would make the settling take hours.
  void LimitWork();
  // For the end of a run, when faults have long stopped.
  void JudgeHangs();

  absl::Status Debug(const std::string& name);
  const programs::RunFolder& folder() const { return *folder_; }

 private:
  Programs(Run& run, ProgramLines lines, std::unique_ptr<programs::RunFolder> folder);

  absl::Status Launch(Entry& entry);
  absl::StatusOr<programs::Launch> PrepareLaunch(const ProgramSpec& spec);
  programs::Program* ActorOf(const Entry& entry);
  bool OnCrash(const programs::ProgramRecord& record, const std::string& problem);

  Run& run_;
  const ProgramLines lines_;
  const std::unique_ptr<programs::RunFolder> folder_;
  programs::LockStepPacer pacer_;
  ProgramSite site_;
  programs::Stage stage_;
  Rule no_crash_;
  Rule no_hang_;
  std::map<std::string, Entry> entries_;
  uint64_t schedule_ = 0;
  int processes_ = 0;
};

}  // namespace weft::scenarios
