// A `weft serve` of a test's own, and the programs that the test runs on it.
#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "tests/support/background_process.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace weft::test {

class ServedFabric {
 public:
  // `flags` follow `weft serve`. Returns when the fabric can be reached.
  explicit ServedFabric(const std::vector<std::string>& flags);
  // Expects the server to be alive still, and to stop cleanly.
  ~ServedFabric();

  BackgroundProcess& server() { return server_; }
  const std::string& socket() const { return socket_; }

  // An empty `node` is the server's default.
  std::unique_ptr<BackgroundProcess> Start(const std::vector<std::string>& argv,
                                           const std::string& node = "") const;
  Finished Run(const std::vector<std::string>& argv, const std::string& node = "") const;
  // Its standard output, with each run of dots, spaces and tabs after a colon taken out, as in
  // "Lid:3". Expects it to succeed.
  std::string Ask(const std::vector<std::string>& argv, const std::string& node = "") const;

  testing::AssertionResult Console(const std::string& line) const;

  // Stock OpenSM, with all its files in a temporary folder. Does not wait for it.
  std::unique_ptr<BackgroundProcess> StartOpenSm(const std::vector<std::string>& flags = {}) const;
  std::string OpenSmLog() const { return ReadFile(files_.Path("opensm.log")); }
  testing::AssertionResult WaitForOpenSmLog(const std::string& text) const;

 private:
  TempDir files_;
  BackgroundProcess server_;
  std::string socket_;
};

}  // namespace weft::test
