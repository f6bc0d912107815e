#include "scenarios/import/cm_translator.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mad/wire/cm_messages.h"
#include "mad/wire/sa_records.h"
#include "scenarios/import/cm_calls.h"
#include "scenarios/import/recorded_cm.h"

namespace weft::scenarios {
namespace {

using cm::Message;

constexpr uint8_t kUsualPacketLifeTime = 18;

std::string AnyCmMessageFrom(const std::string& node) {
  return absl::StrCat("*.* from=", node, " mad.mgmt_class=", UMAD_CLASS_CM);
}

// The time between an active side's retries includes it. Where the recording has no path, a REQ's
// ACK timeout is taken to be twice the lifetime, as it is unless an application chose otherwise.
uint8_t PacketLifeTimeIn(const Report& report, size_t ours) {
  for (const ReportedMad& reported : report.mads) {
    const mad::Mad& mad = reported.mad;
    if (reported.to == ours && mad.mgmt_class() == mad::MgmtClass::kSubnAdm &&
        mad.method() == mad::Method::kGetResp && mad.attribute_id() == mad::PathRecord::kId &&
        mad.status() == 0) {
      return std::min(mad.payload<mad::PathRecord>().Get(mad::kPathRecord.packet_life_time),
                      cm::kMaxTimeout);
    }
    if (reported.from == ours && cm::MessageOf(mad) == Message::kReq) {
      return std::max<uint8_t>(mad.Get(mad::kReq.primary_local_ack_timeout), 1) - 1;
    }
  }
  return kUsualPacketLifeTime;
}

}  // namespace

CmTranslator::CmTranslator(Script& script)
    : script_(script),
      packet_life_time_(PacketLifeTimeIn(script.report(), script.ours())),
      timeline_(ReconstructCm(script.report(), script.ours(), packet_life_time_)),
      fields_(script) {
  if (timeline_.steps.empty()) return;
  script.set_silence(AnyCmMessageFrom(script.node(script.ours())));
  std::vector<Duration> retry_times;
  for (const CmStep& step : timeline_.steps) {
    if (step.kind == CmStep::Kind::kRetry) retry_times.push_back(step.time);
  }
  script.set_retry_times(std::move(retry_times));
}

void CmTranslator::TakeTurn(const ReportedMad& reported) {
  const std::vector<CmStep>& steps = timeline_.steps;
  for (; next_step_ < steps.size() && steps[next_step_].turn == &reported; ++next_step_) {
    Write(steps[next_step_]);
  }
}

void CmTranslator::Finish() {
  if (timeline_.steps.empty()) return;
  script_.Add("sleep 1ms");
  const uint64_t unrecorded = timeline_.replies_after_end;
  script_.Add(absl::StrCat(
      "expect count mad ", AnyCmMessageFrom(script_.node(script_.ours())),
      " is=", expected_ + unrecorded,
      unrecorded == 0 ? "" : absl::StrCat("  # the recording ends before the last ", unrecorded)));
}

std::string CmTranslator::SmOptions() const {
  return packet_life_time_ == kUsualPacketLifeTime
             ? ""
             : absl::StrCat(" subnet_timeout=", packet_life_time_);
}

std::string CmTranslator::SetupLines() const {
  if (options_.timewait_keys != cm::TimewaitKeys::kKeep) return "";
  return absl::StrCat("cm on=", script_.node(script_.ours()),
                      " timewait_keys=keep  # it refuses identifiers that are in timewait\n");
}

void CmTranslator::Write(const CmStep& step) {
  switch (step.kind) {
    case CmStep::Kind::kArrival:
      return WriteArrival(step);
    case CmStep::Kind::kLoss:
      script_.WaitUntil(step.time);
      return script_.AddLost(
          *step.message, absl::StrCat(cm::Name(TypeOf(*step.message)), script_.Ends(*step.message),
                                      fields_.ToSend(*step.message, nullptr)));
    case CmStep::Kind::kCall:
      return WriteCall(step);
    case CmStep::Kind::kReply:
      NoteValuesOfReply(*step.message, script_);
      return ExpectPromptly(step);
    case CmStep::Kind::kRetry:
      return WriteRetry(step);
    case CmStep::Kind::kUnexplained:
      return ExpectPromptly(step);
    case CmStep::Kind::kEstablish:
      script_.WaitUntil(step.time);
      return script_.Add(absl::StrCat("notify ", ids_[*step.id].name, " COMM_EST"));
    case CmStep::Kind::kDestroy:
      script_.WaitUntil(step.time);
      return script_.Add("destroy " + ids_[*step.id].name);
  }
}

// Whether keys are kept in timewait must be set before timewait begins, so SetupLines writes that.
void CmTranslator::ApplyOptions(const cm::Options& wanted) {
  std::string changes;
  if (wanted.retries != options_.retries) absl::StrAppend(&changes, " retries=", wanted.retries);
  if (wanted.response_timeout != options_.response_timeout) {
    absl::StrAppend(&changes, " response_timeout=", wanted.response_timeout);
  }
  if (wanted.mra_on_duplicate != options_.mra_on_duplicate) {
    absl::StrAppend(&changes, " mra_on_duplicate=", wanted.mra_on_duplicate.value_or(0));
  }
  options_ = wanted;
  if (!changes.empty()) script_.Add(absl::StrCat("cm on=", script_.node(script_.ours()), changes));
}

void CmTranslator::WriteArrival(const CmStep& step) {
  const ReportedMad& theirs = *step.message;
  script_.WaitUntil(step.time);
  ApplyOptions(step.options);
  const ServiceId service = theirs.mad.Get(mad::kReq.service_id);
  const bool makes_id = step.id == ids_.size();
  if (step.refusal != nullptr && SaysNoListener(*step.refusal)) {
    if (const auto gone = listeners_.extract(service)) script_.Add("destroy " + gone.mapped().name);
  } else if (makes_id ||
             (step.refusal != nullptr && !IsRejection(*step.refusal, cm::RejectReason::kStale))) {
    Listener& listener = listeners_[service];
    if (listener.name.empty()) {
      listener.name = absl::StrCat("server", ++names_);
      script_.Add(absl::StrFormat("listen %s on=%s service=%#x accept=manual apr=manual",
                                  listener.name, script_.node(script_.ours()), service.value()));
    }
    if (makes_id) {
      // Our lines lag behind the recording, where the earlier ID may only just have timed out.
      if (!requesters_.insert(SenderIdOf(theirs)).second) script_.Add("sleep 200us");
      ids_.push_back({absl::StrCat(listener.name, ".", listener.requests),
                      absl::StrCat(listener.name, "_", listener.requests), &theirs});
      ++listener.requests;
    }
  }
  script_.Add(absl::StrCat("send ", cm::Name(TypeOf(theirs)), script_.Ends(theirs),
                           fields_.ToSend(theirs, step.refusal)),
              theirs);
}

void CmTranslator::WriteCall(const CmStep& step) {
  const ReportedMad& ours = *step.message;
  if (step.id == ids_.size()) {
    const std::string name = absl::StrCat("client", ++names_);
    ids_.push_back({name, name});
  }
  Id& id = ids_[*step.id];
  script_.WaitUntil(step.time);
  ApplyOptions(step.options);
  script_.Add(CallFor(ours, {id.name, id.req, packet_life_time_}, script_));
  if (!IsRequest(ours)) return ExpectPromptly(step);
  // A request names no peer's ID, so only ours tells it from another connection's retry.
  ++id.attempts;
  const absl::string_view field = TypeOf(ours) == Message::kReq ? "local_comm_id" : "request_id";
  ExpectPromptly(step, id.is_introduced ? "" : absl::StrCat(" ", field, "=$", id.name, ".comm_id"));
}

void CmTranslator::ExpectPromptly(const CmStep& step, const std::string& more_fields) {
  const ReportedMad& ours = *step.message;
  const Message message = TypeOf(ours);
  Id* id = step.id && SenderIdOf(ours) != CommId() ? &ids_[*step.id] : nullptr;
  const bool is_first = id != nullptr && !std::exchange(id->is_introduced, true);
  if (is_first) fields_.Forget(SenderIdOf(ours));
  std::string line = absl::StrCat("expect mad ", cm::Name(message), script_.Ends(ours), more_fields,
                                  fields_.ToExpect(ours));
  const bool brings_identifiers = IsRequest(ours) || message == Message::kRep ||
                                  message == Message::kDreq || message == Message::kLap;
  if (id != nullptr && (is_first || brings_identifiers)) {
    const std::string label = absl::StrCat(id->label, "_", absl::AsciiStrToLower(cm::Name(message)),
                                           id->attempts > 1 ? absl::StrCat(id->attempts) : "");
    absl::StrAppend(&line, " as=", label);
    fields_.Introduce(ours, label);
  }
  script_.Add(line + script_.Promptly(ours), ours);
  if (id != nullptr) ++id->sent[message];
  ++expected_;
  last_expected_ = ours.time;
}

// Whether another message of our side is so near that the two may come in either order.
bool CmTranslator::MayChangePlaces(const CmStep& retry) const {
  if (last_expected_ && retry.time - *last_expected_ < kPromptTime) return true;
  for (size_t next = next_step_ + 1; next < timeline_.steps.size(); ++next) {
    const CmStep& step = timeline_.steps[next];
    if (step.turn->time - retry.time >= kPromptTime) break;
    if (step.kind == CmStep::Kind::kRetry) return true;
  }
  return false;
}

void CmTranslator::WriteRetry(const CmStep& step) {
  const ReportedMad& ours = *step.message;
  const uint64_t sent = ++ids_[*step.id].sent[TypeOf(ours)];
  if (MayChangePlaces(step)) {
    // An ID's earlier attempts may have had another peer or service, so its comm ID alone counts.
    const absl::string_view field =
        TypeOf(ours) == Message::kSidrReq ? "request_id" : "local_comm_id";
    const std::string bound = script_.NotTooLate(ours, step.interval);
    script_.Add(
        absl::StrCat("expect count mad ", cm::Name(TypeOf(ours)), " from=", script_.node(ours.from),
                     " ", field, "=", fields_.ReferenceTo(SenderIdOf(ours)), " is=", sent, bound),
        ours);
    script_.Add("mark");
  } else {
    script_.Add(absl::StrCat("expect mad ", cm::Name(TypeOf(ours)), script_.Ends(ours),
                             fields_.ToExpect(ours), script_.OnTime(ours, step.interval)),
                ours);
  }
  ++expected_;
  last_expected_ = ours.time;
}

}  // namespace weft::scenarios
