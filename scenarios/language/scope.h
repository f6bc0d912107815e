// What the names in a scenario mean at one of its lines.
//
// A scenario is read twice, each time with a new Scope: once to check it, with no Run, and again
// line by line as it runs. So a $reference is a placeholder the first time and a value the second.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "fabric/topology/topology.h"
#include "mad/match.h"
#include "mad/support/file_reader.h"
#include "mad/support/paths.h"
#include "scenarios/language/id_roles.h"
#include "scenarios/language/option_place.h"
#include "scenarios/language/program_lines.h"
#include "scenarios/runner/history.h"
#include "scenarios/world/applications.h"

namespace weft::scenarios {

class Run;
class SmSettings;

struct IdName {
  std::string name;
  int line = 0;                // Where it was first used.
  std::optional<NodeId> node;  // None for a group that spans nodes.
  bool is_group = false;
  bool has_members = false;  // A group, or a listener: NAME.0, NAME.1 and so on exist.
  bool made_by_failed_call = false;
  std::optional<size_t> group_size;
  IdRoles roles;          // Of the ID, or of each ID of the group.
  IdRoles request_roles;  // Of the IDs that those have been given as listeners.
  std::string listener;   // If this names one such ID, the name of its listener.
  // After either, it is valid only in `expect`. A destroyed listener's members live on.
  int destroyed_on_line = 0;
  int lost_on_line = 0;          // With its node's CM.
  Application* bound = nullptr;  // Set when the line that names it has run.
};

// An ID as a statement names it: `client`, `server.0` or `storm.*`.
struct IdSelector {
  bool Selects(const Application& application) const;
  // Those that exist by now, in order.
  std::vector<Application*> Expand() const;
  bool is_single() const;
  // Whether it names IDs that a listener is given, which may or may not come to exist.
  bool names_requests() const { return path.size() > (root->is_group ? 1 : 0); }

  std::string text;
  IdName* root = nullptr;
  std::vector<std::optional<size_t>> path;  // Nothing stands for '*'.
};

// The `as=` of an `expect mad`.
struct Capture {
  mad::MadType type;
  mad::Mad mad;
};

class Scope {
 public:
  // All three must outlive the Scope. `run` is null while checking.
  Scope(const fabric::Topology& topology, const fabric::NodeNames& node_names, Run* run)
      : topology_(topology), node_names_(node_names), run_(run) {}

  const fabric::Topology& topology() const { return topology_; }
  const fabric::NodeNames& node_names() const { return node_names_; }
  // Paths in statements count from the folder of `scenario_file`, or else from the current one.
  void set_file(const std::string& scenario_file) { file_ = scenario_file; }
  std::string PathOf(OptionPlace option, const std::string& name) {
    file_options_.insert(std::move(option));
    return PathBeside(file_, name);
  }
  const std::set<OptionPlace>& file_options() const { return file_options_; }
  // Statements read files through this, so that a run sees them as they were when it was checked.
  FileReader& files() { return files_; }
  // What the SM on each port has been told so far, for `sm sweep` to add to.
  std::map<fabric::PortRef, std::shared_ptr<const SmSettings>>& sm_settings() {
    return sm_settings_;
  }
  bool running() const { return run_ != nullptr; }

  // The cabled adapters whose CM is on: what `on=*` stands for.
  std::vector<NodeId> HostsWithCm() const;
  bool scripted(NodeId node) const { return scripted_.contains(node); }
  void Script(NodeId node) { scripted_.insert(node); }

  // Pointers to IdNames and Captures stay valid.
  IdName* FindId(absl::string_view name);
  std::vector<std::string> IdNames() const;
  absl::StatusOr<IdName*> DeclareId(absl::string_view name, int line);
  absl::StatusOr<IdSelector> Select(absl::string_view text);
  void AddRole(const IdSelector& id, IdRole role);
  IdRoles RolesOf(const IdSelector& id);
  void LoseIdsOn(NodeId node, int line);

  // A name may be given to another MAD later.
  absl::StatusOr<Capture*> DeclareCapture(absl::string_view name, const mad::MadType& type);

  // The `as=` of a post or a receive. A name may be given to other work later.
  absl::Status DeclareWork(absl::string_view name);
  absl::Status FindWork(absl::string_view name) const;

  // `reference` is without its '$': a field of a captured MAD, of an ID, or of a node.
  absl::StatusOr<mad::FieldValue> Resolve(absl::string_view reference);

  // What the expectations so far look for.
  Interests& interests() { return interests_; }
  ProgramLines& programs() { return programs_; }
  // About the SMs' options so far, while checking.
  std::vector<std::string>& warnings() { return warnings_; }

 private:
  absl::StatusOr<mad::FieldValue> ResolveIdField(absl::string_view id, absl::string_view field);
  absl::StatusOr<mad::FieldValue> ResolveNodeField(NodeId node, absl::string_view field) const;

  const fabric::Topology& topology_;
  const fabric::NodeNames& node_names_;
  Run* run_;
  std::string file_;
  FileReader files_;
  std::map<fabric::PortRef, std::shared_ptr<const SmSettings>> sm_settings_;
  std::set<OptionPlace> file_options_;
  std::set<NodeId> scripted_;
  std::map<std::string, IdName> ids_;
  std::map<std::string, Capture> captures_;
  std::set<std::string> works_;
  Interests interests_;
  ProgramLines programs_;
  std::vector<std::string> warnings_;
};

}  // namespace weft::scenarios
