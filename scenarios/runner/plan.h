// A scenario that has been checked: its fabric is loaded, and every name and value in it is valid.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "fabric/topology/topology.h"
#include "mad/support/text_file.h"
#include "scenarios/language/option_place.h"
#include "scenarios/language/program_lines.h"
#include "scenarios/runner/history.h"

namespace weft::scenarios {

namespace proto {
class Scenario;
class Statement;
}  // namespace proto

// Errors are INVALID_ARGUMENT, as "file:line: cause". A Plan can be replayed any number of times.
struct Plan {
  static absl::StatusOr<Plan> Load(const std::string& path);
  static absl::StatusOr<Plan> Parse(const TextFile& file, FileTexts files = {});
  // `file` stands for the scenario in messages, and is what `fabric file` is relative to. `files`
  // take the place of those on disk.
  static absl::StatusOr<Plan> Check(proto::Scenario scenario, const std::string& file,
                                    FileTexts files = {});
  // One line that names `fabric`, a file or a generator as on the command line. It needs a host.
  static absl::StatusOr<Plan> OfFabric(const std::string& fabric);
  // For scenarios that a program makes: leaves out the lines that have a mistake, and numbers the
  // rest. `same_fabric` spares it the reading of the `fabric` line.
  static absl::StatusOr<Plan> CheckWhatIsValid(proto::Scenario scenario, const std::string& file,
                                               const Plan* same_fabric = nullptr);

  // Whether it is one of the statements that a run carries out: not a blank, title, source or
  // fabric.
  static bool Runs(const proto::Statement& statement);

  bool has_programs() const { return !programs.names.empty(); }

  std::string file;
  std::string title;
  std::string text;                    // Of the scenario.
  FileTexts files;                     // Those that it names, as they were when it was checked.
  std::set<OptionPlace> file_options;  // Those that name one.
  std::shared_ptr<const proto::Scenario> scenario;
  fabric::Topology topology;
  Interests interests;
  ProgramLines programs;
  std::vector<std::string> mistakes;  // Of the lines that CheckWhatIsValid has left out.
  std::vector<std::string> warnings;  // About the options of its SMs.
};

}  // namespace weft::scenarios
