// The true state of one port.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "fabric/capabilities.h"
#include "fabric/port_counters.h"
#include "fabric/topology/topology.h"
#include "mad/events.h"
#include "mad/ids.h"
#include "mad/support/time.h"
#include "mad/wire/smp_attributes.h"

namespace weft::fabric {

inline constexpr size_t kGuidsPerPort = 8;

// The tables that most ports never have written.
struct PortTables {
  std::array<PKey, kPKeysPerPort> p_keys{kDefaultPKey};
  // Entry 0 stands for the port's own GUID, and is unused.
  std::array<Guid, kGuidsPerPort> alias_guids{};
  // Low priority, then high; a VL and a weight for each entry.
  std::array<std::array<uint8_t, 2 * kMostArbitrationEntries>, 2> vl_arbitration{};
  std::vector<mad::SlToVlTable> sl_to_vl;  // By input port, as far as they have been written.
};

// Both ends of a link have the same. The rate at which it runs is in the topology.
struct LinkRates {
  mad::LinkRate supported;  // By the two ports.
  mad::LinkRate cable;      // A cable that has gone bad trains at less.
};

// Addresses, keys and capabilities belong to end ports: an adapter's, and a switch's port 0.
struct Port {
  mad::PortState state() const { return info.Get(mad::kPortInfo.port_state); }
  Lid lid() const { return info.Get(mad::kPortInfo.lid); }
  uint8_t lmc() const { return info.Get(mad::kPortInfo.lmc); }
  Lid sm_lid() const { return info.Get(mad::kPortInfo.master_sm_lid); }
  bool is_sm() const { return (info.Get(mad::kPortInfo.capability_mask) & mad::kIsSm) != 0; }
  // Whether its cable carries packets now. Port 0 has none.
  bool link_up() const { return peer && state() != mad::PortState::kDown; }

  // Zero for an entry that is not in use.
  Gid gid(size_t index = 0) const;
  // Always kPKeysPerPort entries; those beyond the size of the node's tables are zero.
  absl::Span<const PKey> p_keys() const { return tables().p_keys; }

  // Which of its LIDs `path_bits` choose, and the reverse.
  Lid LidWith(uint8_t path_bits) const {
    return Lid((lid().value() >> lmc() << lmc()) | PathBitsOf(Lid(path_bits)));
  }
  uint8_t PathBitsOf(Lid own) const { return own.value() & ((1U << lmc()) - 1); }
  // Whether `destination` is one of its 2^LMC LIDs.
  bool Holds(Lid destination) const {
    return IsUnicast(lid()) && IsUnicast(destination) &&
           destination.value() >> lmc() == lid().value() >> lmc();
  }

  // Whether a switch's port keeps out that partition, in the direction that `enforcement` is for.
  bool FiltersOut(PKey p_key, const mad::Field<mad::PortInfo, bool>& enforcement) const;

  // Adds one to a counter of `info`, which stops at its largest value.
  void CountViolation(const mad::Field<mad::PortInfo, uint16_t>& counter);

  // The VLs on which this port sends each SL of the packets that came in by port `input`. An
  // adapter's port has one table, under its own number.
  mad::SlToVlTable SlToVl(PortNumber input) const;
  // The VL for one SL, or nothing if the table names VL15 or one that the link lacks. A table that
  // was never written uses only the link's VLs.
  std::optional<uint8_t> VlOf(PortNumber input, uint8_t sl) const;
  // Whether its arbitration tables give any VL a weight.
  bool arbitrates() const;

  // The ports of a large fabric do not fit the processor's cache, so it pays to fetch one while a
  // packet is on its way there.
  void Prefetch() const {
    __builtin_prefetch(&info);
    __builtin_prefetch(&link_epoch);
    __builtin_prefetch(&counters);
    __builtin_prefetch(&m_key_lease_end);
  }

  const PortTables& tables() const;
  PortTables& mutable_tables();

  mad::PortInfo info;
  std::optional<PortRef> peer;
  uint32_t link_epoch = 0;  // The same at both ends; a change loses the packets on the cable.
  uint32_t picoseconds_per_byte = 0;
  bool unplugged = false;  // By LinkDown.
  LinkRates rates;
  PortCapabilities capabilities;
  Time transmitter_free;
  PortCounters counters;
  Guid guid;
  Time m_key_lease_end = Time::max();
  mad::EventId changed_by;                     // What last changed its state, addresses or keys.
  std::unique_ptr<PortTables> written_tables;  // Null while all hold their defaults.
};

}  // namespace weft::fabric
