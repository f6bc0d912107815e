#include "sm/sa/records/path_records.h"

#include <infiniband/umad_sa_mcm.h>
#include <infiniband/verbs.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <set>
#include <vector>

#include "mad/wire/sa_records.h"
#include "sm/sa/component_filter.h"
#include "sm/sa/selector.h"
#include "sm/sa/subnet_queries.h"

namespace weft::sm::sa {
namespace {

using mad::kPathRecord;
using mad::PathRecord;

class PathQuery {
 public:
  explicit PathQuery(const Request& request)
      : request_(request),
        subnet_(request.subnet),
        wanted_(request.mad.payload<PathRecord>()),
        demands_(kPathRecord, wanted_, request.components()),
        filter_(mad::SpecsOf(kPathRecord), wanted_,
                request.components() & ComponentsOf(kPathRecord.dlid, kPathRecord.slid,
                                                    kPathRecord.raw_traffic, kPathRecord.sl)) {}

  Answer Run(const MulticastGroups& groups) const;

 private:
  using GidField = mad::Field<PathRecord, Gid>;
  using LidField = mad::Field<PathRecord, Lid>;

  struct LidOfPort {
    PortRef port;
    Lid lid;
  };

  // What one direction of a path gets.
  struct Terms {
    PKey p_key;
    uint8_t sl;
    uint8_t mtu;
    uint8_t rate;
    uint8_t lifetime;
  };

  bool is_get() const { return request_.mad.method() == mad::Method::kGet; }
  Answer BetweenPorts() const;
  Answer ToGroup(const MulticastGroup* group) const;
  std::vector<PortRef> Ends(const GidField& gid, const LidField& lid) const;
  void AddPaths(PortRef source, PortRef destination, Answer& answer) const;
  std::optional<PathRecord> Between(LidOfPort source, LidOfPort destination) const;
  std::set<std::optional<PortRef>> NamedPorts(const GidField& gid, const LidField& lid) const;
  bool NamesSourceOutside(const MulticastGroup& group) const;
  std::optional<Terms> ChooseTerms(PortRef source, LidOfPort destination, Capacity links) const;
  const QosLevel* FindLevel(PortRef source, PortRef destination) const;
  std::optional<PKey> ChooseKey(PortRef source, PortRef destination, const QosLevel* level) const;
  std::optional<uint8_t> ChooseSl(PortRef source, Lid dlid, uint16_t usable, PKey key,
                                  const QosLevel* level) const;
  std::optional<uint8_t> ChooseMtu(PortRef source, PortRef destination, uint8_t limit) const;
  std::optional<uint8_t> ChooseRate(PortRef source, PortRef destination, uint8_t limit) const;

  template <typename T>
  auto WantedOr(const mad::Field<PathRecord, T>& field,
                typename mad::Field<PathRecord, T>::Value otherwise) const {
    return request_.Has(field) ? wanted_.Get(field) : otherwise;
  }

  const Request& request_;
  const Subnet& subnet_;
  PathRecord wanted_;
  Demands demands_;
  ComponentFilter<PathRecord> filter_;
};

Answer PathQuery::Run(const MulticastGroups& groups) const {
  if (!demands_.are_valid()) return Answer::Invalid("there is no such MTU or rate");
  if ((request_.components() & kPathRecord.service_id.component) != 0 &&
      !request_.Has(kPathRecord.service_id)) {
    return Answer::Incomplete("the component mask names half of the service ID");
  }
  const Gid dgid = WantedOr(kPathRecord.dgid, {});
  return IsMulticast(dgid) ? ToGroup(groups.Find(dgid)) : BetweenPorts();
}

Answer PathQuery::BetweenPorts() const {
  const std::set<std::optional<PortRef>> from = NamedPorts(kPathRecord.sgid, kPathRecord.slid);
  const std::set<std::optional<PortRef>> to = NamedPorts(kPathRecord.dgid, kPathRecord.dlid);
  if (from.contains(std::nullopt) || to.contains(std::nullopt)) return {};
  if (from.size() > 1 || to.size() > 1) {
    return Answer::Invalid("the GID and the LID of one end are those of different ports");
  }
  const std::vector<PortRef> sources = Ends(kPathRecord.sgid, kPathRecord.slid);
  const std::vector<PortRef> destinations = Ends(kPathRecord.dgid, kPathRecord.dlid);
  // Refused before the walking, which would hold up the SM.
  if (sources.size() * destinations.size() > Answer::kMaxRecords) {
    return Answer::NoResources("the query covers too many pairs of ports");
  }
  Answer answer;
  for (const PortRef source : sources) {
    for (const PortRef destination : destinations) {
      AddPaths(source, destination, answer);
      // A Get asks for any one path.
      if ((is_get() && answer.count() > 0) || answer.status() != UMAD_STATUS_SUCCESS) return answer;
    }
  }
  return answer;
}

// One path for each pair of the two ports' LIDs. Those that share no LID with each other come
// first, as they are the likeliest to share no cable.
void PathQuery::AddPaths(PortRef source, PortRef destination, Answer& answer) const {
  constexpr uint8_t kPreferenceOfOverlappingPaths = 2;
  const Port& from = subnet_.port(source);
  const Port& to = subnet_.port(destination);
  const Lid first_slid = WantedOr(kPathRecord.slid, from.lid);
  const Lid first_dlid = WantedOr(kPathRecord.dlid, to.lid);
  const int slids = request_.Has(kPathRecord.slid) ? 1 : from.lid_count();
  const int dlids = request_.Has(kPathRecord.dlid) ? 1 : to.lid_count();
  int room = slids * dlids;
  if (request_.Has(kPathRecord.numb_path)) room = wanted_.Get(kPathRecord.numb_path);
  if (is_get()) room = 1;

  const auto offer = [&](int slid_offset, int dlid_offset, uint8_t preference) {
    std::optional<PathRecord> path = Between({source, Lid(first_slid.value() + slid_offset)},
                                             {destination, Lid(first_dlid.value() + dlid_offset)});
    if (!path || !filter_.Passes(*path)) return;
    answer.Add(path->Set(kPathRecord.preference, preference));
    --room;
  };
  for (int i = 0; i < std::min(slids, dlids) && room > 0; ++i) offer(i, i, 0);
  for (int i = 0; i < slids * dlids && room > 0; ++i) {
    if (i / dlids != i % dlids) offer(i / dlids, i % dlids, kPreferenceOfOverlappingPaths);
  }
}

Answer PathQuery::ToGroup(const MulticastGroup* group) const {
  using mad::kMcMemberRecord;
  if (group == nullptr || (!is_get() && WantedOr(kPathRecord.numb_path, 1) == 0)) return {};
  const mad::McMemberRecord& record = group->record;
  const PKey key = record.Get(kMcMemberRecord.p_key);
  const uint8_t mtu = record.Get(kMcMemberRecord.mtu);
  const uint8_t rate = record.Get(kMcMemberRecord.rate);
  const uint8_t lifetime = record.Get(kMcMemberRecord.packet_life_time);
  if (!request_.partitions.Includes(request_.requester, key) ||
      PartitionOf(WantedOr(kPathRecord.p_key, key)) != PartitionOf(key) ||
      NamesSourceOutside(*group) || !demands_.mtu.IsMetBy(mtu) || !demands_.rate.IsMetBy(rate) ||
      !demands_.lifetime.IsMetBy(lifetime)) {
    return {};
  }
  PathRecord path;
  path.Set(kPathRecord.service_id, WantedOr(kPathRecord.service_id, {}))
      .Set(kPathRecord.dgid, record.Get(kMcMemberRecord.mgid))
      .Set(kPathRecord.dlid, record.Get(kMcMemberRecord.mlid))
      .Set(kPathRecord.sgid, WantedOr(kPathRecord.sgid, {}))
      .Set(kPathRecord.slid, WantedOr(kPathRecord.slid, {}))
      .Set(kPathRecord.flow_label, record.Get(kMcMemberRecord.flow_label))
      .Set(kPathRecord.hop_limit, record.Get(kMcMemberRecord.hop_limit))
      .Set(kPathRecord.tclass, record.Get(kMcMemberRecord.tclass))
      .Set(kPathRecord.numb_path, 1)
      .Set(kPathRecord.p_key, key)
      .Set(kPathRecord.sl, record.Get(kMcMemberRecord.sl));
  SetExactly(kPathRecord, path, mtu, rate, lifetime);
  // Between ports these three are the asker's to choose, but a group has its own.
  const ComponentFilter groups_own(
      mad::SpecsOf(kPathRecord), wanted_,
      request_.components() &
          ComponentsOf(kPathRecord.flow_label, kPathRecord.hop_limit, kPathRecord.tclass));
  if (!filter_.Passes(path) || !groups_own.Passes(path)) return {};
  if (record.Get(kMcMemberRecord.scope) != UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL) {
    path.Set(kPathRecord.hop_limit, UINT8_MAX);  // Its packets may cross routers.
  }
  return Answer::Of(path);
}

// The switches forward a group's packets only from its members.
bool PathQuery::NamesSourceOutside(const MulticastGroup& group) const {
  return std::ranges::any_of(NamedPorts(kPathRecord.sgid, kPathRecord.slid), [&](auto port) {
    return !port || !group.members.contains(subnet_.port(*port).guid);
  });
}

// What the query names at one end. An empty element stands for a GID or LID that nobody holds.
std::set<std::optional<PortRef>> PathQuery::NamedPorts(const GidField& gid,
                                                       const LidField& lid) const {
  std::set<std::optional<PortRef>> ports;
  if (request_.Has(gid)) ports.insert(FindGid(subnet_, wanted_.Get(gid)));
  if (request_.Has(lid)) ports.insert(subnet_.FindLid(wanted_.Get(lid)));
  return ports;
}

// The ports that the requester may see, of those that the query allows at one end.
std::vector<PortRef> PathQuery::Ends(const GidField& gid, const LidField& lid) const {
  if (request_.Has(gid)) {
    const std::optional<PortRef> named = FindGid(subnet_, wanted_.Get(gid));
    return named ? VisibleEndPorts(request_, subnet_.port(*named).lid) : std::vector<PortRef>();
  }
  if (request_.Has(lid)) return VisibleEndPorts(request_, wanted_.Get(lid));
  return VisibleEndPorts(request_, std::nullopt);
}

std::optional<PathRecord> PathQuery::Between(LidOfPort source, LidOfPort destination) const {
  std::optional<Capacity> out = WalkPath(subnet_, source.port, destination.lid);
  if (!out) return std::nullopt;
  const std::optional<Capacity> back = WalkPath(subnet_, destination.port, source.lid);
  // The way back may take other links, and packets of this MTU must pass there too.
  if (back) out->mtu = Lesser(Quantity::kMtu, out->mtu, back->mtu);
  const std::optional<Terms> terms = ChooseTerms(source.port, destination, *out);
  if (!terms) return std::nullopt;
  const bool is_reversible = back && ChooseTerms(destination.port, source, *back);
  if (!is_reversible && WantedOr(kPathRecord.reversible, false)) return std::nullopt;

  PathRecord path;
  path.Set(kPathRecord.service_id, WantedOr(kPathRecord.service_id, {}))
      .Set(kPathRecord.dgid, GidOf(subnet_, destination.port))
      .Set(kPathRecord.sgid, WantedOr(kPathRecord.sgid, GidOf(subnet_, source.port)))
      .Set(kPathRecord.dlid, destination.lid)
      .Set(kPathRecord.slid, source.lid)
      .Set(kPathRecord.flow_label, WantedOr(kPathRecord.flow_label, 0))
      .Set(kPathRecord.tclass, WantedOr(kPathRecord.tclass, 0))
      .Set(kPathRecord.reversible, is_reversible)
      .Set(kPathRecord.p_key, terms->p_key)
      .Set(kPathRecord.qos_class, WantedOr(kPathRecord.qos_class, 0))
      .Set(kPathRecord.sl, terms->sl);
  SetExactly(kPathRecord, path, terms->mtu, terms->rate, terms->lifetime);
  return path;
}

// Nothing if the links, the QoS policy and the query cannot all be satisfied.
std::optional<PathQuery::Terms> PathQuery::ChooseTerms(PortRef source, LidOfPort destination,
                                                       Capacity links) const {
  const QosLevel* level = FindLevel(source, destination.port);
  const std::optional<PKey> key = ChooseKey(source, destination.port, level);
  if (!key) return std::nullopt;
  auto longest_life = static_cast<uint8_t>(request_.options.subnet_timeout);
  if (level != nullptr) {
    links.mtu = Lesser(Quantity::kMtu, links.mtu, level->mtu_limit.value_or(links.mtu));
    links.rate = Lesser(Quantity::kRate, links.rate, level->rate_limit.value_or(links.rate));
    longest_life = level->packet_life.value_or(longest_life);
  }
  const auto sl = ChooseSl(source, destination.lid, links.service_levels, *key, level);
  const auto mtu = ChooseMtu(source, destination.port, links.mtu);
  const auto rate = ChooseRate(source, destination.port, links.rate);
  const auto lifetime = demands_.lifetime.BestUpTo(source == destination.port ? 0 : longest_life);
  if (!sl || !mtu || !rate || !lifetime) return std::nullopt;
  return Terms{*key, *sl, *mtu, *rate, *lifetime};
}

const QosLevel* PathQuery::FindLevel(PortRef source, PortRef destination) const {
  QosQuery query{source, destination};
  if (request_.Has(kPathRecord.service_id)) {
    query.service_id = wanted_.Get(kPathRecord.service_id).value();
  }
  if (request_.Has(kPathRecord.qos_class)) query.qos_class = wanted_.Get(kPathRecord.qos_class);
  if (request_.Has(kPathRecord.p_key))
    query.partition = PartitionOf(wanted_.Get(kPathRecord.p_key));
  return request_.qos.LevelOf(subnet_, request_.partitions, query);
}

std::optional<PKey> PathQuery::ChooseKey(PortRef source, PortRef destination,
                                         const QosLevel* level) const {
  const Guid from = subnet_.port(source).guid;
  const auto is_usable = [&](PKey key) {
    return request_.partitions.CanTalk(from, subnet_.port(destination).guid, key) &&
           (level == nullptr || level->partitions.empty() ||
            level->partitions.Contains(PartitionOf(key)));
  };
  const PKey wanted = wanted_.Get(kPathRecord.p_key);
  for (const PKey key : request_.Has(kPathRecord.p_key) ? absl::MakeConstSpan(&wanted, 1)
                                                        : request_.partitions.KeysOf(from)) {
    if (is_usable(key)) return key;
  }
  return std::nullopt;
}

std::optional<uint8_t> PathQuery::ChooseSl(PortRef source, Lid dlid, uint16_t usable, PKey key,
                                           const QosLevel* level) const {
  if (usable == 0) return std::nullopt;
  const std::optional<PortRef> entry =
      subnet_.node(source.node).is_switch() ? source : subnet_.port(source).peer;
  uint8_t sl = request_.qos.SlOf(key);
  if (entry && !subnet_.node(entry->node).service_levels.empty()) {
    // Routes that need several lanes are free of credit loops only on the engine's SLs.
    sl = subnet_.PathSl(source, dlid);
  } else if (level != nullptr) {
    sl = level->sl;
    if (WantedOr(kPathRecord.sl, sl) != sl) return std::nullopt;
  } else {
    sl = WantedOr(kPathRecord.sl, sl != 0 ? sl : std::countr_zero(usable));
  }
  if ((usable >> sl & 1) == 0) return std::nullopt;
  return sl;
}

std::optional<uint8_t> PathQuery::ChooseMtu(PortRef source, PortRef destination,
                                            uint8_t limit) const {
  const bool asks_for_largest = request_.Has(kPathRecord.mtu_selector) &&
                                request_.Has(kPathRecord.mtu) &&
                                demands_.mtu.selector == UMAD_SA_SELECTOR_LARGEST_AVAIL;
  if (request_.options.sa.enable_quirks && !asks_for_largest &&
      (IsTavor(subnet_.node(source.node)) || IsTavor(subnet_.node(destination.node)))) {
    const auto preferred = demands_.mtu.BestUpTo(Lesser(Quantity::kMtu, limit, IBV_MTU_1024));
    if (preferred) return preferred;
  }
  return demands_.mtu.BestUpTo(limit);
}

// The selectors are about what the links carry. The answer then names a rate that hosts know.
std::optional<uint8_t> PathQuery::ChooseRate(PortRef source, PortRef destination,
                                             uint8_t limit) const {
  const std::optional<uint8_t> best = demands_.rate.BestUpTo(limit);
  if (!best) return std::nullopt;
  const auto is_known_at = [&](PortRef end, uint8_t rate) {
    // If the rate must be lowered anyway, a port from before FDR gets one of its own time.
    const uint32_t capabilities = subnet_.port(end).info.Get(mad::kPortInfo.capability_mask);
    return KnowsRate(subnet_, end, rate) && (rate == *best || rate <= IBV_RATE_120_GBPS ||
                                             (capabilities & mad::kIsExtendedSpeedsSupported) != 0);
  };
  const uint8_t known = HighestRate(*best, [&](uint8_t rate) {
    return IsWithinMaxRate(rate, request_.options.sa.max_rate) && is_known_at(source, rate) &&
           is_known_at(destination, rate);
  });
  if (*best != limit && !demands_.rate.IsMetBy(known)) return std::nullopt;
  return known;
}

}  // namespace

Answer FindPathRecords(const Request& request, const MulticastGroups& groups) {
  return PathQuery(request).Run(groups);
}

}  // namespace weft::sm::sa
