#include "sm/sa/database.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sm/sa/records/class_port_info.h"
#include "sm/sa/records/mcmember_records.h"
#include "sm/sa/records/multipath_records.h"
#include "sm/sa/records/path_records.h"
#include "sm/sa/records/table_records.h"
#include "sm/sa/records/topology_records.h"
#include "sm/sa/selector.h"
#include "sm/sa/subnet_queries.h"

namespace weft::sm::sa {
namespace {

// The handler of a family that keeps nothing of its own.
template <Answer (*Find)(const Request&)>
Answer FromPicture(Database& /*database*/, const Request& request) {
  return Find(request);
}

// As in OpenSM, a partition's SL reaches its groups only if QoS is enabled.
std::vector<mad::McMemberRecord> WellKnownRecords(const Options& options) {
  using mad::kMcMemberRecord;
  std::vector<Partition> partitions = options.partitions;
  for (Partition& partition : partitions) {
    for (mad::McMemberRecord& record : partition.groups) {
      if (!options.qos.enabled && record.Get(kMcMemberRecord.sl) == partition.sl) {
        record.Set(kMcMemberRecord.sl, 0);
      }
      const uint8_t rate = HighestRate(record.Get(kMcMemberRecord.rate), [&](uint8_t code) {
        return IsWithinMaxRate(code, options.sa.max_rate);
      });
      SetExactly(kMcMemberRecord, record, record.Get(kMcMemberRecord.mtu), rate,
                 options.subnet_timeout);
    }
  }
  return WellKnownGroups(partitions);
}

}  // namespace

absl::Span<const Database::Route> Database::Routes() {
  using mad::Method;
  constexpr Handler kFindPaths = [](Database& self, const Request& request) {
    return FindPathRecords(request, self.groups_);
  };
  constexpr Handler kFindMultiplePaths = [](Database& self, const Request& request) {
    return FindMultiplePaths(request, self.groups_);
  };
  constexpr Handler kFindMembers = [](Database& self, const Request& request) {
    return FindMcMemberRecords(request, self.groups_);
  };
  constexpr Handler kJoin = [](Database& self, const Request& request) {
    return JoinGroup(request, self.groups_);
  };
  constexpr Handler kLeave = [](Database& self, const Request& request) {
    return LeaveGroup(request, self.groups_);
  };
  constexpr Handler kSubscribe = [](Database& self, const Request& request) {
    return self.subscriptions_.Set(request);
  };
  constexpr Handler kFindSubscriptions = [](Database& self, const Request& request) {
    return self.subscriptions_.Find(request);
  };
  constexpr Handler kFindServices = [](Database& self, const Request& request) {
    return self.services_.Find(request);
  };
  constexpr Handler kRegister = [](Database& self, const Request& request) {
    return self.services_.Set(request);
  };
  constexpr Handler kDeregister = [](Database& self, const Request& request) {
    return self.services_.Delete(request);
  };
  static constexpr auto kRoutes = std::to_array<Route>({
      {Method::kGet, mad::ClassPortInfo::kId, FromPicture<GetClassPortInfo>},
      {Method::kGetTable, mad::PathRecord::kId, kFindPaths},
      {Method::kGetMulti, mad::MultiPathRecord::kId, kFindMultiplePaths},
      {Method::kGetTable, mad::McMemberRecord::kId, kFindMembers},
      {Method::kSet, mad::McMemberRecord::kId, kJoin},
      {Method::kDelete, mad::McMemberRecord::kId, kLeave},
      {Method::kSet, mad::InformInfo::kId, kSubscribe},
      {Method::kGetTable, mad::InformInfoRecord::kId, kFindSubscriptions},
      {Method::kGetTable, mad::ServiceRecord::kId, kFindServices},
      {Method::kSet, mad::ServiceRecord::kId, kRegister},
      {Method::kDelete, mad::ServiceRecord::kId, kDeregister},
      {Method::kGetTable, mad::NodeRecord::kId, FromPicture<FindNodeRecords>},
      {Method::kGetTable, mad::PortInfoRecord::kId, FromPicture<FindPortInfoRecords>},
      {Method::kGetTable, mad::SwitchInfoRecord::kId, FromPicture<FindSwitchInfoRecords>},
      {Method::kGetTable, mad::LinkRecord::kId, FromPicture<FindLinkRecords>},
      {Method::kGetTable, mad::SmInfoRecord::kId, FromPicture<FindSmInfoRecords>},
      {Method::kGetTable, mad::LftRecord::kId, FromPicture<FindLftRecords>},
      {Method::kGetTable, mad::MftRecord::kId, FromPicture<FindMftRecords>},
      {Method::kGetTable, mad::SlToVlRecord::kId, FromPicture<FindSlToVlRecords>},
      {Method::kGetTable, mad::VlArbitrationRecord::kId, FromPicture<FindVlArbitrationRecords>},
      {Method::kGetTable, mad::PKeyTableRecord::kId, FromPicture<FindPKeyTableRecords>},
      {Method::kGetTable, mad::GuidInfoRecord::kId, FromPicture<FindGuidInfoRecords>},
  });
  return kRoutes;
}

Database::Handler Database::FindHandler(mad::Method method, mad::AttributeId attribute) {
  for (const Route& route : Routes()) {
    const bool serves_method = route.method == method || (route.method == mad::Method::kGetTable &&
                                                          method == mad::Method::kGet);
    if (serves_method && route.attribute == attribute) return route.handler;
  }
  return nullptr;
}

bool Database::Supports(mad::Method method) {
  return std::ranges::count(Routes(), method, &Route::method) > 0;
}

Database::Database(mad::Env& env, mad::Agent& agent, const Knowledge& knowledge)
    : env_(env),
      knowledge_(knowledge),
      groups_([this](uint16_t trap_number, const MulticastGroup& group) {
        AnnounceGroup(trap_number, group);
      }),
      reporter_(env, agent) {
  OnNewOptions();
}

void Database::OnNewOptions() {
  groups_.Define(WellKnownRecords(knowledge_.options));
  for (const auto& [mgid, group] : groups_.all()) {
    if (group.definition.value_or(group.record) == group.record) continue;
    env_.Log(mad::Severity::kWarning, "sa",
             absl::StrCat("group ", FormatGid(mgid),
                          " keeps its old parameters until its members have left"));
  }
}

void Database::OnNewPartitions() {
  const Partitions& partitions = knowledge_.partitions;
  groups_.Evict([&](const MulticastGroup& group, Guid port) {
    return !partitions.Includes(port, group.p_key());
  });
  if (knowledge_.subnet != nullptr) services_.RemoveThoseOutside(*knowledge_.subnet, partitions);
}

void Database::OnPortJoined(const Gid& gid) { AnnouncePort(UMAD_SM_GID_IN_SERVICE_TRAP, gid); }

void Database::OnPortLeft(const Gid& gid) {
  if (knowledge_.options.sa.drop_event_subscriptions) {
    subscriptions_.RemoveAll(gid.guid);
    services_.RemoveAll(gid.guid);
  }
  reporter_.Cancel(gid.guid);
  AnnouncePort(UMAD_SM_GID_OUT_OF_SERVICE_TRAP, gid);
  groups_.LeaveAll(gid.guid);
}

void Database::Forward(mad::Notice notice) {
  const Subnet* subnet = knowledge_.subnet;
  if (subnet == nullptr) return;
  // Without its issuer, there is no telling who may hear of it.
  const std::optional<PortRef> issuer = subnet->FindLid(notice.Get(mad::kNotice.issuer_lid));
  if (!issuer) return;
  const Gid gid = GidOf(*subnet, *issuer);
  Publish(*subnet, notice.Set(mad::kNotice.issuer_gid, gid),
          [&](Guid port) { return knowledge_.partitions.CanSee(port, gid.guid); });
}

void Database::AnnouncePort(uint16_t trap_number, const Gid& gid) {
  Announce(trap_number, gid,
           [&](Guid port) { return knowledge_.partitions.CanSee(port, gid.guid); });
}

void Database::AnnounceGroup(uint16_t trap_number, const MulticastGroup& group) {
  Announce(trap_number, group.mgid(),
           [&](Guid port) { return knowledge_.partitions.Includes(port, group.p_key()); });
}

void Database::Announce(uint16_t trap_number, const Gid& gid, Audience audience) {
  constexpr uint8_t kSubnetManagementType = 3;
  const Subnet* subnet = knowledge_.subnet;
  if (subnet == nullptr || subnet->nodes().empty()) return;
  mad::Notice notice;
  notice.Set(mad::kNotice.is_generic, true)
      .Set(mad::kNotice.type, kSubnetManagementType)
      .Set(mad::kNotice.producer_type, mad::Notice::kClassManager)
      .Set(mad::kNotice.trap_number, trap_number)
      .Set(mad::kNotice.issuer_lid, subnet->sm_lid())
      .Set(mad::kNotice.issuer_gid, GidOf(*subnet, subnet->sm_port()))
      .Set(mad::kNoticeDetail.gid, gid);
  Publish(*subnet, notice, audience);
}

void Database::Publish(const Subnet& subnet, const mad::Notice& notice, Audience audience) {
  for (const auto& [guid, held] : subscriptions_.by_port()) {
    const std::optional<PortRef> port = subnet.FindPort(guid);
    if (!port || !audience(guid)) continue;
    for (const Subscription& subscription : held) {
      if (!subscription.Wants(notice)) continue;
      mad::Address to = subscription.address;
      to.lid = subnet.port(*port).lid;  // It may have changed since.
      const uint8_t response_time = subscription.filter.Get(mad::kInformInfo.resp_time_value);
      reporter_.Send(guid, to, IbTimeout(response_time), notice);
    }
  }
}

}  // namespace weft::sm::sa
