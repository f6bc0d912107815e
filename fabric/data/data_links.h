// The fabric's cables as the links that flows share: their rates, lanes and arbitration, and the
// counters of their waiting.
#pragma once

#include <cstdint>
#include <vector>

#include "fabric/data/data_path.h"
#include "fabric/devices.h"
#include "sim/link_ledger.h"

namespace weft::fabric {

class DataLinks final : public sim::LinkOwner {
 public:
  // `devices` must outlive it.
  explicit DataLinks(Devices& devices) : devices_(devices) {}

  // The link by which `out` sends over its cable.
  static uint64_t LinkOf(PortRef out);
  // The links of a path that starts at `from`. A port that sends to itself has one of its own.
  std::vector<sim::Link> Along(PortRef from, const DataPath& path) const;

  sim::Arbitration ArbitrationOf(uint64_t link) const override;
  void OnWait(uint64_t link, uint32_t lanes, Duration before, Duration now) override;

 private:
  Devices& devices_;
};

}  // namespace weft::fabric
