#include <algorithm>
#include <optional>

#include "fabric/power_on_state.h"
#include "fabric/sma/attributes.h"

namespace weft::fabric {
namespace {

// Each SL on the data VL of its number, modulo the eight that there are.
constexpr mad::SlToVlTable kDefaultSlToVl{{{0x01, 0x23, 0x45, 0x67, 0x01, 0x23, 0x45, 0x67}}};

// The modifiers of the first 32 entries of each arbitration table; ours have no more.
constexpr uint32_t kLowPriorityBlock = 1;
constexpr uint32_t kHighPriorityBlock = 3;

// A switch's port by `number`. An adapter serves the tables of the port that it is asked through.
std::optional<PortRef> TablePort(const Exchange& exchange, uint32_t number) {
  if (!exchange.node().is_switch) return exchange.arrival;
  if (!exchange.hardware.HasPort(exchange.arrival.node, number)) return std::nullopt;
  return PortRef{exchange.arrival.node, static_cast<PortNumber>(number)};
}

// Entry `index` of a block of big-endian numbers.
template <typename Number>
Number EntryOf(const SmpData& block, size_t index) {
  constexpr unsigned kWidth = sizeof(Number) * 8;
  return Number(mad::ReadBits(block.bytes.data(), index * kWidth, kWidth));
}

template <typename Number>
void SetEntry(SmpData& block, size_t index, Number number) {
  constexpr unsigned kWidth = sizeof(Number) * 8;
  mad::WriteBits(block.bytes.data(), index * kWidth, kWidth, number.value());
}

// On a switch, two bits of the modifier stand for all ports.
void SetSlToVlTables(Exchange& exchange, PortNumber in, PortNumber out) {
  const auto range = [&](PortNumber named, uint32_t all_bit) {
    const bool all = exchange.node().is_switch && (exchange.modifier() & all_bit) != 0;
    return all ? std::pair(PortNumber{0}, exchange.node().port_count) : std::pair(named, named);
  };
  const auto [first_in, last_in] = range(in, 1U << 17);
  const auto [first_out, last_out] = range(out, 1U << 16);
  for (PortNumber number = first_out; number <= last_out; ++number) {
    auto& maps = exchange.hardware.port({exchange.arrival.node, number}).mutable_tables().sl_to_vl;
    if (maps.size() <= last_in) maps.resize(last_in + 1, kDefaultSlToVl);
    std::fill_n(&maps[first_in], last_in - first_in + 1,
                exchange.request.payload<mad::SlToVlTable>());
  }
  exchange.hardware.NoteChange();
}

}  // namespace

SmpStatus ServeGuidInfo(Exchange& exchange) {
  if (exchange.modifier() != 0) return SmpStatus::kInvalid;
  const PortRef ref = exchange.hardware.EndPort(exchange.arrival);
  Port& port = exchange.hardware.port(ref);
  const auto asked = exchange.request.payload<SmpData>();
  bool changed = false;
  SetEntry(exchange.answer, 0, port.guid);
  for (size_t i = 1; i < kGuidsPerPort; ++i) {
    if (exchange.is_set() && port.tables().alias_guids[i] != EntryOf<Guid>(asked, i)) {
      port.mutable_tables().alias_guids[i] = EntryOf<Guid>(asked, i);
      changed = true;
    }
    SetEntry(exchange.answer, i, port.tables().alias_guids[i]);
  }
  if (changed) exchange.hardware.NoteChange(ref, mad::PortChange::kGids);
  return SmpStatus::kOk;
}

SmpStatus ServePKeyTable(Exchange& exchange) {
  const std::optional<PortRef> ref = TablePort(exchange, exchange.modifier() >> 16);
  if (!ref) return SmpStatus::kInvalid;
  const size_t first = (exchange.modifier() & 0xffff) * mad::PKeyTable::kKeys;
  const bool is_end_port = exchange.hardware.EndPort(*ref) == *ref;
  if (first >= (is_end_port ? kPKeysPerPort : kEnforcedPKeys)) return SmpStatus::kInvalid;

  Port& port = exchange.hardware.port(*ref);
  const auto asked = exchange.request.payload<SmpData>();
  bool changed = false;
  for (size_t i = 0; i < mad::PKeyTable::kKeys; ++i) {
    if (exchange.is_set() && port.p_keys()[first + i] != EntryOf<PKey>(asked, i)) {
      port.mutable_tables().p_keys[first + i] = EntryOf<PKey>(asked, i);
      changed = true;
    }
    SetEntry(exchange.answer, i, port.p_keys()[first + i]);
  }
  if (changed) exchange.hardware.NoteChange(*ref, mad::PortChange::kPKeys);
  return SmpStatus::kOk;
}

SmpStatus ServeSlToVlTable(Exchange& exchange) {
  const std::optional<PortRef> in = TablePort(exchange, exchange.modifier() >> 8 & 0xff);
  const std::optional<PortRef> out = TablePort(exchange, exchange.modifier() & 0xff);
  if (!in || !out) return SmpStatus::kInvalid;
  if (exchange.is_set()) SetSlToVlTables(exchange, in->port, out->port);
  const Port& port = exchange.hardware.port(*out);
  const std::vector<mad::SlToVlTable>& maps = port.tables().sl_to_vl;
  exchange.answer.Write(0, in->port < maps.size() ? maps[in->port] : kDefaultSlToVl);
  return SmpStatus::kOk;
}

SmpStatus ServeVlArbitrationTable(Exchange& exchange) {
  const std::optional<PortRef> ref = TablePort(exchange, exchange.modifier() & 0xffff);
  const uint32_t block = exchange.modifier() >> 16;
  if (!ref || (block != kLowPriorityBlock && block != kHighPriorityBlock)) {
    return SmpStatus::kInvalid;
  }
  const size_t priority = block == kHighPriorityBlock ? 1 : 0;
  Port& port = exchange.hardware.port(*ref);
  if (exchange.is_set()) {
    auto& table = port.mutable_tables().vl_arbitration[priority];
    std::copy_n(exchange.request.payload<SmpData>().bytes.begin(), table.size(), table.begin());
  }
  std::ranges::copy(port.tables().vl_arbitration[priority], exchange.answer.bytes.begin());
  return SmpStatus::kOk;
}

}  // namespace weft::fabric
