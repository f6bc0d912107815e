#include "sm/sa/records/table_records.h"

#include <algorithm>
#include <vector>

#include "sm/sa/records/record_search.h"
#include "sm/write/multicast_writer.h"

namespace weft::sm::sa {
namespace {

constexpr size_t BlocksFor(size_t entries, size_t entries_per_block) {
  return (entries + entries_per_block - 1) / entries_per_block;
}

// Block `number` of a table that is kept as its bytes; `filler` stands for those that it lacks.
template <typename Block>
Block CutBlock(absl::Span<const uint8_t> table, size_t number, uint8_t filler = 0) {
  Block block;
  block.bytes.fill(filler);
  const size_t start = std::min(number * Block::kSize, table.size());
  std::ranges::copy(table.subspan(start, Block::kSize), block.bytes.begin());
  return block;
}

uint32_t MulticastBlocksInUse(const Node& node) {
  uint32_t count = 0;
  for (const auto& [modifier, block] : node.multicast_table) {
    const auto number = static_cast<uint16_t>(modifier);  // Without its position.
    if (block != mad::MulticastForwardingTable()) count = std::max(count, number + 1U);
  }
  return count;
}

std::vector<uint8_t> PKeyBytesOf(const Port& port) {
  // A table that no SM has written holds the default key.
  const absl::Span<const PKey> keys =
      port.p_keys.empty() ? absl::MakeConstSpan(&kDefaultPKey, 1) : port.p_keys;
  std::vector<uint8_t> bytes(keys.size() * sizeof(PKey));
  for (size_t i = 0; i < keys.size(); ++i)
    mad::WriteBits(bytes.data(), i * 16, 16, keys[i].value());
  return bytes;
}

}  // namespace

Answer FindLftRecords(const Request& request) {
  using Block = mad::LinearForwardingTable;
  RecordSearch<mad::LftRecord> search(request);
  for (const PortRef end : search.EndPorts()) {
    const std::vector<PortNumber>& table = request.subnet.node(end.node).forwarding_table;
    for (size_t block = 0; block < BlocksFor(table.size(), Block::kSize); ++block) {
      search.Offer(
          mad::LftRecord()
              .Set(mad::kLftRecord.lid, request.subnet.port(end).lid)
              .Set(mad::kLftRecord.block_num, block)
              .Write(mad::LftRecord::kAttributeAt, CutBlock<Block>(table, block, mad::kNoRoute)));
    }
  }
  return search.Take();
}

Answer FindMftRecords(const Request& request) {
  RecordSearch<mad::MftRecord> search(request);
  for (const PortRef end : search.EndPorts()) {
    const Node& node = request.subnet.node(end.node);
    const uint32_t block_count = MulticastBlocksInUse(node);
    const size_t positions = BlocksFor(node.ports.size(), kPortsPerMulticastMask);
    for (uint32_t block = 0; block < block_count; ++block) {
      for (uint32_t position = 0; position < positions; ++position) {
        mad::MftRecord record;
        record.Set(mad::kMftRecord.lid, request.subnet.port(end).lid)
            .Set(mad::kMftRecord.position, position)
            .Set(mad::kMftRecord.block_num, block);
        const auto held = node.multicast_table.find(MulticastModifier(position, block));
        if (held != node.multicast_table.end()) {
          record.Write(mad::MftRecord::kAttributeAt, held->second);
        }
        search.Offer(record);
      }
    }
  }
  return search.Take();
}

Answer FindSlToVlRecords(const Request& request) {
  using mad::kSlToVlRecord;
  const Subnet& subnet = request.subnet;
  RecordSearch<mad::SlToVlRecord> search(
      request, ComponentsOf(kSlToVlRecord.input_port_num, kSlToVlRecord.output_port_num));
  for (const PortRef end : search.EndPorts()) {
    const bool is_switch = subnet.node(end.node).is_switch();
    const std::vector<PortRef> inputs = search.PortsUnder(end, kSlToVlRecord.input_port_num);
    for (const PortRef output : search.PortsUnder(end, kSlToVlRecord.output_port_num)) {
      for (const PortRef input : inputs) {
        search.Offer(mad::SlToVlRecord()
                         .Set(kSlToVlRecord.lid, subnet.port(end).lid)
                         .Set(kSlToVlRecord.input_port_num, is_switch ? input.port : 0)
                         .Set(kSlToVlRecord.output_port_num, is_switch ? output.port : 0)
                         .Write(mad::SlToVlRecord::kAttributeAt,
                                subnet.port(output).sl_to_vl.value_or(mad::SlToVlTable())));
      }
    }
  }
  return search.Take();
}

Answer FindVlArbitrationRecords(const Request& request) {
  using Block = mad::VlArbitrationTable;
  using mad::kVlArbitrationRecord;
  const Subnet& subnet = request.subnet;
  RecordSearch<mad::VlArbitrationRecord> search(request,
                                                kVlArbitrationRecord.output_port_num.component);
  for (const PortRef end : search.EndPorts()) {
    for (const PortRef ref : search.PortsUnder(end, kVlArbitrationRecord.output_port_num)) {
      const Port& port = subnet.port(ref);
      // Blocks 1 and 2 are of low priority, and 3 and 4 of high. Like OpenSM, we list all four.
      for (uint8_t block = 1; block <= 4; ++block) {
        const auto& table = block <= 2 ? port.vl_arbitration_low : port.vl_arbitration_high;
        const size_t half = (block - 1) % 2;
        search.Offer(
            mad::VlArbitrationRecord()
                .Set(kVlArbitrationRecord.lid, subnet.port(end).lid)
                .Set(kVlArbitrationRecord.output_port_num, ref.port)
                .Set(kVlArbitrationRecord.block_num, block)
                .Write(mad::VlArbitrationRecord::kAttributeAt, CutBlock<Block>(table, half)));
      }
    }
  }
  return search.Take();
}

Answer FindPKeyTableRecords(const Request& request) {
  using mad::kPKeyTableRecord;
  if (!request.is_trusted) return Answer::Invalid("P_Key tables need the SA's key");
  const Subnet& subnet = request.subnet;
  RecordSearch<mad::PKeyTableRecord> search(request, kPKeyTableRecord.port_num.component);
  for (const PortRef end : search.EndPorts()) {
    for (const PortRef ref : search.PortsUnder(end, kPKeyTableRecord.port_num)) {
      const size_t capacity = subnet.PKeyCapacity(ref);
      const std::vector<uint8_t> table = PKeyBytesOf(subnet.port(ref));
      for (size_t block = 0; block < BlocksFor(capacity, mad::PKeyTable::kKeys); ++block) {
        search.Offer(
            mad::PKeyTableRecord()
                .Set(kPKeyTableRecord.lid, subnet.port(end).lid)
                .Set(kPKeyTableRecord.block_num, block)
                .Set(kPKeyTableRecord.port_num, ref.port)
                .Write(mad::PKeyTableRecord::kAttributeAt, CutBlock<mad::PKeyTable>(table, block)));
      }
    }
  }
  return search.Take();
}

Answer FindGuidInfoRecords(const Request& request) {
  using mad::GuidInfoRecord;
  constexpr size_t kGuidsPerBlock = 8;
  RecordSearch<GuidInfoRecord> search(request);
  for (const PortRef end : search.EndPorts()) {
    const Port& port = request.subnet.port(end);
    const size_t capacity = std::max<size_t>(port.info.Get(mad::kPortInfo.guid_cap), 1);
    for (size_t block = 0; block < BlocksFor(capacity, kGuidsPerBlock); ++block) {
      GuidInfoRecord record;
      record.Set(mad::kGuidInfoRecord.lid, port.lid).Set(mad::kGuidInfoRecord.block_num, block);
      // This SM gives out no aliases, so a port has only its own GUID.
      if (block == 0) {
        mad::WriteBits(record.bytes.data(), GuidInfoRecord::kAttributeAt * 8, 64,
                       port.guid.value());
      }
      search.Offer(record);
    }
  }
  return search.Take();
}

}  // namespace weft::sm::sa
