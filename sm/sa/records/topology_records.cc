#include "sm/sa/records/topology_records.h"

#include <algorithm>

#include "sm/sa/records/record_search.h"

namespace weft::sm::sa {
namespace {

using mad::kPortInfo;
using mad::kPortInfoRecord;
using mad::PortInfoRecord;

// Of a PortInfoRecord.
constexpr uint64_t kCapabilityMaskComponent = mad::Component(7);
constexpr uint64_t kCapabilityMask2Component = mad::Component(53);
constexpr uint32_t kMatchesCapabilityBits = 1U << 31;  // In the attribute modifier.
constexpr uint8_t kKnowsExtendedSpeeds = 0x80;         // In the options.

bool HasCapabilityBits(const Request& request, const mad::PortInfo& wanted,
                       const mad::PortInfo& info) {
  const auto has_all = [&](uint64_t component, const auto& mask) {
    return !request.Has(component) || (info.Get(mask) & wanted.Get(mask)) == wanted.Get(mask);
  };
  return has_all(kCapabilityMaskComponent, kPortInfo.capability_mask) &&
         has_all(kCapabilityMask2Component, kPortInfo.capability_mask2);
}

// A client that knows of no speed above QDR is told QDR, since the old fields mean nothing then.
void ShowExtendedSpeedAsQdr(uint32_t capabilities, mad::PortInfo& info) {
  constexpr uint8_t kQdr = 4;
  if ((capabilities & mad::kIsExtendedSpeedsSupported) == 0 ||
      info.Get(kPortInfo.link_speed_ext_active) == 0) {
    return;
  }
  info.Set(kPortInfo.link_speed_supported, info.Get(kPortInfo.link_speed_supported) | kQdr)
      .Set(kPortInfo.link_speed_enabled, info.Get(kPortInfo.link_speed_enabled) | kQdr)
      .Set(kPortInfo.link_speed_active, kQdr);
}

}  // namespace

Answer FindNodeRecords(const Request& request) {
  using mad::NodeRecord;
  RecordSearch<NodeRecord> search(request);
  for (const PortRef end : search.EndPorts()) {
    const Node& node = request.subnet.node(end.node);
    const Port& port = request.subnet.port(end);
    mad::NodeInfo info = node.info;
    info.Set(mad::kNodeInfo.port_guid, port.guid).Set(mad::kNodeInfo.local_port_num, end.port);
    mad::NodeDescription description;
    std::copy_n(node.description.begin(),
                std::min(node.description.size(), mad::NodeDescription::kSize),
                description.bytes.begin());
    search.Offer(NodeRecord()
                     .Set(mad::kNodeRecord.lid, port.lid)
                     .Write(NodeRecord::kAttributeAt, info)
                     .Write(NodeRecord::kDescriptionAt, description));
  }
  return search.Take();
}

Answer FindPortInfoRecords(const Request& request) {
  const bool by_bits = (request.mad.attribute_modifier() & kMatchesCapabilityBits) != 0;
  RecordSearch<PortInfoRecord> search(
      request, by_bits ? kCapabilityMaskComponent | kCapabilityMask2Component : 0);
  const auto wanted = search.wanted().Read<mad::PortInfo>(PortInfoRecord::kAttributeAt);
  const uint8_t options =
      request.Has(kPortInfoRecord.options) ? search.wanted().Get(kPortInfoRecord.options) : 0;
  for (const PortRef end : search.EndPorts()) {
    const Port& end_port = request.subnet.port(end);
    for (const PortRef ref : PortsUnder(request, end)) {
      mad::PortInfo info = request.subnet.port(ref).info;
      if (by_bits && !HasCapabilityBits(request, wanted, info)) continue;
      // Before the matching, which would otherwise tell whether a guess is right.
      if (!request.is_trusted) info.Set(kPortInfo.m_key, MKey());
      if ((options & kKnowsExtendedSpeeds) == 0) {
        ShowExtendedSpeedAsQdr(end_port.info.Get(kPortInfo.capability_mask), info);
      }
      search.Offer(PortInfoRecord()
                       .Set(kPortInfoRecord.lid, end_port.lid)
                       .Set(kPortInfoRecord.port_num, ref.port)
                       .Set(kPortInfoRecord.options, options)
                       .Write(PortInfoRecord::kAttributeAt, info));
    }
  }
  return search.Take();
}

Answer FindSwitchInfoRecords(const Request& request) {
  using mad::SwitchInfoRecord;
  RecordSearch<SwitchInfoRecord> search(request);
  for (const PortRef end : search.EndPorts()) {
    const Node& node = request.subnet.node(end.node);
    if (!node.is_switch()) continue;
    search.Offer(SwitchInfoRecord()
                     .Set(mad::kSwitchInfoRecord.lid, request.subnet.port(end).lid)
                     .Write(SwitchInfoRecord::kAttributeAt, node.switch_info));
  }
  return search.Take();
}

Answer FindLinkRecords(const Request& request) {
  using mad::kLinkRecord;
  const Subnet& subnet = request.subnet;
  RecordSearch<mad::LinkRecord> search(request, kLinkRecord.to_lid.component);
  const std::optional<PortRef> wanted_end = subnet.FindLid(search.wanted().Get(kLinkRecord.to_lid));
  for (const PortRef end : search.EndPorts()) {
    for (const PortRef from : PortsUnder(request, end)) {
      const std::optional<PortRef> to = subnet.port(from).peer;
      if (!to) continue;
      const PortRef far_end = subnet.EndPortOf(*to);
      if ((request.Has(kLinkRecord.to_lid) && far_end != wanted_end) ||
          !request.partitions.CanSee(request.requester, subnet.port(far_end).guid)) {
        continue;
      }
      search.Offer(mad::LinkRecord()
                       .Set(kLinkRecord.from_lid, subnet.port(end).lid)
                       .Set(kLinkRecord.from_port, from.port)
                       .Set(kLinkRecord.to_port, to->port)
                       .Set(kLinkRecord.to_lid, subnet.port(far_end).lid));
    }
  }
  return search.Take();
}

Answer FindSmInfoRecords(const Request& request) {
  using mad::SmInfoRecord;
  RecordSearch<SmInfoRecord> search(request);
  const std::vector<KnownSm>& sms = request.subnet.sms();
  for (const PortRef end : search.EndPorts()) {
    const auto sm = std::ranges::find(sms, end, &KnownSm::port);
    if (sm == sms.end()) continue;
    mad::SmInfo info = sm->info;
    if (!request.is_trusted) info.Set(mad::kSmInfo.sm_key, 0);
    search.Offer(SmInfoRecord()
                     .Set(mad::kSmInfoRecord.lid, request.subnet.port(end).lid)
                     .Write(SmInfoRecord::kAttributeAt, info));
  }
  return search.Take();
}

}  // namespace weft::sm::sa
