#include "sm/plan/qos_tables.h"

#include <algorithm>

namespace weft::sm {
namespace {

constexpr uint8_t kMostDataVls = 15;
constexpr uint8_t kDropVl = 15;
constexpr int kServiceLevels = 16;
constexpr uint8_t kUsualWeight = 4;  // In units of 64 bytes.

// OpenSM's if `enabled`: VL 0 has high priority, and the others share the rest.
QosProfile DefaultProfile(bool enabled) {
  QosProfile profile{.max_vls = kMostDataVls};
  profile.sl_to_vl.reserve(kServiceLevels);
  profile.low_priority.reserve(kMostDataVls);
  for (uint8_t vl = 0; vl < kMostDataVls; ++vl) {
    const bool is_urgent = enabled && vl == 0;
    profile.sl_to_vl.push_back(vl);
    profile.low_priority.push_back({vl, is_urgent ? uint8_t{0} : kUsualWeight});
    if (enabled) profile.high_priority.push_back({vl, is_urgent ? kUsualWeight : uint8_t{0}});
  }
  profile.sl_to_vl.push_back(7);
  if (enabled) profile.high_limit = 0;
  return profile;
}

void Overlay(const QosProfile& given, QosProfile& profile) {
  if (given.max_vls) profile.max_vls = given.max_vls;
  if (given.high_limit) profile.high_limit = given.high_limit;
  if (!given.sl_to_vl.empty()) profile.sl_to_vl = given.sl_to_vl;
  if (!given.low_priority.empty()) profile.low_priority = given.low_priority;
  if (!given.high_priority.empty()) profile.high_priority = given.high_priority;
}

}  // namespace

int DataVlsOf(uint8_t code) {
  return std::min<int>(1 << (std::clamp<int>(code, 1, 5) - 1), kMostDataVls);
}

QosProfile ProfileOf(const Subnet& subnet, PortRef ref, const Options& options) {
  const QosOptions& qos = options.qos;
  QosProfile profile = DefaultProfile(qos.enabled);
  if (!qos.enabled) return profile;
  Overlay(qos.all, profile);
  const Node& node = subnet.node(ref.node);
  if (node.is_switch()) {
    Overlay(ref.port == 0 ? qos.switch_port0 : qos.switch_ports, profile);
  } else {
    const bool is_router = node.info.Get(mad::kNodeInfo.node_type) == mad::NodeType::kRouter;
    Overlay(is_router ? qos.routers : qos.adapters, profile);
  }
  return profile;
}

mad::SlToVlTable MakeSlToVlTable(const QosProfile& profile, int vls, int lanes) {
  mad::SlToVlTable table;
  for (int sl = 0; sl < kServiceLevels; ++sl) {
    int vl = sl < std::ssize(profile.sl_to_vl) ? profile.sl_to_vl[sl] : 0;
    if (lanes > 1 && sl < lanes) vl = sl;
    mad::WriteBits(table.bytes.data(), sl * 4, 4, vl == kDropVl ? vl : vl % vls);
  }
  return table;
}

std::vector<uint8_t> MakeArbitrationTable(const std::vector<QosProfile::Weight>& weights, int vls,
                                          size_t capacity) {
  std::vector<uint8_t> table(2 * capacity);
  for (size_t i = 0; i < std::min(capacity, weights.size()); ++i) {
    table[2 * i] = weights[i].vl % vls;
    table[2 * i + 1] = weights[i].weight;
  }
  return table;
}

}  // namespace weft::sm
