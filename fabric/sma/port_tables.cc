#include <algorithm>
#include <optional>

#include "fabric/sma/attributes.h"

namespace weft::fabric {
namespace {

// On a switch with optimized SL-to-VL programming, these bits of the modifier stand for all ports.
constexpr uint32_t kAllOutputPorts = 1U << 16;
constexpr uint32_t kAllInputPorts = 1U << 17;

// A switch's port by `number`. An adapter serves the tables of the port that it is asked through.
std::optional<PortRef> TablePort(const Exchange& exchange, uint32_t number) {
  if (!exchange.node().is_switch) return exchange.arrival;
  if (!exchange.devices.HasPort(exchange.arrival.node, number)) return std::nullopt;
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

void SetSlToVlTables(Exchange& exchange, PortNumber in, PortNumber out) {
  const auto range = [&](PortNumber named, uint32_t all_bit) {
    const bool all = exchange.node().is_switch && (exchange.modifier() & all_bit) != 0;
    return all ? std::pair(PortNumber{0}, exchange.node().port_count) : std::pair(named, named);
  };
  const auto [first_in, last_in] = range(in, kAllInputPorts);
  const auto [first_out, last_out] = range(out, kAllOutputPorts);
  for (PortNumber number = first_out; number <= last_out; ++number) {
    Port& port = exchange.devices.port({exchange.arrival.node, number});
    auto& maps = port.mutable_tables().sl_to_vl;
    if (maps.size() <= last_in) maps.resize(last_in + 1, port.SlToVl(last_in));
    std::fill_n(&maps[first_in], last_in - first_in + 1,
                exchange.request.payload<mad::SlToVlTable>());
    exchange.devices.NoteLaneChange({exchange.arrival.node, number});
  }
  exchange.devices.NoteChange();
}

}  // namespace

SmpStatus ServeGuidInfo(Exchange& exchange) {
  if (exchange.modifier() != 0) return SmpStatus::kInvalid;
  const PortRef ref = exchange.devices.EndPort(exchange.arrival);
  Port& port = exchange.devices.port(ref);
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
  if (changed) exchange.devices.NoteChange(ref, mad::PortChange::kGids);
  return SmpStatus::kOk;
}

SmpStatus ServePKeyTable(Exchange& exchange) {
  const std::optional<PortRef> ref = TablePort(exchange, exchange.modifier() >> 16);
  if (!ref) return SmpStatus::kInvalid;
  const size_t first = (exchange.modifier() & 0xffff) * mad::PKeyTable::kKeys;
  const size_t capacity = exchange.devices.PKeyCapacity(*ref);
  if (first >= capacity) return SmpStatus::kInvalid;

  Port& port = exchange.devices.port(*ref);
  const auto asked = exchange.request.payload<SmpData>();
  bool changed = false;
  for (size_t i = 0; i < mad::PKeyTable::kKeys && first + i < capacity; ++i) {
    if (exchange.is_set() && port.p_keys()[first + i] != EntryOf<PKey>(asked, i)) {
      port.mutable_tables().p_keys[first + i] = EntryOf<PKey>(asked, i);
      changed = true;
    }
    SetEntry(exchange.answer, i, port.p_keys()[first + i]);
  }
  if (changed) exchange.devices.NoteChange(*ref, mad::PortChange::kPKeys);
  return SmpStatus::kOk;
}

SmpStatus ServeSlToVlTable(Exchange& exchange) {
  const std::optional<PortRef> in = TablePort(exchange, exchange.modifier() >> 8 & 0xff);
  const std::optional<PortRef> out = TablePort(exchange, exchange.modifier() & 0xff);
  if (!in || !out) return SmpStatus::kInvalid;
  const Node& node = exchange.node();
  const Port& port = exchange.devices.port(*out);
  if (!node.is_switch && port.capabilities.vl_cap == 1) return SmpStatus::kUnsupported;
  if (node.is_switch && !node.capabilities.optimized_sl_to_vl &&
      (exchange.modifier() & (kAllInputPorts | kAllOutputPorts)) != 0) {
    return SmpStatus::kInvalid;
  }
  if (exchange.is_set()) SetSlToVlTables(exchange, in->port, out->port);
  exchange.answer.Write(0, port.SlToVl(in->port));
  return SmpStatus::kOk;
}

// Blocks 1 and 2 are the halves of the low-priority table, and 3 and 4 those of the high one.
SmpStatus ServeVlArbitrationTable(Exchange& exchange) {
  const std::optional<PortRef> ref = TablePort(exchange, exchange.modifier() & 0xffff);
  const uint32_t block = exchange.modifier() >> 16;
  if (!ref || block < 1 || block > 4) return SmpStatus::kInvalid;
  Port& port = exchange.devices.port(*ref);
  const size_t priority = (block - 1) / 2;
  const size_t first = (block - 1) % 2 * SmpData::kSize;
  const size_t end = size_t{2} * port.info.Get(mad::kPortInfo.vl_arbitration_low_cap);
  if (first >= end) return SmpStatus::kInvalid;
  const size_t count = std::min(end - first, SmpData::kSize);
  if (exchange.is_set()) {
    std::copy_n(exchange.request.payload<SmpData>().bytes.begin(), count,
                &port.mutable_tables().vl_arbitration[priority][first]);
    exchange.devices.NoteLaneChange(*ref);
  }
  std::copy_n(&port.tables().vl_arbitration[priority][first], count, exchange.answer.bytes.begin());
  return SmpStatus::kOk;
}

}  // namespace weft::fabric
