#include "sm/sa/records/mcmember_records.h"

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
// What is compared as it stands: the first for a join and a query, the second for a query only.
constexpr uint64_t kGroupComponents =
    ComponentsOf(kMc.q_key, kMc.tclass, kMc.sl, kMc.flow_label, kMc.hop_limit);
constexpr uint64_t kQueryComponents =
    ComponentsOf(kMc.mgid, kMc.mlid, kMc.scope, kMc.join_state, kMc.proxy_join);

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

// An IPoIB group's MGID holds the scope and the P_Key of its link's broadcast group (RFC 4391).
Gid BroadcastMgidFor(const Gid& mgid) {
  constexpr uint64_t kScopeAndPKey = 0x000f'0000'ffff'0000;
  return {0xff10'401b'0000'0000 | (mgid.prefix & kScopeAndPKey), Guid(0xffff'ffff)};
}

// An IPv6 solicited-node group differs from the others of its link in the last 24 bits only.
std::optional<Lid> MlidOfOtherSolicitedNodes(const MulticastGroups& groups, const Gid& mgid) {
  constexpr uint64_t kNodeBits = 0xff'ffff;
  const Gid first{mgid.prefix, Guid(mgid.guid.value() & ~kNodeBits)};
  if ((mgid.prefix & 0xff10'ffff'0000'ffff) != 0xff10'601b'0000'0000 ||
      first.guid != Guid(0x1'ff00'0000)) {
    return std::nullopt;
  }
  const auto other = groups.all().lower_bound(first);
  const Gid last{mgid.prefix, Guid(mgid.guid.value() | kNodeBits)};
  if (other == groups.all().end() || other->first > last) return std::nullopt;
  return other->second.mlid();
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
        parameters_(mad::SpecsOf(kMc), wanted_, request.components() & kGroupComponents),
        port_gid_(wanted_.Get(kMc.port_gid)),
        port_(FindGid(request.subnet, port_gid_)) {}

  Answer Find(const MulticastGroups& groups) const;
  Answer Join(MulticastGroups& groups) const;
  Answer Leave(MulticastGroups& groups) const;

 private:
  std::vector<McMemberRecord> RecordsOf(const MulticastGroup& group) const;
  Answer Create(MulticastGroups& groups, Capacity port) const;
  Answer JoinExisting(MulticastGroups& groups, const MulticastGroup& group, Capacity port) const;
  Answer Admit(MulticastGroups& groups, const MulticastGroup& group) const;
  std::optional<Lid> ChooseMlid(const MulticastGroups& groups, const Gid& mgid) const;
  bool AgreesWithBroadcastGroup(const MulticastGroups& groups, const Gid& mgid) const;
  bool AgreesOnParameters(const MulticastGroup& group) const;
  bool AgreesOnMtuAndRate(const MulticastGroup& group) const;
  bool MayChange(const MulticastGroup& group, Member member) const;
  bool IsInPartition(Guid port, const McMemberRecord& record) const {
    return request_.partitions.Includes(port, record.Get(kMc.p_key));
  }

  const Request& request_;
  McMemberRecord wanted_;
  Demands demands_;
  ComponentFilter<McMemberRecord> parameters_;
  Gid port_gid_;
  std::optional<PortRef> port_;
};

Answer McRequest::Find(const MulticastGroups& groups) const {
  if (!demands_.are_valid()) return Answer::Invalid("there is no such MTU or rate");
  const ComponentFilter filter(mad::SpecsOf(kMc), wanted_,
                               request_.components() & kQueryComponents);
  Answer answer;
  for (const auto& [mgid, group] : groups.all()) {
    if (!IsInPartition(request_.requester, group.record) || !AgreesOnParameters(group) ||
        !AgreesOnMtuAndRate(group) ||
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
  if (!request_.is_trusted) return {WithMember(group.record, {}, {group.first_join_state})};
  std::vector<McMemberRecord> records;
  records.reserve(group.members.size());
  for (const auto& [guid, member] : group.members) {
    records.push_back(WithMember(group.record, {request_.subnet.gid_prefix(), guid}, member));
  }
  return records;
}

Answer McRequest::Join(MulticastGroups& groups) const {
  if (!request_.Has(kNeededToJoin)) {
    return Answer::Incomplete("a join needs the MGID, port GID and join state");
  }
  if (!request_.options.multicast) return Answer::Invalid("multicast is disabled");
  if (!demands_.are_valid()) return Answer::Invalid("there is no such MTU or rate");
  if (!HasLocalPrefix(request_.subnet, port_gid_)) {
    return Answer::InvalidGid("the port's GID is of another subnet");
  }
  if (!port_ || !request_.partitions.CanSee(request_.requester, port_gid_.guid)) {
    return Answer::Invalid("no port has that GID");
  }
  if (wanted_.Get(kMc.join_state) == 0) return Answer::Invalid("the join state is 0");
  if (request_.Has(kMc.p_key) && PartitionOf(wanted_.Get(kMc.p_key)) == 0) {
    return Answer::Invalid("the P_Key is not valid");
  }
  const Capacity capacity = CapacityOfLink(request_.subnet, *port_);
  const MulticastGroup* group = groups.Find(wanted_.Get(kMc.mgid));
  return group == nullptr ? Create(groups, capacity) : JoinExisting(groups, *group, capacity);
}

Answer McRequest::Create(MulticastGroups& groups, Capacity port) const {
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
  } else if (request_.options.sa.validate_ipoib_groups && !AgreesWithBroadcastGroup(groups, mgid)) {
    return Answer::Invalid("an IPoIB group needs a broadcast group, and must have its parameters");
  }
  const std::optional<Lid> mlid = ChooseMlid(groups, mgid);
  if (!mlid) return Answer::NoResources("no MLID is free");
  McMemberRecord record;
  record.Set(kMc.mgid, mgid)
      .Set(kMc.mlid, *mlid)
      .Set(kMc.q_key, wanted_.Get(kMc.q_key))
      .Set(kMc.p_key, wanted_.Get(kMc.p_key))
      .Set(kMc.tclass, wanted_.Get(kMc.tclass))
      .Set(kMc.sl, wanted_.Get(kMc.sl))
      .Set(kMc.flow_label, wanted_.Get(kMc.flow_label))
      .Set(kMc.hop_limit, request_.Has(kMc.hop_limit) ? wanted_.Get(kMc.hop_limit) : 0)
      .Set(kMc.scope, ScopeOf(mgid));
  const uint8_t known_rate = HighestRate(
      *rate, [&](uint8_t code) { return IsWithinMaxRate(code, request_.options.sa.max_rate); });
  SetExactly(kMc, record, *mtu, known_rate,
             request_.Has(kMc.packet_life_time) ? wanted_.Get(kMc.packet_life_time)
                                                : request_.options.subnet_timeout);
  return Admit(groups, groups.Create(record, wanted_.Get(kMc.join_state)));
}

std::optional<Lid> McRequest::ChooseMlid(const MulticastGroups& groups, const Gid& mgid) const {
  const size_t count = MlidCount(request_.subnet);
  const Lid wanted = wanted_.Get(kMc.mlid);
  if (request_.Has(kMc.mlid) && groups.IsFree(wanted, count)) return wanted;
  if (request_.options.sa.consolidate_ipv6_solicited_nodes) {
    if (const std::optional<Lid> shared = MlidOfOtherSolicitedNodes(groups, mgid)) return shared;
  }
  return groups.FindFreeMlid(count);
}

// A group with other parameters would lock out every host that joins with the broadcast group's.
bool McRequest::AgreesWithBroadcastGroup(const MulticastGroups& groups, const Gid& mgid) const {
  if (!IsIpGroup(mgid) || mgid == BroadcastMgidFor(mgid)) return true;
  const MulticastGroup* broadcast = groups.Find(BroadcastMgidFor(mgid));
  return broadcast != nullptr && AgreesOnParameters(*broadcast);
}

Answer McRequest::JoinExisting(MulticastGroups& groups, const MulticastGroup& group,
                               Capacity port) const {
  if (!IsInPartition(port_gid_.guid, group.record)) {
    return Answer::Invalid("the port is not in the group's partition");
  }
  if ((request_.options.sa.validate_joins && !AgreesOnParameters(group)) ||
      !AgreesOnMtuAndRate(group)) {
    return Answer::Invalid("the group has other parameters");
  }
  if (port.mtu < group.record.Get(kMc.mtu) ||
      Magnitude(Quantity::kRate, port.rate) <
          Magnitude(Quantity::kRate, group.record.Get(kMc.rate))) {
    return Answer::Invalid("the MTU or rate of the port's link is below the group's");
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
  if (!demands_.are_valid()) return Answer::Invalid("there is no such MTU or rate");
  if (!HasLocalPrefix(request_.subnet, port_gid_)) {
    return Answer::InvalidGid("the port's GID is of another subnet");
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

bool McRequest::AgreesOnParameters(const MulticastGroup& group) const {
  return (!request_.Has(kMc.p_key) || PKeysMatch(wanted_.Get(kMc.p_key), group.p_key())) &&
         parameters_.Passes(group.record);
}

bool McRequest::AgreesOnMtuAndRate(const MulticastGroup& group) const {
  return demands_.mtu.IsMetBy(group.record.Get(kMc.mtu)) &&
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

Answer JoinGroup(const Request& request, MulticastGroups& groups) {
  return McRequest(request).Join(groups);
}

Answer LeaveGroup(const Request& request, MulticastGroups& groups) {
  return McRequest(request).Leave(groups);
}

}  // namespace weft::sm::sa
