#include "scenarios/invariants/outside/rmpp_checker.h"

#include "mad/rmpp.h"
#include "mad/rmpp_receiver.h"

namespace weft::scenarios {

void RmppChecker::OnEvent(const mad::Event& event) {
  using mad::kRmpp;
  if (const auto* received = std::get_if<mad::MadReceived>(&event.body)) {
    const mad::Mad& segment = received->mad;
    if (segment.is_smp() || !segment.is_rmpp() || segment.is_rmpp_control()) return;
    const Key key = KeyOf(event.node, received->port, segment);
    if (!segment.Get(kRmpp.first) && !segment.Get(kRmpp.last)) return;
    const auto [entry, is_new] = transfers_.try_emplace(key);
    Transfer& transfer = entry->second;
    // A first segment begins a new transfer under the same TID, unless one is under way. Then it is
    // a repeat to its receiver, even if it is the whole answer of an SA that has started since.
    if (segment.Get(kRmpp.first)) {
      if (!is_new && !transfer.is_complete) return;
      transfer = {};
    }
    if (segment.Get(kRmpp.last) && transfer.last_segment == 0) {
      transfer.last_segment = segment.Get(kRmpp.segment_number);
    }
    by_age_.emplace_back(event.time, key);
    while (event.time - by_age_.front().first > 2 * mad::RmppReceiver::kTotalTimeout) {
      transfers_.erase(by_age_.front().second);
      by_age_.pop_front();
    }
  }
  const auto* sent = std::get_if<mad::MadSent>(&event.body);
  if (sent == nullptr || transfers_.empty() || excuses_.is_forging() || !sent->mad.is_rmpp())
    return;
  const auto found = transfers_.find(KeyOf(event.node, sent->port, sent->mad));
  if (found == transfers_.end()) return;
  Transfer& transfer = found->second;
  if (sent->mad.Get(kRmpp.type) == mad::RmppType::kAck) {
    const bool is_last =
        transfer.last_segment != 0 && sent->mad.Get(kRmpp.segment_number) == transfer.last_segment;
    if (is_last && !std::exchange(transfer.is_complete, true)) ends_once_.Pass();
  } else if (transfer.is_complete && sent->mad.Get(kRmpp.type) == mad::RmppType::kAbort &&
             mad::RmppStatus{sent->mad.Get(kRmpp.status)} == mad::RmppStatus::kTotalTimeTooLong) {
    ends_once_.Break(event, "an RMPP transfer that is complete times out as well");
  }
}

}  // namespace weft::scenarios
