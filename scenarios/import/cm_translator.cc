#include "scenarios/import/cm_translator.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace weft::scenarios {
namespace {

using cm::Message;
using cm::RejectReason;

// What follows a message sooner than this is the stack's own doing, and not an application's.
constexpr Duration kReflexTime = std::chrono::milliseconds(50);

bool OpensConnection(Message message) {
  return message == Message::kReq || message == Message::kSidrReq;
}

bool IsRetriedByTimer(Message message) {
  return OpensConnection(message) || message == Message::kRep || message == Message::kDreq ||
         message == Message::kLap;
}

bool IsRejection(const mad::Mad& mad, RejectReason reason) {
  return cm::MessageOf(mad) == Message::kRej && RejectReason{mad.Get(mad::kRej.reason)} == reason;
}

bool SaysNoListener(const mad::Mad& mad) {
  return IsRejection(mad, RejectReason::kInvalidServiceId) ||
         (cm::MessageOf(mad) == Message::kSidrRep &&
          cm::SidrStatus{mad.Get(mad::kSidrRep.status)} == cm::SidrStatus::kUnsupported);
}

std::string AnyCmMessageFrom(const std::string& node) {
  return absl::StrCat("*.* from=", node, " mad.mgmt_class=", UMAD_CLASS_CM);
}

}  // namespace

CmTranslator::CmTranslator(Script& script) : script_(script), fields_(script) {
  for (const ReportedMad& reported : script.report().mads) {
    const std::optional<Message> message = cm::MessageOf(reported.mad);
    if (!message || (reported.from != script.ours() && reported.to != script.ours())) continue;
    script.set_silence(AnyCmMessageFrom(script.node(script.ours())));
    if (reported.from != script.ours()) continue;
    if (message == Message::kSidrRep) {
      answers_.emplace(PeerId(reported.to, SenderIdOf(reported.mad)), &reported);
    } else if (message == Message::kRep || message == Message::kMra || message == Message::kRej) {
      answers_.emplace(PeerId(reported.to, reported.mad.Get(mad::kRep.remote_comm_id)), &reported);
    }
  }
}

void CmTranslator::Translate(const ReportedMad& reported) {
  if (taken_early_.erase(&reported) > 0) return;
  if (const ReportedMad* ours = DreqThatCrosses(reported)) {
    taken_early_.insert(ours);
    Expect(*ours);
  }
  reported.from == script_.ours() ? Expect(reported) : Send(reported);
  previous_ = &reported;
}

// A CM that has the peer's DREQ sends none of its own, so one that follows it was already on its
// way.
const ReportedMad* CmTranslator::DreqThatCrosses(const ReportedMad& reported) const {
  if (reported.from == script_.ours() || cm::MessageOf(reported.mad) != Message::kDreq)
    return nullptr;
  const CommId ours = reported.mad.Get(mad::kDreq.remote_comm_id);
  const ReportedMad* const last = &script_.report().mads.back();
  for (const ReportedMad* next = &reported + 1;
       next <= last && next->time - reported.time < kReflexTime; ++next) {
    if (next->from != script_.ours() || !cm::MessageOf(next->mad) || SenderIdOf(next->mad) != ours)
      continue;
    const bool is_first = !last_sent_.contains({Message::kDreq, ours, next->mad.tid()});
    return is_first && cm::MessageOf(next->mad) == Message::kDreq ? next : nullptr;
  }
  return nullptr;
}

void CmTranslator::Finish() {
  if (previous_ == nullptr) return;
  script_.Add("sleep 1ms");
  script_.Add(absl::StrCat("expect count mad ", AnyCmMessageFrom(script_.node(script_.ours())),
                           " is=", expected_));
}

std::string CmTranslator::cm_settings() const {
  std::string text;
  if (first_req_ != nullptr) {
    text = absl::StrFormat(" retries=%d response_timeout=%d",
                           first_req_->mad.Get(mad::kReq.max_cm_retries),
                           first_req_->mad.Get(mad::kReq.remote_cm_response_timeout));
  }
  if (mra_on_duplicate_) absl::StrAppendFormat(&text, " mra_on_duplicate=%d", *mra_on_duplicate_);
  return text;
}

// A REQ's ACK timeout is twice the lifetime of its path, which the time between retries includes.
std::string CmTranslator::sm_settings() const {
  if (first_req_ == nullptr) return "";
  const int ack_timeout = first_req_->mad.Get(mad::kReq.primary_local_ack_timeout);
  return absl::StrCat(" subnet_timeout=", std::max(ack_timeout - 1, 0));
}

void CmTranslator::Send(const ReportedMad& reported) {
  const Message message = *cm::MessageOf(reported.mad);
  previous_is_repeat_ =
      !sent_by_peers_.insert({message, {reported.from, SenderIdOf(reported.mad)}}).second;
  script_.WaitFor(reported);
  if (OpensConnection(message)) PrepareForRequest(reported);
  script_.Add(
      absl::StrCat("send ", cm::Name(message), script_.Ends(reported), fields_.ToSend(reported)),
      reported);
}

const ReportedMad* CmTranslator::AnswerTo(const ReportedMad& request) const {
  const auto [first, end] = answers_.equal_range({request.from, SenderIdOf(request.mad)});
  const auto found =
      std::find_if(first, end, [&](const auto& entry) { return entry.second > &request; });
  return found == end ? nullptr : found->second;
}

// The recorded answer tells whether there was a listener, and whether the request made a new ID.
void CmTranslator::PrepareForRequest(const ReportedMad& request) {
  const ServiceId service = request.mad.Get(mad::kReq.service_id);
  const ReportedMad* answer = AnswerTo(request);
  if (answer != nullptr && SaysNoListener(answer->mad)) {
    if (const auto gone = listeners_.extract(service)) script_.Add("destroy " + gone.mapped().name);
    return;
  }
  Listener& listener = listeners_[service];
  if (listener.name.empty()) {
    listener.name = absl::StrCat("server", ++names_);
    script_.Add(absl::StrFormat("listen %s on=%s service=%#x accept=manual apr=manual",
                                listener.name, script_.node(script_.ours()), service.value()));
  }
  const Connection next{absl::StrCat(listener.name, ".", listener.requests),
                        absl::StrCat(listener.name, "_", listener.requests)};
  const bool is_new = answer == nullptr ? !previous_is_repeat_
                      : cm::MessageOf(answer->mad) == Message::kSidrRep
                          ? sidr_replies_.emplace(answer, next).second
                          : SenderIdOf(answer->mad) != CommId() &&
                                connections_.emplace(SenderIdOf(answer->mad), next).second;
  if (is_new) ++listener.requests;
}

void CmTranslator::Expect(const ReportedMad& reported) {
  const Message message = *cm::MessageOf(reported.mad);
  const CommId id = SenderIdOf(reported.mad);
  if (OpensConnection(message) && !connections_.contains(id)) {
    const std::string name = absl::StrCat("client", ++names_);
    connections_[id] = {name, name};
  }
  Connection connection;
  if (message == Message::kSidrRep) {
    connection = sidr_replies_[&reported];
  } else if (const auto found = connections_.find(id); found != connections_.end()) {
    connection = found->second;
  }
  const bool needs_no_id = message == Message::kDrep || SaysNoListener(reported.mad) ||
                           (message == Message::kRej && id == CommId());
  if (connection.id.empty() && !needs_no_id) {
    script_.Skip(
        absl::StrCat(cm::Name(message), " of a connection that began before the recording"));
    return;
  }

  const auto [last, is_first] =
      last_sent_.try_emplace({message, id, reported.mad.tid()}, reported.time);
  const Duration interval = reported.time - std::exchange(last->second, reported.time);
  const std::optional<std::string> call =
      is_first && !needs_no_id ? CallFor(reported, connection) : std::nullopt;
  if (call) {
    script_.WaitFor(reported);
    script_.Add(*call);
  }
  const std::string fields = fields_.ToExpect(reported, connection.label);
  const bool is_retry = !is_first && IsRetriedByTimer(message);
  script_.Add(
      absl::StrCat("expect mad ", cm::Name(message), script_.Ends(reported), fields,
                   is_retry ? script_.OnTime(reported, interval) : script_.Promptly(reported)),
      reported);
  ++expected_;
}

bool CmTranslator::Follows(const ReportedMad& reported, Message message, size_t sender) const {
  return previous_ != nullptr && previous_->from == sender &&
         cm::MessageOf(previous_->mad) == message && reported.time - previous_->time < kReflexTime;
}

std::optional<std::string> CmTranslator::CallFor(const ReportedMad& reported,
                                                 const Connection& connection) {
  const mad::Mad& mad = reported.mad;
  const Message message = *cm::MessageOf(mad);
  const auto call = [&](const char* verb, const std::string& options = "") {
    return absl::StrCat(verb, " ", connection.id, options);
  };
  const std::string to = " to=" + script_.node(reported.to);
  const std::string opening =
      absl::StrFormat(" on=%s%s service=%#x%s", script_.node(reported.from), to,
                      mad.Get(mad::kReq.service_id).value(), PrivateOption(mad));
  switch (message) {
    case Message::kReq:
      if (first_req_ == nullptr) first_req_ = &reported;
      return call("connect", opening + " confirm=manual apr=manual");
    case Message::kSidrReq:
      return call("sidr", opening);
    case Message::kRep:
      return call("accept", PrivateOption(mad));
    case Message::kSidrRep:
      return call(mad.Get(mad::kSidrRep.status) == 0 ? "accept" : "reject", PrivateOption(mad));
    case Message::kRtu:
      return call("confirm");
    case Message::kMra:
      if (previous_is_repeat_ && (Follows(reported, Message::kReq, reported.to) ||
                                  Follows(reported, Message::kRep, reported.to))) {
        mra_on_duplicate_ = mad.Get(mad::kMra.service_timeout);
        return std::nullopt;
      }
      return call("mra", absl::StrFormat(" timeout=%d", mad.Get(mad::kMra.service_timeout)));
    case Message::kRej:
      if (IsRejection(mad, RejectReason::kStale)) return std::nullopt;
      if (IsRejection(mad, RejectReason::kTimeout)) return call("destroy");
      return call("reject",
                  absl::StrCat(" reason=", mad.Get(mad::kRej.reason), PrivateOption(mad)));
    case Message::kDreq:
      if (Follows(reported, Message::kRej, reported.from) &&
          IsRejection(previous_->mad, RejectReason::kStale)) {
        return std::nullopt;
      }
      return call("disconnect");
    case Message::kLap:
      return call("lap", to + PrivateOption(mad));
    case Message::kApr:
      return call(
          "apr", absl::StrFormat(" status=%d%s", mad.Get(mad::kApr.ap_status), PrivateOption(mad)));
    case Message::kDrep:
      break;
  }
  return std::nullopt;
}

}  // namespace weft::scenarios
