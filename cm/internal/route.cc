#include "cm/internal/route.h"

#include <infiniband/verbs.h>

#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"
#include "mad/wire/cm_messages.h"

namespace weft::cm {
namespace {

using mad::kLap;
using mad::kPathRecord;
using mad::kReq;

// "Local" is the sender's end.
struct PathFields {
  mad::MadField<Lid> local_lid;
  mad::MadField<Lid> remote_lid;
  mad::MadField<Gid> local_gid;
  mad::MadField<Gid> remote_gid;
  mad::MadField<mad::Hex<uint32_t>> flow_label;
  mad::MadField<uint8_t> rate;
  mad::MadField<uint8_t> traffic_class;
  mad::MadField<uint8_t> hop_limit;
  mad::MadField<uint8_t> sl;
  mad::MadField<bool> subnet_local;
  mad::MadField<uint8_t> ack_timeout;
};

const PathFields& FieldsOf(PathSlot slot) {
  static constexpr std::array<PathFields, 3> kSlots{{
      {kReq.primary_local_port_lid, kReq.primary_remote_port_lid, kReq.primary_local_port_gid,
       kReq.primary_remote_port_gid, kReq.primary_flow_label, kReq.primary_packet_rate,
       kReq.primary_traffic_class, kReq.primary_hop_limit, kReq.primary_sl,
       kReq.primary_subnet_local, kReq.primary_local_ack_timeout},
      {kReq.alternate_local_port_lid, kReq.alternate_remote_port_lid, kReq.alternate_local_port_gid,
       kReq.alternate_remote_port_gid, kReq.alternate_flow_label, kReq.alternate_packet_rate,
       kReq.alternate_traffic_class, kReq.alternate_hop_limit, kReq.alternate_sl,
       kReq.alternate_subnet_local, kReq.alternate_local_ack_timeout},
      {kLap.alternate_local_port_lid, kLap.alternate_remote_port_lid, kLap.alternate_local_port_gid,
       kLap.alternate_remote_port_gid, kLap.alternate_flow_label, kLap.alternate_packet_rate,
       kLap.alternate_traffic_class, kLap.alternate_hop_limit, kLap.alternate_sl,
       kLap.alternate_subnet_local, kLap.alternate_local_ack_timeout},
  }};
  return kSlots[static_cast<size_t>(slot)];
}

bool LeavesSubnet(const mad::PathRecord& path) { return path.Get(kPathRecord.hop_limit) > 1; }

Route RouteFrom(Port& port, uint8_t gid_index, uint16_t p_key_index, const mad::PathRecord& path) {
  const unsigned path_bits_mask = (1U << port.status().lmc) - 1;
  const int round_trip = path.Get(kPathRecord.packet_life_time) + 1;
  Route route{.port = &port,
              .address = {.lid = path.Get(kPathRecord.dlid),
                          .sl = path.Get(kPathRecord.sl),
                          .p_key_index = p_key_index,
                          .path_bits = static_cast<uint8_t>(path.Get(kPathRecord.slid).value() &
                                                            path_bits_mask)},
              .rate = path.Get(kPathRecord.rate),
              .ack_timeout = static_cast<uint8_t>(std::min<int>(round_trip, kMaxTimeout))};
  // As in Linux, a hop limit of 1 asks for a GRH on a path that stays in the subnet.
  if (path.Get(kPathRecord.hop_limit) > 0 || port.status().is_ethernet ||
      port.status().requires_grh) {
    route.address.grh = mad::Grh{.gid = path.Get(kPathRecord.dgid),
                                 .gid_index = gid_index,
                                 .hop_limit = path.Get(kPathRecord.hop_limit),
                                 .traffic_class = path.Get(kPathRecord.tclass),
                                 .flow_label = path.Get(kPathRecord.flow_label)};
  }
  return route;
}

}  // namespace

void WritePath(const mad::PathRecord& path, uint8_t ack_delay, PathSlot slot, mad::Mad& mad) {
  const PathFields& fields = FieldsOf(slot);
  // Our LIDs mean nothing in another subnet.
  const bool routed = LeavesSubnet(path);
  mad.Set(fields.local_lid, routed ? kPermissiveLid : path.Get(kPathRecord.slid))
      .Set(fields.remote_lid, routed ? kPermissiveLid : path.Get(kPathRecord.dlid))
      .Set(fields.local_gid, path.Get(kPathRecord.sgid))
      .Set(fields.remote_gid, path.Get(kPathRecord.dgid))
      .Set(fields.flow_label, path.Get(kPathRecord.flow_label))
      .Set(fields.rate, path.Get(kPathRecord.rate))
      .Set(fields.traffic_class, path.Get(kPathRecord.tclass))
      .Set(fields.hop_limit, path.Get(kPathRecord.hop_limit))
      .Set(fields.sl, path.Get(kPathRecord.sl))
      .Set(fields.subnet_local, !routed)
      .Set(fields.ack_timeout, AckTimeout(path.Get(kPathRecord.packet_life_time), ack_delay));
}

mad::PathRecord ReadPath(const Received& received, PathSlot slot, PKey p_key) {
  const PathFields& fields = FieldsOf(slot);
  const mad::Mad& mad = received.mad;
  const uint8_t ack_timeout = mad.Get(fields.ack_timeout);
  mad::PathRecord path;
  path.Set(kPathRecord.sgid, mad.Get(fields.remote_gid))
      .Set(kPathRecord.dgid, mad.Get(fields.local_gid))
      .Set(kPathRecord.slid, mad.Get(fields.remote_lid))
      .Set(kPathRecord.dlid, mad.Get(fields.local_lid))
      .Set(kPathRecord.flow_label, mad.Get(fields.flow_label))
      .Set(kPathRecord.rate, mad.Get(fields.rate))
      .Set(kPathRecord.tclass, mad.Get(fields.traffic_class))
      .Set(kPathRecord.hop_limit, mad.Get(fields.hop_limit))
      .Set(kPathRecord.sl, mad.Get(fields.sl))
      .Set(kPathRecord.p_key, p_key)
      .Set(kPathRecord.packet_life_time, ack_timeout > 0 ? ack_timeout - 1 : 0);
  if (mad.Get(fields.local_lid) == kPermissiveLid) {
    // The way back is through the router that brought the packet.
    const mad::Address& from = received.back.address;
    path.Set(kPathRecord.dlid, from.lid)
        .Set(kPathRecord.slid, Lid(from.path_bits))
        .Set(kPathRecord.sl, from.sl);
  }
  return path;
}

absl::StatusOr<Route> FindRoute(absl::Span<const std::unique_ptr<Port>> ports,
                                const mad::PathRecord& path) {
  const Gid source = path.Get(kPathRecord.sgid);
  const PKey p_key = path.Get(kPathRecord.p_key);
  for (const std::unique_ptr<Port>& port : ports) {
    const std::optional<uint8_t> gid_index = port->status().FindGid(source);
    if (!gid_index) continue;
    const std::optional<uint16_t> p_key_index = port->status().FindPKey(p_key);
    if (!p_key_index) {
      return absl::InvalidArgumentError(
          absl::StrFormat("port %d lacks the P_Key %#06x", port->status().number, p_key.value()));
    }
    return RouteFrom(*port, *gid_index, *p_key_index, path);
  }
  return absl::InvalidArgumentError("no local port has the GID " + FormatGid(source));
}

bool IsValidMtu(uint8_t mtu) { return mtu >= IBV_MTU_256 && mtu <= IBV_MTU_4096; }

}  // namespace weft::cm
