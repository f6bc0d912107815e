// The packets that carry MADs: native InfiniBand, and RoCE.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "mad/ids.h"
#include "mad/wire/mad.h"

namespace weft::traces {

// A GRH, or the IP header of RoCE v2, where an IPv4 address becomes the GID ::ffff:A.B.C.D.
struct GlobalRoute {
  Gid source;
  Gid destination;
  uint8_t hop_limit = 0;
  uint8_t traffic_class = 0;
  uint32_t flow_label = 0;

  friend bool operator==(const GlobalRoute&, const GlobalRoute&) = default;
};

// An unreliable datagram that holds a MAD. RoCE has no LIDs and no SL.
struct MadPacket {
  Lid source_lid;
  Lid destination_lid;
  uint8_t sl = 0;
  std::optional<GlobalRoute> global;
  PKey p_key;
  Qpn source_qpn;
  Qpn destination_qpn;
  QKey q_key;
  Psn psn;
  mad::Mad mad;

  friend bool operator==(const MadPacket&, const MadPacket&) = default;
};

// From the LRH to the VCRC.
std::vector<uint8_t> EncodeInfiniBand(const MadPacket& packet);

// Appends the ICRC and VCRC to a packet that has an LRH, perhaps a GRH, and a BTH.
void AppendCrcs(std::vector<uint8_t>& packet);

// These take any bytes, and give nothing unless they hold a whole MAD. They check no CRC.
std::optional<MadPacket> DecodeInfiniBand(mad::ByteSpan bytes);
std::optional<MadPacket> DecodeEthernet(mad::ByteSpan frame);
// What follows a link header that names its payload by `ether_type`.
std::optional<MadPacket> DecodeEtherType(uint16_t ether_type, mad::ByteSpan bytes);

}  // namespace weft::traces
