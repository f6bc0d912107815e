// What the explorer adds for a workload that has programs: schedules for their threads, and waits
// that make a signal or a fault come just before one of their timers.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "scenarios/explore/draft.h"

namespace weft::scenarios {

// 0 if there is none.
uint32_t LineOfFirstProgram(const Plan& workload);

// The nodes whose loss alone would fail a line after `restore`: those of the programs that such a
// line names, and that are not started again.
std::set<NodeId> NodesOfNeededPrograms(const Plan& workload, uint32_t restore_line);

// `added` holds the lines that go before each line of `workload`, up to `last_line`.
void AddSchedules(const Plan& workload, uint32_t last_line, Draft& draft,
                  std::map<uint32_t, std::vector<std::string>>& added);

}  // namespace weft::scenarios
