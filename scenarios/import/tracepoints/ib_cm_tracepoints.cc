#include "scenarios/import/tracepoints/ib_cm_tracepoints.h"

#include <array>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "mad/wire/cm_messages.h"

namespace weft::scenarios {
namespace {

constexpr uint8_t kLinuxMraTimeout = 24;

std::optional<uint16_t> ReasonCalled(absl::string_view name) {
  constexpr std::array<std::pair<absl::string_view, uint16_t>, 9> kReasons = {
      {{"NO_QP", 1},
       {"NO_RESOURCES", 3},
       {"TIMEOUT", 4},
       {"UNSUPPORTED", 5},
       {"INVALID_SERVICE_ID", 8},
       {"STALE_CONN", 10},
       {"INVALID_GID", 12},
       {"INVALID_MTU", 26},
       {"CONSUMER_DEFINED", 28}}};
  for (const auto& [known, reason] : kReasons) {
    if (absl::StripPrefix(name, "REJ_") == known) return reason;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<bool> IbCmTracepoints::Take(const Tracepoint& point) {
  using enum cm::Message;
  static const auto& sendings = *new std::map<absl::string_view, cm::Message>{
      {"icm_send_req", kReq},  {"icm_send_rep", kRep}, {"icm_send_rtu", kRtu},
      {"icm_send_mra", kMra},  {"icm_send_rej", kRej}, {"icm_send_dreq", kDreq},
      {"icm_send_drep", kDrep}};
  const auto sending = sendings.find(point.name);
  if (sending == sendings.end()) return false;
  uint32_t ours = 0;
  uint32_t theirs = 0;
  if (!absl::SimpleAtoi(point.field("local_id"), &ours) ||
      !absl::SimpleAtoi(point.field("remote_id"), &theirs)) {
    return absl::InvalidArgumentError("the tracepoint needs local_id= and remote_id=, in decimal");
  }
  Id& id = ids_[ours];
  if (sending->second == kReq || id.ours == CommId() ||
      (id.theirs != CommId() && id.theirs != CommId(theirs))) {
    id = {messages_.NewConnection(CommId(ours))};
  }
  id.theirs = CommId(theirs);
  // Linux enters TIMEWAIT before it traces a DREP.
  AddWhatLedTo(sending->second == kDrep ? "DREQ_RCVD" : point.field("state"), id);
  AddSending(sending->second, point, id);
  return true;
}

// A tracepoint gives the state before the sending.
void IbCmTracepoints::AddWhatLedTo(absl::string_view state, Id& id) {
  using enum TracedMessages::Sender;
  // rdma_cm enters these two states at once, and sends an MRA only if the message is repeated.
  if (state == "MRA_REQ_SENT") state = "REQ_RCVD";
  if (state == "MRA_REP_SENT") state = "REP_RCVD";
  if (state == "REQ_RCVD" && !id.req) messages_.AddReq(kPeer, id);
  if (state == "REP_RCVD" && id.req && !std::exchange(id.has_rep, true))
    messages_.AddRep(kPeer, id);
  if (state == "DREQ_RCVD") messages_.AddDreq(kPeer, id);
  std::vector<ReportedMad>& mads = messages_.report().mads;
  if (state == "REP_SENT" && id.assumed_rtu) mads[*id.assumed_rtu].mad = {};
  if (!id.req) return;
  const bool is_in_time = messages_.now() - mads[*id.req].time < TracedMessages::UsualWait();
  if (is_in_time && (state == "REP_RCVD" || state == "REQ_RCVD")) {
    messages_.SetResponseTimeout(id, cm::Options().response_timeout);
  }
  if (state == "REP_SENT") messages_.SetResponseTimeout(id, cm::kMaxTimeout);
}

void IbCmTracepoints::AddSending(cm::Message message, const Tracepoint& point, Id& id) {
  using enum TracedMessages::Sender;
  using Answered = TracedMessages::Answered;
  const absl::string_view state = point.field("state");
  const Answered answered = state == "REQ_RCVD" || state == "MRA_REQ_SENT"   ? Answered::kReq
                            : state == "REP_RCVD" || state == "MRA_REP_SENT" ? Answered::kRep
                                                                             : Answered::kOther;
  switch (message) {
    case cm::Message::kReq:
      return messages_.AddReq(kTraced, id);
    case cm::Message::kRep:
      messages_.AddRep(kTraced, id);
      id.assumed_rtu = messages_.report().mads.size();
      messages_.Add(cm::Message::kRtu, kPeer, id);
      return;
    case cm::Message::kMra:
      messages_.Add(message, kTraced, id)
          .Set(mad::kMra.message_mraed, static_cast<uint8_t>(answered))
          .Set(mad::kMra.service_timeout, kLinuxMraTimeout);
      return;
    case cm::Message::kRej: {
      const std::optional<uint16_t> reason = ReasonCalled(point.field("reason"));
      if (!reason) messages_.NoteNotKept(absl::StrCat("the REJ's reason ", point.field("reason")));
      return messages_.AddRej(kTraced,
                              reason.value_or(static_cast<uint16_t>(cm::RejectReason::kConsumer)),
                              answered, id);
    }
    case cm::Message::kDreq:
      messages_.AddDreq(kTraced, id);
      messages_.Add(cm::Message::kDrep, kPeer, id);
      return;
    default:
      messages_.Add(message, kTraced, id);
  }
}

}  // namespace weft::scenarios
