#include "sm/sa/path_records.h"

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
        filter_(kPathRecord, wanted_,
                request.components() & ComponentsOf(kPathRecord.dlid, kPathRecord.slid,
                                                    kPathRecord.raw_traffic, kPathRecord.sl)),
        subnet_timeout_(subnet_timeout) {}

  Answer Run(const MulticastGroups& groups) const;

 private:
  using GidField = mad::Field<PathRecord, Gid>;
  using LidField = mad::Field<PathRecord, Lid>;

  Answer BetweenPorts() const;
  Answer ToGroup(const MulticastGroup* group) const;
  std::vector<PortRef> Ends(const GidField& gid, const LidField& lid) const;
  std::optional<PathRecord> Between(PortRef source, PortRef destination) const;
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
  if (!demands_.mtu.is_valid() || !demands_.rate.is_valid()) {
    return Answer::Invalid("there is no such MTU or rate");
  }
  // Two ports have one path, so any other number of paths is no limit. A Get ignores the number.
  if (request_.mad.method() == mad::Method::kGetTable && WantedOr(kPathRecord.numb_path, 1) == 0) {
    return {};
  }
  const Gid dgid = WantedOr(kPathRecord.dgid, {});
  return IsMulticast(dgid) ? ToGroup(groups.Find(dgid)) : BetweenPorts();
}

Answer PathQuery::BetweenPorts() const {
  const bool is_get = request_.mad.method() == mad::Method::kGet;
  const std::vector<PortRef> sources = Ends(kPathRecord.sgid, kPathRecord.slid);
  const std::vector<PortRef> destinations = Ends(kPathRecord.dgid, kPathRecord.dlid);
  // Refused before the walking, which would hold up the SM.
  if (sources.size() * destinations.size() > Answer::kMaxRecords) {
    return Answer::NoResources("the query covers too many pairs of ports");
  }
  Answer answer;
  for (const PortRef source : sources) {
    for (const PortRef destination : destinations) {
      const std::optional<PathRecord> path = Between(source, destination);
      if (!path || !filter_.Passes(*path)) continue;
      answer.Add(*path);
      if (is_get) return answer;  // A Get asks for any one path.
    }
  }
  return answer;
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
      .Set(kPathRecord.p_key, key)
      .Set(kPathRecord.sl, record.Get(kMcMemberRecord.sl));
  SetExactly(kPathRecord, path, mtu, rate, lifetime);
  return filter_.Passes(path) ? Answer::Of(path) : Answer();
}

// The ports that the requester may see, of those that the query allows at one end.
std::vector<PortRef> PathQuery::Ends(const GidField& gid, const LidField& lid) const {
  std::vector<PortRef> ends;
  if (!request_.Has(gid) && !request_.Has(lid)) {
    ends = subnet_.EndPorts();
  } else if (const auto named = request_.Has(gid) ? FindGid(subnet_, wanted_.Get(gid))
                                                  : subnet_.FindLid(wanted_.Get(lid))) {
    ends = {*named};
  }
  std::erase_if(ends, [this](PortRef end) {
    return !request_.partitions.CanSee(request_.requester, subnet_.port(end).guid);
  });
  return ends;
}

std::optional<PathRecord> PathQuery::Between(PortRef source, PortRef destination) const {
  const Port& from = subnet_.port(source);
  const Port& to = subnet_.port(destination);
  const std::optional<PKey> key = ChooseKey(from.guid, to.guid);
  const std::optional<Capacity> out = WalkPath(subnet_, source, destination);
  if (!key || !out) return std::nullopt;
  const std::optional<Capacity> back = WalkPath(subnet_, /*source=*/destination, source);
  if (!back && WantedOr(kPathRecord.reversible, false)) return std::nullopt;

  // The way back may take other links, and packets of this MTU must pass there too.
  const auto mtu = demands_.mtu.BestUpTo(Lesser(Quantity::kMtu, out->mtu, back.value_or(*out).mtu));
  const auto rate = demands_.rate.BestUpTo(out->rate);
  const auto lifetime = demands_.lifetime.BestUpTo(source == destination ? 0 : subnet_timeout_);
  if (!mtu || !rate || !lifetime) return std::nullopt;

  PathRecord path;
  path.Set(kPathRecord.service_id, WantedOr(kPathRecord.service_id, {}))
      .Set(kPathRecord.dgid, WantedOr(kPathRecord.dgid, GidOf(subnet_, destination)))
      .Set(kPathRecord.sgid, WantedOr(kPathRecord.sgid, GidOf(subnet_, source)))
      .Set(kPathRecord.dlid, to.lid)
      .Set(kPathRecord.slid, from.lid)
      .Set(kPathRecord.flow_label, WantedOr(kPathRecord.flow_label, 0))
      .Set(kPathRecord.tclass, WantedOr(kPathRecord.tclass, 0))
      .Set(kPathRecord.reversible, back.has_value())
      .Set(kPathRecord.p_key, *key)
      .Set(kPathRecord.qos_class, WantedOr(kPathRecord.qos_class, 0))
      .Set(kPathRecord.sl, WantedOr(kPathRecord.sl, 0));
  SetExactly(kPathRecord, path, *mtu, *rate, *lifetime);
  return path;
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
