#include "fabric/port.h"

#include <algorithm>

namespace weft::fabric {
namespace {

// Decodes VLCap or OperationalVLs.
unsigned DataVlCount(uint8_t code) { return std::min(1U << (code - 1), 15U); }

}  // namespace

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
  const unsigned vls = DataVlCount(capabilities.vl_cap);
  mad::SlToVlTable table;
  for (unsigned sl = 0; sl < kServiceLevels; ++sl) {
    mad::WriteBits(table.bytes.data(), sl * 4, 4, sl % vls);
  }
  return table;
}

std::optional<uint8_t> Port::VlOf(PortNumber input, uint8_t sl) const {
  const unsigned vls = DataVlCount(info.Get(mad::kPortInfo.operational_vls));
  const auto& written = tables().sl_to_vl;
  if (input >= written.size()) return sl % vls;
  const uint64_t vl = mad::ReadBits(written[input].bytes.data(), sl % 16 * 4, 4);
  return vl < vls ? std::optional<uint8_t>(vl) : std::nullopt;
}

bool Port::arbitrates() const {
  if (!written_tables) return false;
  for (const auto& table : written_tables->vl_arbitration) {
    for (size_t weight = 1; weight < table.size(); weight += 2) {
      if (table[weight] != 0) return true;
    }
  }
  return false;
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
