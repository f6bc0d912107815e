// Where a MAD goes, or where it came from.
#pragma once

#include <cstdint>
#include <optional>

#include "mad/ids.h"

namespace weft::mad {

struct Grh {
  Gid gid;                // The other end's.
  uint8_t gid_index = 0;  // Ours.
  uint8_t hop_limit = 0;
  uint8_t traffic_class = 0;
  uint32_t flow_label = 0;

  friend bool operator==(const Grh&, const Grh&) = default;
};

// Always describes the other end, so a reply goes to the address that the request came with.
struct Address {
  Lid lid;
  Qpn qpn = kGsiQpn;
  QKey q_key = kGsiQKey;
  uint8_t sl = 0;
  uint16_t p_key_index = 0;  // In our port's table.
  uint8_t path_bits = 0;     // The low bits of our own LID.
  std::optional<Grh> grh;

  friend bool operator==(const Address&, const Address&) = default;
};

constexpr Address SmiAddress(Lid lid) { return {.lid = lid, .qpn = kSmiQpn, .q_key = QKey(0)}; }

// For an SMP that is directed all the way.
inline constexpr Address kDirectedAddress = SmiAddress(kPermissiveLid);

}  // namespace weft::mad
