#include "cli/cm/conversation.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "mad/wire/cm_messages.h"
#include "mad/wire/ip_addressing.h"

namespace weft::cli {
namespace {

// A DREQ can be read before the completions of the messages that came ahead of it.
constexpr Duration kLastCompletionsTime = std::chrono::milliseconds(100);

std::string TextIn(mad::ByteSpan bytes) {
  const mad::ByteSpan used = mad::WithoutPadding(bytes);
  return {used.begin(), used.end()};
}

absl::string_view RejectionHint(int64_t reason) {
  switch (static_cast<cm::RejectReason>(reason)) {
    case cm::RejectReason::kTimeout:
      return " (the peer gave up)";
    case cm::RejectReason::kInvalidServiceId:
      return " (nothing listens on that service)";
    case cm::RejectReason::kStale:
      return " (the peer still has a connection to this QPN)";
    case cm::RejectReason::kInvalidGid:
      return " (the peer cannot use the path)";
    case cm::RejectReason::kConsumer:
      return " (by the peer's application, or its rdma_cm)";
    default:
      return "";
  }
}

}  // namespace

absl::Status Conversation::Connect(cm::Host& host, const cm::ConnectOptions& options) {
  endpoint_ = host.CreateEndpoint(*this);
  minutes_.local_comm_id = endpoint_->local_comm_id();
  return endpoint_->Connect(options);
}

void Conversation::Accept(cm::Event& event) {
  const mad::Mad& req = event.message;
  endpoint_ = std::move(event.request);
  endpoint_->set_observer(*this);
  minutes_.local_comm_id = endpoint_->local_comm_id();
  minutes_.remote_comm_id = req.Get(mad::kReq.local_comm_id);
  minutes_.remote_qpn = req.Get(mad::kReq.local_qpn);
  minutes_.remote_ca_guid = req.Get(mad::kReq.local_ca_guid);
  const bool has_header = mad::IsIpService(req.Get(mad::kReq.service_id));
  minutes_.private_data =
      TextIn(event.private_data().subspan(has_header ? mad::IpHeader::kSize : 0));
  Say(absl::StrCat("request from ", mad::FormatIpAddress(req.Get(mad::kReq.primary_local_port_gid)),
                   ", private data ", Quoted(minutes_.private_data)));
  const std::vector<uint8_t> data(agenda_.private_data.begin(), agenda_.private_data.end());
  const absl::Status accepted = endpoint_->Accept({.private_data = data});
  EndIfFailed("accept", accepted.ok() ? PostReceives() : accepted);
}

void Conversation::Interrupt() {
  if (over_) return;
  if (endpoint_->state() == cm::State::kEstablished) minutes_.disconnected_by = "local";
  End(minutes_.established && all_traded() ? "" : "interrupted");
}

void Conversation::OnEvent(cm::Endpoint& /*endpoint*/, cm::Event& event) {
  switch (event.kind) {
    case cm::EventKind::kConnectResponse:
      return OnResponse(event);
    case cm::EventKind::kEstablished:
      minutes_.established = true;
      Say(absl::StrFormat("established: QPN %#x to QPN %#x of %s", minutes_.local_qpn.value(),
                          minutes_.remote_qpn.value(), FormatGuid(minutes_.remote_ca_guid)));
      EndIfFailed("send", PostSends());
      return DisconnectIfDue();
    case cm::EventKind::kDisconnected:
      return OnDisconnected(event);
    case cm::EventKind::kRejected:
      return End(absl::StrCat("rejected with reason ", event.code, RejectionHint(event.code)));
    case cm::EventKind::kUnreachable:
      return End("the peer did not answer");
    case cm::EventKind::kAltPathRequest:
      return EndIfFailed("refuse a LAP",
                         endpoint_->AnswerAlternatePath(cm::AprStatus::kRejected, {}));
    default:
      return;
  }
}

void Conversation::OnResponse(const cm::Event& event) {
  minutes_.remote_comm_id = event.message.Get(mad::kRep.local_comm_id);
  minutes_.remote_qpn = event.message.Get(mad::kRep.local_qpn);
  minutes_.remote_ca_guid = event.message.Get(mad::kRep.local_ca_guid);
  minutes_.private_data = TextIn(event.private_data());
  Say(absl::StrCat("accepted, private data ", Quoted(minutes_.private_data)));
  const absl::Status posted = PostReceives();
  EndIfFailed("confirm", posted.ok() ? endpoint_->Confirm() : posted);
}

void Conversation::OnDisconnected(const cm::Event& event) {
  if (minutes_.disconnected_by.empty()) minutes_.disconnected_by = "peer";
  Say(minutes_.disconnected_by == "peer" ? "disconnected by the peer" : "disconnected");
  if (event.code != 0) return End("the peer did not answer the DREQ");
  last_completions_ = env_.After("", kLastCompletionsTime, [this] {
    if (!minutes_.established) return End("the peer disconnected before its RTU came");
    End(all_traded() ? ""
                     : absl::StrFormat("disconnected after %d sent and %d received of %d messages",
                                       minutes_.sent, minutes_.received, agenda_.messages));
  });
}

void Conversation::OnCompletion(const mad::Completion& completion) {
  if (completion.status == IBV_WC_WR_FLUSH_ERR) return;  // Its cause is reported by itself.
  const bool is_receive = completion.opcode == IBV_WC_RECV;
  if (completion.status != IBV_WC_SUCCESS) {
    return End(absl::StrCat(is_receive ? "a receive" : "a send",
                            " failed: ", ibv_wc_status_str(completion.status)));
  }
  ++(is_receive ? minutes_.received : minutes_.sent);
  if (is_receive) {
    minutes_.received_bytes += completion.length;
    if (minutes_.received == 1) minutes_.first_message = TextIn(completion.payload);
  }
  if (!all_traded()) return;
  Say(absl::StrFormat("sent and received %d messages", agenda_.messages));
  DisconnectIfDue();
}

absl::Status Conversation::PostReceives() {
  mad::QueuePair& qp = *endpoint_->qp();
  minutes_.local_qpn = qp.number();
  qp.set_completion_handler([this](const mad::Completion& done) { OnCompletion(done); });
  for (uint32_t id = 0; id < agenda_.messages; ++id) {
    WEFT_RETURN_IF_ERROR(qp.PostReceive({id, agenda_.message_bytes}));
  }
  return absl::OkStatus();
}

absl::Status Conversation::PostSends() {
  std::vector<uint8_t> payload(agenda_.text.begin(), agenda_.text.end());
  payload.resize(agenda_.message_bytes);
  for (uint32_t id = 0; id < agenda_.messages; ++id) {
    WEFT_RETURN_IF_ERROR(endpoint_->qp()->PostSend(
        {.id = id, .opcode = IBV_WR_SEND, .length = agenda_.message_bytes, .payload = payload}));
  }
  return absl::OkStatus();
}

void Conversation::DisconnectIfDue() {
  if (!agenda_.disconnects || !all_traded() || endpoint_->state() != cm::State::kEstablished)
    return;
  minutes_.disconnected_by = "local";
  EndIfFailed("disconnect", endpoint_->Disconnect());
}

bool Conversation::all_traded() const {
  return minutes_.sent == agenda_.messages && minutes_.received == agenda_.messages;
}

void Conversation::EndIfFailed(absl::string_view action, const absl::Status& status) {
  if (!status.ok()) End(absl::StrCat("cannot ", action, ": ", status.message()));
}

void Conversation::End(const std::string& failure) {
  if (std::exchange(over_, true)) return;
  minutes_.failure = failure;
  if (!failure.empty()) env_.Log(mad::Severity::kError, "cm", failure);
  last_completions_.Cancel();
  endpoint_->Destroy();
}

}  // namespace weft::cli
