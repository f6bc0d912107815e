// What the lines of a scenario say of its programs.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "mad/ids.h"

namespace weft::scenarios {

struct ProgramLines {
  std::set<std::string> names;
  std::map<std::string, NodeId> nodes_without_restart;  // By name.
  // Each name and status of an `expect exit`. A crash that is expected breaks no rule.
  std::set<std::pair<std::string, int>> expected_exits;
};

}  // namespace weft::scenarios
