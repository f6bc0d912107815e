#include "fabric/intake.h"

#include <algorithm>

#include "fabric/sma/pma.h"

namespace weft::fabric {
namespace {

std::optional<uint16_t> MatchingPKeyIndex(const Port& port, PKey key) {
  // A full membership is the better one to answer with.
  for (const PKey wanted : {AsFullMember(key), PKey(PartitionOf(key))}) {
    const auto keys = port.p_keys();
    const auto* found = std::ranges::find(keys, wanted);
    if (found != keys.end() && PKeysMatch(wanted, key)) return found - keys.begin();
  }
  return std::nullopt;
}

std::optional<uint8_t> MatchingGidIndex(const Port& port, const Gid& gid) {
  // The port that runs an SM also answers to the SA's well-known GUID.
  constexpr Guid kSaGuid(0x0200'0000'0000'0002);
  if (port.is_sm() && gid == Gid{port.gid(0).prefix, kSaGuid}) return 0;
  for (size_t index = 0; index < kGuidsPerPort && gid != Gid(); ++index) {
    if (port.gid(index) == gid) return index;
  }
  return std::nullopt;
}

// Returns why `port` refuses `packet`. If it does not, completes `from`, the address for a reply.
std::optional<absl::string_view> Admit(Port& port, const Packet& packet, mad::Address& from) {
  if (packet.destination_qp != (packet.mad.is_smp() ? kSmiQpn : kGsiQpn)) return "wrong QP";
  if (packet.is_management()) return std::nullopt;

  if (packet.grh) {
    const std::optional<uint8_t> gid_index = MatchingGidIndex(port, packet.grh->gid);
    if (!gid_index) return "wrong GID";
    from.grh = packet.grh;
    from.grh->gid = packet.source_gid;
    from.grh->gid_index = *gid_index;
  }
  const std::optional<uint16_t> p_key_index = MatchingPKeyIndex(port, packet.p_key);
  if (!p_key_index) {
    port.CountViolation(mad::kPortInfo.p_key_violations);
    return "P_Key violation";
  }
  if (packet.q_key != kGsiQKey) {
    port.CountViolation(mad::kPortInfo.q_key_violations);
    return "Q_Key violation";
  }
  from.p_key_index = *p_key_index;
  return std::nullopt;
}

bool IsForSma(const mad::Mad& mad) {
  if (!mad.is_smp()) return false;
  if (mad.method() == mad::Method::kTrapRepress) return true;
  return !mad.is_response() && mad.method() != mad::Method::kTrap &&
         mad.attribute_id() != mad::SmInfo::kId;
}

}  // namespace

void Intake::Receive(Packet& packet) {
  const PortRef end = devices_.EndPort(packet.at);
  mad::Address from = packet.ReturnAddress(devices_.port(end));
  if (const auto refusal = Admit(devices_.port(end), packet, from)) {
    return pool_.Lose(packet, *refusal, devices_.port(end).changed_by);
  }
  const bool is_for_sma = IsForSma(packet.mad);
  if (is_for_sma && !packet.is_recorded) {
    recorder_.Skip();
  } else if (recorder_.wants_mads()) {
    arrival_.node = end.node;
    auto& received = std::get<mad::MadReceived>(arrival_.body);
    received.mad = packet.mad;
    received.from = from;
    received.port = end.port;
    received.destination_lid = packet.destination_lid;
    received.p_key = packet.p_key;
    received.sent = packet.sent;
    recorder_.Publish(arrival_);
  }
  if (is_for_sma) return sma_.Enqueue(packet);
  PassUp(packet, end, from);
}

void Intake::PassUp(Packet& packet, PortRef end, const mad::Address& from) {
  using Verdict = Software::Verdict;
  const mad::Mad& mad = packet.mad;
  if (mad.Get(mad::kHeader.base_version) != UMAD_BASE_VERSION) {
    return pool_.Lose(packet, "bad base version");
  }
  if (IsForPma(mad)) {
    network_.TransmitOrDiscard(end, ServePerformance(devices_, end, mad), from);
    return pool_.Free(packet);
  }
  const Node& node = devices_.node(end.node);
  switch (node.software ? node.software->OnMad(end.port, mad, from) : Verdict::kNoReceiver) {
    case Verdict::kTaken:
      return pool_.Free(packet);
    case Verdict::kNoPendingSend:
      return pool_.Lose(packet, "no pending send");
    case Verdict::kQueueFull:
      return pool_.Lose(packet, "receive queue full");
    case Verdict::kNoReceiver:
      break;
  }
  if (mad.method() != mad::Method::kGet && mad.method() != mad::Method::kSet) {
    return pool_.Lose(packet, "no receiver");
  }
  if (node.muted && mad.is_smp()) return pool_.Lose(packet, "SMA muted", node.changed_by);
  network_.TransmitOrDiscard(end, mad::MakeResponse(mad, UMAD_STATUS_ATTR_NOT_SUPPORTED), from);
  pool_.Free(packet);
}

}  // namespace weft::fabric
