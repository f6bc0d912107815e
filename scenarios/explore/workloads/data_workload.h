// What applications post to their QPs, in a scenario that the explorer makes up.
#pragma once

#include <cstdint>
#include <string>

#include "scenarios/explore/draft.h"
#include "scenarios/explore/workloads/cm_workload.h"

namespace weft::scenarios {

class DataWorkload {
 public:
  // All must outlive it, and `actions` must not be used after it is gone.
  DataWorkload(Draft& draft, Repertoire& actions, CmWorkload& cm);
  DataWorkload(const DataWorkload&) = delete;
  DataWorkload& operator=(const DataWorkload&) = delete;

 private:
  using End = CmWorkload::End;

  std::string AnySize();
  // A message that no other line of the scenario has.
  std::string NewMessage();
  void AddWork(const End& own, const End& peer);
  void AddMishap(const End& own, const End& peer);
  // Work in both directions on one connection, among faults that it should mostly survive.
  void AddTransfers(const End& one, const End& other);
  void AddEarlyData();
  void AddWiredPair();
  void AddDatagrams();

  Draft& draft_;
  CmWorkload& cm_;
  uint64_t names_ = 0;
  bool has_wired_pair_ = false;
};

}  // namespace weft::scenarios
