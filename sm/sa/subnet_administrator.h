// The Subnet Administrator: answers the SA class on the SM's port from what the SM knows, and
// keeps the multicast groups, the services and the subscriptions to notices.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "mad/env.h"
#include "mad/ids.h"
#include "mad/transport.h"
#include "mad/wire/common_attributes.h"
#include "sm/config/options.h"
#include "sm/plan/multicast_trees.h"
#include "sm/sa/partitions.h"

namespace weft::sm {

class Subnet;

// It is silent unless the SM is master and has given it a subnet that holds the asker.
class SubnetAdministrator {
 public:
  // Registers for the SA's methods. `env` and `transport` must outlive the result.
  static absl::StatusOr<std::unique_ptr<SubnetAdministrator>> Create(mad::Env& env,
                                                                     mad::Transport& transport,
                                                                     const Options& options = {});
  virtual ~SubnetAdministrator() = default;

  // Mastership begins with the groups of Options::partitions, and no members, services or
  // subscriptions; its end forgets them all. Saying the same twice changes nothing.
  virtual void SetMaster(bool is_master) = 0;

  // What to answer from, or null. It must live until the next call or Stop. The SM may change it
  // meanwhile, since the SA keeps no pointer into it between calls.
  virtual void SetSubnet(const Subnet* subnet) = 0;

  // Takes the place of the options given to Create, and is copied. The well-known groups follow it,
  // but one that has members keeps its parameters until they have left.
  virtual void SetOptions(const Options& options) = 0;

  // Who may see, reach and join what from now on. At first all share the default partition. A port
  // loses its memberships and services in the partitions that it is no longer in.
  virtual void SetPartitions(sa::Partitions partitions) = 0;

  // An end port has joined or left the subnet: call these after SetSubnet shows it. Subscribers get
  // trap 64 or 65, and a port that has left loses its memberships. SaOptions says whether it also
  // loses its services and subscriptions.
  virtual void OnPortJoined(const Gid& gid) = 0;
  virtual void OnPortLeft(const Gid& gid) = 0;

  // Reports a device's trap to those who subscribe to it and may see its issuer. The issuer's GID
  // is filled in here, from its LID.
  virtual void Report(const mad::Notice& notice) = 0;

  // What the switches' multicast tables should carry now. Empty unless the SM is master.
  virtual std::vector<GroupMembers> group_members() const = 0;
  // Of those, the groups of each MLID whose members have changed since the last call. An MLID that
  // is free again is listed with no members.
  virtual std::vector<GroupMembers> TakeChangedGroups() = 0;
  // `on_change` runs after each request that has changed a membership, and not for the calls above.
  // It must not stop or destroy the SA.
  virtual void WatchGroups(absl::AnyInvocable<void()> on_change) = 0;

  // Ends all transfers and reports, lets go of the subnet and gives up the registration. Nothing is
  // sent afterwards, and every other call does nothing.
  virtual void Stop() = 0;

  // Transfers and reports that have not ended.
  virtual size_t outstanding() const = 0;
};

}  // namespace weft::sm
