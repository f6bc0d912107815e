// What must stay as it is from one settled subnet to the next: LIDs, routes and the indexes of
// P_Keys. And an SM writes nothing while nothing has changed.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "scenarios/invariants/outside/sm/subnet_watch.h"

namespace weft::scenarios::reference {

class Persistence {
 public:
  // Both must outlive it.
  Persistence(const SubnetWatch& watch, Verdicts& verdicts)
      : watch_(watch),
        keeps_lids_(verdicts, "sm_keeps_lids"),
        keeps_routes_(verdicts, "sm_keeps_routes"),
        restores_routes_(verdicts, "sm_restores_routes"),
        keeps_key_indexes_(verdicts, "sm_keeps_key_indexes"),
        writes_only_changes_(verdicts, "sm_writes_only_changes") {}

  void OnSettled(const SettledSubnet& subnet);
  // `term` is that of the SM that has sent it.
  void OnSet(const mad::Event& event, const mad::MadSent& sent, uint64_t term);

 private:
  // When something was seen.
  struct Occasion {
    Tally tally;
    uint64_t term = 0;
    std::shared_ptr<const SubnetOrders> orders;
    bool is_in_doubt = false;
    bool had_faults = false;
    uint32_t recablings = 0;
  };
  struct PortMemory {
    std::shared_ptr<const Occasion> seen;
    Lid lid;
    std::pair<NodeId, uint32_t> boot;  // A GUID may pass to another node.
    std::vector<PKey> keys;
    std::vector<PKey> last_keys;  // The last key that each index has held in this term.
    bool knows_all_indexes = true;
  };
  struct RouteMemory {
    std::shared_ptr<const Occasion> seen;
    std::vector<size_t> hashes;  // Of each switch's table.
    size_t fabric = 0;           // A hash of its LIDs, cables and rates.
  };

  void JudgeLid(const SettledSubnet& subnet, fabric::PortRef end, const PortMemory& before);
  void JudgeKeys(const SettledSubnet& subnet, fabric::PortRef end, PortMemory& before);
  void JudgeRoutes(const SettledSubnet& subnet, const std::shared_ptr<const Occasion>& now);

  void JudgeReturn(const SettledSubnet& subnet, const RouteMemory& now);

  const SubnetWatch& watch_;
  Rule keeps_lids_;
  Rule keeps_routes_;
  Rule restores_routes_;
  Rule keeps_key_indexes_;
  Rule writes_only_changes_;
  absl::flat_hash_map<Guid, PortMemory> ports_;
  std::map<fabric::PortRef, RouteMemory> routes_;  // By the first end port of their subnet.
  RouteMemory whole_;                              // From before anything had changed.
  std::map<fabric::PortRef, std::shared_ptr<const Occasion>> masters_;
};

}  // namespace weft::scenarios::reference
