// Linux's ib_cm tracepoints tell what one machine sent, with its comm IDs and state. The peer's
// messages are those that such a state implies.
#include <array>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cm/connection_manager.h"
#include "mad/verbs.h"
#include "mad/wire/cm_messages.h"
#include "scenarios/import/report.h"

namespace weft::scenarios {
namespace {

using cm::Message;

constexpr absl::string_view kEventPrefix = "icm_";
constexpr size_t kTracedParty = 0;
constexpr size_t kUntracedParty = 1;
constexpr uint8_t kLinuxMraTimeout = 24;

// "kworker/0:1-100 [000] ..... 10.000100: icm_send_req: local_id=1001 remote_id=0 state=IDLE ...".
struct Tracepoint {
  absl::string_view field(absl::string_view key) const {
    const auto found = fields.find(key);
    return found == fields.end() ? "" : found->second;
  }

  Duration time{};
  absl::string_view name;  // Without the prefix.
  std::map<absl::string_view, absl::string_view> fields;
};

// The tracefs file, trace-cmd and perf all put the time just before the event's name.
std::optional<Tracepoint> ParseTracepoint(absl::string_view line) {
  const std::vector<absl::string_view> words =
      absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  for (size_t index = 1; index < words.size(); ++index) {
    absl::string_view name = absl::StripPrefix(words[index], "ib_cma:");
    absl::string_view time = words[index - 1];
    if (!absl::ConsumePrefix(&name, kEventPrefix) || !absl::ConsumeSuffix(&name, ":") ||
        !absl::ConsumeSuffix(&time, ":"))
      continue;
    // An uptime may be longer than the longest duration that a scenario can write.
    double seconds = 0;
    if (!absl::SimpleAtod(time, &seconds) || !(seconds >= 0 && seconds < 9e9)) return std::nullopt;
    Tracepoint point{
        std::chrono::round<std::chrono::microseconds>(std::chrono::duration<double>(seconds)),
        name};
    while (++index < words.size()) {
      point.fields.insert(std::pair<absl::string_view, absl::string_view>(
          absl::StrSplit(words[index], absl::MaxSplits('=', 1))));
    }
    return point;
  }
  return std::nullopt;
}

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

class TracepointReader {
 public:
  absl::StatusOr<Report> Read(const TextFile& file) {
    std::optional<Duration> last;
    for (const TextLine& line : file) {
      const std::optional<Tracepoint> point = ParseTracepoint(line.text);
      if (!point) continue;
      place_ = absl::StrCat("line ", line.number);
      now_ += report_.Gap(point->time - last.value_or(point->time), place_);
      last = point->time;
      if (const absl::Status status = Take(*point); !status.ok())
        return file.Error(line.number, status.message());
    }
    std::erase_if(report_.mads,
                  [](const ReportedMad& reported) { return !cm::MessageOf(reported.mad); });
    report_.remarks.emplace_back(
        "inferred: tracepoints show only what one side sent, with no service, QP or retry; the "
        "peer's "
        "messages are those that its states imply, and all other values are the usual ones");
    return std::move(report_);
  }

 private:
  struct Id {
    CommId ours;
    CommId theirs;
    Qpn qpn;                    // Of both sides.
    std::optional<size_t> req;  // These two are indices into the report's MADs.
    std::optional<size_t> assumed_rtu;
    bool has_rep = false;
  };

  absl::Status Take(const Tracepoint& point) {
    static const auto& sendings = *new std::map<absl::string_view, Message>{
        {"send_req", Message::kReq},  {"send_rep", Message::kRep}, {"send_rtu", Message::kRtu},
        {"send_mra", Message::kMra},  {"send_rej", Message::kRej}, {"send_dreq", Message::kDreq},
        {"send_drep", Message::kDrep}};
    const auto sending = sendings.find(point.name);
    if (sending == sendings.end()) {
      ++report_.unused[absl::StrCat(kEventPrefix, point.name, " tracepoint(s)")];
      return absl::OkStatus();
    }
    uint32_t ours = 0;
    uint32_t theirs = 0;
    if (!absl::SimpleAtoi(point.field("local_id"), &ours) ||
        !absl::SimpleAtoi(point.field("remote_id"), &theirs)) {
      return absl::InvalidArgumentError(
          "the tracepoint needs local_id= and remote_id=, in decimal");
    }
    Id& id = ids_[ours];
    if (sending->second == Message::kReq || id.ours == CommId() ||
        (id.theirs != CommId() && id.theirs != CommId(theirs))) {
      id = {.ours = CommId(ours), .qpn = Qpn(++qpns_ & 0xff'ffff)};
    }
    id.theirs = CommId(theirs);
    // Linux enters TIMEWAIT before it traces a DREP.
    AddWhatLedTo(sending->second == Message::kDrep ? "DREQ_RCVD" : point.field("state"), id);
    AddSending(sending->second, point, id);
    return absl::OkStatus();
  }

  // A tracepoint gives the state before the sending.
  void AddWhatLedTo(absl::string_view state, Id& id) {
    // rdma_cm enters these two states at once, and sends an MRA only if the message is repeated.
    if (state == "MRA_REQ_SENT") state = "REQ_RCVD";
    if (state == "MRA_REP_SENT") state = "REP_RCVD";
    if (state == "REQ_RCVD" && !id.req) AddReq(kUntracedParty, id);
    if (state == "REP_RCVD" && id.req && !std::exchange(id.has_rep, true))
      AddRep(kUntracedParty, id);
    if (state == "DREQ_RCVD")
      Add(Message::kDreq, kUntracedParty, id).Set(mad::kDreq.remote_qpn, id.qpn);
    if (state == "REP_SENT" && id.assumed_rtu) report_.mads[*id.assumed_rtu].mad = {};
    if (!id.req) return;
    // Retries are not traced, so none may be due in the run. A REQ keeps the longest timeout, with
    // which it is made, unless it is seen to be answered within the usual one.
    const uint8_t usual = cm::Options().response_timeout;
    const bool is_in_time = now_ - report_.mads[*id.req].time < IbTimeout(usual);
    if (is_in_time && (state == "REP_RCVD" || state == "REQ_RCVD")) SetResponseTimeout(id, usual);
    if (state == "REP_SENT") SetResponseTimeout(id, cm::kMaxTimeout);
  }

  void AddSending(Message message, const Tracepoint& point, Id& id) {
    const absl::string_view state = point.field("state");
    const uint8_t answered = state == "REQ_RCVD" || state == "MRA_REQ_SENT"   ? 0
                             : state == "REP_RCVD" || state == "MRA_REP_SENT" ? 1
                                                                              : 2;
    switch (message) {
      case Message::kReq:
        return AddReq(kTracedParty, id);
      case Message::kRep:
        AddRep(kTracedParty, id);
        id.assumed_rtu = report_.mads.size();
        Add(Message::kRtu, kUntracedParty, id);
        return;
      case Message::kMra:
        Add(message, kTracedParty, id)
            .Set(mad::kMra.message_mraed, answered)
            .Set(mad::kMra.service_timeout, kLinuxMraTimeout);
        return;
      case Message::kRej:
        return AddRej(point.field("reason"), answered, id);
      case Message::kDreq:
        Add(message, kTracedParty, id).Set(mad::kDreq.remote_qpn, id.qpn);
        Add(Message::kDrep, kUntracedParty, id);
        return;
      default:
        Add(message, kTracedParty, id);
    }
  }

  mad::Mad& Add(Message message, size_t from, const Id& id) {
    const bool is_ours = from == kTracedParty;
    mad::Mad mad = mad::MakeMad(mad::MgmtClass::kCm, mad::Method::kSend, cm::AttributeOf(message));
    mad.Set(mad::kHeader.tid, Tid(id.ours.value()))
        .Set(mad::kRtu.local_comm_id, is_ours ? id.ours : id.theirs);
    if (message != Message::kReq) mad.Set(mad::kRtu.remote_comm_id, is_ours ? id.theirs : id.ours);
    return report_.mads
        .emplace_back(ReportedMad{place_, now_, from, is_ours ? kUntracedParty : kTracedParty, mad})
        .mad;
  }

  template <typename Fields>
  static void SetUsualQp(const Fields& fields, Qpn qpn, mad::Mad& mad) {
    const mad::AdapterLimits limits;
    mad.Set(fields.local_qpn, qpn)
        .Set(fields.responder_resources, limits.max_responder_resources)
        .Set(fields.initiator_depth, limits.max_initiator_depth)
        .Set(fields.rnr_retry_count, cm::kMaxQpRetries)
        .Set(fields.end_to_end_flow_control, true);
  }

  void AddReq(size_t from, Id& id) {
    constexpr uint8_t kUsualAckTimeout = 19;
    id.req = report_.mads.size();
    SetUsualQp(mad::kReq, id.qpn,
               Add(Message::kReq, from, id)
                   .Set(mad::kReq.service_id, ServiceId(1))
                   .Set(mad::kReq.retry_count, cm::kMaxQpRetries)
                   .Set(mad::kReq.max_cm_retries, cm::Options().retries)
                   .Set(mad::kReq.partition_key, kDefaultPKey)
                   .Set(mad::kReq.path_packet_payload_mtu, uint8_t{IBV_MTU_1024})
                   .Set(mad::kReq.primary_local_ack_timeout, kUsualAckTimeout));
    SetResponseTimeout(id, cm::kMaxTimeout);
  }

  void SetResponseTimeout(const Id& id, uint8_t timeout) {
    report_.mads[*id.req]
        .mad.Set(mad::kReq.remote_cm_response_timeout, timeout)
        .Set(mad::kReq.local_cm_response_timeout, timeout);
  }

  void AddRep(size_t from, const Id& id) {
    SetUsualQp(mad::kRep, id.qpn,
               Add(Message::kRep, from, id)
                   .Set(mad::kRep.target_ack_delay, mad::AdapterLimits().ack_delay));
  }

  void AddRej(absl::string_view name, uint8_t answered, const Id& id) {
    const std::optional<uint16_t> reason = ReasonCalled(name);
    Add(Message::kRej, kTracedParty, id)
        .Set(mad::kRej.message_rejected, answered)
        .Set(mad::kRej.reason, reason.value_or(static_cast<uint16_t>(cm::RejectReason::kConsumer)));
    if (!reason) report_.NotKept(report_.mads.back(), absl::StrCat("the REJ's reason ", name));
  }

  Report report_{.parties = {{"the traced machine"}, {"its peer"}}, .author = kTracedParty};
  std::map<uint32_t, Id> ids_;
  std::string place_;
  Duration now_{};
  uint32_t qpns_ = 1;
};

}  // namespace

bool HasCmTracepoints(const TextFile& file) {
  for (const TextLine& line : file) {
    if (absl::StrContains(line.text, kEventPrefix) && ParseTracepoint(line.text)) return true;
  }
  return false;
}

absl::StatusOr<Report> ReadTracepointReport(const TextFile& file) {
  return TracepointReader().Read(file);
}

}  // namespace weft::scenarios
