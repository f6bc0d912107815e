#include "sm/sa/subnet_queries.h"

#include <infiniband/verbs.h>

#include <algorithm>
#include <array>

#include "mad/wire/link_rate.h"
#include "sm/sa/selector.h"

namespace weft::sm::sa {
namespace {

// The least MTU and rate of some ports. A port that gives no valid one, as a switch's port 0 may
// not, sets no limit.
class Bottleneck {
 public:
  explicit Bottleneck(const Subnet& subnet) : subnet_(subnet) {}

  void Include(PortRef port) {
    const mad::PortInfo& info = subnet_.port(port).info;
    least_.mtu = Lesser(Quantity::kMtu, least_.mtu, info.Get(mad::kPortInfo.mtu_cap));
    const uint32_t capabilities =
        subnet_.port(subnet_.EndPortOf(port)).info.Get(mad::kPortInfo.capability_mask);
    if (const auto rate = mad::LinkRate::Of(info, capabilities)) {
      least_.rate = Lesser(Quantity::kRate, least_.rate, rate->sa_rate());
    }
  }

  void IncludeLanesOf(PortRef exit) {
    constexpr uint64_t kDroppingVl = 15;
    const std::optional<mad::SlToVlTable>& table = subnet_.port(exit).sl_to_vl;
    for (unsigned sl = 0; table && sl < 16; ++sl) {
      if (mad::ReadBits(table->bytes.data(), sl * 4, 4) == kDroppingVl) {
        least_.service_levels &= ~(1U << sl);
      }
    }
  }

  // What every link can do, if no port has told.
  Capacity capacity() const {
    return {least_.mtu != 0 ? least_.mtu : uint8_t{IBV_MTU_256},
            least_.rate != 0 ? least_.rate : uint8_t{IBV_RATE_2_5_GBPS}, least_.service_levels};
  }

 private:
  const Subnet& subnet_;
  Capacity least_{.service_levels = UINT16_MAX};
};

}  // namespace

Gid GidOf(const Subnet& subnet, PortRef end_port) {
  return {subnet.gid_prefix(), subnet.port(end_port).guid};
}

bool HasLocalPrefix(const Subnet& subnet, const Gid& gid) {
  return gid.prefix == subnet.gid_prefix() || gid.prefix == kDefaultGidPrefix;
}

std::optional<PortRef> FindGid(const Subnet& subnet, const Gid& gid) {
  return HasLocalPrefix(subnet, gid) ? subnet.FindPort(gid.guid) : std::nullopt;
}

std::vector<PortRef> VisibleEndPorts(const Request& request, std::optional<Lid> lid) {
  const Subnet& subnet = request.subnet;
  std::vector<PortRef> ends;
  if (!lid) {
    ends = subnet.EndPorts();
  } else if (const std::optional<PortRef> holder = subnet.FindLid(*lid)) {
    ends = {*holder};
  }
  std::erase_if(ends, [&](PortRef end) {
    const Port& port = subnet.port(end);
    return !IsUnicast(port.lid) || !request.partitions.CanSee(request.requester, port.guid);
  });
  std::ranges::sort(ends, {}, [&](PortRef end) { return subnet.port(end).lid; });
  return ends;
}

std::vector<PortRef> PortsUnder(const Request& request, PortRef end_port) {
  const Subnet& subnet = request.subnet;
  const Node& node = subnet.node(end_port.node);
  if (!node.is_switch()) return {end_port};
  std::vector<PortRef> ports;
  for (PortNumber number = 0; number <= node.port_count(); ++number) {
    const std::optional<PortRef> peer = node.ports[number].peer;
    const bool is_hidden = peer && subnet.IsEndPort(*peer) &&
                           !request.partitions.CanSee(request.requester, subnet.port(*peer).guid);
    if (node.ports[number].known && !is_hidden) ports.push_back({end_port.node, number});
  }
  return ports;
}

Capacity CapacityOfLink(const Subnet& subnet, PortRef port) {
  Bottleneck bottleneck(subnet);
  bottleneck.Include(port);
  Capacity capacity = bottleneck.capacity();
  // A switch's port 0 has no link, and only an enhanced one has a NeighborMTU.
  const Node& node = subnet.node(port.node);
  if (!node.is_switch() || node.switch_info.Get(mad::kSwitchInfo.enhanced_port0)) {
    const uint8_t neighbor_mtu = subnet.port(port).info.Get(mad::kPortInfo.neighbor_mtu);
    capacity.mtu = Lesser(Quantity::kMtu, capacity.mtu, neighbor_mtu);
  }
  return capacity;
}

bool KnowsRate(const Subnet& subnet, PortRef end_port, uint8_t rate) {
  // Bits of CapabilityMask2.
  constexpr uint16_t k2x = 1U << 4;
  constexpr uint16_t kHdr = 1U << 5;
  constexpr uint16_t kNdr = 1U << 10;
  if (rate <= IBV_RATE_300_GBPS || rate == CapacityOfLink(subnet, end_port).rate) return true;
  const mad::PortInfo& info = subnet.port(end_port).info;
  if ((info.Get(mad::kPortInfo.capability_mask) & mad::kIsCapabilityMask2Supported) == 0) {
    return false;
  }
  const uint16_t any_of = rate == IBV_RATE_28_GBPS    ? k2x
                          : rate == IBV_RATE_50_GBPS  ? k2x | kHdr
                          : rate <= IBV_RATE_600_GBPS ? kHdr | kNdr
                                                      : kNdr;
  return (info.Get(mad::kPortInfo.capability_mask2) & any_of) != 0;
}

bool IsTavor(const Node& node) {
  constexpr uint16_t kDeviceId = 23108;
  // Mellanox, and the three who sold it under their own names: Topspin, SilverStorm and Voltaire.
  constexpr std::array<uint32_t, 4> kVendorIds = {0x0002c9, 0x0005ad, 0x00066a, 0x0008f1};
  return node.info.Get(mad::kNodeInfo.device_id) == kDeviceId &&
         std::ranges::count(kVendorIds, node.info.Get(mad::kNodeInfo.vendor_id)) > 0;
}

std::optional<Capacity> WalkPath(const Subnet& subnet, PortRef source, Lid dlid) {
  const std::optional<PortRef> destination = subnet.FindLid(dlid);
  if (!destination) return std::nullopt;
  Bottleneck bottleneck(subnet);
  bottleneck.Include(source);
  bottleneck.Include(*destination);

  PortRef at = source;
  for (int hops = 0; subnet.EndPortOf(at) != destination; ++hops) {
    const Node& node = subnet.node(at.node);
    if (hops == kMaxPathHops || (hops > 0 && !node.is_switch())) return std::nullopt;
    const PortRef exit{at.node, node.is_switch() ? node.Route(dlid) : at.port};
    if (exit.port > node.port_count()) return std::nullopt;
    const std::optional<PortRef> peer = subnet.port(exit).peer;
    if (!peer) return std::nullopt;
    at = *peer;
    bottleneck.Include(exit);
    bottleneck.IncludeLanesOf(exit);
    bottleneck.Include(at);
  }
  return bottleneck.capacity();
}

}  // namespace weft::sm::sa
