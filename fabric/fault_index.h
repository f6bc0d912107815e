// Finds the faults that are due for a transmission, in a time that does not grow with the number of
// those that are not: those of other matches, and those that are still letting matches pass.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "fabric/fault.h"
#include "mad/match_form.h"

namespace weft::fabric {

class FaultIndex {
 public:
  // The fault is due once `skip` more transmissions have matched.
  void Add(FaultId id, const mad::Match& match, uint64_t skip);
  // REQUIRES: the fault is due, and `match` is the one that it was added with.
  void Remove(FaultId id, const mad::Match& match);

  bool empty() const { return forms_.empty(); }
  // Whether any fault is for its type.
  bool MayActOn(const mad::Mad& mad) const;
  // Counts the transmission, and returns the faults that are due for it in the order of their IDs.
  std::vector<FaultId> CountAndFind(NodeId sender, const mad::MadSent& sent);

 private:
  // The faults that have one and the same match.
  struct Faults {
    uint64_t matches = 0;
    std::multimap<uint64_t, FaultId> waiting;  // By the value of `matches` that makes them due.
    std::set<FaultId> due;
  };
  struct Form {
    mad::MatchForm form;
    absl::flat_hash_map<std::string, Faults> by_key;
  };

  std::vector<Form>::iterator Find(const mad::MatchForm& form);

  std::vector<Form> forms_;  // None is empty.
};

}  // namespace weft::fabric
