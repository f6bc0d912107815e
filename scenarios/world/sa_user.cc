#include "scenarios/world/sa_user.h"

#include <chrono>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "mad/support/status_macros.h"
#include "mad/wire/catalog.h"
#include "mad/wire/common_attributes.h"

namespace weft::scenarios {
namespace {

using mad::kMcMemberRecord;
using mad::McMemberRecord;

// The SM asks for registration before it has activated the port.
constexpr Duration kRejoinDelay = std::chrono::milliseconds(100);

uint8_t JoinStateOf(const mad::Mad& request) {
  return request.payload<McMemberRecord>().Get(kMcMemberRecord.join_state);
}

bool ChangesGroups(const mad::Mad& request) {
  return request.attribute_id() == McMemberRecord::kId &&
         (request.method() == mad::Method::kSet || request.method() == mad::Method::kDelete);
}

size_t RecordCountOf(const mad::Message& answer) {
  if (answer.mad.method() != mad::Method::kGetTableResp) return 1;
  const size_t stride = size_t{answer.mad.Get(mad::kSa.attribute_offset)} * 8;
  return stride == 0 ? 0 : answer.rmpp_data.size() / stride;
}

}  // namespace

absl::StatusOr<std::unique_ptr<SaUser>> SaUser::Create(mad::Env& env, mad::Transport& transport) {
  WEFT_ASSIGN_OR_RETURN(auto client, mad::SaClient::Create(env, transport));
  return absl::WrapUnique(new SaUser(env, transport, std::move(client)));
}

SaUser::SaUser(mad::Env& env, mad::Transport& transport, std::unique_ptr<mad::SaClient> client)
    : env_(env), transport_(transport), client_(std::move(client)) {
  port_watch_ = transport.WatchPort([this](mad::PortChange change) {
    // A port with no group has nothing to repeat.
    if (change != mad::PortChange::kClientReregister ||
        (memberships_.empty() && pending_changes_ == 0)) {
      return;
    }
    rejoin_ = env_.After("", kRejoinDelay, [this] { JoinAgain(); });
  });
}

void SaUser::Ask(const mad::Mad& request, OnOutcome on_outcome) {
  if (ChangesGroups(request)) {
    ++pending_changes_;
    if (request.method() == mad::Method::kDelete) NoteLeave(request.payload<McMemberRecord>());
  }
  const auto query = queries_.emplace(queries_.end());
  *query = client_->Query(request,
                          [this, request, query, tell = std::move(on_outcome)](const auto& answer) {
                            if (tell) tell(answer);
                            OnAnswer(request, answer);
                            queries_.erase(query);
                          });
}

absl::Status SaUser::TakeReports() {
  if (report_agent_ != nullptr) return absl::OkStatus();
  const mad::Registration reports{
      mad::MgmtClass::kSubnAdm, UMAD_SA_CLASS_VERSION, {mad::Method::kReport}};
  WEFT_ASSIGN_OR_RETURN(
      report_agent_, mad::Agent::Create(env_, transport_, reports,
                                        [this](const mad::Message& report) { OnReport(report); }));
  return absl::OkStatus();
}

void SaUser::OnReport(const mad::Message& report) {
  // An answer that cannot be sent is as good as lost, and the SA repeats its Report.
  report_agent_->Send(mad::MakeResponse(report.mad), report.from).IgnoreError();
  const auto notice = report.mad.payload<mad::Notice>();
  const uint16_t trap = notice.Get(mad::kNotice.trap_number);
  const bool is_about_gid = notice.Get(mad::kNotice.is_generic) &&
                            trap >= UMAD_SM_GID_IN_SERVICE_TRAP &&
                            trap <= UMAD_SM_MGID_DESTROYED_TRAP;
  env_.Log(mad::Severity::kInfo, "sa client",
           absl::StrCat("notice of trap ", trap,
                        is_about_gid ? " about " + FormatGid(notice.Get(mad::kNoticeDetail.gid))
                                     : absl::StrCat(" from LID ",
                                                    notice.Get(mad::kNotice.issuer_lid).value())));
}

std::optional<Lid> SaUser::MlidOf(const Gid& mgid) const {
  const auto found = memberships_.find(mgid);
  if (found == memberships_.end()) return std::nullopt;
  return found->second.mlid;
}

std::vector<Gid> SaUser::GroupsWith(Lid mlid) const {
  std::vector<Gid> mgids;
  for (const auto& [mgid, membership] : memberships_) {
    if (membership.mlid == mlid && JoinStateOf(membership.join) != 0) mgids.push_back(mgid);
  }
  return mgids;
}

void SaUser::OnAnswer(const mad::Mad& request, const absl::StatusOr<mad::Message>& answer) {
  const std::string outcome = answer.ok()
                                  ? absl::StrCat("gave ", RecordCountOf(*answer), " record(s)")
                                  : absl::StrCat("failed: ", answer.status().message());
  env_.Log(mad::Severity::kInfo, "sa client",
           absl::StrCat(mad::MadType::Of(request).name(), " ", outcome));
  if (!ChangesGroups(request)) return;
  --pending_changes_;
  if (!answer.ok()) return;
  if (request.method() == mad::Method::kSet) {
    NoteJoin(request, answer->mad.payload<McMemberRecord>());
  } else {
    // The join that this takes back may have been granted after the leave was sent.
    NoteLeave(request.payload<McMemberRecord>());
  }
}

void SaUser::NoteJoin(mad::Mad request, const McMemberRecord& granted) {
  auto record = request.payload<McMemberRecord>();
  // A repeat must name the MGID that the SA chose, or it would create another group.
  record.Set(kMcMemberRecord.mgid, granted.Get(kMcMemberRecord.mgid))
      .Set(kMcMemberRecord.join_state, granted.Get(kMcMemberRecord.join_state));
  memberships_[granted.Get(kMcMemberRecord.mgid)] = {request.set_payload(record),
                                                     granted.Get(kMcMemberRecord.mlid)};
}

void SaUser::NoteLeave(const McMemberRecord& left) {
  const auto found = memberships_.find(left.Get(kMcMemberRecord.mgid));
  if (found == memberships_.end()) return;
  mad::Mad& join = found->second.join;
  const uint8_t kept = JoinStateOf(join) & ~left.Get(kMcMemberRecord.join_state);
  join.set_payload(join.payload<McMemberRecord>().Set(kMcMemberRecord.join_state, kept));
}

void SaUser::JoinAgain() {
  for (const auto& [mgid, membership] : memberships_) {
    if (JoinStateOf(membership.join) != 0) Ask(membership.join);
  }
}

}  // namespace weft::scenarios
