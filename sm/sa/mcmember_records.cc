#include "sm/sa/mcmember_records.h"

#include <infiniband/umad_sa_mcm.h>

#include <algorithm>
#include <optional>

#include "sm/sa/component_filter.h"
#include "sm/sa/selector.h"
#include "sm/sa/subnet_queries.h"

namespace weft::sm::sa {
namespace {

using mad::McMemberRecord;
using Member = MulticastGroup::Member;

constexpr const mad::McMemberRecordFields& kMc = mad::kMcMemberRecord;

constexpr uint64_t kNeededToJoin = ComponentsOf(kMc.mgid, kMc.port_gid, kMc.join_state);
constexpr uint64_t kNeededToCreate =
    ComponentsOf(kMc.q_key, kMc.p_key, kMc.sl, kMc.flow_label, kMc.tclass);
// What is compared as it stands, for a join and for a query.
constexpr uint64_t kGroupComponents =
    ComponentsOf(kMc.q_key, kMc.tclass, kMc.sl, kMc.flow_label, kMc.hop_limit, kMc.scope);
constexpr uint64_t kQueryComponents =
    kGroupComponents | ComponentsOf(kMc.mgid, kMc.mlid, kMc.join_state, kMc.proxy_join);

// An MGID begins ff, flags, scope, and a signature of 16 bits.
constexpr uint16_t kSaSignature = 0xa01b;

uint8_t ScopeOf(const Gid& mgid) { return mgid.prefix >> 48 & 0xf; }

bool MayBeRequested(const Gid& mgid) {
  if (!IsMulticast(mgid)) return false;
  if (IsIpGroup(mgid)) return true;
  const auto signature = static_cast<uint16_t>(mgid.prefix >> 32);
  const bool has_reserved_flags = (mgid.prefix >> 53 & 0x7) != 0;
  const bool is_ours_to_give =
      signature == kSaSignature && ScopeOf(mgid) == UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL;
  return !has_reserved_flags && !is_ours_to_give;
}

// A transient MGID with the SA's signature, then the subnet's prefix, then a number.
Gid UnusedMgid(const MulticastGroups& groups, uint64_t gid_prefix, uint8_t scope) {
  const uint64_t head = uint64_t{0xff10U | scope} << 48 | uint64_t{kSaSignature} << 32;
  for (uint32_t number = 1;; ++number) {
    const Gid mgid{head | gid_prefix >> 32, Guid(gid_prefix << 32 | number)};
    if (groups.Find(mgid) == nullptr) return mgid;
  }
}

// How many MLIDs all the switches that forward multicast have room for.
size_t MlidCount(const Subnet& subnet) {
  size_t count = SIZE_MAX;
  for (const Node& node : subnet.nodes()) {
    const size_t room = node.switch_info.Get(mad::kSwitchInfo.multicast_fdb_cap);
    if (room != 0) count = std::min(count, room);
  }
  return count;
}

McMemberRecord WithMember(McMemberRecord record, const Gid& port_gid, Member member) {
  return record.Set(kMc.port_gid, port_gid)
      .Set(kMc.join_state, member.join_state)
      .Set(kMc.proxy_join, member.is_proxy);
}

// A request of this family, with what all its methods need.
class McRequest {
 public:
  explicit McRequest(const Request& request)
      : request_(request),
        wanted_(request.mad.payload<McMemberRecord>()),
        demands_(kMc, wanted_, request.components()),
        port_gid_(wanted_.Get(kMc.port_gid)),
        port_(FindGid(request.subnet, port_gid_)) {}

  Answer Find(const MulticastGroups& groups) const;
  Answer Join(MulticastGroups& groups, uint8_t subnet_timeout) const;
  Answer Leave(MulticastGroups& groups) const;

 private:
  std::vector<McMemberRecord> RecordsOf(const MulticastGroup& group) const;
  Answer Create(MulticastGroups& groups, Capacity port, uint8_t subnet_timeout) const;
  Answer JoinExisting(MulticastGroups& groups, const MulticastGroup& group, Capacity port) const;
  Answer Admit(MulticastGroups& groups, const MulticastGroup& group) const;
  bool AgreesOnKeyMtuAndRate(const MulticastGroup& group) const;
  bool MayChange(const MulticastGroup& group, Member member) const;
  bool IsInPartition(Guid port, const McMemberRecord& record) const {
    return request_.partitions.Includes(port, record.Get(kMc.p_key));
  }

  const Request& request_;
  McMemberRecord wanted_;
  Demands demands_;
  Gid port_gid_;
  std::optional<PortRef> port_;
};

Answer McRequest::Find(const MulticastGroups& groups) const {
  if (!demands_.are_valid()) return Answer::Invalid("there is no such MTU or rate");
  const ComponentFilter filter(mad::SpecsOf(kMc), wanted_,
                               request_.components() & kQueryComponents);
  Answer answer;
  for (const auto& [mgid, group] : groups.all()) {
    if (!IsInPartition(request_.requester, group.record) || !AgreesOnKeyMtuAndRate(group) ||
        !demands_.lifetime.IsMetBy(group.record.Get(kMc.packet_life_time))) {
      continue;
    }
    for (const McMemberRecord& record : RecordsOf(group)) {
      if (filter.Passes(record)) answer.Add(request_.is_trusted ? record : group.record);
    }
  }
  return answer;
}

// The records of `group` that a query is compared with.
std::vector<McMemberRecord> McRequest::RecordsOf(const MulticastGroup& group) const {
  if (request_.Has(kMc.port_gid)) {
    const auto member = group.members.find(port_gid_.guid);
    if (!port_ || member == group.members.end()) return {};
    return {WithMember(group.record, port_gid_, member->second)};
  }
  if (!request_.is_trusted) return {group.record};
  std::vector<McMemberRecord> records;
  records.reserve(group.members.size());
  for (const auto& [guid, member] : group.members) {
    records.push_back(WithMember(group.record, {request_.subnet.gid_prefix(), guid}, member));
  }
  return records;
}

Answer McRequest::Join(MulticastGroups& groups, uint8_t subnet_timeout) const {
  if (!request_.Has(kNeededToJoin)) {
    return Answer::Incomplete("a join needs the MGID, port GID and join state");
  }
  if (!port_ || !request_.partitions.CanSee(request_.requester, port_gid_.guid)) {
    return Answer::Invalid("no port has that GID");
  }
  if (wanted_.Get(kMc.join_state) == 0) return Answer::Invalid("the join state is 0");
  if (!demands_.are_valid()) return Answer::Invalid("there is no such MTU or rate");
  const Capacity capacity = CapacityOf(request_.subnet, *port_);
  const MulticastGroup* group = groups.Find(wanted_.Get(kMc.mgid));
  return group == nullptr ? Create(groups, capacity, subnet_timeout)
                          : JoinExisting(groups, *group, capacity);
}

Answer McRequest::Create(MulticastGroups& groups, Capacity port, uint8_t subnet_timeout) const {
  if (!HasFullMembership(wanted_.Get(kMc.join_state))) {
    return Answer::Invalid("there is no such group, and only a full member can create one");
  }
  if (!request_.Has(kNeededToCreate)) {
    return Answer::Incomplete("a new group needs a Q_Key, P_Key, SL, flow label and class");
  }
  if (!IsInPartition(port_gid_.guid, wanted_)) {
    return Answer::Invalid("the port is not in the group's partition");
  }
  const std::optional<uint8_t> mtu = demands_.mtu.BestUpTo(port.mtu);
  const std::optional<uint8_t> rate = demands_.rate.BestUpTo(port.rate);
  if (!mtu || !rate) return Answer::Invalid("the port cannot have such an MTU or rate");

  Gid mgid = wanted_.Get(kMc.mgid);
  if (mgid == Gid{}) {
    const uint8_t scope = request_.Has(kMc.scope) ? wanted_.Get(kMc.scope)
                                                  : uint8_t{UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL};
    mgid = UnusedMgid(groups, request_.subnet.gid_prefix(), scope);
  } else if (!MayBeRequested(mgid)) {
    return Answer::Invalid("the MGID is not valid");
  }
  McMemberRecord record;
  record.Set(kMc.mgid, mgid)
      .Set(kMc.q_key, wanted_.Get(kMc.q_key))
      .Set(kMc.p_key, wanted_.Get(kMc.p_key))
      .Set(kMc.tclass, wanted_.Get(kMc.tclass))
      .Set(kMc.sl, wanted_.Get(kMc.sl))
      .Set(kMc.flow_label, wanted_.Get(kMc.flow_label))
      .Set(kMc.hop_limit, request_.Has(kMc.hop_limit) ? wanted_.Get(kMc.hop_limit) : 0)
      .Set(kMc.scope, ScopeOf(mgid));
  const bool has_lifetime = request_.Has(kMc.packet_life_time);
  SetExactly(kMc, record, *mtu, *rate,
             has_lifetime ? wanted_.Get(kMc.packet_life_time) : subnet_timeout);
  const MulticastGroup* group = groups.Create(record, MlidCount(request_.subnet));
  return group == nullptr ? Answer::NoResources("no MLID is free") : Admit(groups, *group);
}

Answer McRequest::JoinExisting(MulticastGroups& groups, const MulticastGroup& group,
                               Capacity port) const {
  if (!IsInPartition(port_gid_.guid, group.record)) {
    return Answer::Invalid("the port is not in the group's partition");
  }
  const ComponentFilter filter(mad::SpecsOf(kMc), wanted_,
                               request_.components() & kGroupComponents);
  if (!filter.Passes(group.record) || !AgreesOnKeyMtuAndRate(group)) {
    return Answer::Invalid("the group has other parameters");
  }
  if (port.mtu < group.record.Get(kMc.mtu) ||
      Magnitude(Quantity::kRate, port.rate) <
          Magnitude(Quantity::kRate, group.record.Get(kMc.rate))) {
    return Answer::Invalid("the port's MTU or rate is below the group's");
  }
  const auto member = group.members.find(port_gid_.guid);
  if (member != group.members.end() && !MayChange(group, member->second)) {
    return Answer::Invalid("the membership is another port's");
  }
  return Admit(groups, group);
}

Answer McRequest::Admit(MulticastGroups& groups, const MulticastGroup& group) const {
  const Member added{wanted_.Get(kMc.join_state), request_.requester != port_gid_.guid};
  const Member member = groups.Join(group.mgid(), port_gid_.guid, added);
  return Answer::Of(WithMember(group.record, port_gid_, member));
}

Answer McRequest::Leave(MulticastGroups& groups) const {
  if (!request_.Has(kNeededToJoin)) {
    return Answer::Incomplete("a leave needs the MGID, port GID and join state");
  }
  const MulticastGroup* group = groups.Find(wanted_.Get(kMc.mgid));
  if (!port_ || group == nullptr || !group->members.contains(port_gid_.guid)) {
    return Answer::Invalid("the port is not in such a group");
  }
  const Member member = group->members.at(port_gid_.guid);
  const uint8_t join_state = wanted_.Get(kMc.join_state);
  if (join_state == 0 || (join_state & ~member.join_state) != 0) {
    return Answer::Invalid("the port does not have that join state");
  }
  if (!MayChange(*group, member)) return Answer::Invalid("the membership is another port's");
  const McMemberRecord record = group->record;  // The group may go with this member.
  const Member left = groups.Leave(group->mgid(), port_gid_.guid, join_state);
  return Answer::Of(WithMember(record, port_gid_, left));
}

bool McRequest::AgreesOnKeyMtuAndRate(const MulticastGroup& group) const {
  const bool same_partition =
      PartitionOf(wanted_.Get(kMc.p_key)) == PartitionOf(group.record.Get(kMc.p_key));
  return (same_partition || !request_.Has(kMc.p_key)) &&
         demands_.mtu.IsMetBy(group.record.Get(kMc.mtu)) &&
         demands_.rate.IsMetBy(group.record.Get(kMc.rate));
}

// A port's own membership is its alone; one made by proxy is open to the whole partition.
bool McRequest::MayChange(const MulticastGroup& group, Member member) const {
  return member.is_proxy ? IsInPartition(request_.requester, group.record)
                         : request_.requester == port_gid_.guid;
}

}  // namespace

Answer FindMcMemberRecords(const Request& request, const MulticastGroups& groups) {
  return McRequest(request).Find(groups);
}

Answer JoinGroup(const Request& request, MulticastGroups& groups, uint8_t subnet_timeout) {
  return McRequest(request).Join(groups, subnet_timeout);
}

Answer LeaveGroup(const Request& request, MulticastGroups& groups) {
  return McRequest(request).Leave(groups);
}

}  // namespace weft::sm::sa
