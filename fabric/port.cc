#include "fabric/port.h"

#include <algorithm>

namespace weft::fabric {

Gid Port::gid(size_t index) const {
  if (index >= kGuidsPerPort) return {};
  const Guid low = index == 0 ? guid : tables().alias_guids[index];
  if (low == Guid()) return {};
  return {info.Get(mad::kPortInfo.gid_prefix), low};
}

bool Port::FiltersOut(PKey p_key, const mad::Field<mad::PortInfo, bool>& enforcement) const {
  return info.Get(enforcement) && std::ranges::none_of(p_keys(), [&](PKey key) {
           return PartitionOf(key) != 0 && PartitionOf(key) == PartitionOf(p_key);
         });
}

void Port::CountViolation(const mad::Field<mad::PortInfo, uint16_t>& counter) {
  if (info.Get(counter) < UINT16_MAX) info.Set(counter, info.Get(counter) + 1);
}

mad::SlToVlTable Port::SlToVl(PortNumber input) const {
  const auto& written = tables().sl_to_vl;
  if (input < written.size()) return written[input];
  constexpr unsigned kServiceLevels = 16;
  const unsigned vls = std::min(1U << (capabilities.vl_cap - 1), 15U);
  mad::SlToVlTable table;
  for (unsigned sl = 0; sl < kServiceLevels; ++sl) {
    mad::WriteBits(table.bytes.data(), sl * 4, 4, sl % vls);
  }
  return table;
}

const PortTables& Port::tables() const {
  static const PortTables kDefaults;
  return written_tables ? *written_tables : kDefaults;
}

PortTables& Port::mutable_tables() {
  if (!written_tables) written_tables = std::make_unique<PortTables>();
  return *written_tables;
}

}  // namespace weft::fabric
