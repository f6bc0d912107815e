#include "scenarios/invariants/outside/sa/path_model.h"

#include <infiniband/verbs.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <optional>
#include <utility>

#include "mad/wire/subnet_records.h"
#include "scenarios/invariants/outside/sa/selection.h"

namespace weft::scenarios::reference {
namespace {

using fabric::PortRef;
using mad::kPathRecord;
using mad::PathRecord;

// The model leaves larger tables unjudged, since it would double their cost.
constexpr size_t kMostPairs = 1 << 14;

// What the ports on one way can all carry.
struct Way {
  uint8_t mtu = 0;
  uint8_t rate = 0;
  std::bitset<16> dropped_sls;
};

std::optional<Way> FollowTables(const SettledSubnet& subnet, PortRef from, PortRef to, Lid dlid) {
  Way way;
  const auto pass = [&](PortRef port) {
    way.mtu = Scale::Mtus().Least(way.mtu, subnet.port(port).capabilities.mtu_cap);
    way.rate = Scale::Rates().Least(way.rate, RateOfPort(subnet, port));
  };
  pass(from);
  pass(to);
  PortRef at = from;
  for (size_t hops = 0; subnet.EndOf(at) != to; ++hops) {
    const fabric::NodeSpec& node = subnet.node(at);
    if (hops > mad::kMaxHops || (hops > 0 && !node.is_switch())) return std::nullopt;
    const PortRef exit{at.node, node.is_switch()
                                    ? subnet.fabric().forwarding_tables().OutputPort(at.node, dlid)
                                    : at.port};
    if (exit.port > node.port_count() || !subnet.port(exit).link_up()) return std::nullopt;
    const mad::SlToVlTable lanes = subnet.port(exit).SlToVl(at.port);
    for (unsigned sl = 0; sl < 16; ++sl) {
      if (mad::ReadBits(lanes.bytes.data(), sl * 4, 4) == 15) way.dropped_sls.set(sl);
    }
    at = *subnet.port(exit).peer;
    pass(exit);
    pass(at);
  }
  return way;
}

// A port from before 2x links, HDR or NDR does not know their codes.
bool KnowsRateCode(const SettledSubnet& subnet, PortRef end, uint8_t rate) {
  if (rate <= IBV_RATE_300_GBPS || rate == RateOfPort(subnet, end)) return true;
  const std::bitset<16> mask = subnet.port(end).info.Get(mad::kPortInfo.capability_mask2);
  const bool has_2x = mask[4];
  const bool has_hdr = mask[5];
  const bool has_ndr = mask[10];
  if (rate == IBV_RATE_28_GBPS) return has_2x;
  if (rate == IBV_RATE_50_GBPS) return has_2x || has_hdr;
  return has_ndr || (has_hdr && rate <= IBV_RATE_600_GBPS);
}

bool IsAmong(const SettledSubnet& subnet, PortRef end, const QosRuleOrders::Ports& ports) {
  const fabric::NodeSpec& node = subnet.node(end);
  const auto is_in_partition = [&](const PartitionOrders& partition) {
    return ((ports.partitions && ports.partitions(partition.number)) ||
            ports.partition_names.contains(partition.name)) &&
           subnet.IsMember(end, PKey(partition.number));
  };
  const auto is_named = [&](const auto& name) {
    return name.first == node.description && (node.is_switch() || name.second == end.port);
  };
  return (ports.guids && ports.guids(subnet.port(end).guid.value())) ||
         ports.node_types.contains(node.type) || (ports.has_sm_port && end == subnet.master) ||
         std::ranges::any_of(ports.names, is_named) ||
         std::ranges::any_of(subnet.settings().partitions, is_in_partition);
}

class PathFinder {
 public:
  template <typename Table, typename Record>
  PathFinder(const Question& question, const Table& table, const Record& wanted)
      : subnet_(question.subnet), selections_(question, table, wanted) {
    const auto named = [&](const auto& field) {
      return question.Names(field) ? std::optional(wanted.Get(field)) : std::nullopt;
    };
    key_ = named(table.p_key);
    sl_ = named(table.sl);
    qos_class_ = named(table.qos_class);
    must_be_reversible_ = named(table.reversible).value_or(false);
    is_raw_ = named(table.raw_traffic).value_or(false);
    echo_.Set(kPathRecord.flow_label, named(table.flow_label).value_or(0))
        .Set(kPathRecord.tclass, named(table.tclass).value_or(0))
        .Set(kPathRecord.qos_class, qos_class_.value_or(0));
    answer.fields = ListOfFields(kPathRecord);
    answer.RefuseIf(!selections_.are_valid(), kInvalid);
  }

  // Adds at most `room` paths. A LID that is not named stands for all of its port's.
  void AddPaths(PortRef from, PortRef to, size_t room) {
    const int slids = slid ? 1 : 1 << subnet_.port(from).lmc();
    const int dlids = dlid ? 1 : 1 << subnet_.port(to).lmc();
    const size_t end = answer.records.size() + room;
    for (const bool offsets_are_equal : {true, false}) {
      for (int pair = 0; pair < slids * dlids && answer.records.size() < end; ++pair) {
        if ((pair / dlids == pair % dlids) != offsets_are_equal) continue;
        AddPath(from, Lid(slid.value_or(subnet_.port(from).lid()).value() + pair / dlids), to,
                Lid(dlid.value_or(subnet_.port(to).lid()).value() + pair % dlids),
                offsets_are_equal ? 0 : 2);
      }
    }
  }

  std::optional<uint64_t> service_id;
  std::optional<Gid> sgid;
  std::optional<Lid> slid, dlid;
  ModelAnswer answer;

 private:
  void AddPath(PortRef from, Lid from_lid, PortRef to, Lid to_lid, uint8_t preference) {
    std::optional<Way> there = FollowTables(subnet_, from, to, to_lid);
    if (!there || is_raw_) return;
    const std::optional<Way> back = FollowTables(subnet_, to, from, from_lid);
    if (back) there->mtu = Scale::Mtus().Least(there->mtu, back->mtu);
    std::optional<PathRecord> path = OneWay(from, to, *there);
    const bool is_reversible = back && OneWay(to, from, *back);
    if (!path || (must_be_reversible_ && !is_reversible)) return;
    path->Set(kPathRecord.service_id, ServiceId(service_id.value_or(0)))
        .Set(kPathRecord.sgid, sgid.value_or(subnet_.GidOf(from)))
        .Set(kPathRecord.dgid, subnet_.GidOf(to))
        .Set(kPathRecord.slid, from_lid)
        .Set(kPathRecord.dlid, to_lid)
        .Set(kPathRecord.reversible, is_reversible)
        .Set(kPathRecord.preference, preference);
    ModelRecord& record = answer.records.emplace_back(*path);
    if (subnet_.report.lanes > 1) record.LeaveOpen(kPathRecord.sl);
  }

  const QosRuleOrders* RuleFor(PortRef from, PortRef to) const {
    const auto passes = [](const QosRuleOrders::Test& test, std::optional<uint64_t> value) {
      return !test || (value && test(*value));
    };
    const auto includes = [&](const std::vector<QosRuleOrders::Ports>& groups, PortRef end) {
      return groups.empty() || std::ranges::any_of(groups, [&](const auto& ports) {
               return IsAmong(subnet_, end, ports);
             });
    };
    for (const QosRuleOrders& rule : subnet_.orders->qos_rules) {
      if (passes(rule.service_ids, service_id) && passes(rule.qos_classes, qos_class_) &&
          passes(rule.partitions, key_ ? std::optional(PartitionOf(*key_)) : std::nullopt) &&
          includes(rule.sources, from) && includes(rule.destinations, to)) {
        return &rule;
      }
    }
    return nullptr;
  }

  std::optional<PKey> KeyFor(PortRef from, PortRef to, const QosRuleOrders* rule) const {
    for (const PKey key : key_ ? absl::MakeConstSpan(&*key_, 1) : subnet_.port(from).p_keys()) {
      if (subnet_.CanTalk(from, to, key) && (rule == nullptr || !rule->usable_partitions ||
                                             rule->usable_partitions(PartitionOf(key)))) {
        return key;
      }
    }
    return std::nullopt;
  }

  std::optional<uint8_t> SlFor(PKey key, const Way& way, const QosRuleOrders* rule) {
    // The routing engine's SLs are its own affair, and an earlier SM's tables are not this one's.
    if (subnet_.report.lanes > 1 || (way.dropped_sls.any() && !subnet_.settings().has_qos)) {
      answer.is_unknown |= sl_ || way.dropped_sls.any();
      return 0;
    }
    std::optional<uint8_t> sl = rule != nullptr ? rule->sl : sl_;
    if (sl_ && sl != sl_) return std::nullopt;
    for (const PartitionOrders& partition : subnet_.settings().partitions) {
      if (partition.number != PartitionOf(key) || partition.sl == 0) continue;
      if (!sl && subnet_.settings().has_qos) sl = partition.sl;
    }
    for (uint8_t lowest = 0; lowest < 16 && !sl; ++lowest) {
      if (!way.dropped_sls[lowest]) sl = lowest;
    }
    return sl && !way.dropped_sls[*sl] ? sl : std::nullopt;
  }

  std::optional<uint8_t> RateFor(PortRef from, PortRef to, uint8_t limit) const {
    const std::optional<uint8_t> best = selections_.rate.BestUpTo(limit);
    if (!best) return std::nullopt;
    const uint8_t rate = LoweredRate(*subnet_.orders, *best, [&](uint8_t code) {
      return std::ranges::all_of(std::array{from, to}, [&](PortRef end) {
        return KnowsRateCode(subnet_, end, code) &&
               (code == *best || code <= IBV_RATE_120_GBPS ||
                subnet_.Supports(end, mad::kIsExtendedSpeedsSupported));
      });
    });
    return *best == limit || selections_.rate.Allows(rate) ? std::optional(rate) : std::nullopt;
  }

  std::optional<PathRecord> OneWay(PortRef from, PortRef to, Way way) {
    const QosRuleOrders* rule = RuleFor(from, to);
    auto longest_life = static_cast<uint8_t>(subnet_.settings().subnet_timeout);
    if (rule != nullptr) {
      way.mtu = Scale::Mtus().Least(way.mtu, rule->mtu_limit.value_or(0));
      way.rate = Scale::Rates().Least(way.rate, rule->rate_limit.value_or(0));
      longest_life = rule->packet_life.value_or(longest_life);
    }
    constexpr uint16_t kTavor = 23108;
    answer.is_unknown |= subnet_.orders->has_quirks && (subnet_.node(from).device_id == kTavor ||
                                                        subnet_.node(to).device_id == kTavor);
    const std::optional<PKey> key = KeyFor(from, to, rule);
    if (!key) return std::nullopt;
    const std::optional<uint8_t> sl = SlFor(*key, way, rule);
    const std::optional<uint8_t> mtu = selections_.mtu.BestUpTo(way.mtu);
    const std::optional<uint8_t> rate = RateFor(from, to, way.rate);
    const std::optional<uint8_t> life = selections_.life.BestUpTo(from == to ? 0 : longest_life);
    if (!sl || !mtu || !rate || !life) return std::nullopt;
    PathRecord path = echo_;
    StateExactly(kPathRecord, path, *mtu, *rate, *life);
    return path.Set(kPathRecord.p_key, *key).Set(kPathRecord.sl, *sl);
  }

  const SettledSubnet& subnet_;
  const Selections selections_;
  std::optional<PKey> key_;
  std::optional<uint8_t> sl_;
  std::optional<uint16_t> qos_class_;
  bool must_be_reversible_ = false;
  bool is_raw_ = false;
  PathRecord echo_;  // The fields that an answer only repeats.
};

// The ports that a query allows at one end; nothing if it names a GID or LID that nobody has.
std::optional<std::vector<PortRef>> EndsOfPaths(const Question& question,
                                                const mad::Field<PathRecord, Gid>& gid,
                                                const mad::Field<PathRecord, Lid>& lid,
                                                bool& is_contradictory) {
  const SettledSubnet& subnet = question.subnet;
  const auto wanted = question.mad.payload<PathRecord>();
  std::vector<std::optional<PortRef>> named;
  if (question.Names(gid)) named.push_back(subnet.FindGid(wanted.Get(gid)));
  if (question.Names(lid)) named.push_back(subnet.FindLid(wanted.Get(lid)));
  if (named.empty()) return subnet.SeenBy(question.asker);
  if (!named.front() || !named.back()) return std::nullopt;
  is_contradictory |= named.front() != named.back();
  return std::vector<PortRef>(subnet.CanSee(question.asker, *named.front()) ? 1 : 0,
                              *named.front());
}

}  // namespace

ModelAnswer ModelPaths(const Question& question) {
  const auto wanted = question.mad.payload<PathRecord>();
  PathFinder finder(question, kPathRecord, wanted);
  ModelAnswer& answer = finder.answer;
  answer.RefuseIf((question.components() & kPathRecord.service_id.component) != 0 &&
                      !question.Names(kPathRecord.service_id),
                  kIncomplete);
  bool is_contradictory = false;
  const auto sources = EndsOfPaths(question, kPathRecord.sgid, kPathRecord.slid, is_contradictory);
  const auto targets = EndsOfPaths(question, kPathRecord.dgid, kPathRecord.dlid, is_contradictory);
  if (!sources || !targets) return std::move(answer);
  answer.RefuseIf(is_contradictory, kInvalid);
  answer.is_unknown =
      (sources->size() * targets->size()) << (2 * question.subnet.settings().lmc) > kMostPairs;
  if (answer.is_refused() || answer.is_unknown) return std::move(answer);

  if (question.Names(kPathRecord.service_id)) {
    finder.service_id = wanted.Get(kPathRecord.service_id).value();
  }
  if (question.Names(kPathRecord.sgid)) finder.sgid = wanted.Get(kPathRecord.sgid);
  if (question.Names(kPathRecord.slid)) finder.slid = wanted.Get(kPathRecord.slid);
  if (question.Names(kPathRecord.dlid)) finder.dlid = wanted.Get(kPathRecord.dlid);
  const size_t room =
      question.Names(kPathRecord.numb_path) ? wanted.Get(kPathRecord.numb_path) : kMostPairs;
  for (const PortRef from : *sources) {
    for (const PortRef to : *targets) {
      finder.AddPaths(from, to, question.wants_table() ? room : 1 - answer.records.size());
    }
  }
  return std::move(answer);
}

ModelAnswer ModelMultiPaths(const Question& question) {
  const auto& table = mad::kMultiPathRecord;
  const auto wanted = question.mad.payload<mad::MultiPathRecord>();
  PathFinder finder(question, table, wanted);
  ModelAnswer& answer = finder.answer;
  const size_t sources = wanted.Get(table.sgid_count);
  const size_t targets = wanted.Get(table.dgid_count);
  const bool fits = sources + targets <= mad::MultiPathRecord::kMaxGids;
  answer.RefuseIf(!question.Names(table.sgid_count, table.dgid_count), kIncomplete);
  answer.RefuseIf(sources == 0 || targets == 0 || !fits, kInvalid);
  std::vector<std::pair<Gid, PortRef>> ends;
  for (size_t i = 0; fits && i < sources + targets; ++i) {
    const Gid gid = mad::ReadGid(&wanted.Get(table.gids)[i * sizeof(Gid)]);
    const std::optional<PortRef> end = question.subnet.FindGid(gid);
    answer.RefuseIf(!end || !question.subnet.CanSee(question.asker, *end), kInvalidGid);
    ends.emplace_back(gid, end.value_or(PortRef()));
  }
  if (answer.is_refused()) return std::move(answer);

  if (question.Names(table.service_id_high, table.service_id_low)) {
    finder.service_id =
        uint64_t{wanted.Get(table.service_id_high)} << 56 | wanted.Get(table.service_id_low);
  }
  for (size_t pair = 0; pair < sources * targets; ++pair) {
    // Each pair gets its share, rounded up, of the paths that are still to be given.
    const size_t pairs_left = sources * targets - pair;
    const size_t share =
        (wanted.Get(table.numb_path) - answer.records.size() + pairs_left - 1) / pairs_left;
    finder.sgid = ends[pair / targets].first;
    finder.AddPaths(ends[pair / targets].second, ends[sources + pair % targets].second,
                    question.Names(table.numb_path) ? share : kMostPairs);
  }
  return std::move(answer);
}

}  // namespace weft::scenarios::reference
