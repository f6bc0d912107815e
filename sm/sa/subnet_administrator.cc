#include "sm/sa/subnet_administrator.h"

#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "mad/agent.h"
#include "mad/support/status_macros.h"
#include "mad/wire/catalog.h"
#include "sm/sa/database.h"
#include "sm/sa/responder.h"

namespace weft::sm {
namespace {

// Every method that calls for a response, so that one we lack is refused instead of ignored.
// Reports are for the subscribers on the SM's own port.
mad::Registration SaRegistration(uint8_t class_version) {
  using mad::Method;
  mad::Registration registration{mad::MgmtClass::kSubnAdm, class_version};
  for (uint8_t number = 1; number < UMAD_METHOD_RESP_MASK; ++number) {
    const auto method = static_cast<Method>(number);
    if (method != Method::kSend && method != Method::kTrap && method != Method::kTrapRepress &&
        method != Method::kReport) {
      registration.methods.push_back(method);
    }
  }
  return registration;
}

class Administrator final : public SubnetAdministrator {
 public:
  Administrator(mad::Env& env, mad::Transport& transport, const Options& options)
      : env_(env), transport_(transport), knowledge_{.options = options} {}

  absl::Status Open();

  void SetMaster(bool is_master) override;
  void SetSubnet(const Subnet* subnet) override { knowledge_.subnet = subnet; }
  void SetOptions(const Options& options) override {
    knowledge_.options = options;
    knowledge_.qos = sa::QosRules(options);
    if (database_) database_->OnNewOptions();
  }
  void SetPartitions(sa::Partitions partitions) override {
    knowledge_.partitions = std::move(partitions);
    if (database_) database_->OnNewPartitions();
  }
  void OnPortJoined(const Gid& gid) override {
    if (database_) database_->OnPortJoined(gid);
  }
  void OnPortLeft(const Gid& gid) override {
    if (database_) database_->OnPortLeft(gid);
  }
  void Report(const mad::Notice& notice) override {
    if (database_) database_->Forward(notice);
  }
  std::vector<GroupMembers> group_members() const override {
    if (!database_ || !knowledge_.options.multicast) return {};
    return database_->groups().Members();
  }
  std::vector<GroupMembers> TakeChangedGroups() override {
    if (!database_ || !knowledge_.options.multicast) return {};
    return database_->TakeChangedGroups();
  }
  void WatchGroups(absl::AnyInvocable<void()> on_change) override {
    on_groups_changed_ = std::move(on_change);
  }
  void Stop() override;
  size_t outstanding() const override;

 private:
  void OnRequest(mad::Message request);
  std::optional<Guid> Admit(mad::Message& request) const;
  sa::Answer Serve(const mad::Message& request, Guid requester);
  void LogRefusal(const mad::Message& request, absl::string_view reason);
  uint64_t groups_revision() const { return database_ ? database_->groups().revision() : 0; }

  mad::Env& env_;
  mad::Transport& transport_;
  sa::Knowledge knowledge_;
  absl::AnyInvocable<void()> on_groups_changed_;
  std::unique_ptr<mad::Agent> agent_;  // Null once stopped.
  std::unique_ptr<mad::Agent> old_version_agent_;
  std::optional<sa::Database> database_;  // While the SM is master.
};

absl::Status Administrator::Open() {
  WEFT_ASSIGN_OR_RETURN(
      agent_, mad::Agent::Create(env_, transport_, SaRegistration(UMAD_SA_CLASS_VERSION),
                                 [this](const mad::Message& request) { OnRequest(request); }));
  const auto refuse = [this](mad::Message request) {
    if (!Admit(request)) return;
    sa::Respond(*old_version_agent_, request, sa::Answer::Refusal(UMAD_STATUS_BAD_VERSION));
  };
  WEFT_ASSIGN_OR_RETURN(old_version_agent_,
                        mad::Agent::Create(env_, transport_, SaRegistration(1), refuse));
  return absl::OkStatus();
}

void Administrator::SetMaster(bool is_master) {
  if (!is_master) {
    database_.reset();
  } else if (!database_ && agent_ != nullptr) {
    database_.emplace(env_, *agent_, knowledge_);
  }
}

void Administrator::Stop() {
  agent_.reset();
  old_version_agent_.reset();
  database_.reset();
  knowledge_.subnet = nullptr;
}

size_t Administrator::outstanding() const {
  if (agent_ == nullptr) return 0;
  return agent_->outstanding() + old_version_agent_->outstanding() +
         (database_ ? database_->waiting_reports() : 0);
}

// Returns the port that asks, and completes the way back to it. Nothing if the SA cannot answer
// yet. A port that is not in the picture will be after the next sweep. Linux gives up at once on
// any status, even BUSY, but asks again after silence.
std::optional<Guid> Administrator::Admit(mad::Message& request) const {
  const Subnet* subnet = knowledge_.subnet;
  if (!database_ || subnet == nullptr) return std::nullopt;
  const std::optional<PortRef> port = subnet->FindLid(request.from.lid);
  if (!port) return std::nullopt;
  const Guid guid = subnet->port(*port).guid;
  if (transport_.port().requires_grh && !request.from.grh) {
    request.from.grh = mad::Grh{.gid = {subnet->gid_prefix(), guid}};
  }
  return guid;
}

void Administrator::OnRequest(mad::Message request) {
  const std::optional<Guid> requester = Admit(request);
  if (!requester) return;
  // The specification demands silence here, and osmtest checks it.
  const uint64_t key = request.mad.Get(mad::kSa.sm_key);
  if (key != 0 && key != knowledge_.options.sa_key) {
    LogRefusal(request, "the SM_Key is wrong, so it gets no answer");
    return;
  }
  const uint64_t revision = groups_revision();
  sa::Answer answer = Serve(request, *requester);
  if (!answer.reason().empty()) LogRefusal(request, answer.reason());
  sa::Respond(*agent_, request, std::move(answer));
  if (groups_revision() != revision && on_groups_changed_) on_groups_changed_();
}

void Administrator::LogRefusal(const mad::Message& request, absl::string_view reason) {
  env_.Log(mad::Severity::kInfo, "sa",
           absl::StrFormat("refused %s from LID %d: %s", mad::MadType::Of(request.mad).name(),
                           request.from.lid.value(), reason));
}

sa::Answer Administrator::Serve(const mad::Message& request, Guid requester) {
  const mad::Mad& mad = request.mad;
  if (mad.Get(mad::kHeader.base_version) != UMAD_BASE_VERSION) {
    return sa::Answer::Refusal(UMAD_STATUS_BAD_VERSION);
  }
  const sa::Database::Handler handler = sa::Database::FindHandler(mad.method(), mad.attribute_id());
  if (handler == nullptr) {
    return sa::Answer::Refusal(sa::Database::Supports(mad.method())
                                   ? UMAD_STATUS_ATTR_NOT_SUPPORTED
                                   : UMAD_STATUS_METHOD_NOT_SUPPORTED);
  }
  const bool is_trusted = mad.Get(mad::kSa.sm_key) == knowledge_.options.sa_key;
  return handler(*database_,
                 {mad, request.from, requester, is_trusted, *knowledge_.subnet,
                  knowledge_.partitions, knowledge_.options, knowledge_.qos, env_.Now()});
}

}  // namespace

absl::StatusOr<std::unique_ptr<SubnetAdministrator>> SubnetAdministrator::Create(
    mad::Env& env, mad::Transport& transport, const Options& options) {
  auto administrator = std::make_unique<Administrator>(env, transport, options);
  WEFT_RETURN_IF_ERROR(administrator->Open());
  return administrator;
}

}  // namespace weft::sm
