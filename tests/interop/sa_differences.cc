#include "tests/interop/sa_differences.h"

#include <infiniband/umad_sa_mcm.h>

#include <algorithm>
#include <array>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mad/wire/common_attributes.h"
#include "mad/wire/sa_records.h"
#include "mad/wire/smp_attributes.h"
#include "mad/wire/subnet_records.h"
#include "tests/interop/sa_exchange.h"

namespace weft::test {
namespace {

using mad::McMemberRecord;
using mad::Method;
using mad::ServiceRecord;
using View = SaExchangeView;

constexpr uint16_t kSaNoRecords = mad::SaStatus(UMAD_SA_STATUS_NO_RECORDS);
constexpr uint16_t kSaInvalidGid = mad::SaStatus(UMAD_SA_STATUS_INVALID_GID);
constexpr uint16_t kSaInvalid = mad::SaStatus(UMAD_SA_STATUS_REQ_INVALID);

void UnservedRequests(View v) {
  if (FieldsOfAnswer(v.request.attribute_id()).empty()) {
    v.AllowStatuses(UMAD_STATUS_ATTR_NOT_SUPPORTED, std::nullopt);
  } else if (v.Is(mad::ClassPortInfo::kId)) {
    v.AllowStatuses(UMAD_STATUS_ATTR_NOT_SUPPORTED, kSaInvalid);
  }
}

void SmInfoOfNobody(View v) {
  if (v.Is(mad::SmInfoRecord::kId) && v.Names("lid") && v.ours.records.empty()) {
    v.AllowStatuses(UMAD_STATUS_SUCCESS, std::nullopt);
  }
}

void AliasGuids(View v) {
  if (v.Is(mad::GuidInfoRecord::kId) && !v.IsQuery()) {
    v.AllowStatuses(UMAD_STATUS_ATTR_NOT_SUPPORTED, mad::SaStatus(UMAD_SA_STATUS_INSUF_COMPS));
  }
}

void Capabilities(View v) {
  if (!v.Is(mad::ClassPortInfo::kId, Method::kGet)) return;
  constexpr uint64_t kGetSetNotice = 1U << 1;
  constexpr uint64_t kNdr = 1U << 17;
  for (SaRecord& info : v.theirs.records) {
    v.Set(info, "capability_mask", v.Get(info, "capability_mask") & ~kGetSetNotice);
    v.Set(info, "capability_mask2",
          (v.Get(info, "capability_mask2") | kNdr) & ~UMAD_SA_CAP_MASK2_IS_ADDITIONAL_GUID_SUP);
  }
  v.Blank({"resp_time_value"});
}

void SettingsOfTheSm(View v) {
  for (const mad::FieldSpec& field : FieldsOfAnswer(v.request.attribute_id())) {
    if (DependsOnTheSm(v.request.attribute_id(), field.name)) v.Blank({field.name});
  }
}

bool IsZeroFrom(size_t byte, const SaRecord& record) {
  return std::all_of(&record[byte], record.data() + record.size(),
                     [](uint8_t b) { return b == 0; });
}

// The fields that give the ports which a record is about.
std::vector<absl::string_view> PortFieldsOf(const View& v) {
  if (v.Is(mad::PortInfoRecord::kId) || v.Is(mad::PKeyTableRecord::kId)) return {"port_num"};
  if (v.Is(mad::VlArbitrationRecord::kId)) return {"output_port_num"};
  if (v.Is(mad::SlToVlRecord::kId)) return {"input_port_num", "output_port_num"};
  return {};
}

void PortsThatAreDown(View v) {
  const auto is_down = [&](const SaRecord& record) {
    return std::ranges::any_of(PortFieldsOf(v), [&](absl::string_view field) {
      const std::optional<mad::PortInfo> info = v.InfoOf(View::LidOf(record), v.Get(record, field));
      return info && info->Get(mad::kPortInfo.port_state) == mad::PortState::kDown;
    });
  };
  View::DropExtra(v.ours, v.theirs, is_down);
  View::DropExtra(v.theirs, v.ours, is_down);
}

void PortsOfHiddenNodes(View v) {
  if (v.AskerSeesAll() || (PortFieldsOf(v).empty() && !v.Is(mad::LinkRecord::kId))) return;
  View::DropExtra(v.theirs, v.ours, [&](const SaRecord& record) {
    if (v.subnet().hides_switches) {
      return v.IsSwitch(View::LidOf(record)) ||
             (v.Is(mad::LinkRecord::kId) && v.IsSwitch(v.Get(record, "to_lid")));
    }
    // OpenSM asks whether the output port may be seen, but not the input port.
    return v.Is(mad::SlToVlRecord::kId) && v.IsSwitch(View::LidOf(record)) &&
           std::ranges::none_of(v.ours.records, [&](const SaRecord& own) {
             return View::LidOf(own) == View::LidOf(record) &&
                    v.Get(own, "input_port_num") == v.Get(record, "input_port_num");
           });
  });
}

// In the settings with tenants, the hosts of one port are limited members of all their partitions.
void LinksOfLimitedMembers(View v) {
  if (!v.Is(mad::LinkRecord::kId)) return;
  const auto is_limited_only = [&](uint64_t lid) {
    return !v.IsSwitch(lid) &&
           std::ranges::none_of(
               v.subnet().tables.at(mad::PKeyTableRecord::kId), [&](const auto& block) {
                 bool has_full_key = false;
                 for (size_t at = mad::PKeyTableRecord::kAttributeAt; at < block.size(); at += 2) {
                   has_full_key |= (block[at] & 0x80) != 0;
                 }
                 return View::LidOf(block) == lid && has_full_key;
               });
  };
  View::DropExtra(v.ours, v.theirs, [&](const SaRecord& link) {
    return is_limited_only(v.Get(link, "from_lid")) || is_limited_only(v.Get(link, "to_lid"));
  });
}

void LinksOfSwitchesWithAnLmc(View v) {
  if (!v.Is(mad::LinkRecord::kId)) return;
  const bool has_lmc =
      std::ranges::any_of(v.subnet().tables.at(mad::PortInfoRecord::kId), [&](auto& r) {
        return v.InfoOf(View::LidOf(r), 1).value_or(mad::PortInfo()).Get(mad::kPortInfo.lmc) > 0;
      });
  for (const absl::string_view end : {"from_lid", "to_lid"}) {
    if (has_lmc && v.Names(end) && v.IsSwitch(v.Wanted(end)) && v.Wanted(end) % 2 == 1 &&
        v.theirs.records.empty()) {
      v.ours.records.clear();
    }
  }
}

void QueriesByOneField(View v) {
  const bool by_guid = v.Is(mad::GuidInfoRecord::kId) && v.Names("guid0");
  const bool by_base_lid =
      v.Is(mad::PortInfoRecord::kId) && v.Names("lid") && !v.Names("endport_lid");
  if (by_guid || by_base_lid)
    View::DropExtra(v.ours, v.theirs, [](const SaRecord&) { return true; });
}

void PKeyBlockNumbers(View v) {
  if (!v.Is(mad::PKeyTableRecord::kId)) return;
  for (SaRecord& record : v.theirs.records) {
    const uint64_t block = v.Get(record, "block_num");
    v.Set(record, "block_num", block >= 0x100 ? block >> 8 : block);
  }
}

void MissingPKeyBlocks(View v) {
  if (!v.Is(mad::PKeyTableRecord::kId) || !v.Names("block_num")) return;
  View::DropExtra(v.theirs, v.ours, [&](const SaRecord& record) {
    return v.Get(record, "block_num") > 0 && IsZeroFrom(mad::PKeyTableRecord::kAttributeAt, record);
  });
}

// OpenSM may return a record that fails one of these components, since it does not look at them.
void IgnoredComponents(View v) {
  const absl::Span<const mad::FieldSpec> fields = FieldsOfAnswer(v.request.attribute_id());
  const auto is_ignored = [&](const mad::FieldSpec& field) {
    const absl::string_view name = field.name;
    switch (v.request.attribute_id()) {
      case mad::NodeRecord::kId:
        return name == "node_string" && v.request.payload<mad::NodeRecord>().bytes.back() != 0;
      case mad::SwitchInfoRecord::kId:
        return name != "lid";
      case mad::LftRecord::kId:
      case mad::MftRecord::kId:
      case mad::SlToVlRecord::kId:
      case mad::VlArbitrationRecord::kId:
      case mad::PKeyTableRecord::kId:
        return field.bit_offset >= 64;  // The table itself.
      case mad::GuidInfoRecord::kId:
        return field.bit_offset >= 64 || (name == "lid" && v.Wanted("lid") == 0);
      case mad::PortInfoRecord::kId:
        return absl::StartsWith(name, "link_speed_ext") || name == "init_type_reply" ||
               name == "multicast_p_key_trap_suppression_enabled" || name == "max_credit_hint" ||
               name == "link_round_trip_latency";
      case McMemberRecord::kId:
        return name == "proxy_join";
      default:
        return false;
    }
  };
  if (!v.IsQuery()) return;
  const auto has_selector = [&](absl::string_view name) {
    return v.Names(name) && v.Names(absl::StrCat(name, "_selector"));
  };
  if ((v.Is(McMemberRecord::kId) && (has_selector("packet_life_time") || v.Names("proxy_join"))) ||
      (v.IsPathToGroup() && (has_selector("mtu") || has_selector("rate") ||
                             has_selector("packet_life_time") || v.Names("raw_traffic")))) {
    if (v.ours.records.empty()) v.theirs.records.clear();
  }
  View::DropExtra(v.theirs, v.ours, [&](const SaRecord& record) {
    return std::ranges::any_of(fields, [&](const mad::FieldSpec& field) {
      return is_ignored(field) && v.Names(field.name) && !v.Matches(record, field);
    });
  });
}

bool HasSelectors(const View& v) { return v.IsPath() || v.Is(McMemberRecord::kId); }

void LargestAvailable(View v) {
  if (!HasSelectors(v) || v.theirs.status != kSaInvalid) return;
  const auto is_unused_and_outside = [&](absl::string_view name, uint64_t least, uint64_t most) {
    const std::string selector = absl::StrCat(name, "_selector");
    return v.Names(name) && v.Names(selector) &&
           v.Wanted(selector) == UMAD_SA_SELECTOR_LARGEST_AVAIL &&
           (v.Wanted(name) < least || v.Wanted(name) > most);
  };
  if (is_unused_and_outside("mtu", 1, 5) || is_unused_and_outside("rate", 2, 22)) v.AllowAnything();
}

void SelectorWithoutValue(View v) {
  if (!v.Is(McMemberRecord::kId) || v.request.method() == Method::kDelete) return;
  if ((v.Names("mtu_selector") && !v.Names("mtu")) ||
      (v.Names("rate_selector") && !v.Names("rate"))) {
    v.AllowStatuses(UMAD_STATUS_SUCCESS, kSaInvalid);
    if (!v.IsQuery()) return;
    // A group that both give may still differ in another way.
    View::DropExtra(v.ours, v.theirs, [&](const SaRecord& ours) {
      return std::ranges::none_of(v.theirs.records, [&](const SaRecord& theirs) {
        return std::equal(ours.begin(), ours.begin() + sizeof(Gid), theirs.begin());
      });
    });
  }
}

void HiddenGids(View v) {
  if (v.Is(mad::MultiPathRecord::kId) && !v.AskerSeesAll() && v.ours.status == kSaInvalidGid) {
    v.AllowAnything();
  }
}

void SharingOfPaths(View v) {
  if (!v.Is(mad::MultiPathRecord::kId) || !v.Names("numb_path") ||
      v.Wanted("sgid_count") * v.Wanted("dgid_count") < 2 || v.ours.status != v.theirs.status) {
    return;
  }
  if (v.ours.records.size() <= v.Wanted("numb_path") && v.Wanted("numb_path") <= 2)
    v.AllowAnything();
}

// Only the first link of the switch named left, to the asker's port 2, has unequal ends.
void PathsFromASwitch(View v) {
  if (!v.IsPath() || v.IsPathToGroup()) return;
  const auto has_unequal_link = [&](uint64_t lid) {
    const mad::PortInfo info =
        v.InfoOf(lid, 2).value_or(v.InfoOf(lid - 1, 2).value_or(mad::PortInfo()));
    return !v.IsSwitch(lid) &&
           info.Get(mad::kPortInfo.neighbor_mtu) < info.Get(mad::kPortInfo.mtu_cap);
  };
  const auto is_affected = [&](const SaRecord& path) {
    const uint64_t from = v.Get(path, "slid");
    const uint64_t to = v.Get(path, "dlid");
    return (v.IsSwitch(from) && has_unequal_link(to)) || (v.IsSwitch(to) && has_unequal_link(from));
  };
  View::DropExtra(v.ours, v.theirs, is_affected);
  View::DropExtra(v.theirs, v.ours, is_affected);
}

void PathsToAGroup(View v) {
  if (!v.IsPathToGroup() || !v.IsQuery()) return;
  // OpenSM leaves these as the request has them, and compares the P_Key's top bit too.
  v.Blank({"reversible", "qos_class", "raw_traffic"});
  if (v.Names("p_key") && v.Wanted("p_key") < 0x8000 && v.theirs.records.empty())
    v.ours.records.clear();
  // It also tells of a group outside the asker's partitions.
  View::DropExtra(v.theirs, v.ours, [&](const SaRecord& path) {
    return v.ours.records.empty() && !v.AskerSeesAll() && v.Get(path, "p_key") != 0xffff;
  });
}

void LinkLocalPortGid(View v) {
  if (v.Is(McMemberRecord::kId) && !v.IsQuery() && v.Wanted("port_gid") == kDefaultGidPrefix &&
      v.theirs.status == kSaInvalidGid) {
    v.AllowAnything();
  }
}

void ForeignPortGid(View v) {
  if (v.Is(McMemberRecord::kId) && v.IsQuery() && v.Names("port_gid") &&
      v.Wanted("port_gid") == 7) {
    v.theirs.records.clear();
  }
}

void MembersThatAreNotFull(View v) {
  if (!v.Is(McMemberRecord::kId, Method::kDelete) || v.ours.status != UMAD_STATUS_SUCCESS) return;
  const bool is_full = (v.Wanted("join_state") & 9) != 0;
  const bool is_well_known = v.Wanted("mgid") >> 32 == 0xff12'401b;
  if (is_full || !is_well_known) return;
  v.Blank({"join_state"});
  v.SplitState();
}

void ServiceWithoutPKey(View v) {
  if (!v.Is(ServiceRecord::kId) || v.IsQuery()) return;
  const bool has_key = v.Names("service_p_key") && (v.Wanted("service_p_key") & 0x7fff) != 0;
  if (has_key) return;
  if (v.request.method() == Method::kSet && v.theirs.status == UMAD_STATUS_SUCCESS) {
    v.AllowStatuses(kSaInvalid, UMAD_STATUS_SUCCESS);
    v.SplitState();
  }
  v.AllowStatuses(kSaInvalid, kSaNoRecords);
}

void ServiceRefusals(View v) {
  if (v.Is(ServiceRecord::kId, Method::kSet)) {
    v.AllowStatuses(mad::SaStatus(UMAD_SA_STATUS_INSUF_COMPS), kSaInvalid);
  } else if (v.Is(ServiceRecord::kId, Method::kDelete)) {
    v.AllowStatuses(kSaNoRecords, kSaInvalid);
  }
}

void OddSubscriptions(View v) {
  if (!v.Is(mad::InformInfo::kId, Method::kSet)) return;
  const uint64_t gid = v.Wanted("gid");
  const uint64_t first = v.Wanted("lid_range_begin");
  const uint64_t last = v.Wanted("lid_range_end");
  const bool has_range = gid == 0 && first != 0xffff;
  if (v.Wanted("is_generic") > 1 || gid == 7 || (has_range && last != 0 && last < first)) {
    v.AllowStatuses(kSaInvalid, UMAD_STATUS_SUCCESS);
  }
  const bool is_above_all =
      std::ranges::all_of(v.subnet().tables.at(mad::NodeRecord::kId),
                          [&](auto& node) { return View::LidOf(node) < first; });
  if (gid >> 56 == 0xff || (has_range && is_above_all))
    v.AllowStatuses(UMAD_STATUS_SUCCESS, kSaInvalid);
}

void EchoedPathFields(View v) {
  if (!v.IsPath()) return;
  for (SaRecord& path : v.ours.records) {
    for (const absl::string_view name : {"service_id", "tclass", "flow_label", "qos_class"}) {
      const bool is_asked = name == "service_id" || v.Names(name);
      if (is_asked && !v.IsPathToGroup()) v.Set(path, name, 0);
    }
  }
}

// Each SA may choose another partition for a pair of LIDs, and so another SL.
void ChosenPKey(View v) {
  if (!v.IsPath() || v.Names("p_key")) return;
  for (const SaRecord& ours : v.ours.records) {
    for (SaRecord& theirs : v.theirs.records) {
      if (v.Get(ours, "slid") != v.Get(theirs, "slid") ||
          v.Get(ours, "dlid") != v.Get(theirs, "dlid")) {
        continue;
      }
      const uint64_t our_key = v.Get(ours, "p_key");
      const uint64_t their_key = v.Get(theirs, "p_key");
      if ((our_key & 0x7fff) == 0x7fff && (their_key & 0x7fff) != 0x7fff) {
        v.Set(theirs, "p_key", our_key);
        v.Set(theirs, "sl", v.Get(ours, "sl"));
      } else if (our_key == (their_key | 0x8000) && v.Names("qos_class")) {
        v.Set(theirs, "p_key", our_key);  // From a QoS level, it lacks the bit of a full member.
      }
    }
  }
}

void ExactRate(View v) {
  if (!v.IsPath() || !v.Names("rate") || !v.Names("rate_selector") ||
      v.Wanted("rate_selector") != UMAD_SA_SELECTOR_EXACTLY) {
    return;
  }
  View::DropExtra(v.ours, v.theirs,
                  [&](const SaRecord& path) { return v.Get(path, "rate") == v.Wanted("rate"); });
}

void RawPaths(View v) {
  if (v.IsPath() && v.Names("raw_traffic") && v.Wanted("raw_traffic") == 1)
    v.theirs.records.clear();
}

void LeaveAnswer(View v) {
  if (!v.Is(McMemberRecord::kId, Method::kDelete)) return;
  v.Blank({"q_key", "mlid", "mtu", "tclass", "p_key", "rate", "packet_life_time", "sl",
           "flow_label", "hop_limit", "scope", "proxy_join"});
  if ((v.Wanted("join_state") & 9) != 0 && v.ours.records.size() == 1 &&
      v.Get(v.ours.records[0], "join_state") == 0) {
    v.Blank({"join_state"});  // The group has ended, and OpenSM still shows the port's other bits.
  }
}

void NewGroupDefaults(View v) {
  if (v.IsPathToGroup()) v.Blank({"packet_life_time"});
  if (!v.Is(McMemberRecord::kId) || v.request.method() == Method::kDelete) return;
  if (v.IsQuery() && (v.Names("scope") || v.Names("packet_life_time"))) {
    // The groups of the partitions file agree in both, and are the only ones of their kind.
    const auto is_created = [&](const SaRecord& group) { return group[15] != 0xff; };
    View::DropExtra(v.ours, v.theirs, is_created);
    View::DropExtra(v.theirs, v.ours, is_created);
  }
  v.Blank({"packet_life_time", "scope"});
}

void ProxyBit(View v) {
  if (!v.Is(McMemberRecord::kId)) return;
  for (SaRecord& record : v.theirs.records) record.back() &= ~1U;
  v.Blank({"proxy_join"});
}

void ChosenMgid(View v) {
  if (v.Is(McMemberRecord::kId, Method::kSet) && v.Wanted("mgid") == 0) v.Blank({"mgid"});
}

void ServiceLease(View v) {
  if (v.Is(ServiceRecord::kId)) v.Blank({"service_lease"});
}

void SubscriptionNumbers(View v) {
  if (v.Is(mad::InformInfoRecord::kId)) v.Blank({"enum"});
}

template <void (*Erase)(View)>
void OnView(SaExchange& exchange) {
  Erase(View(exchange));
}

}  // namespace

absl::Span<const SaDifference> AllowedSaDifferences() {
  static constexpr auto kDifferences = std::to_array<SaDifference>({
      {"Unknown attribute or method", OnView<UnservedRequests>},
      {"SMInfoRecord of a LID that no port has", OnView<SmInfoOfNobody>},
      {"Alias GUIDs", OnView<AliasGuids>},
      {"ClassPortInfo", OnView<Capabilities>},
      {"The SM's own settings", OnView<SettingsOfTheSm>},
      {"Number of a P_Key block", OnView<PKeyBlockNumbers>},
      {"P_Key block beyond the table", OnView<MissingPKeyBlocks>},
      {"Switch port that is down", OnView<PortsThatAreDown>},
      {"Ports of a node that the asker cannot see", OnView<PortsOfHiddenNodes>},
      {"Link of a port that is only a limited member", OnView<LinksOfLimitedMembers>},
      {"Links by a switch's LID, with an LMC", OnView<LinksOfSwitchesWithAnLmc>},
      {"Query by a port's GUID or base LID alone", OnView<QueriesByOneField>},
      {"Components that OpenSM ignores", OnView<IgnoredComponents>},
      {"Bad value beside \"largest available\"", OnView<LargestAvailable>},
      {"Selector without its value", OnView<SelectorWithoutValue>},
      {"Fields that a path repeats", OnView<EchoedPathFields>},
      {"P_Key of a path that names none", OnView<ChosenPKey>},
      {"Path of exactly a lower rate", OnView<ExactRate>},
      {"Path for raw packets", OnView<RawPaths>},
      {"Path between a switch and its neighbour", OnView<PathsFromASwitch>},
      {"Path to a group", OnView<PathsToAGroup>},
      {"MultiPathRecord with a hidden port", OnView<HiddenGids>},
      {"MultiPathRecord with few paths", OnView<SharingOfPaths>},
      {"Link-local GID in a join or leave", OnView<LinkLocalPortGid>},
      {"Query for a member of another subnet", OnView<ForeignPortGid>},
      {"Answer to a leave", OnView<LeaveAnswer>},
      {"Leave from a well-known group with no full member", OnView<MembersThatAreNotFull>},
      {"Scope and lifetime of a new group", OnView<NewGroupDefaults>},
      {"Proxy bit", OnView<ProxyBit>},
      {"MGID that the SA chooses", OnView<ChosenMgid>},
      {"Service without a P_Key", OnView<ServiceWithoutPKey>},
      {"Status of a refused service", OnView<ServiceRefusals>},
      {"Lease of a service", OnView<ServiceLease>},
      {"Odd subscriptions", OnView<OddSubscriptions>},
      {"Number of a subscription", OnView<SubscriptionNumbers>},
  });
  return kDifferences;
}

bool DependsOnTheSm(mad::AttributeId id, absl::string_view field) {
  switch (id) {
    case mad::SmInfoRecord::kId:
      return field == "act_count" || field == "sm_key";
    case mad::SwitchInfoRecord::kId:
      return field == "multicast_fdb_top" || field == "port_state_change";
    case mad::PortInfoRecord::kId:
      return field == "local_port_num" || field == "client_reregister" ||
             field == "partition_enforcement_inbound" || field == "partition_enforcement_outbound";
    default:
      return false;
  }
}

}  // namespace weft::test
