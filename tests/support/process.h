// Runs other programs for tests, with no shell between.
#pragma once

#include <string>
#include <vector>

namespace weft::test {

struct Finished {
  int status = 0;  // The exit status, or 128 plus the signal; 127 if it could not start.
  std::string out;
  std::string err;
};

// Looks argv[0] up in PATH, gives it `input` on standard input, and waits for it.
Finished RunProgram(const std::vector<std::string>& argv, const std::string& input = "");

}  // namespace weft::test
