#include "fabric/sma/sma.h"

#include <algorithm>
#include <chrono>

#include "fabric/sma/attributes.h"
#include "mad/wire/vendor_attributes.h"

namespace weft::fabric {
namespace {

enum class KeyCheck : uint8_t { kPassed, kPassedButHideKey, kFailed };

// A failed check starts the lease. If no SMP with the right key comes before it ends, the port
// drops its protection, so that a new SM can read the key of one that has died.
KeyCheck CheckMKey(Port& port, const mad::Mad& smp, Time now) {
  using mad::kPortInfo;
  if (now >= port.m_key_lease_end) {
    port.info.Set(kPortInfo.m_key_protect_bits, 0);
    port.m_key_lease_end = Time::max();
  }
  const MKey key = port.info.Get(kPortInfo.m_key);
  if (key == MKey() || key == smp.Get(mad::kSmp.m_key)) {
    port.m_key_lease_end = Time::max();
    return KeyCheck::kPassed;
  }
  const uint8_t protection = port.info.Get(kPortInfo.m_key_protect_bits);
  if (smp.method() == mad::Method::kGet && protection < 2) {
    return protection == 0 ? KeyCheck::kPassed : KeyCheck::kPassedButHideKey;
  }
  port.CountViolation(kPortInfo.m_key_violations);
  const std::chrono::seconds lease(port.info.Get(kPortInfo.m_key_lease_period));
  if (lease.count() != 0) port.m_key_lease_end = std::min(port.m_key_lease_end, now + lease);
  return KeyCheck::kFailed;
}

SmpStatus ServeAttribute(Exchange& exchange) {
  const mad::Mad& smp = exchange.request;
  if (smp.Get(mad::kHeader.base_version) != UMAD_BASE_VERSION ||
      smp.Get(mad::kHeader.class_version) != mad::ClassVersion(smp.mgmt_class())) {
    return SmpStatus::kBadVersion;
  }
  if (smp.method() != mad::Method::kGet && !exchange.is_set()) return SmpStatus::kBadMethod;
  switch (smp.attribute_id()) {
    case mad::NodeDescription::kId:
      return ServeNodeDescription(exchange);
    case mad::NodeInfo::kId:
      return ServeNodeInfo(exchange);
    case mad::SwitchInfo::kId:
      return ServeSwitchInfo(exchange);
    case mad::LinearForwardingTable::kId:
      return ServeLinearForwardingTable(exchange);
    case mad::MulticastForwardingTable::kId:
      return ServeMulticastForwardingTable(exchange);
    case mad::PortInfo::kId:
      return ServePortInfo(exchange);
    case mad::MlnxExtendedPortInfo::kId:
      return ServeMlnxExtendedPortInfo(exchange);
    case mad::GuidInfo::kId:
      return ServeGuidInfo(exchange);
    case mad::PKeyTable::kId:
      return ServePKeyTable(exchange);
    case mad::SlToVlTable::kId:
      return ServeSlToVlTable(exchange);
    case mad::VlArbitrationTable::kId:
      return ServeVlArbitrationTable(exchange);
    default:
      return SmpStatus::kUnsupported;
  }
}

}  // namespace

void Sma::Enqueue(Packet& packet) {
  Node& node = devices_.node(packet.at.node);
  if (node.muted) return pool_.Lose(packet, "SMA muted", node.changed_by);
  if (node.sma_queued >= parameters_.sma_queue_limit) {
    devices_.port(packet.at).counters.Add(Counter::kVl15Dropped);
    return pool_.Lose(packet, "SMA queue full");
  }
  ++node.sma_queued;
  devices_.port(devices_.EndPort(packet.at)).Prefetch();
  node.sma_free = std::max(node.sma_free, queue_.now()) + parameters_.sma_service_time;
  packet.epoch = node.boot_count;
  pool_.Schedule<&Sma::Serve>(*this, packet, node.sma_free);
}

void Sma::Serve(Packet& packet) {
  Node& node = devices_.node(packet.at.node);
  if (!node.UpSince(packet.epoch)) return pool_.Lose(packet, "powered off", node.changed_by);
  --node.sma_queued;
  if (node.muted) return pool_.Lose(packet, "SMA muted", node.changed_by);

  const mad::Mad& smp = packet.mad;
  const PortRef end = devices_.EndPort(packet.at);
  const KeyCheck check = CheckMKey(devices_.port(end), smp, queue_.now());
  if (check == KeyCheck::kFailed) return pool_.Lose(packet, "M_Key violation");
  if (smp.method() == mad::Method::kTrapRepress) {
    return traps_.Repress(end, smp.tid()) ? pool_.Free(packet) : pool_.Lose(packet, "no such trap");
  }
  if (smp.method() == mad::Method::kSend) return pool_.Lose(packet, "no receiver");

  const mad::Address back = packet.ReturnAddress(devices_.port(end));
  Exchange exchange{devices_, packet.at, smp, check == KeyCheck::kPassedButHideKey};
  const SmpStatus status = ServeAttribute(exchange);
  mad::Mad response = mad::MakeResponse(smp, static_cast<uint16_t>(status));
  network_.TransmitOrDiscard(end, response.set_payload(exchange.answer), back);
  pool_.Free(packet);
}

}  // namespace weft::fabric
