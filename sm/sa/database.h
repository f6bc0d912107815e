// What the SA holds for one term as master, and which family answers which request.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "mad/agent.h"
#include "sm/sa/multicast_groups.h"
#include "sm/sa/partitions.h"
#include "sm/sa/reporter.h"
#include "sm/sa/request.h"
#include "sm/sa/services.h"
#include "sm/sa/subscriptions.h"
#include "sm/subnet.h"

namespace weft::sm::sa {

// What the SM has told the SA.
struct Knowledge {
  const Subnet* subnet = nullptr;
  Partitions partitions;
  Options options;
  QosRules qos{options};
};

class Database {
 public:
  using Handler = Answer (*)(Database& database, const Request& request);

  // Null if that pair is not supported.
  static Handler FindHandler(mad::Method method, mad::AttributeId attribute);
  // Whether any attribute has that method.
  static bool Supports(mad::Method method);

  // All three must outlive this. Nothing is reported while `knowledge` has no subnet.
  Database(mad::Env& env, mad::Agent& agent, const Knowledge& knowledge);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  // Call these when that part of the knowledge has changed.
  void OnNewOptions();
  void OnNewPartitions();

  // As in SubnetAdministrator.
  void OnPortJoined(const Gid& gid);
  void OnPortLeft(const Gid& gid);
  void Forward(mad::Notice notice);

  const MulticastGroups& groups() const { return groups_; }
  std::vector<GroupMembers> TakeChangedGroups() { return groups_.TakeChanged(); }
  size_t waiting_reports() const { return reporter_.waiting(); }

 private:
  struct Route {
    mad::Method method;  // GetTable stands for Get as well.
    mad::AttributeId attribute;
    Handler handler;
  };
  // Whether the port with this GUID may hear of a notice.
  using Audience = absl::FunctionRef<bool(Guid)>;

  static absl::Span<const Route> Routes();

  void AnnouncePort(uint16_t trap_number, const Gid& gid);
  void AnnounceGroup(uint16_t trap_number, const MulticastGroup& group);
  void Announce(uint16_t trap_number, const Gid& gid, Audience audience);
  void Publish(const Subnet& subnet, const mad::Notice& notice, Audience audience);

  mad::Env& env_;
  const Knowledge& knowledge_;
  MulticastGroups groups_;
  Services services_;
  Subscriptions subscriptions_;
  Reporter reporter_;
};

}  // namespace weft::sm::sa
