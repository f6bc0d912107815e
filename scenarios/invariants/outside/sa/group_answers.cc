// What a GroupBook's SA must answer.
#include <algorithm>
#include <utility>

#include "scenarios/invariants/outside/sa/group_book.h"

namespace weft::scenarios::reference {
namespace {

using fabric::PortRef;
using mad::kMcMemberRecord;
using mad::McMemberRecord;

constexpr uint8_t kFullJoinStates = 1 | 8;
constexpr uint8_t kLinkLocalScope = 2;

uint8_t ScopeIn(const Gid& mgid) { return mgid.prefix >> 48 & 0xf; }

// The Q_Key, P_Key, SL, traffic class, flow label and hop limit that it names are the group's.
bool NamesParametersOf(const Question& question, const McMemberRecord& group) {
  const auto& table = kMcMemberRecord;
  const auto wanted = question.mad.payload<McMemberRecord>();
  const auto agrees = [&](const auto&... fields) {
    return ((!question.Names(fields) || wanted.Get(fields) == group.Get(fields)) && ...);
  };
  return agrees(table.q_key, table.sl, table.tclass, table.flow_label, table.hop_limit) &&
         (!question.Names(table.p_key) ||
          PKeysMatch(wanted.Get(table.p_key), group.Get(table.p_key)));
}

uint8_t MtuOfLink(const SettledSubnet& subnet, PortRef end) {
  const fabric::Port& port = subnet.port(end);
  return std::min(port.capabilities.mtu_cap,
                  subnet.port(port.peer.value_or(end)).capabilities.mtu_cap);
}

// The SA keeps the link-local MGIDs with its own signature to itself.
bool IsValidMgid(const Gid& mgid) {
  const bool is_sas_own =
      (mgid.prefix >> 32 & 0xffff) == 0xa01b && ScopeIn(mgid) == kLinkLocalScope;
  return IsMulticast(mgid) && (IsIpGroup(mgid) || ((mgid.prefix >> 52 & 0xf) <= 1 && !is_sas_own));
}

// What the IPv6 solicited-node groups of one partition have in common; nothing for other groups.
std::optional<Gid> FirstSolicitedNodeGroup(const Gid& mgid) {
  const bool is_one = (mgid.prefix & 0xff10'ffff'0000'ffff) == 0xff10'601b'0000'0000 &&
                      mgid.guid.value() >> 24 == 0x1ff;
  return is_one ? std::optional(Gid{mgid.prefix, Guid(0x1'ff00'0000)}) : std::nullopt;
}

// What a join and a leave have in common.
ModelAnswer BeginChange(const Question& question) {
  const auto& table = kMcMemberRecord;
  const auto wanted = question.mad.payload<McMemberRecord>();
  ModelAnswer answer{.fields = ListOfFields(table)};
  answer.RefuseIf(!question.Names(table.mgid, table.port_gid, table.join_state), kIncomplete);
  answer.RefuseIf(!question.subnet.IsLocal(wanted.Get(table.port_gid)), kInvalidGid);
  answer.RefuseIf(!Selections(question, table, wanted).are_valid() ||
                      !question.subnet.FindGid(wanted.Get(table.port_gid)) ||
                      wanted.Get(table.join_state) == 0,
                  kInvalid);
  return answer;
}

}  // namespace

ModelRecord GroupBook::Group::Show(const Gid& port, Member member) const {
  ModelRecord shown(McMemberRecord(record)
                        .Set(kMcMemberRecord.port_gid, port)
                        .Set(kMcMemberRecord.join_state, member.join_state)
                        .Set(kMcMemberRecord.proxy_join, member.is_proxy));
  if (mlid() == Lid()) shown.LeaveOpen(kMcMemberRecord.mlid);
  return shown;
}

// A port's own membership is its alone, and one that was made by proxy is its partition's.
bool GroupBook::MayChange(const Question& question, const Group& group, Guid port) const {
  return group.members.at(port).is_proxy ? question.subnet.IsMember(question.asker, group.p_key())
                                         : question.subnet.port(question.asker).guid == port;
}

ModelAnswer GroupBook::Join(const Question& question) const {
  const auto& table = kMcMemberRecord;
  const SettledSubnet& subnet = question.subnet;
  const auto wanted = question.mad.payload<McMemberRecord>();
  const Gid gid = wanted.Get(table.port_gid);
  const std::optional<PortRef> port = subnet.FindGid(gid);
  ModelAnswer answer = BeginChange(question);
  answer.RefuseIf(!subnet.settings().has_multicast ||
                      (port && !subnet.CanSee(question.asker, *port)) ||
                      (question.Names(table.p_key) && PartitionOf(wanted.Get(table.p_key)) == 0),
                  kInvalid);
  if (answer.is_refused()) return answer;
  answer.is_unknown = doubted_.contains(wanted.Get(table.mgid));
  const auto found = groups_.find(wanted.Get(table.mgid));
  if (found == groups_.end()) {
    Create(question, *port, answer);
    return answer;
  }
  const Group& group = found->second;
  const Selections selections(question, table, wanted);
  const uint8_t mtu = group.record.Get(table.mtu);
  const uint8_t rate = group.record.Get(table.rate);
  const auto held = group.members.find(gid.guid);
  answer.RefuseIf(
      !subnet.IsMember(*port, group.p_key()) ||
          (subnet.orders->validates_joins && !NamesParametersOf(question, group.record)) ||
          !selections.mtu.Allows(mtu) || !selections.rate.Allows(rate) ||
          MtuOfLink(subnet, *port) < mtu ||
          Scale::Rates().RankOf(RateOfPort(subnet, *port)) < Scale::Rates().RankOf(rate) ||
          (held != group.members.end() && !MayChange(question, group, gid.guid)),
      kInvalid);
  Member member = held != group.members.end() ? held->second : Member{0, *port != question.asker};
  member.join_state |= wanted.Get(table.join_state);
  answer.records = {group.Show(gid, member)};
  return answer;
}

void GroupBook::Create(const Question& question, PortRef port, ModelAnswer& answer) const {
  const auto& table = kMcMemberRecord;
  const SettledSubnet& subnet = question.subnet;
  const auto wanted = question.mad.payload<McMemberRecord>();
  const Gid mgid = wanted.Get(table.mgid);
  const Selections selections(question, table, wanted);
  const std::optional<uint8_t> mtu = selections.mtu.BestUpTo(MtuOfLink(subnet, port));
  const std::optional<uint8_t> rate = selections.rate.BestUpTo(RateOfPort(subnet, port));
  answer.RefuseIf(
      !question.Names(table.q_key, table.p_key, table.sl, table.flow_label, table.tclass),
      kIncomplete);
  answer.RefuseIf((wanted.Get(table.join_state) & kFullJoinStates) == 0 ||
                      !subnet.IsMember(port, wanted.Get(table.p_key)) || !mtu || !rate ||
                      (mgid != Gid() && !IsValidMgid(mgid)),
                  kInvalid);
  const Gid broadcast{0xff10'401b'0000'0000 | (mgid.prefix & 0x000f'0000'ffff'0000),
                      Guid(0xffff'ffff)};
  if (subnet.orders->validates_ipoib_groups && IsIpGroup(mgid) && mgid != broadcast) {
    answer.is_unknown |= doubted_.contains(broadcast);
    answer.RefuseIf(
        !groups_.contains(broadcast) || !NamesParametersOf(question, groups_.at(broadcast).record),
        kInvalid);
  }
  if (answer.is_refused()) return;
  const std::optional<Lid> mlid = ChooseMlid(question, mgid);
  answer.RefuseIf(!mlid, kNoResources);
  if (!mlid) return;
  // A small table may be full of groups that are in doubt.
  answer.is_unknown |=
      *mlid == Lid() && std::ranges::any_of(subnet.part.end_ports, [&](PortRef end) {
        return subnet.fabric().capabilities(end.node).multicast_entries <=
               groups_.size() + doubted_.size();
      });

  Group group{wanted};
  const auto named = [&](const auto& field, uint8_t otherwise) {
    return question.Names(field) ? wanted.Get(field) : otherwise;
  };
  std::fill(group.record.bytes.begin() + 49, group.record.bytes.end(), 0);
  group.record.Set(table.mlid, *mlid)
      .Set(table.hop_limit, named(table.hop_limit, 0))
      .Set(table.scope, mgid == Gid() ? named(table.scope, kLinkLocalScope) : ScopeIn(mgid));
  StateExactly(table, group.record, *mtu, LoweredRate(*subnet.orders, *rate),
               named(table.packet_life_time, subnet.settings().subnet_timeout));
  answer.records = {group.Show(wanted.Get(table.port_gid),
                               {wanted.Get(table.join_state), port != question.asker})};
  if (mgid != Gid()) return;
  // It is transient and has the SA's signature. The rest is the SA's choice.
  ModelRecord& record = answer.records.front();
  mad::WriteBits(record.bytes.data(), 0, 32, 0xff10'a01b | group.record.Get(table.scope) << 16);
  std::fill_n(&record.open[4], sizeof(Gid) - 4, UINT8_MAX);
}

std::optional<Lid> GroupBook::ChooseMlid(const Question& question, const Gid& mgid) const {
  if (!knows_all_mlids()) return Lid();
  const SettledSubnet& subnet = question.subnet;
  size_t end = kPermissiveLid.value();
  for (const PortRef port : subnet.part.end_ports) {
    const size_t room = subnet.fabric().capabilities(port.node).multicast_entries;
    if (port.port == 0 && room != 0) end = std::min(end, kFirstMulticastLid.value() + room);
  }
  const Lid wanted = question.mad.payload<McMemberRecord>().Get(kMcMemberRecord.mlid);
  if (question.Names(kMcMemberRecord.mlid) && IsMulticast(wanted) && wanted.value() < end &&
      !by_mlid_.contains(wanted)) {
    return wanted;
  }
  if (const std::optional<Gid> first = FirstSolicitedNodeGroup(mgid);
      first && subnet.orders->consolidates_solicited_nodes) {
    const auto other = groups_.lower_bound(*first);
    if (other != groups_.end() && FirstSolicitedNodeGroup(other->first) == first) {
      return other->second.mlid();
    }
  }
  while (by_mlid_.contains(lowest_maybe_free_)) {
    lowest_maybe_free_ = Lid(lowest_maybe_free_.value() + 1);
  }
  return lowest_maybe_free_.value() < end ? std::optional(lowest_maybe_free_) : std::nullopt;
}

ModelAnswer GroupBook::Leave(const Question& question) const {
  const auto wanted = question.mad.payload<McMemberRecord>();
  const Gid mgid = wanted.Get(kMcMemberRecord.mgid);
  const Gid gid = wanted.Get(kMcMemberRecord.port_gid);
  const uint8_t bits = wanted.Get(kMcMemberRecord.join_state);
  ModelAnswer answer = BeginChange(question);
  if (answer.is_refused()) return answer;
  answer.is_unknown = doubted_.contains(mgid);
  const auto found = groups_.find(mgid);
  answer.RefuseIf(found == groups_.end() || !found->second.members.contains(gid.guid), kInvalid);
  if (answer.is_refused()) return answer;
  const Group& group = found->second;
  Member member = group.members.at(gid.guid);
  answer.RefuseIf((bits & ~member.join_state) != 0 || !MayChange(question, group, gid.guid),
                  kInvalid);
  const bool was_full = (member.join_state & kFullJoinStates) != 0;
  member.join_state &= ~bits;
  const auto is_full_then = [&](const auto& entry) {
    return ((entry.first == gid.guid ? member : entry.second).join_state & kFullJoinStates) != 0;
  };
  if (was_full && std::ranges::none_of(group.members, is_full_then)) member.join_state = 0;
  answer.records = {group.Show(gid, member)};
  return answer;
}

ModelAnswer GroupBook::Find(const Question& question) const {
  const auto& table = kMcMemberRecord;
  const auto wanted = question.mad.payload<McMemberRecord>();
  const Selections selections(question, table, wanted);
  ModelAnswer answer{.fields = ListOfFields(table)};
  answer.RefuseIf(!selections.are_valid(), kInvalid);
  answer.may_hold_more =
      question.Names(table.mgid) ? doubted_.contains(wanted.Get(table.mgid)) : !doubted_.empty();
  const uint64_t compared = table.mgid.component | table.mlid.component | table.scope.component |
                            table.join_state.component | table.proxy_join.component;
  const Gid wanted_port = wanted.Get(table.port_gid);
  for (const auto& [mgid, group] : groups_) {
    if (!question.subnet.IsMember(question.asker, group.p_key()) ||
        !NamesParametersOf(question, group.record) ||
        !selections.mtu.Allows(group.record.Get(table.mtu)) ||
        !selections.rate.Allows(group.record.Get(table.rate)) ||
        !selections.life.Allows(group.record.Get(table.packet_life_time))) {
      continue;
    }
    // Only a trusted request is shown the members.
    std::vector<ModelRecord> candidates;
    for (const auto& [guid, member] : group.members) {
      if (!question.Names(table.port_gid)) {
        candidates.push_back(group.Show({question.subnet.settings().gid_prefix, guid}, member));
      } else if (guid == wanted_port.guid && question.subnet.IsLocal(wanted_port)) {
        candidates.push_back(group.Show(wanted_port, member));
      }
    }
    if (!question.is_trusted && !question.Names(table.port_gid)) {
      candidates = {group.Show({}, {group.first_join_state, false})};
    }
    for (ModelRecord& record : candidates) {
      if (!answer.Matches(question, answer.fields, compared, record)) continue;
      answer.records.push_back(question.is_trusted ? std::move(record) : group.Show());
    }
  }
  return answer;
}

ModelAnswer GroupBook::FindPath(const Question& question) const {
  using mad::kPathRecord;
  const SettledSubnet& subnet = question.subnet;
  const auto wanted = question.mad.payload<mad::PathRecord>();
  const Selections selections(question, kPathRecord, wanted);
  ModelAnswer answer{.fields = ListOfFields(kPathRecord)};
  answer.RefuseIf(!selections.are_valid(), kInvalid);
  answer.RefuseIf((question.components() & kPathRecord.service_id.component) != 0 &&
                      !question.Names(kPathRecord.service_id),
                  kIncomplete);
  answer.is_unknown = doubted_.contains(wanted.Get(kPathRecord.dgid));
  const auto found = groups_.find(wanted.Get(kPathRecord.dgid));
  if (found == groups_.end()) return answer;
  const Group& group = found->second;
  const auto of_group = [&](const auto& field) { return group.record.Get(field); };
  const auto named = [&](const auto& field, decltype(wanted.Get(field)) otherwise) {
    return question.Names(field) ? wanted.Get(field) : otherwise;
  };
  const auto is_member = [&](std::optional<PortRef> port) {
    return port && group.members.contains(subnet.port(*port).guid);
  };
  if (!subnet.IsMember(question.asker, group.p_key()) ||
      PartitionOf(named(kPathRecord.p_key, group.p_key())) != PartitionOf(group.p_key()) ||
      (question.Names(kPathRecord.sgid) &&
       !is_member(subnet.FindGid(wanted.Get(kPathRecord.sgid)))) ||
      (question.Names(kPathRecord.slid) &&
       !is_member(subnet.FindLid(wanted.Get(kPathRecord.slid)))) ||
      (question.wants_table() && named(kPathRecord.numb_path, 1) == 0) ||
      !selections.mtu.Allows(of_group(kMcMemberRecord.mtu)) ||
      !selections.rate.Allows(of_group(kMcMemberRecord.rate)) ||
      !selections.life.Allows(of_group(kMcMemberRecord.packet_life_time))) {
    return answer;
  }
  mad::PathRecord path;
  path.Set(kPathRecord.service_id, named(kPathRecord.service_id, {}))
      .Set(kPathRecord.dgid, found->first)
      .Set(kPathRecord.dlid, group.mlid())
      .Set(kPathRecord.sgid, named(kPathRecord.sgid, {}))
      .Set(kPathRecord.slid, named(kPathRecord.slid, {}))
      .Set(kPathRecord.flow_label, of_group(kMcMemberRecord.flow_label))
      .Set(kPathRecord.hop_limit, of_group(kMcMemberRecord.hop_limit))
      .Set(kPathRecord.tclass, of_group(kMcMemberRecord.tclass))
      .Set(kPathRecord.numb_path, 1)
      .Set(kPathRecord.p_key, group.p_key())
      .Set(kPathRecord.sl, of_group(kMcMemberRecord.sl));
  StateExactly(kPathRecord, path, of_group(kMcMemberRecord.mtu), of_group(kMcMemberRecord.rate),
               of_group(kMcMemberRecord.packet_life_time));
  ModelRecord record(path);
  if (group.mlid() == Lid()) record.LeaveOpen(kPathRecord.dlid);
  const uint64_t compared = kPathRecord.dlid.component | kPathRecord.raw_traffic.component |
                            kPathRecord.sl.component | kPathRecord.flow_label.component |
                            kPathRecord.hop_limit.component | kPathRecord.tclass.component;
  if (!answer.Matches(question, answer.fields, compared, record)) return answer;
  // The packets of a wider scope may cross routers.
  if (of_group(kMcMemberRecord.scope) != kLinkLocalScope) {
    record.bytes[kPathRecord.hop_limit.bit_offset / 8] = UINT8_MAX;
  }
  answer.records.push_back(std::move(record));
  return answer;
}

}  // namespace weft::scenarios::reference
