// Our SMs in a World. Other people's SMs are programs, and are not listed here.
#pragma once

#include <map>
#include <memory>

#include "absl/status/status.h"
#include "scenarios/invariants/outside/sm_directory.h"
#include "scenarios/world/world.h"
#include "sm/subnet_manager.h"

namespace weft::scenarios {

class SubnetManagers {
 public:
  // Both must outlive it. `directory` is told what each SM was asked to do.
  SubnetManagers(World& world, SmDirectory& directory) : world_(world), directory_(directory) {}
  SubnetManagers(const SubnetManagers&) = delete;
  SubnetManagers& operator=(const SubnetManagers&) = delete;

  // A stopped SM stays listed until another takes its port.
  const std::map<fabric::PortRef, sm::SubnetManager*>& all() const { return sms_; }
  // Of an SM that is listed.
  const sm::Options& options(fabric::PortRef port) const { return options_.at(port); }
  // Of every SM that has been started, whether or not it still runs.
  const std::map<fabric::PortRef, sm::Options>& last_options() const { return options_; }

  // UNAVAILABLE while the node is off; otherwise the errors of SubnetManager::Create.
  absl::Status Start(fabric::PortRef port, sm::Options options);
  // REQUIRES: an SM is listed there. The errors are those of SubnetManager::Reload.
  absl::Status Reload(fabric::PortRef port, sm::Options options);
  // As a crash. It does nothing if no SM is listed there.
  void Kill(fabric::PortRef port);

 private:
  class Running;

  World& world_;
  SmDirectory& directory_;
  std::map<fabric::PortRef, sm::SubnetManager*> sms_;
  std::map<fabric::PortRef, sm::Options> options_;
  // A node keeps the LIDs that its SM has given on its disk, and so across a reboot.
  std::map<NodeId, std::shared_ptr<sm::LidStore>> lid_stores_;
};

}  // namespace weft::scenarios
