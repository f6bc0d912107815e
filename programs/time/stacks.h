// Puts names to what a program in virtual time has reported. The process must still be there.
#pragma once

#include <string>
#include <vector>

#include "programs/time/process.h"

namespace weft::programs {

struct StackText {
  // " in FUNCTION", for the first stack's innermost function that is the program's own; or "".
  std::string place;
  // Each line follows a newline and is indented. Safe for a terminal.
  std::string details;
};

// Of the stacks in the process's Baton.
StackText DescribeStacks(Process& process);

// The files that it has loaded code from, but for Weft's own, in the order of their paths.
std::vector<std::string> LoadedFiles(const Process& process);

// "fork", or the number for a call that the build machine did not know.
std::string SystemCallName(int number);

}  // namespace weft::programs
