#include "scenarios/import/tracepoints/rdma_cm_tracepoints.h"

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "mad/wire/ip_addressing.h"

namespace weft::scenarios {
namespace {

// What follows the last `mark` of `text`, or all of it.
absl::string_view AfterLast(char mark, absl::string_view text) {
  return text.substr(text.rfind(mark) + 1);
}

std::optional<uint16_t> SixteenBits(absl::string_view text) {
  uint32_t number = 0;
  if (!absl::SimpleAtoi(text, &number) || number > UINT16_MAX) return std::nullopt;
  return number;
}

}  // namespace

absl::StatusOr<bool> RdmaCmTracepoints::Take(const Tracepoint& point) {
  using enum TracedMessages::Sender;
  uint32_t number = 0;
  if (!absl::SimpleAtoi(point.field("cm.id"), &number)) {
    return absl::InvalidArgumentError("the tracepoint needs cm.id=, in decimal");
  }
  const std::string task(point.task);
  due_.erase(task);
  Id& id = ids_[number];
  if (point.name == "cm_req_handler") {
    if (point.word(0) != "REQ_RECEIVED") return false;
    tasks_with_a_req_.insert(task);
    return true;
  }
  if (point.name == "cm_event_handler") {
    if (point.word(0) != "CONNECT_REQUEST") return TakeEvent(point, id);
    // A SIDR_REQ gives this event too, and a listener on all addresses traces it a second time.
    if (tasks_with_a_req_.erase(task) == 0) return false;
    Begin(point, kPeer, id);
    return true;
  }
  if (point.name == "cm_send_req") {
    Begin(point, kTraced, id);
    due_[task] = "icm_send_req";
    return true;
  }
  const bool is_unanswered = id.state == State::kReqRcvd;
  if (is_unanswered && point.name == "cm_send_mra") due_[task] = "icm_send_mra";
  if (!TakeCall(point.name, id)) return false;
  if (is_unanswered) due_[task] = id.state == State::kRepSent ? "icm_send_rep" : "icm_send_rej";
  return true;
}

bool RdmaCmTracepoints::Covers(const Tracepoint& point) {
  const std::string comm_id(point.field("local_id"));
  const auto due = due_.find(std::string(point.task));
  if (due != due_.end() && due->second == point.name) {
    due_.erase(due);
    covered_.insert(comm_id);
  }
  return covered_.contains(comm_id);
}

void RdmaCmTracepoints::Begin(const Tracepoint& point, TracedMessages::Sender from, Id& id) {
  const bool is_active = from == TracedMessages::Sender::kTraced;
  const absl::string_view listener = is_active ? "dst" : "src";
  id = {messages_.NewConnection(CommId(++last_comm_id_))};
  // An address of AF_IB is printed without a port.
  if (const std::optional<uint16_t> port = SixteenBits(AfterLast(':', point.field(listener)))) {
    id.service = mad::IpService(*port);
  } else {
    messages_.NoteNotKept("the service, since the listener's address has no port");
  }
  if (!is_active) id.theirs = CommId(++last_comm_id_);
  messages_.AddReq(from, id);
  Enter(is_active ? State::kReqSent : State::kReqRcvd, id);
}

// A call that the ID's state does not allow sends nothing.
bool RdmaCmTracepoints::TakeCall(absl::string_view name, Id& id) {
  using enum TracedMessages::Sender;
  const bool is_destroyed = name == "cm_id_destroy";
  // An ID with a QP of the kernel's answers a REP before its owner gets an event.
  if (name == "cm_send_rtu" && id.state == State::kReqSent) TakeRep(id);
  if (name == "cm_send_rep" && id.state == State::kReqRcvd) {
    messages_.AddRep(kTraced, id);
    Enter(State::kRepSent, id);
  } else if (name == "cm_send_rtu" && id.state == State::kRepRcvd) {
    messages_.Add(cm::Message::kRtu, kTraced, id);
    Enter(State::kUp, id);
  } else if ((name == "cm_send_rej" || is_destroyed) && id.state < State::kUp) {
    const bool gives_up = is_destroyed && id.state == State::kReqSent;
    Reject(
        kTraced,
        static_cast<uint16_t>(gives_up ? cm::RejectReason::kTimeout : cm::RejectReason::kConsumer),
        id);
  } else if ((name == "cm_disconnect" || is_destroyed) && id.state == State::kUp) {
    messages_.AddDreq(kTraced, id);
    Enter(State::kDreqSent, id);
    // A destroyed ID gets no event, so its DREP is assumed.
    if (is_destroyed) TakeDrep(id);
  } else {
    return false;
  }
  return true;
}

absl::StatusOr<bool> RdmaCmTracepoints::TakeEvent(const Tracepoint& point, Id& id) {
  using enum TracedMessages::Sender;
  if (id.state == State::kOver) return false;
  const absl::string_view event = point.word(0);
  const absl::string_view status = absl::StripSuffix(AfterLast('/', point.word(1)), ")");
  if (event == "CONNECT_RESPONSE" && id.state == State::kReqSent) {
    TakeRep(id);
  } else if (event == "ESTABLISHED" && id.state == State::kRepSent) {
    messages_.Add(cm::Message::kRtu, kPeer, id);
    Enter(State::kUp, id);
  } else if (event == "REJECTED") {
    const std::optional<uint16_t> reason = SixteenBits(status);
    if (!reason) return absl::InvalidArgumentError("REJECTED needs its reason, as in (8/28)");
    Reject(kPeer, *reason, id);
  } else if (event == "UNREACHABLE" || (event == "DISCONNECTED" && status != "0")) {
    messages_.NoteNotKept("a message's timeout, since its retries are not traced");
    id.state = State::kOver;
  } else if (event == "DISCONNECTED" && id.state == State::kDreqSent) {
    TakeDrep(id);
  } else if (event == "DISCONNECTED") {
    // Linux holds its DREP until the application disconnects, and our CM sends it at once.
    messages_.AddDreq(kPeer, id);
    messages_.Add(cm::Message::kDrep, kTraced, id);
    Enter(State::kOver, id);
  } else {
    return false;
  }
  return true;
}

void RdmaCmTracepoints::TakeRep(Id& id) {
  id.theirs = CommId(++last_comm_id_);
  messages_.AddRep(TracedMessages::Sender::kPeer, id);
  Enter(State::kRepRcvd, id);
}

void RdmaCmTracepoints::TakeDrep(Id& id) {
  messages_.Add(cm::Message::kDrep, TracedMessages::Sender::kPeer, id);
  Enter(State::kOver, id);
}

void RdmaCmTracepoints::Reject(TracedMessages::Sender from, uint16_t reason, Id& id) {
  using Answered = TracedMessages::Answered;
  const bool is_ours = from == TracedMessages::Sender::kTraced;
  Answered answered = Answered::kOther;
  if (id.state == (is_ours ? State::kReqRcvd : State::kReqSent)) answered = Answered::kReq;
  if (id.state == (is_ours ? State::kRepRcvd : State::kRepSent)) answered = Answered::kRep;
  messages_.AddRej(from, reason, answered, id);
  Enter(State::kOver, id);
}

// The REQ has the usual timeout only while no answer is awaited, and none has taken longer.
void RdmaCmTracepoints::Enter(State state, Id& id) {
  const auto awaits_answer = [](State of) { return of != State::kUp && of != State::kOver; };
  id.was_slow |=
      awaits_answer(id.state) && messages_.now() - id.since >= TracedMessages::UsualWait();
  id.state = state;
  id.since = messages_.now();
  messages_.SetResponseTimeout(
      id, id.was_slow || awaits_answer(state) ? cm::kMaxTimeout : cm::Options().response_timeout);
}

}  // namespace weft::scenarios
