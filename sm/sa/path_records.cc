#include "sm/sa/path_records.h"

#include <algorithm>
#include <bit>
#include <optional>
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
  PathQuery(const Request& request, uint8_t subnet_timeout)
      : request_(request),
        subnet_(request.subnet),
        wanted_(request.mad.payload<PathRecord>()),
        demands_(kPathRecord, wanted_, request.components()),
        filter_(mad::SpecsOf(kPathRecord), wanted_,
                request.components() & ComponentsOf(kPathRecord.dlid, kPathRecord.slid,
                                                    kPathRecord.raw_traffic, kPathRecord.sl)),
        subnet_timeout_(subnet_timeout) {}

  Answer Run(const MulticastGroups& groups) const;

 private:
  using GidField = mad::Field<PathRecord, Gid>;
  using LidField = mad::Field<PathRecord, Lid>;

  struct LidOfPort {
    PortRef port;
    Lid lid;
  };

  bool is_get() const { return request_.mad.method() == mad::Method::kGet; }
  Answer BetweenPorts() const;
  Answer ToGroup(const MulticastGroup* group) const;
  std::vector<PortRef> Ends(const GidField& gid, const LidField& lid) const;
  void AddPaths(PortRef source, PortRef destination, Answer& answer) const;
  std::optional<PathRecord> Between(LidOfPort source, LidOfPort destination) const;
  std::optional<uint8_t> ChooseSl(PortRef source, Lid dlid, uint16_t usable) const;
  std::optional<PKey> ChooseKey(Guid source, Guid destination) const;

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
  uint8_t subnet_timeout_;
};

Answer PathQuery::Run(const MulticastGroups& groups) const {
  if ((request_.components() & kPathRecord.service_id.component) != 0 &&
      !request_.Has(kPathRecord.service_id)) {
    return Answer::Incomplete("the component mask names half of the service ID");
  }
  if (!demands_.are_valid()) return Answer::Invalid("there is no such MTU or rate");
  if (!is_get() && WantedOr(kPathRecord.numb_path, 1) == 0) return {};
  const Gid dgid = WantedOr(kPathRecord.dgid, {});
  return IsMulticast(dgid) ? ToGroup(groups.Find(dgid)) : BetweenPorts();
}

Answer PathQuery::BetweenPorts() const {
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
  // A GID and a LID that are both named must be of one port.
  if (subnet_.FindLid(first_slid) != source || subnet_.FindLid(first_dlid) != destination) return;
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
  if (group == nullptr) return {};
  const mad::McMemberRecord& record = group->record;
  const PKey key = record.Get(kMcMemberRecord.p_key);
  const uint8_t mtu = record.Get(kMcMemberRecord.mtu);
  const uint8_t rate = record.Get(kMcMemberRecord.rate);
  const uint8_t lifetime = record.Get(kMcMemberRecord.packet_life_time);
  if (!request_.partitions.Includes(request_.requester, key) ||
      PartitionOf(WantedOr(kPathRecord.p_key, key)) != PartitionOf(key) ||
      !demands_.mtu.IsMetBy(mtu) || !demands_.rate.IsMetBy(rate) ||
      !demands_.lifetime.IsMetBy(lifetime)) {
    return {};
  }
  PathRecord path;
  path.Set(kPathRecord.dgid, record.Get(kMcMemberRecord.mgid))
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
  return filter_.Passes(path) ? Answer::Of(path) : Answer();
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
  const std::optional<PKey> key =
      ChooseKey(subnet_.port(source.port).guid, subnet_.port(destination.port).guid);
  const std::optional<Capacity> out = WalkPath(subnet_, source.port, destination.lid);
  if (!key || !out) return std::nullopt;
  const std::optional<Capacity> back = WalkPath(subnet_, destination.port, source.lid);
  if (!back && WantedOr(kPathRecord.reversible, false)) return std::nullopt;

  // The way back may take other links, and packets of this MTU must pass there too.
  const auto mtu = demands_.mtu.BestUpTo(Lesser(Quantity::kMtu, out->mtu, back.value_or(*out).mtu));
  const auto rate = demands_.rate.BestUpTo(out->rate);
  const auto lifetime =
      demands_.lifetime.BestUpTo(source.port == destination.port ? 0 : subnet_timeout_);
  const auto sl = ChooseSl(source.port, destination.lid, out->service_levels);
  if (!mtu || !rate || !lifetime || !sl) return std::nullopt;

  PathRecord path;
  path.Set(kPathRecord.service_id, WantedOr(kPathRecord.service_id, {}))
      .Set(kPathRecord.dgid, WantedOr(kPathRecord.dgid, GidOf(subnet_, destination.port)))
      .Set(kPathRecord.sgid, WantedOr(kPathRecord.sgid, GidOf(subnet_, source.port)))
      .Set(kPathRecord.dlid, destination.lid)
      .Set(kPathRecord.slid, source.lid)
      .Set(kPathRecord.flow_label, WantedOr(kPathRecord.flow_label, 0))
      .Set(kPathRecord.tclass, WantedOr(kPathRecord.tclass, 0))
      .Set(kPathRecord.reversible, back.has_value())
      .Set(kPathRecord.p_key, *key)
      .Set(kPathRecord.qos_class, WantedOr(kPathRecord.qos_class, 0))
      .Set(kPathRecord.sl, *sl);
  SetExactly(kPathRecord, path, *mtu, *rate, *lifetime);
  return path;
}

// Routes that need several lanes are free of credit loops only on the SLs that the engine chose.
std::optional<uint8_t> PathQuery::ChooseSl(PortRef source, Lid dlid, uint16_t usable) const {
  if (usable == 0) return std::nullopt;
  const std::optional<PortRef> entry =
      subnet_.node(source.node).is_switch() ? source : subnet_.port(source).peer;
  const bool is_prescribed = entry && !subnet_.node(entry->node).service_levels.empty();
  const uint8_t sl = is_prescribed ? subnet_.PathSl(source, dlid)
                                   : WantedOr(kPathRecord.sl, std::countr_zero(usable));
  if ((usable >> sl & 1) == 0) return std::nullopt;
  return sl;
}

std::optional<PKey> PathQuery::ChooseKey(Guid source, Guid destination) const {
  if (!request_.Has(kPathRecord.p_key)) return request_.partitions.CommonKey(source, destination);
  const PKey key = wanted_.Get(kPathRecord.p_key);
  if (!request_.partitions.CanTalk(source, destination, key)) return std::nullopt;
  return key;
}

}  // namespace

Answer FindPathRecords(const Request& request, const MulticastGroups& groups,
                       uint8_t subnet_timeout) {
  return PathQuery(request, subnet_timeout).Run(groups);
}

}  // namespace weft::sm::sa
