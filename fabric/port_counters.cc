#include "fabric/port_counters.h"

#include <algorithm>

namespace weft::fabric {

void PortCounters::CountLoss(Counter counter) {
  Add(counter);
  if (counter == Counter::kInactiveDiscards) Add(Counter::kXmitDiscards);
  if (counter == Counter::kDlidMappingErrors || counter == Counter::kVlMappingErrors) {
    Add(Counter::kRcvSwitchRelayErrors);
  }
}

bool PortCounters::CountCorrupt(uint64_t packets, unsigned threshold) {
  for (const Counter counter :
       {Counter::kSymbolErrors, Counter::kRcvErrors, Counter::kLocalPhysicalErrors}) {
    Add(counter, packets);
  }
  // Each good packet has taken one error off. Their counter may have been cleared meanwhile.
  const uint64_t good = Get(Counter::kRcvPackets);
  const uint64_t since =
      good < good_packets_at_last_error_ ? good : good - good_packets_at_last_error_;
  good_packets_at_last_error_ = good;
  excess_errors_ += packets - std::min(excess_errors_, since);
  if (excess_errors_ <= threshold) return false;
  excess_errors_ = 0;
  Add(Counter::kLinkIntegrityErrors);
  Add(Counter::kLinkErrorRecoveries);
  return true;
}

}  // namespace weft::fabric
