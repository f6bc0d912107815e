// ServiceRecord: the services that ports have registered, each until its lease ends.
#pragma once

#include <cstddef>
#include <map>
#include <tuple>

#include "mad/support/time.h"
#include "mad/wire/subnet_records.h"
#include "sm/sa/request.h"

namespace weft::sm::sa {

class Services {
 public:
  static constexpr size_t kMaxServices = 1 << 16;

  // For Get and GetTable. A record shows what is left of its lease, and its key only if the request
  // is trusted.
  Answer Find(const Request& request) const;
  // Registers a service, or replaces the one with that ID, GID and P_Key.
  Answer Set(const Request& request);
  // Goes by those three whatever the component mask, in which OpenSM's clients set only the name.
  Answer Delete(const Request& request);

  void RemoveAll(Guid port);
  // Removes each service whose port is in the subnet, but not in the service's partition.
  void RemoveThoseOutside(const Subnet& subnet, const Partitions& partitions);

 private:
  using Key = std::tuple<ServiceId, Gid, PKey>;
  struct Service {
    mad::ServiceRecord record;
    Time lease_end;
  };

  static Key KeyOf(const mad::ServiceRecord& record);
  static mad::ServiceRecord Show(const Service& service, const Request& request);

  // One whose lease has ended stays, unseen, until its room is needed. So a lease needs no timer.
  std::map<Key, Service> services_;
};

}  // namespace weft::sm::sa
