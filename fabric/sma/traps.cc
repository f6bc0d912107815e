#include "fabric/sma/traps.h"

#include "mad/wire/common_attributes.h"

namespace weft::fabric {
namespace {

constexpr uint8_t kUrgentNotice = 1;

mad::Mad MakeTrap(Trap trap, Tid tid, mad::NodeType producer, const Port& port, PortNumber about) {
  using mad::kNotice;
  using mad::kNoticeDetail;
  mad::Notice notice;
  notice.Set(kNotice.is_generic, true)
      .Set(kNotice.producer_type, static_cast<uint32_t>(producer))
      .Set(kNotice.trap_number, static_cast<uint16_t>(trap))
      .Set(kNotice.issuer_lid, port.lid());
  if (trap == Trap::kLinkStateChanged) {
    notice.Set(kNotice.type, kUrgentNotice).Set(kNoticeDetail.switch_lid, port.lid());
  } else if (trap != Trap::kCapabilitiesChanged) {
    notice.Set(kNotice.type, kUrgentNotice)
        .Set(kNoticeDetail.port_lid, port.lid())
        .Set(kNoticeDetail.port_number, about);
  } else {
    notice.Set(kNotice.type, mad::Notice::kInformational)
        .Set(kNoticeDetail.port_lid, port.lid())
        .Set(kNoticeDetail.capability_mask, port.info.Get(mad::kPortInfo.capability_mask));
  }
  return mad::MakeMad(mad::MgmtClass::kSubnLidRouted, mad::Method::kTrap, mad::Notice::kId)
      .Set(mad::kHeader.tid, tid)
      .set_payload(notice);
}

}  // namespace

void Traps::Raise(PortRef about, Trap trap) {
  if (quiet_ || devices_.port(devices_.EndPort(about)).sm_lid() == Lid()) return;
  const auto [entry, is_new] = waiting_.try_emplace({about, trap});
  if (!is_new && trap == Trap::kLinkIntegrity) return;
  queue_.Cancel(entry->second.next_send);
  entry->second.tid = Tid(++last_tid_);
  SendAfter(parameters_.sma_service_time, entry);
}

void Traps::SendAfter(Duration delay, Table::iterator entry) {
  entry->second.next_send = queue_.After(delay, [this, entry] {
    SendAfter(parameters_.trap_repeat_interval, entry);
    Send(entry->first.first, entry->first.second, entry->second.tid);
  });
}

void Traps::Send(PortRef about, Trap trap, Tid tid) {
  const PortRef end = devices_.EndPort(about);
  const Port& port = devices_.port(end);
  if (devices_.node(end.node).muted || port.sm_lid() == Lid()) return;
  const mad::NodeType producer = devices_.topology().node(end.node).type;
  mad::Address to = mad::SmiAddress(port.sm_lid());
  to.sl = port.info.Get(mad::kPortInfo.master_sm_sl);
  network_.TransmitOrDiscard(end, MakeTrap(trap, tid, producer, port, about.port), to);
}

void Traps::Babble(PortRef port, Trap trap, Duration interval) {
  if (quiet_) return;
  sim::EventQueue::Ticket& next = babblers_[port];
  queue_.Cancel(next);
  next = queue_.After(interval, [this, port, trap, interval] {
    Babble(port, trap, interval);
    if (devices_.port(port).link_up()) Send(port, trap, Tid(++last_tid_));
  });
}

void Traps::StopBabbling() {
  for (const auto& [port, next] : std::exchange(babblers_, {})) queue_.Cancel(next);
}

Traps::Table::const_iterator Traps::FindWaiting(PortRef end, std::optional<Tid> tid) const {
  for (auto entry = waiting_.lower_bound({end, Trap::kLinkStateChanged});
       entry != waiting_.end() && devices_.EndPort(entry->first.first) == end; ++entry) {
    if (!tid || entry->second.tid == tid) return entry;
  }
  return waiting_.end();
}

bool Traps::Repress(PortRef end, Tid tid) {
  const auto entry = FindWaiting(end, tid);
  if (entry == waiting_.end()) return false;
  Erase(entry);
  return true;
}

bool Traps::IsWaiting(PortRef end) const { return FindWaiting(end, {}) != waiting_.end(); }

void Traps::Forget(NodeId node) {
  for (const auto& [port, next] : babblers_) {
    if (port.node == node) queue_.Cancel(next);
  }
  auto entry = waiting_.lower_bound({PortRef{node, 0}, Trap::kLinkStateChanged});
  while (entry != waiting_.end() && entry->first.first.node == node) entry = Erase(entry);
}

void Traps::Quiet() {
  quiet_ = true;
  StopBabbling();
  while (!waiting_.empty()) Erase(waiting_.begin());
}

Traps::Table::iterator Traps::Erase(Table::const_iterator entry) {
  queue_.Cancel(entry->second.next_send);
  return waiting_.erase(entry);
}

}  // namespace weft::fabric
