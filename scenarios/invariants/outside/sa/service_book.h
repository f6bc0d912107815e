// The services that one SA must hold, and its answers about them. One that was registered, deleted
// or alive while the subnet was upset is in doubt until it is registered again.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "mad/wire/subnet_records.h"
#include "scenarios/invariants/outside/sa/model_answer.h"

namespace weft::scenarios::reference {

class ServiceBook {
 public:
  // `left` holds the ports that have left since the subnet was last settled. `is_exact` says that
  // no other port has, and that the options have changed at most once.
  void OnSettled(const SettledSubnet& subnet, const std::set<Guid>& left, bool is_exact);
  void Doubt(const mad::ServiceRecord& record);

  ModelAnswer Register(const Question& question) const;
  ModelAnswer Delete(const Question& question) const;
  ModelAnswer Find(const Question& question) const;

  // Takes a Set or Delete that the SA has granted.
  void Apply(const Question& question);

 private:
  using Name = std::tuple<ServiceId, Gid, PKey>;
  struct Service {
    mad::ServiceRecord record;
    Time end;
  };

  static Name NameOf(const mad::ServiceRecord& record);
  static Service ServiceIn(const Question& question);
  static ModelRecord Show(const Question& question, const Service& service);

  std::map<Name, Service> services_;
  std::set<Name> doubted_;
};

}  // namespace weft::scenarios::reference
