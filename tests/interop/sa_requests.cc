#include "tests/interop/sa_requests.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <set>
#include <tuple>

#include "mad/wire/common_attributes.h"
#include "mad/wire/sa_records.h"
#include "mad/wire/smp_attributes.h"
#include "mad/wire/subnet_records.h"
#include "sim/random.h"
#include "tests/interop/sa_differences.h"

namespace weft::test {
namespace {

using mad::kInformInfo;
using mad::kMcMemberRecord;
using mad::kPathRecord;
using mad::kServiceRecord;
using mad::Method;

// A record, and a component mask of the fields that have been named.
template <typename Record>
struct Draft {
  template <typename T>
  Draft& Name(const mad::Field<Record, T>& field, typename mad::Field<Record, T>::Value value) {
    record.Set(field, value);
    components |= field.component;
    return *this;
  }
  mad::Mad As(Method method) const {
    return mad::MakeMad(mad::MgmtClass::kSubnAdm, method, Record::kId)
        .Set(mad::kSa.component_mask, components)
        .set_payload(record);
  }

  Record record;
  uint64_t components = 0;
};

class SaGenerator {
 public:
  SaGenerator(const SaSubnet& subnet, uint64_t seed) : subnet_(subnet), random_(seed) {
    for (const SaRecord& bytes : subnet.tables.at(mad::NodeRecord::kId)) {
      mad::NodeRecord record;
      std::ranges::copy(bytes, record.bytes.begin());
      const auto info = record.Read<mad::NodeInfo>(mad::NodeRecord::kAttributeAt);
      ends_.push_back({record.Get(mad::kNodeRecord.lid), info.Get(mad::kNodeInfo.port_guid)});
    }
  }

  SaEpisode SubnetQuery(mad::AttributeId id);
  SaEpisode PathQuery();
  SaEpisode MultiPathQuery();
  SaEpisode Groups();
  SaEpisode Services();
  SaEpisode Subscriptions();
  SaEpisode Oddity();
  SaEpisode GroupWithoutMgid();

 private:
  struct End {
    Lid lid;
    Guid guid;
  };

  bool OneIn(uint64_t n) { return random_.Chance(1, n); }
  template <typename T>
  T Pick(const std::vector<T>& choices) {
    return choices[random_.Below(choices.size())];
  }
  uint64_t PickNumber(std::initializer_list<uint64_t> choices) { return Pick<uint64_t>(choices); }
  PortNumber Asker() { return OneIn(3) ? 1 : random_.Between(1, kAskerPorts); }
  Gid GidOfAsker(PortNumber port) const { return {subnet_.gid_prefix, Guid(kAskerGuid + port)}; }
  Gid GidOf(Guid guid) {
    const uint64_t prefix = OneIn(8) ? PickNumber({kDefaultGidPrefix, 7}) : subnet_.gid_prefix;
    return {prefix, OneIn(20) ? Guid(0x999) : guid};
  }
  Lid LidNear(Lid lid) {
    return Lid(OneIn(5) ? lid.value() + PickNumber({1, 2, 200}) : lid.value());
  }
  PKey AnyKey() {
    return PKey(PickNumber({0xffff, 0xffff, 0x7fff, 0x8010, 0x8010, 0x0010, 0x8020, 0x8033, 0}));
  }
  Gid AnyMgid();

  template <typename Table, typename Record>
  void AddSelectors(const Table& table, Draft<Record>& draft, uint64_t one_in);
  template <typename Table, typename Record>
  void AddPathTerms(const Table& table, Draft<Record>& draft);
  Draft<mad::McMemberRecord> Membership(const Gid& mgid, const Gid& port, uint8_t join_state);
  void AddGroupQuery(const Gid& mgid, SaEpisode& episode);
  void AddQuery(mad::Mad table, SaEpisode& episode);

  const SaSubnet& subnet_;
  sim::Random random_;
  std::vector<End> ends_;
};

void SaGenerator::AddQuery(mad::Mad table, SaEpisode& episode) {
  const PortNumber port = Asker();
  episode.push_back({table.Set(mad::kSa.sm_key, random_.Below(2)), port});
  if (OneIn(2)) return;
  episode.push_back(
      {table.Set(mad::kHeader.method, Method::kGet), port, SaRequest::Role::kGetAfterTable});
}

// The fields that the mask leaves out hold a real record's values too, which must not count.
SaEpisode SaGenerator::SubnetQuery(mad::AttributeId id) {
  mad::Mad query = mad::MakeMad(mad::MgmtClass::kSubnAdm, Method::kGetTable, id);
  uint8_t* const record = &query.bytes[query.payload_offset()];
  if (!subnet_.tables.at(id).empty()) std::ranges::copy(Pick(subnet_.tables.at(id)), record);
  const absl::Span<const mad::FieldSpec> fields = FieldsOfAnswer(id);
  uint64_t components = 0;
  const auto name = [&](const mad::FieldSpec& field) {
    if (DependsOnTheSm(id, field.name)) return;
    components |= field.component;
    const unsigned last_bit = field.bit_offset + field.bit_width - 1;
    if (OneIn(6)) record[last_bit / 8] ^= 0x80 >> last_bit % 8;
  };
  for (size_t i = 0; i < std::min<size_t>(fields.size(), 3); ++i) {
    if (OneIn(i == 0 ? 2 : 3)) name(fields[i]);
  }
  if (OneIn(2)) name(fields[random_.Below(fields.size())]);
  if (id == mad::PortInfoRecord::kId && OneIn(3)) {
    query.Set(mad::kHeader.attribute_modifier, 1U << 31);
    components |= mad::Component(7);  // The capability mask, of which one byte is kept.
    std::fill_n(&record[24], 3, 0);
  }
  if (id == mad::SlToVlRecord::kId) {
    // OpenSM stops answering once it is asked for a port that a switch lacks. All have four.
    record[2] %= 4;
    record[3] %= 4;
  }
  SaEpisode episode;
  AddQuery(query.Set(mad::kSa.component_mask, components), episode);
  // OpenSM leaves some of these unanswered.
  if (id == mad::SmInfoRecord::kId) {
    episode.resize(1);
    episode.front().role = SaRequest::Role::kMayBeDropped;
  }
  return episode;
}

template <typename Table, typename Record>
void SaGenerator::AddSelectors(const Table& table, Draft<Record>& draft, uint64_t one_in) {
  const auto add = [&](const auto& selector, const auto& field, uint64_t value) {
    if (!OneIn(one_in)) return;
    draft.Name(selector, random_.Below(4)).Name(field, value);
    if (OneIn(8)) draft.components &= ~(OneIn(2) ? selector.component : field.component);
  };
  add(table.mtu_selector, table.mtu, random_.Below(7));
  add(table.rate_selector, table.rate, OneIn(12) ? PickNumber({0, 1, 40}) : random_.Between(2, 22));
  add(table.packet_life_time_selector, table.packet_life_time, PickNumber({0, 1, 8, 18, 19}));
}

template <typename Table, typename Record>
void SaGenerator::AddPathTerms(const Table& table, Draft<Record>& draft) {
  if (OneIn(2)) draft.Name(table.p_key, AnyKey());
  if (OneIn(6)) draft.Name(table.sl, random_.Below(8));
  if (OneIn(5)) draft.Name(table.qos_class, random_.Between(6, 10));
  if (OneIn(3)) draft.Name(table.reversible, !OneIn(4));
  if (OneIn(4)) draft.Name(table.numb_path, PickNumber({0, 1, 1, 2, 127}));
  if (OneIn(12)) draft.Name(table.tclass, random_.Below(3));
  if (OneIn(12)) draft.Name(table.flow_label, random_.Below(3));
  if (OneIn(12)) draft.Name(table.hop_limit, random_.Below(3));
  if (OneIn(25)) draft.Name(table.raw_traffic, OneIn(2));
  AddSelectors(table, draft, 6);
}

SaEpisode SaGenerator::PathQuery() {
  Draft<mad::PathRecord> draft;
  const auto name_end = [&](const auto& gid, const auto& lid) {
    const End end = Pick(ends_);
    const uint64_t way = random_.Below(8);
    if (way <= 3) draft.Name(gid, GidOf(end.guid));
    if (way >= 3 && way <= 5) draft.Name(lid, LidNear(end.lid));
  };
  name_end(kPathRecord.sgid, kPathRecord.slid);
  name_end(kPathRecord.dgid, kPathRecord.dlid);
  if (OneIn(3)) {
    draft.Name(kPathRecord.service_id, ServiceId(PickNumber({5, 0x1'0007, 0x106'0cbc, 0x6234})));
    if (OneIn(15)) draft.components &= ~mad::Component(0);
  }
  AddPathTerms(kPathRecord, draft);
  SaEpisode episode;
  AddQuery(draft.As(Method::kGetTable), episode);
  return episode;
}

SaEpisode SaGenerator::MultiPathQuery() {
  using mad::kMultiPathRecord;
  Draft<mad::MultiPathRecord> draft;
  const uint64_t sources = PickNumber({0, 1, 1, 1, 1, 2, 2, 3});
  const uint64_t destinations = random_.Between(1, 3);
  draft.Name(kMultiPathRecord.sgid_count, sources).Name(kMultiPathRecord.dgid_count, destinations);
  if (OneIn(15)) draft.components &= ~kMultiPathRecord.dgid_count.component;
  uint8_t* const gids = &draft.record.bytes[kMultiPathRecord.gids.bit_offset / 8];
  for (size_t i = 0; i < sources + destinations; ++i) {
    const Guid guid = Pick(ends_).guid;
    mad::WriteGid(&gids[i * sizeof(Gid)], {subnet_.gid_prefix, OneIn(30) ? Guid(0x999) : guid});
  }
  if (OneIn(4)) {
    draft.Name(kMultiPathRecord.service_id_high, 0).Name(kMultiPathRecord.service_id_low, 0x6234);
  }
  AddPathTerms(kMultiPathRecord, draft);
  return {{draft.As(Method::kGetMulti).Set(mad::kRmpp.active, true), Asker()}};
}

Gid SaGenerator::AnyMgid() {
  return Pick<Gid>({
      {0xff12'401b'ffff'0000, Guid(0xffff'ffff)},                         // Broadcast groups.
      {0xff12'401b'8010'0000, Guid(0xffff'ffff)},                         //
      {0xff12'401b'ffff'0000, Guid(0xfb)},                                // Other IPoIB groups.
      {0xff12'401b'8010'0000, Guid(1)},                                   //
      {0xff12'401b'8020'0000, Guid(1)},                                   //
      {0xff12'601b'ffff'0000, Guid(0x1'ff00'0001)},                       // Solicited nodes.
      {0xff12'601b'ffff'0000, Guid(0x1'ff00'0002)},                       //
      {0xff12'0000'0000'0000, Guid(1)},                                   // Applications' groups.
      {0xff12'0000'0000'0000, Guid(2)},                                   //
      {0xff15'0000'0000'0000, Guid(3)},                                   //
      {PickNumber({0xff22ULL << 48, 0xff12'a01bULL << 32, 7}), Guid(4)},  // Not valid.
  });
}

// Mostly what IPoIB would send, with each field now and then left out or wrong.
Draft<mad::McMemberRecord> SaGenerator::Membership(const Gid& mgid, const Gid& port,
                                                   uint8_t join_state) {
  Draft<mad::McMemberRecord> draft;
  const PKey usual_key = IsIpGroup(mgid) ? PKey(mgid.prefix >> 16 & 0xffff) : kDefaultPKey;
  draft.Name(kMcMemberRecord.mgid, mgid)
      .Name(kMcMemberRecord.port_gid, port)
      .Name(kMcMemberRecord.join_state, join_state)
      .Name(kMcMemberRecord.p_key, OneIn(6) ? AnyKey() : usual_key);
  if (!OneIn(5)) {
    draft.Name(kMcMemberRecord.q_key, QKey(OneIn(12) ? 7 : 0x0b1b))
        .Name(kMcMemberRecord.sl, OneIn(6) ? 2 : 0)
        .Name(kMcMemberRecord.flow_label, OneIn(20) ? 1 : 0)
        .Name(kMcMemberRecord.tclass, OneIn(20) ? 1 : 0);
  }
  if (OneIn(15)) draft.Name(kMcMemberRecord.hop_limit, random_.Below(2));
  if (OneIn(8)) draft.Name(kMcMemberRecord.scope, OneIn(4) ? 8 : mgid.prefix >> 48 & 0xf);
  if (OneIn(15)) draft.Name(kMcMemberRecord.mlid, Lid(PickNumber({1, 0xc000, 0xc010})));
  if (OneIn(30)) draft.components &= ~mad::Component(PickNumber({0, 1, 7, 16}));
  AddSelectors(kMcMemberRecord, draft, 8);
  return draft;
}

void SaGenerator::AddGroupQuery(const Gid& mgid, SaEpisode& episode) {
  const Gid port = GidOfAsker(Asker());
  if (OneIn(4) && IsMulticast(mgid)) {
    Draft<mad::PathRecord> path;
    path.Name(kPathRecord.dgid, mgid);
    if (OneIn(2)) path.Name(kPathRecord.sgid, port);
    if (OneIn(3)) AddPathTerms(kPathRecord, path);
    AddQuery(path.As(Method::kGetTable), episode);
    return;
  }
  Draft<mad::McMemberRecord> query = Membership(mgid, port, PickNumber({1, 1, 2}));
  if (OneIn(10)) query.Name(kMcMemberRecord.proxy_join, OneIn(2));
  query.components &= random_.Next();
  if (OneIn(2)) query.components &= random_.Next();
  AddQuery(query.As(Method::kGetTable), episode);
}

SaEpisode SaGenerator::Groups() {
  const std::vector<Gid> mgids = {AnyMgid(), AnyMgid()};
  // Never both kinds of full membership: OpenSM loses count of a port that gives up one of them,
  // and then nothing can end the group.
  const uint64_t full = OneIn(4) ? 8 : 1;
  SaEpisode episode;
  std::vector<std::tuple<Gid, Guid, uint8_t, PortNumber>> joins;
  for (int step = 0; step < 12; ++step) {
    if (step > 1 && OneIn(3)) {
      AddGroupQuery(Pick(mgids), episode);
    } else if (!joins.empty() && OneIn(4)) {
      const auto [mgid, guid, state, asker] = Pick(joins);
      const uint8_t left = OneIn(4) ? random_.Below(16) : state;
      const mad::Mad leave = Membership(mgid, GidOf(guid), left).As(Method::kDelete);
      episode.push_back({leave, OneIn(5) ? Asker() : asker});
    } else {
      const PortNumber asker = Asker();
      const Gid mgid = Pick(mgids);
      const Gid port = GidOf(OneIn(5) ? Pick(ends_).guid : GidOfAsker(asker).guid);
      const uint8_t state = PickNumber({full, full, full, full, full, 2, 4, full | 2, 6, 0});
      episode.push_back({Membership(mgid, port, state).As(Method::kSet), asker});
      joins.emplace_back(mgid, port.guid, state, asker);
    }
  }
  std::set<std::tuple<uint8_t, Gid, Guid>> held;
  for (const auto& [mgid, guid, state, asker] : joins) {
    for (const uint8_t bit : {1, 2, 4, 8}) {
      if ((state & bit) != 0) held.emplace(bit, mgid, guid);
    }
  }
  for (const auto& [bit, mgid, guid] : held) {
    Draft<mad::McMemberRecord> leave;
    leave.Name(kMcMemberRecord.mgid, mgid)
        .Name(kMcMemberRecord.port_gid, {subnet_.gid_prefix, guid})
        .Name(kMcMemberRecord.join_state, bit);
    const uint64_t own_port = guid.value() - kAskerGuid;
    episode.push_back({leave.As(Method::kDelete),
                       static_cast<PortNumber>(own_port <= kAskerPorts ? own_port : 1)});
  }
  return episode;
}

// Nothing undoes this, since its MGID is not known beforehand.
SaEpisode SaGenerator::GroupWithoutMgid() {
  Draft<mad::McMemberRecord> draft;
  draft.Name(kMcMemberRecord.mgid, {})
      .Name(kMcMemberRecord.port_gid, GidOfAsker(1))
      .Name(kMcMemberRecord.join_state, 1)
      .Name(kMcMemberRecord.p_key, kDefaultPKey)
      .Name(kMcMemberRecord.q_key, QKey(1))
      .Name(kMcMemberRecord.sl, 0)
      .Name(kMcMemberRecord.flow_label, 0)
      .Name(kMcMemberRecord.tclass, 0);
  return {{draft.As(Method::kSet)}};
}

SaEpisode SaGenerator::Services() {
  std::vector<Draft<mad::ServiceRecord>> services(2);
  for (Draft<mad::ServiceRecord>& service : services) {
    const std::array<uint8_t, 1> text = {static_cast<uint8_t>('a' + random_.Below(2))};
    const Guid guid = OneIn(2) ? GidOfAsker(Asker()).guid : Pick(ends_).guid;
    service.Name(kServiceRecord.service_id, ServiceId(random_.Between(1, 2)))
        .Name(kServiceRecord.service_gid, OneIn(10) ? AnyMgid() : GidOf(guid))
        .Name(kServiceRecord.service_name, text);
    if (!OneIn(10)) service.Name(kServiceRecord.service_p_key, AnyKey());
    if (OneIn(3)) service.Name(kServiceRecord.service_key, text);
    if (OneIn(4)) service.Name(kServiceRecord.service_lease, 100'000);
    service.record.bytes[random_.Between(112, 175)] = 1;
  }
  SaEpisode episode;
  for (int step = 0; step < 6; ++step) {
    Draft<mad::ServiceRecord> service = Pick(services);
    if (step > 1 && !OneIn(3)) {
      service.components |= mad::Component(random_.Between(7, 36));
      service.components &= random_.Next();
      AddQuery(service.As(Method::kGetTable), episode);
      continue;
    }
    if (OneIn(15)) service.components &= ~mad::Component(random_.Below(2));
    episode.push_back({service.As(step > 1 && OneIn(2) ? Method::kDelete : Method::kSet), Asker()});
  }
  for (Draft<mad::ServiceRecord>& service : services) {
    service.components = kServiceRecord.service_name.component;
    episode.push_back({service.As(Method::kDelete)});
  }
  return episode;
}

SaEpisode SaGenerator::Subscriptions() {
  SaEpisode episode;
  SaEpisode undoing;
  for (int step = 0; step < 2; ++step) {
    Draft<mad::InformInfo> filter;
    filter.Name(kInformInfo.lid_range_begin, OneIn(2) ? kPermissiveLid : LidNear(Pick(ends_).lid))
        .Name(kInformInfo.is_generic, PickNumber({1, 1, 1, 1, 1, 1, 0, 2}))
        .Name(kInformInfo.subscribe, PickNumber({1, 1, 1, 1, 1, 1, 0, 2}))
        .Name(kInformInfo.type, 4 + step)  // No two filters of an episode are alike.
        .Name(kInformInfo.trap_number, PickNumber({0xffff, 64, 128, 256}))
        .Name(kInformInfo.qpn, kGsiQpn)
        .Name(kInformInfo.producer_type, 0xffffff);
    if (OneIn(4)) filter.Name(kInformInfo.lid_range_end, Pick(ends_).lid);
    if (OneIn(5)) filter.Name(kInformInfo.gid, OneIn(5) ? AnyMgid() : GidOf(Pick(ends_).guid));
    const PortNumber asker = Asker();
    episode.push_back({filter.As(Method::kSet).Set(mad::kSa.sm_key, random_.Below(2)), asker});
    filter.Name(kInformInfo.subscribe, 0);
    undoing.push_back({filter.As(Method::kSet).Set(mad::kSa.sm_key, 1), asker});

    Draft<mad::InformInfoRecord> query;
    if (OneIn(3)) query.Name(mad::kInformInfoRecord.subscriber_gid, GidOfAsker(asker));
    AddQuery(query.As(Method::kGetTable), episode);
  }
  episode.insert(episode.end(), undoing.begin(), undoing.end());
  return episode;
}

// Any method with any attribute, or with a wrong key.
SaEpisode SaGenerator::Oddity() {
  const auto method = Pick<Method>({Method::kGet, Method::kSet, Method::kDelete});
  std::vector<mad::AttributeId> ids = {mad::ClassPortInfo::kId, mad::InformInfo::kId,
                                       UMAD_SA_ATTR_TRACE_REC, 0x7777};
  if (method != Method::kGet) {
    ids.insert(ids.end(), {mad::NodeRecord::kId, mad::PathRecord::kId, mad::LinkRecord::kId,
                           mad::GuidInfoRecord::kId, mad::InformInfoRecord::kId});
  }
  mad::Mad request = mad::MakeMad(mad::MgmtClass::kSubnAdm, method, Pick(ids));
  return {
      {request.Set(mad::kSa.sm_key, random_.Below(3)), Asker(), SaRequest::Role::kMayBeDropped}};
}

}  // namespace

absl::Span<const mad::AttributeId> SubnetRecordIds() {
  static constexpr auto kIds = std::to_array<mad::AttributeId>(
      {mad::NodeRecord::kId, mad::PortInfoRecord::kId, mad::SwitchInfoRecord::kId,
       mad::LinkRecord::kId, mad::SmInfoRecord::kId, mad::LftRecord::kId, mad::MftRecord::kId,
       mad::SlToVlRecord::kId, mad::VlArbitrationRecord::kId, mad::PKeyTableRecord::kId,
       mad::GuidInfoRecord::kId});
  return kIds;
}

absl::Span<const mad::FieldSpec> FieldsOfAnswer(mad::AttributeId id) {
  const auto listed = [](const auto& table) {
    const auto specs = mad::SpecsOf(table);
    return std::vector<mad::FieldSpec>(specs.begin(), specs.end());
  };
  static const auto& fields = *new std::map<mad::AttributeId, std::vector<mad::FieldSpec>>{
      {mad::PathRecord::kId, listed(kPathRecord)},
      {mad::MultiPathRecord::kId, listed(kPathRecord)},
      {mad::McMemberRecord::kId, listed(kMcMemberRecord)},
      {mad::InformInfo::kId, listed(kInformInfo)},
      {mad::ClassPortInfo::kId, listed(mad::kClassPortInfo)}};
  if (fields.contains(id)) return fields.at(id);
  for (const mad::RecordLayout& layout : mad::SubnetRecordLayouts()) {
    if (layout.id == id) return layout.fields;
  }
  return {};
}

std::vector<SaEpisode> GenerateSaEpisodes(const SaSubnet& subnet, uint64_t seed, int rounds) {
  SaGenerator generator(subnet, seed);
  std::vector<SaEpisode> episodes;
  // These come first, since each SM writes the multicast tables in its own time after a join.
  for (int round = 0; round < rounds; ++round) {
    for (const mad::AttributeId id : SubnetRecordIds())
      episodes.push_back(generator.SubnetQuery(id));
  }
  for (int round = 0; round < rounds; ++round) {
    for (int path = 0; path < 8; ++path) episodes.push_back(generator.PathQuery());
    episodes.push_back(generator.MultiPathQuery());
    episodes.push_back(generator.Groups());
    episodes.push_back(generator.Services());
    episodes.push_back(generator.Subscriptions());
    episodes.push_back(generator.Oddity());
  }
  episodes.push_back(generator.GroupWithoutMgid());
  return episodes;
}

}  // namespace weft::test
