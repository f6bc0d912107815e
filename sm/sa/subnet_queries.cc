#include "sm/sa/subnet_queries.h"

#include <infiniband/verbs.h>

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

  // What every link can do, if no port has told.
  Capacity capacity() const {
    return {least_.mtu != 0 ? least_.mtu : uint8_t{IBV_MTU_256},
            least_.rate != 0 ? least_.rate : uint8_t{IBV_RATE_2_5_GBPS}};
  }

 private:
  const Subnet& subnet_;
  Capacity least_;
};

}  // namespace

Gid GidOf(const Subnet& subnet, PortRef end_port) {
  return {subnet.gid_prefix(), subnet.port(end_port).guid};
}

std::optional<PortRef> FindGid(const Subnet& subnet, const Gid& gid) {
  if (gid.prefix != subnet.gid_prefix() && gid.prefix != kDefaultGidPrefix) return std::nullopt;
  return subnet.FindPort(gid.guid);
}

Capacity CapacityOf(const Subnet& subnet, PortRef port) {
  Bottleneck bottleneck(subnet);
  bottleneck.Include(port);
  return bottleneck.capacity();
}

std::optional<Capacity> WalkPath(const Subnet& subnet, PortRef source, PortRef destination) {
  const Lid dlid = subnet.port(destination).lid;
  if (!IsUnicast(dlid) || !IsUnicast(subnet.port(source).lid)) return std::nullopt;
  Bottleneck bottleneck(subnet);
  bottleneck.Include(source);
  bottleneck.Include(destination);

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
    bottleneck.Include(at);
  }
  return bottleneck.capacity();
}

}  // namespace weft::sm::sa
