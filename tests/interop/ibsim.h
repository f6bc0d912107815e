// An ibsim of the test's own, and programs that reach it through the real libibumad.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "fabric/topology/topology.h"
#include "tests/support/background_process.h"
#include "tests/support/process.h"

namespace weft::test {

class Ibsim {
 public:
  // The one adapter that a client sees. Always name it, so that a client whose preload failed
  // cannot fall back on a real one.
  static constexpr const char* kAdapter = "ibsim0";

  explicit Ibsim(fabric::Topology topology);

  const fabric::Topology& topology() const { return topology_; }

  // Pulls the cable, on the console.
  void Unlink(fabric::PortRef end);

  // `argv` as a client on `node`.
  std::unique_ptr<BackgroundProcess> Start(const std::string& node, std::vector<std::string> argv,
                                           ProcessOptions options = {}) const;
  Finished Run(const std::string& node, const std::vector<std::string>& argv,
               const ProcessOptions& options = {}) const;

 private:
  std::string IdOf(NodeId node) const;

  fabric::Topology topology_;
  const TempDir dir_;  // Clients leave a made-up sysfs in their working folder.
  const std::string socket_name_;
  BackgroundProcess server_;
  int prompts_ = 1;
};

}  // namespace weft::test
