#include <infiniband/opcode.h>
#include <linux/if_ether.h>
#include <netinet/in.h>

#include "traces/pcap/packet.h"
#include "traces/pcap/packet_headers.h"

namespace weft::traces {
namespace {

constexpr uint16_t kRoceV1EtherType = 0x8915;
constexpr uint16_t kRoceV2UdpPort = 4791;
constexpr size_t kUdpHeaderBytes = 8;
constexpr size_t kVlanTagBytes = 4;

uint16_t Read16(mad::ByteSpan bytes, size_t offset) { return mad::ReadBits(&bytes[offset], 0, 16); }

GlobalRoute RouteOf(const GlobalHeader& header) {
  return {.source = header.Get(kGlobalHeader.sgid),
          .destination = header.Get(kGlobalHeader.dgid),
          .hop_limit = header.Get(kGlobalHeader.hop_limit),
          .traffic_class = header.Get(kGlobalHeader.traffic_class),
          .flow_label = header.Get(kGlobalHeader.flow_label)};
}

Gid MappedIpv4(uint32_t address) { return {0, Guid(uint64_t{0xffff} << 32 | address)}; }

// From the BTH on.
std::optional<MadPacket> DecodeDatagram(mad::ByteSpan bytes, std::optional<GlobalRoute> route) {
  const std::optional<Bth> bth = Take<Bth>(bytes);
  const std::optional<Deth> deth = Take<Deth>(bytes);
  const std::optional<mad::Mad> mad = Take<mad::Mad>(bytes);
  if (!bth || !deth || !mad || bth->Get(kBth.opcode) != IBV_OPCODE_UD_SEND_ONLY) {
    return std::nullopt;
  }
  const MadPacket packet{.global = route,
                         .p_key = bth->Get(kBth.p_key),
                         .source_qpn = deth->Get(kDeth.source_qpn),
                         .destination_qpn = bth->Get(kBth.destination_qpn),
                         .q_key = deth->Get(kDeth.q_key),
                         .psn = bth->Get(kBth.psn),
                         .mad = *mad};
  // A management client may use a QP of its own, but then its peer is QP 1.
  if (packet.destination_qpn > kGsiQpn && packet.source_qpn != kGsiQpn) return std::nullopt;
  return packet;
}

std::optional<MadPacket> DecodeGlobal(mad::ByteSpan bytes) {
  const std::optional<GlobalHeader> grh = Take<GlobalHeader>(bytes);
  return grh ? DecodeDatagram(bytes, RouteOf(*grh)) : std::nullopt;
}

std::optional<MadPacket> DecodeUdp(mad::ByteSpan bytes, const GlobalRoute& route) {
  if (bytes.size() < kUdpHeaderBytes || Read16(bytes, 2) != kRoceV2UdpPort) return std::nullopt;
  return DecodeDatagram(bytes.subspan(kUdpHeaderBytes), route);
}

std::optional<MadPacket> DecodeIpv4(mad::ByteSpan bytes) {
  mad::ByteSpan options = bytes;
  const std::optional<Ipv4Header> ip = Take<Ipv4Header>(options);
  if (!ip || ip->Get(kIpv4Header.protocol) != IPPROTO_UDP) return std::nullopt;
  const size_t size = size_t{4} * ip->Get(kIpv4Header.header_words);
  if (size < Ipv4Header::kSize || size > bytes.size()) return std::nullopt;
  if (ip->Get(kIpv4Header.fragment_offset) != 0) return std::nullopt;
  return DecodeUdp(bytes.subspan(size),
                   {.source = MappedIpv4(ip->Get(kIpv4Header.source)),
                    .destination = MappedIpv4(ip->Get(kIpv4Header.destination)),
                    .hop_limit = ip->Get(kIpv4Header.time_to_live),
                    .traffic_class = ip->Get(kIpv4Header.type_of_service)});
}

std::optional<MadPacket> DecodeIpv6(mad::ByteSpan bytes) {
  const std::optional<GlobalHeader> ip = Take<GlobalHeader>(bytes);
  if (!ip || ip->Get(kGlobalHeader.next_header) != IPPROTO_UDP) return std::nullopt;
  return DecodeUdp(bytes, RouteOf(*ip));
}

}  // namespace

std::optional<MadPacket> DecodeInfiniBand(mad::ByteSpan bytes) {
  const std::optional<Lrh> lrh = Take<Lrh>(bytes);
  if (!lrh) return std::nullopt;
  std::optional<MadPacket> packet;
  const LinkNextHeader next = lrh->Get(kLrh.next_header);
  if (next == LinkNextHeader::kGrh) packet = DecodeGlobal(bytes);
  if (next == LinkNextHeader::kBth) packet = DecodeDatagram(bytes, std::nullopt);
  if (!packet) return std::nullopt;
  packet->source_lid = lrh->Get(kLrh.slid);
  packet->destination_lid = lrh->Get(kLrh.dlid);
  packet->sl = lrh->Get(kLrh.sl);
  return packet;
}

std::optional<MadPacket> DecodeEthernet(mad::ByteSpan frame) {
  if (frame.size() < ETH_HLEN) return std::nullopt;
  return DecodeEtherType(Read16(frame, ETH_HLEN - 2), frame.subspan(ETH_HLEN));
}

std::optional<MadPacket> DecodeEtherType(uint16_t ether_type, mad::ByteSpan bytes) {
  while ((ether_type == ETH_P_8021Q || ether_type == ETH_P_8021AD) &&
         bytes.size() >= kVlanTagBytes) {
    ether_type = Read16(bytes, 2);
    bytes.remove_prefix(kVlanTagBytes);
  }
  switch (ether_type) {
    case kRoceV1EtherType:
      return DecodeGlobal(bytes);
    case ETH_P_IP:
      return DecodeIpv4(bytes);
    case ETH_P_IPV6:
      return DecodeIpv6(bytes);
    default:
      return std::nullopt;
  }
}

}  // namespace weft::traces
