#include "cli/cm/cm_command.h"

#include <list>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/json.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "mad/wire/cm_messages.h"
#include "mad/wire/ip_addressing.h"

namespace weft::cli {
namespace {

enum class Side : uint8_t { kActive, kPassive };

constexpr size_t kMostOpenConversations = 1024;
constexpr size_t kMostReportedConversations = 65536;
// For the last messages to leave the port.
constexpr Duration kLeaveTakingTime = std::chrono::milliseconds(50);

ServiceId ServiceOf(const CmFlags& flags) {
  return flags.ip_port ? mad::IpService(*flags.ip_port) : ServiceId(flags.service.value_or(0));
}

absl::Status CheckCmFlags(const CmFlags& flags, Side side) {
  if (flags.service.has_value() == flags.ip_port.has_value()) {
    return absl::InvalidArgumentError("name the service with either --service or --ip-port");
  }
  if (side == Side::kActive && flags.port.peer.empty()) {
    return absl::InvalidArgumentError("--to needs a LID, GID or IP address");
  }
  if (flags.port.no_verbs && flags.agenda.messages > 0) {
    return absl::InvalidArgumentError("--messages needs real QPs, so it cannot go with --no-verbs");
  }
  size_t room =
      (side == Side::kActive ? mad::kReq.private_data : mad::kRep.private_data).bit_width / 8;
  if (side == Side::kActive && mad::IsIpService(ServiceOf(flags))) room -= mad::IpHeader::kSize;
  if (flags.agenda.private_data.size() > room) {
    return absl::InvalidArgumentError(absl::StrCat("--private has room for ", room, " bytes"));
  }
  return absl::OkStatus();
}

Json ToJson(const Minutes& minutes) {
  Json json = {{"established", minutes.established},
               {"local_comm_id", minutes.local_comm_id.value()},
               {"remote_comm_id", minutes.remote_comm_id.value()},
               {"local_qpn", minutes.local_qpn.value()},
               {"remote_qpn", minutes.remote_qpn.value()},
               {"remote_ca_guid", FormatGuid(minutes.remote_ca_guid)},
               {"private_data", minutes.private_data},
               {"sent", minutes.sent},
               {"received", minutes.received},
               {"received_bytes", minutes.received_bytes},
               {"first_message", minutes.first_message},
               {"disconnected_by", minutes.disconnected_by}};
  if (!minutes.failure.empty()) json["failure"] = minutes.failure;
  return json;
}

// Holds the conversations of one command, and reports each as it ends.
class Switchboard final : public cm::Endpoint::Observer {
 public:
  Switchboard(const CmFlags& flags, Side side, CmPort& port, cm::Host& host)
      : flags_(flags), agenda_(flags.agenda), port_(port), host_(host) {
    agenda_.disconnects =
        flags.disconnect.empty() ? side == Side::kActive : flags.disconnect == "local";
  }

  absl::Status Listen() {
    listener_ = host_.CreateEndpoint(*this);
    WEFT_RETURN_IF_ERROR(listener_->Listen({.service = ServiceOf(flags_)}));
    (flags_.json ? std::cerr : std::cout)
        << absl::StrFormat("listening for service %#x\n", ServiceOf(flags_).value()) << std::flush;
    return absl::OkStatus();
  }

  absl::Status Connect() {
    const ServiceId service = ServiceOf(flags_);
    WEFT_RETURN_IF_ERROR(port_.FindPath(service));
    std::vector<uint8_t> data;
    if (mad::IsIpService(service)) {
      const auto source_port = static_cast<uint16_t>(env().Seed("source port") | 0x8000);
      const mad::IpHeader header = mad::MakeIpHeader(port_.local_ip, source_port, port_.peer_ip);
      data.assign(header.bytes.begin(), header.bytes.end());
    }
    data.insert(data.end(), agenda_.private_data.begin(), agenda_.private_data.end());
    env().Log(mad::Severity::kInfo, "cm",
              absl::StrFormat("connecting to service %#x at %s", service.value(),
                              mad::FormatIpAddress(port_.path.Get(mad::kPathRecord.dgid))));
    absl::Status sent =
        open_.emplace_back(env(), agenda_)
            .Connect(host_, {.destination = port_.path, .service = service, .private_data = data});
    if (sent.ok()) return sent;
    return absl::UnavailableError(absl::StrCat("cannot connect: ", sent.message()));
  }

  // Returns when all conversations are over, or a signal has ended them.
  absl::Status Serve() {
    absl::Status served = port_.session->RunUntil([this] {
      ReportEnded();
      return listener_ == nullptr && open_.empty();
    });
    if (listener_ != nullptr) StopListening();
    for (Conversation& conversation : open_) conversation.Interrupt();
    ReportEnded();
    port_.session->loop().RunFor(kLeaveTakingTime);
    return served;
  }

  const std::string& first_failure() const { return first_failure_; }
  const Json& reports() const { return reports_; }

 private:
  mad::Env& env() { return port_.session->loop(); }

  // A request that is not taken is rejected.
  void OnEvent(cm::Endpoint& /*listener*/, cm::Event& event) override {
    if (event.kind != cm::EventKind::kConnectRequest ||
        cm::MessageOf(event.message) != cm::Message::kReq ||
        open_.size() == kMostOpenConversations) {
      return;
    }
    open_.emplace_back(env(), agenda_).Accept(event);
    if (++accepted_ == flags_.connections) StopListening();
  }

  void StopListening() { std::exchange(listener_, nullptr)->Destroy(); }

  void ReportEnded() {
    std::erase_if(open_, [this](const Conversation& conversation) {
      if (conversation.over()) ReportOne(conversation.minutes());
      return conversation.over();
    });
  }

  void ReportOne(const Minutes& minutes) {
    if (first_failure_.empty()) first_failure_ = minutes.failure;
    if (flags_.json) {
      if (reports_.size() < kMostReportedConversations) reports_.push_back(ToJson(minutes));
    } else if (minutes.failure.empty()) {
      std::cout << absl::StrFormat("PASS QPN %#x to QPN %#x: %d sent, %d received\n",
                                   minutes.local_qpn.value(), minutes.remote_qpn.value(),
                                   minutes.sent, minutes.received)
                << std::flush;
    } else {
      std::cout << "FAIL " << Printable(minutes.failure) << '\n' << std::flush;
    }
  }

  const CmFlags& flags_;
  Agenda agenda_;
  CmPort& port_;
  cm::Host& host_;
  std::unique_ptr<cm::Endpoint> listener_;
  uint64_t accepted_ = 0;
  std::list<Conversation> open_;
  std::string first_failure_;
  Json reports_ = Json::array();
};

// Returns the first failure of a connection, if any, once the CM is gone.
absl::StatusOr<std::string> Converse(const CmFlags& flags, Side side, CmPort& port, Json& reports) {
  WEFT_ASSIGN_OR_RETURN(const std::unique_ptr<cm::Host> host,
                        cm::Host::Create(port.session->loop(), {&port.session->port()}, *port.verbs,
                                         flags.port.class_version));
  WEFT_RETURN_IF_ERROR(host->manager().SetOptions(flags.options));
  Switchboard board(flags, side, port, *host);
  WEFT_RETURN_IF_ERROR(side == Side::kActive ? board.Connect() : board.Listen());
  WEFT_RETURN_IF_ERROR(board.Serve());
  reports = board.reports();
  return board.first_failure();
}

absl::StatusOr<ExitStatus> RunCm(const CmFlags& flags, Side side) {
  WEFT_RETURN_IF_ERROR(CheckCmFlags(flags, side));
  WEFT_ASSIGN_OR_RETURN(CmPort port, CmPort::Open(flags.port, flags.recording));
  Json reports;
  const absl::StatusOr<std::string> failure = Converse(flags, side, port, reports);
  const bool passed = failure.ok() && failure->empty();
  const absl::Status recorded =
      port.session->Finish(passed, failure.value_or(std::string(failure.status().message())));
  WEFT_RETURN_IF_ERROR(failure.status());
  WEFT_RETURN_IF_ERROR(recorded);
  if (flags.json) PrintJson({{"passed", passed}, {"connections", reports}});
  return passed ? ExitStatus::kPassed : ExitStatus::kFailed;
}

ExitStatus CmCommand(const CmFlags& flags, Side side) {
  return OrReport(RunCm(flags, side), flags.json);
}

}  // namespace

ExitStatus CmListenCommand(const CmFlags& flags) { return CmCommand(flags, Side::kPassive); }
ExitStatus CmConnectCommand(const CmFlags& flags) { return CmCommand(flags, Side::kActive); }

}  // namespace weft::cli
