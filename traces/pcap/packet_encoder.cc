#include <infiniband/opcode.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "mad/support/check.h"
#include "traces/pcap/packet.h"
#include "traces/pcap/packet_headers.h"

namespace weft::traces {
namespace {

constexpr uint8_t kManagementVl = 15;
constexpr uint8_t kGrhVersion = 6;
constexpr uint8_t kGrhNextIsBth = 0x1b;
constexpr size_t kIcrcBytes = 4;
constexpr size_t kVcrcBytes = 2;

// For the VCRC's polynomial, 0x100b, with the least significant bit first.
constexpr std::array<uint16_t, 256> kVcrcTable = [] {
  std::array<uint16_t, 256> table{};
  for (unsigned byte = 0; byte < table.size(); ++byte) {
    unsigned crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0xd008 : 0);
    table[byte] = static_cast<uint16_t>(crc);
  }
  return table;
}();

uint16_t VariantCrc(mad::ByteSpan packet) {
  uint16_t crc = 0xffff;
  for (const uint8_t byte : packet) crc = (crc >> 8) ^ kVcrcTable[(crc ^ byte) & 0xff];
  return ~crc;
}

// CRC-32 of the packet, with ones in place of all that a switch or router may change.
uint32_t InvariantCrc(mad::ByteSpan packet) {
  uLong crc = 0;
  const auto add = [&crc](mad::ByteSpan bytes) { crc = crc32(crc, bytes.data(), bytes.size()); };
  std::optional<Lrh> lrh = Take<Lrh>(packet);
  WEFT_CHECK(lrh.has_value(), "a packet has an LRH");
  const bool global = lrh->Get(kLrh.next_header) == LinkNextHeader::kGrh;
  if (global) lrh->bytes.fill(0xff);
  add(lrh->Set(kLrh.vl, 0xf).bytes);
  if (global) {
    std::optional<GlobalHeader> grh = Take<GlobalHeader>(packet);
    WEFT_CHECK(grh.has_value(), "a packet has the GRH that its LRH announces");
    grh->Set(kGlobalHeader.traffic_class, 0xff)
        .Set(kGlobalHeader.flow_label, 0xfffff)
        .Set(kGlobalHeader.hop_limit, 0xff);
    add(grh->bytes);
  }
  std::optional<Bth> bth = Take<Bth>(packet);
  WEFT_CHECK(bth.has_value(), "a packet has a BTH");
  add(bth->Set(kBth.congestion, 0xff).bytes);
  add(packet);
  return crc;
}

void AppendLittleEndian(uint32_t value, size_t size, std::vector<uint8_t>& bytes) {
  for (size_t i = 0; i < size; ++i) bytes.push_back(static_cast<uint8_t>(value >> (8 * i)));
}

}  // namespace

std::vector<uint8_t> EncodeInfiniBand(const MadPacket& packet) {
  constexpr size_t kTransportBytes = Bth::kSize + Deth::kSize + mad::Mad::kSize + kIcrcBytes;
  const bool global = packet.global.has_value();
  const size_t size = Lrh::kSize + (global ? GlobalHeader::kSize : 0) + kTransportBytes;
  std::vector<uint8_t> bytes;
  bytes.reserve(size + kVcrcBytes);
  const auto append = [&bytes](const auto& part) {
    std::copy(part.bytes.begin(), part.bytes.end(), std::back_inserter(bytes));
  };

  append(Lrh()
             .Set(kLrh.vl, packet.destination_qpn == kSmiQpn ? kManagementVl : 0)
             .Set(kLrh.sl, packet.sl)
             .Set(kLrh.next_header, global ? LinkNextHeader::kGrh : LinkNextHeader::kBth)
             .Set(kLrh.dlid, packet.destination_lid)
             .Set(kLrh.packet_words, size / 4)
             .Set(kLrh.slid, packet.source_lid));
  if (global) {
    append(GlobalHeader()
               .Set(kGlobalHeader.version, kGrhVersion)
               .Set(kGlobalHeader.traffic_class, packet.global->traffic_class)
               .Set(kGlobalHeader.flow_label, packet.global->flow_label)
               .Set(kGlobalHeader.payload_length, kTransportBytes)
               .Set(kGlobalHeader.next_header, kGrhNextIsBth)
               .Set(kGlobalHeader.hop_limit, packet.global->hop_limit)
               .Set(kGlobalHeader.sgid, packet.global->source)
               .Set(kGlobalHeader.dgid, packet.global->destination));
  }
  append(Bth()
             .Set(kBth.opcode, IBV_OPCODE_UD_SEND_ONLY)
             .Set(kBth.p_key, packet.p_key)
             .Set(kBth.destination_qpn, packet.destination_qpn)
             .Set(kBth.psn, packet.psn));
  append(Deth().Set(kDeth.q_key, packet.q_key).Set(kDeth.source_qpn, packet.source_qpn));
  append(packet.mad);
  AppendCrcs(bytes);
  return bytes;
}

void AppendCrcs(std::vector<uint8_t>& packet) {
  AppendLittleEndian(InvariantCrc(packet), kIcrcBytes, packet);
  AppendLittleEndian(VariantCrc(packet), kVcrcBytes, packet);
}

}  // namespace weft::traces
