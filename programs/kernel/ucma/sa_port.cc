#include "programs/kernel/ucma/sa_port.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "mad/support/status_macros.h"
#include "programs/kernel/ucma/cm_address.h"

namespace weft::programs {
namespace {

using mad::kMcMemberRecord;
using mad::McMemberRecord;

constexpr mad::RetryPolicy kPathPolicy{std::chrono::milliseconds(200), 250};
constexpr mad::RetryPolicy kGroupPolicy{std::chrono::milliseconds(500), 5};

constexpr uint64_t kMemberComponents = kMcMemberRecord.mgid.component |
                                       kMcMemberRecord.port_gid.component |
                                       kMcMemberRecord.join_state.component;
constexpr uint64_t kJoinComponents =
    kMemberComponents | kMcMemberRecord.p_key.component | kMcMemberRecord.q_key.component |
    kMcMemberRecord.sl.component | kMcMemberRecord.flow_label.component |
    kMcMemberRecord.tclass.component;
constexpr uint64_t kIpoibComponents =
    kMcMemberRecord.rate.component | kMcMemberRecord.rate_selector.component |
    kMcMemberRecord.mtu.component | kMcMemberRecord.mtu_selector.component |
    kMcMemberRecord.hop_limit.component;

}  // namespace

int SaStatusOf(const absl::Status& status) {
  if (absl::IsDeadlineExceeded(status)) return -ETIMEDOUT;
  if (absl::IsResourceExhausted(status)) return -ENOMEM;
  return absl::IsUnavailable(status) ? -EAGAIN : -EINVAL;
}

absl::StatusOr<std::unique_ptr<SaPort>> SaPort::Create(mad::Env& env, mad::Transport& transport) {
  std::unique_ptr<SaPort> port(new SaPort(env, transport));
  WEFT_ASSIGN_OR_RETURN(port->path_client_, mad::SaClient::Create(env, transport, kPathPolicy));
  WEFT_ASSIGN_OR_RETURN(port->group_client_, mad::SaClient::Create(env, transport, kGroupPolicy));
  port->port_watch_ = transport.WatchPort(
      [self = port.get()](mad::PortChange change) { self->OnPortChange(change); });
  return port;
}

Handle SaPort::QueryPath(const mad::PathRecord& wanted, uint64_t components,
                         mad::SaClient::Done<mad::PathRecord> done) {
  return path_client_->Exchange(mad::Method::kGet, wanted, components, std::move(done));
}

Handle SaPort::Join(const JoinRequest& request, OnJoin on_join) {
  auto group = std::ranges::find_if(groups_, [&](const Group& held) {
    return held.state != Group::State::kLost && request.mgid != Gid() &&
           held.request.mgid == request.mgid && held.request.join_state == request.join_state;
  });
  if (group == groups_.end()) {
    group = groups_.insert(groups_.end(), {request});
    AskForBroadcastGroup(group);
  }
  const auto member = group->members.insert(group->members.end(), {std::move(on_join)});
  if (group->state == Group::State::kJoined) {
    member->greeting = env_.After("", {}, [group, member] { member->on_join(0, group->record); });
  }
  return Handle([this, group, member] {
    group->members.erase(member);
    LeaveIfUnused(group);
  });
}

// Linux has this record at hand, because IPoIB has joined the group.
void SaPort::AskForBroadcastGroup(GroupAt group) {
  group->query = group_client_->GetTable<McMemberRecord>(
      McMemberRecord().Set(kMcMemberRecord.mgid, BroadcastMgid(group->request.p_key)),
      kMcMemberRecord.mgid.component,
      [this, group](const absl::StatusOr<std::vector<McMemberRecord>>& found) {
        if (!found.ok()) return Settle(group, SaStatusOf(found.status()));
        if (found->empty() || group->members.empty()) return Settle(group, -EADDRNOTAVAIL);
        SendJoin(group, found->front());
      });
}

void SaPort::SendJoin(GroupAt group, McMemberRecord broadcast) {
  const JoinRequest& request = group->request;
  broadcast.Set(kMcMemberRecord.mgid, request.mgid)
      .Set(kMcMemberRecord.port_gid, transport_.port().gids.front())
      .Set(kMcMemberRecord.p_key, AsFullMember(request.p_key))
      .Set(kMcMemberRecord.q_key, request.q_key)
      .Set(kMcMemberRecord.join_state, request.join_state);
  group->query = group_client_->Exchange<McMemberRecord>(
      mad::Method::kSet, broadcast, kJoinComponents | (request.is_ipoib ? kIpoibComponents : 0),
      [this, group](const absl::StatusOr<McMemberRecord>& granted) {
        if (!granted.ok()) return Settle(group, SaStatusOf(granted.status()));
        group->record = *granted;
        group->request.mgid = granted->Get(kMcMemberRecord.mgid);
        Settle(group, 0);
      });
}

void SaPort::Settle(GroupAt group, int status) {
  group->state = status == 0 ? Group::State::kJoined : Group::State::kLost;
  for (Member& member : group->members) {
    member.greeting.Cancel();
    member.on_join(status, group->record);
  }
  LeaveIfUnused(group);
}

// A join that is under way may succeed, so its answer is awaited.
void SaPort::LeaveIfUnused(GroupAt group) {
  if (!group->members.empty() || group->state == Group::State::kJoining) return;
  if (group->state == Group::State::kJoined && !abandoned_) {
    const auto leave = leaves_.emplace(leaves_.end());
    *leave = group_client_->Exchange<McMemberRecord>(
        mad::Method::kDelete,
        group->record.Set(kMcMemberRecord.join_state, group->request.join_state), kMemberComponents,
        [this, leave](const auto& /*answer*/) { leaves_.erase(leave); });
  }
  groups_.erase(group);
}

void SaPort::OnPortChange(mad::PortChange change) {
  const bool is_down =
      change == mad::PortChange::kState && transport_.port().state == mad::PortState::kDown;
  if (!is_down && change != mad::PortChange::kLid && change != mad::PortChange::kClientReregister) {
    return;
  }
  for (auto next = groups_.begin(); next != groups_.end();) {
    const auto group = next++;
    if (group->state == Group::State::kJoined) Settle(group, -ENETRESET);
  }
}

}  // namespace weft::programs
