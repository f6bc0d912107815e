#include "scenarios/invariants/outside/cm_duties.h"

#include "mad/wire/cm_messages.h"

namespace weft::scenarios {
namespace {

using cm::Message;

// Whether an ID in `state` still waits for the answer to `message`.
bool AwaitsAnswerTo(Message message, absl::string_view state) {
  switch (message) {
    case Message::kReq:
      return state == "REQ_SENT" || state == "MRA_REQ_RCVD";
    case Message::kRep:
      return state == "REP_SENT" || state == "MRA_REP_RCVD";
    case Message::kLap:
      return state == "ESTABLISHED";
    case Message::kDreq:
      return state == "DREQ_SENT";
    case Message::kSidrReq:
      return state == "SIDR_REQ_SENT";
    default:
      return false;
  }
}

}  // namespace

CmDuties::CmDuties(const Evidence& evidence, const ConnectionManagers& cms, Verdicts& verdicts)
    : evidence_(evidence),
      cms_(cms),
      answers_repeats_(verdicts, "cm_answers_repeats"),
      ends_stale_(verdicts, "cm_ends_stale_connections"),
      delivers_requests_(verdicts, "cm_delivers_requests"),
      repeats_only_unanswered_(verdicts, "cm_repeats_only_unanswered"),
      follows_migration_(verdicts, "cm_follows_migration") {}

void CmDuties::OnEvent(const mad::Event& event) {
  if (const auto* received = std::get_if<mad::MadReceived>(&event.body)) {
    if (received->mad.mgmt_class() == mad::MgmtClass::kCm) OnReceived(event, *received);
  } else if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) {
    if (sent->mad.mgmt_class() == mad::MgmtClass::kCm) OnSent(event, *sent);
  } else if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    OnTransition(event, *change);
  } else if (const auto* stale = std::get_if<mad::StaleConnection>(&event.body)) {
    OnStale(event, *stale);
  } else if (const auto* timer = std::get_if<mad::TimerFired>(&event.body)) {
    if (timer->name == "retry") retry_ = event.id;
  } else if (std::holds_alternative<mad::Raised>(event.body)) {
    if (std::exchange(unannounced_, std::nullopt)) delivers_requests_.Pass();
  } else if (std::holds_alternative<mad::MadLost>(event.body)) {
    // The MAD layer did not pass it on.
    std::erase_if(duties_, [&](const Duty& duty) { return duty.trigger.id == event.cause; });
  }
}

void CmDuties::OnRefusal(NodeId sender, const mad::Mad& mad) {
  if (const std::optional<Message> message = cm::MessageOf(mad)) {
    Discharge(sender, *message, &Rule::Excuse);
  }
}

void CmDuties::EndStep() {
  for (const Duty& duty : duties_) duty.rule->Break(duty.trigger, duty.problem);
  duties_.clear();
  received_.reset();
  req_sent_.reset();
  unannounced_.reset();
}

void CmDuties::OnReceived(const mad::Event& event, const mad::MadReceived& received) {
  if (evidence_.world.paused(event.node) || cms_.on(event.node) == nullptr) return;
  const mad::Mad& mad = received.mad;
  received_ = mad;
  if (!IsUnicast(received.from.lid)) return;
  const std::optional<Message> message = cm::MessageOf(mad);
  CommId ours;
  if (message == Message::kRep) {
    ours = mad.Get(mad::kRep.remote_comm_id);
  } else if (message == Message::kReq) {
    const auto known = by_peer_.find(
        PeerKey(event.node, mad.Get(mad::kReq.local_ca_guid), mad.Get(mad::kReq.local_comm_id)));
    if (known != by_peer_.end()) ours = known->second;
  }
  const auto found = ids_.find(Key(event.node, ours));
  if (found == ids_.end()) return;
  const Id& id = found->second;
  if (id.peer == CommId() || id.peer != mad.Get(mad::kReq.local_comm_id) ||
      id.is_active != (message == Message::kRep)) {
    return;
  }
  if (id.is_active && id.state == "ESTABLISHED") {
    Owe(event, Message::kRtu, answers_repeats_, "a repeated REP is not answered with the RTU");
  } else if (SendsMra(event.node, id)) {
    Owe(event, Message::kMra, answers_repeats_,
        "a repeated message is not answered with the MRA that is due");
  }
}

bool CmDuties::SendsMra(NodeId node, const Id& id) const {
  if (id.state == "MRA_REQ_SENT" || id.state == "MRA_REP_SENT") return true;
  return cms_.options(node).mra_on_duplicate && (id.state == "REQ_RCVD" || id.state == "REP_RCVD");
}

void CmDuties::OnSent(const mad::Event& event, const mad::MadSent& sent) {
  const std::optional<Message> message = cm::MessageOf(sent.mad);
  if (!message) return;
  Discharge(event.node, *message, &Rule::Pass);
  if (message == Message::kReq) req_sent_ = sent.mad;
  const auto found = ids_.find(Key(event.node, sent.mad.Get(mad::kReq.local_comm_id)));
  if (found == ids_.end()) return;
  Id& id = found->second;
  const bool is_repeat = !id.sent.insert(*message).second;
  // What a program's call sends has no cause, and an application's timer may have any name.
  if (is_repeat && event.cause == retry_ && retry_ != mad::EventId()) {
    repeats_only_unanswered_.Judge(AwaitsAnswerTo(*message, id.state), event,
                                   "a message is repeated in a state that awaits no answer to it");
  }
  const bool is_request = message == Message::kDreq || message == Message::kLap;
  if (is_request && !evidence_.excuses.is_forging() && id.has_migrated && IsUnicast(id.alternate)) {
    follows_migration_.Judge(sent.to.lid == id.alternate, event,
                             "a message takes the path that its connection has left");
  }
}

void CmDuties::OnTransition(const mad::Event& event, const mad::StateChanged& change) {
  const Key key(event.node, CommId(static_cast<uint32_t>(change.number)));
  if (change.subject == mad::Subject::kNode && change.to == "OFF") {
    absl::erase_if(ids_, [&](const auto& entry) { return entry.first.first == event.node; });
    absl::erase_if(by_peer_,
                   [&](const auto& entry) { return std::get<0>(entry.first) == event.node; });
  } else if (change.subject == mad::Subject::kAltPath) {
    Id& id = ids_[key];
    id.has_migrated = change.trigger == "notify";
    if (!id.has_migrated) id.alternate = Lid();
  }
  if (change.subject != mad::Subject::kCmId) return;

  Id& id = ids_[key];
  id.state = change.to;
  if (change.from.empty() && change.to != "IDLE") unannounced_ = key;
  if (change.to == "IDLE" || change.to == "TIMEWAIT" || change.to == "DESTROYED") {
    ForgetPeer(event.node, id);
  } else if (change.to == "REQ_SENT" && req_sent_) {
    id.alternate = req_sent_->Get(mad::kReq.alternate_remote_port_lid);
  } else if (change.to == "REQ_RCVD" || change.to == "REP_RCVD") {
    id.is_active = change.to == "REP_RCVD";
    if (!id.is_active) id.alternate = Lid();
    if (received_) MeetPeer(key, id, *received_);
  }
  if (change.to != "DESTROYED") return;
  ids_.erase(key);
  if (unannounced_ == key) {
    delivers_requests_.Break(event, "a request is refused before anyone sees it");
  }
}

void CmDuties::MeetPeer(const Key& key, Id& id, const mad::Mad& message) {
  id.peer = message.Get(mad::kReq.local_comm_id);
  if (id.is_active) return;
  id.peer_ca = message.Get(mad::kReq.local_ca_guid);
  id.alternate = message.Get(mad::kReq.alternate_local_port_lid);
  by_peer_[{key.first, id.peer_ca, id.peer}] = key.second;
}

void CmDuties::ForgetPeer(NodeId node, Id& id) {
  if (!id.is_active) by_peer_.erase(PeerKey(node, id.peer_ca, id.peer));
  id = {.state = id.state};
}

void CmDuties::OnStale(const mad::Event& event, const mad::StaleConnection& stale) {
  if (stale.identifier != mad::StaleConnection::Identifier::kQpn) return;
  Owe(event, Message::kRej, ends_stale_, "a message with a stale QPN is not rejected");
  if (stale.old_state == "ESTABLISHED") {
    Owe(event, Message::kDreq, ends_stale_,
        "a connection whose QPN has come back is not disconnected");
  }
}

void CmDuties::Owe(const mad::Event& trigger, Message answer, Rule& rule, const char* problem) {
  duties_.push_back({trigger, answer, &rule, problem});
}

void CmDuties::Discharge(NodeId node, Message answer, void (Rule::*verdict)()) {
  std::erase_if(duties_, [&](const Duty& duty) {
    if (duty.trigger.node != node || duty.answer != answer) return false;
    (duty.rule->*verdict)();
    return true;
  });
}

}  // namespace weft::scenarios
