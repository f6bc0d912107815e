// Owns the picture that the SA answers from, and tells the SA and the log who has come and gone.
#pragma once

#include <memory>
#include <vector>

#include "mad/env.h"
#include "sm/plan/partition_map.h"
#include "sm/sa/subnet_administrator.h"
#include "sm/subnet.h"

namespace weft::sm {

// The end port with this GUID, if `subnet` is a picture in which it could be read.
const Port* FindKnownPort(const Subnet* subnet, Guid guid);

class Publisher {
 public:
  // `sa` is null in a dry run. Otherwise it must be stopped or destroyed before this is, since it
  // points into the picture.
  Publisher(mad::Env& env, SubnetAdministrator* sa) : env_(env), sa_(sa) {}

  // Replaces the picture, and reports the ports that have left.
  void Publish(std::unique_ptr<Subnet> picture, const PartitionMap& partitions);
  // Tells the SA of the P_Key tables that have been written since.
  void PublishKeys(const PartitionMap& partitions);
  // Reports the ports that the last Publish added. That waits until they are up, since those who
  // hear of a port will talk to it.
  void AnnounceNewPorts();
  void Withdraw();

  // Null before the first Publish, and after Withdraw.
  Subnet* subnet() const { return subnet_.get(); }

 private:
  mad::Env& env_;
  SubnetAdministrator* const sa_;
  std::unique_ptr<Subnet> subnet_;
  std::vector<Gid> new_ports_;
};

}  // namespace weft::sm
