#include "sm/config/qos_policy_conf.h"

#include <infiniband/verbs.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "mad/wire/link_rate.h"
#include "sm/config/conf_values.h"
#include "sm/config/qos_policy_syntax.h"

namespace weft::sm {
namespace {

constexpr uint64_t kHighestSl = 15;

// How the numbers of a list become members of a set.
struct NumberKind {
  uint64_t most = UINT64_MAX;
  uint64_t mask = UINT64_MAX;
  uint64_t offset = 0;
};
constexpr NumberKind kAnyNumbers;
constexpr NumberKind kQosClassNumbers{.most = 0xfff};
constexpr NumberKind kPartitionNumbers{.most = 0xffff, .mask = 0x7fff};
// These protocols put the TCP port in the low 16 bits of a service ID.
constexpr NumberKind kSdpPorts{.most = 0xffff, .offset = 0x1'0000};
constexpr NumberKind kRdmaCmTcpPorts{.most = 0xffff, .offset = 0x106'0000};

enum class UlpCriterion : uint8_t { kServiceId, kPartition, kSource, kDestination, kBothEnds };

// One kind of line in `qos-ulps`: "PROTOCOL, PARAMETER LIST : SL".
struct UlpForm {
  absl::string_view protocol;
  absl::string_view parameter;
  UlpCriterion criterion;
  NumberKind numbers;
  absl::string_view usual_list;  // What "PROTOCOL : SL" means; empty if that is not allowed.
};
constexpr auto kUlpForms = std::to_array<UlpForm>({
    {"sdp", "port-num", UlpCriterion::kServiceId, kSdpPorts, "0-0xffff"},
    {"rds", "port-num", UlpCriterion::kServiceId, kRdmaCmTcpPorts, "18634"},
    {"iser", "port-num", UlpCriterion::kServiceId, kRdmaCmTcpPorts, "3260"},
    {"ipoib", "pkey", UlpCriterion::kPartition, kPartitionNumbers, "0x7fff"},
    {"srp", "target-port-guid", UlpCriterion::kDestination},
    {"any", "service-id", UlpCriterion::kServiceId},
    {"any", "pkey", UlpCriterion::kPartition, kPartitionNumbers},
    {"any", "target-port-guid", UlpCriterion::kDestination},
    {"any", "source-port-guid", UlpCriterion::kSource},
    {"any", "source-target-port-guid", UlpCriterion::kBothEnds},
});

// Indices by name, in lower case, since OpenSM compares the names of groups and levels so.
using QosNames = std::map<std::string, size_t>;

std::string QosNameKey(absl::string_view name) {
  return absl::AsciiStrToLower(absl::StrJoin(SplitQosList(name), ","));
}

class QosPolicyReader {
 public:
  QosPolicyReader(const TextFile& file, std::vector<std::string>& warnings)
      : file_(file), warnings_(warnings) {}

  absl::StatusOr<QosPolicy> Read(const QosOutline& outline) &&;

 private:
  absl::Status ReadPortGroup(const QosBlock& block);
  absl::Status ReadPortNames(const QosEntry& entry, PortGroup& group) const;
  absl::Status ReadNodeTypes(const QosEntry& entry, PortGroup& group) const;
  absl::Status ReadLevel(const QosBlock& block);
  absl::Status ReadMatchRule(const QosBlock& block);
  absl::Status ReadUlp(const QosEntry& entry);
  absl::Status AddUlpRule(const UlpForm& form, const QosEntry& list, size_t level);

  // Refuses a key that is in neither list, a second one of `single`, and an empty value.
  absl::Status CheckKeys(const QosBlock& block, std::vector<std::string> single,
                         const std::vector<std::string>& repeatable) const;
  absl::StatusOr<const QosEntry*> Required(const QosBlock& block, absl::string_view key) const;
  absl::Status Define(const QosBlock& block, size_t index, QosNames& names);
  absl::StatusOr<size_t> LookUp(int line, absl::string_view name, const QosNames& names,
                                absl::string_view kind) const;
  absl::StatusOr<uint64_t> Number(const QosEntry& entry, absl::string_view text, uint64_t least,
                                  uint64_t most) const;
  absl::Status ReadRanges(const QosEntry& entry, NumberKind kind, NumberSet& set) const;
  void Warn(int line, absl::string_view cause) {
    warnings_.emplace_back(file_.Error(line, cause).message());
  }

  const TextFile& file_;
  std::vector<std::string>& warnings_;
  QosPolicy policy_;
  QosNames group_names_;
  QosNames level_names_;
  std::optional<size_t> default_of_ulps_;
};

absl::StatusOr<QosPolicy> QosPolicyReader::Read(const QosOutline& outline) && {
  for (const QosBlock& block : outline.port_groups) WEFT_RETURN_IF_ERROR(ReadPortGroup(block));
  for (const QosBlock& block : outline.levels) WEFT_RETURN_IF_ERROR(ReadLevel(block));
  // Match rules come before the lines of `qos-ulps`, wherever those stand in the file.
  for (const QosBlock& block : outline.match_rules) WEFT_RETURN_IF_ERROR(ReadMatchRule(block));
  for (const QosEntry& entry : outline.ulps) WEFT_RETURN_IF_ERROR(ReadUlp(entry));
  if (!outline.setup.empty()) {
    Warn(outline.setup.front().line,
         "qos-setup has no effect, as in OpenSM; use the qos_* options of opensm.conf");
  }
  if (const auto named = level_names_.find("default"); named != level_names_.end()) {
    policy_.default_level = named->second;
  } else if (default_of_ulps_) {
    policy_.default_level = *default_of_ulps_;
  } else {
    return file_.Error(1,
                       "a policy needs a qos-level named DEFAULT, or 'default : SL' in qos-ulps");
  }
  return std::move(policy_);
}

absl::Status QosPolicyReader::ReadPortGroup(const QosBlock& block) {
  WEFT_RETURN_IF_ERROR(CheckKeys(block, {"name", "use"},
                                 {"port-guid", "port-name", "pkey", "partition", "node-type"}));
  WEFT_RETURN_IF_ERROR(Define(block, policy_.groups.size(), group_names_));
  PortGroup& group = policy_.groups.emplace_back();
  for (const QosEntry& entry : block.entries) {
    if (entry.key == "port-guid") {
      WEFT_RETURN_IF_ERROR(ReadRanges(entry, kAnyNumbers, group.guids));
    } else if (entry.key == "pkey") {
      WEFT_RETURN_IF_ERROR(ReadRanges(entry, kPartitionNumbers, group.partitions));
    } else if (entry.key == "partition") {
      for (const std::string& name : SplitQosList(entry.value)) group.partition_names.insert(name);
    } else if (entry.key == "port-name") {
      WEFT_RETURN_IF_ERROR(ReadPortNames(entry, group));
    } else if (entry.key == "node-type") {
      WEFT_RETURN_IF_ERROR(ReadNodeTypes(entry, group));
    }
  }
  return absl::OkStatus();
}

absl::Status QosPolicyReader::ReadPortNames(const QosEntry& entry, PortGroup& group) const {
  for (const std::string& name : SplitQosList(entry.value)) {
    const size_t slash = absl::AsciiStrToLower(name).rfind("/p");
    const uint64_t port =
        slash == std::string::npos ? 0 : ParseConfNumber(name.substr(slash + 2)).value_or(0);
    if (port == 0 || port >= UINT8_MAX) {
      return file_.Error(entry.line, absl::StrCat("'", Printable(name),
                                                  "' is no port name, such as 'node1 HCA-1/P1'"));
    }
    group.port_names.emplace(name.substr(0, slash), port);
  }
  return absl::OkStatus();
}

absl::Status QosPolicyReader::ReadNodeTypes(const QosEntry& entry, PortGroup& group) const {
  for (const std::string& item : SplitQosList(entry.value)) {
    const std::string type = absl::AsciiStrToUpper(item);
    if (type != "CA" && type != "SWITCH" && type != "ROUTER" && type != "ALL" && type != "SELF") {
      return file_.Error(entry.line, absl::StrCat("'", Printable(item),
                                                  "' is not CA, SWITCH, ROUTER, ALL or SELF"));
    }
    if (type == "CA" || type == "ALL") group.node_types.insert(mad::NodeType::kCa);
    if (type == "SWITCH" || type == "ALL") group.node_types.insert(mad::NodeType::kSwitch);
    if (type == "ROUTER" || type == "ALL") group.node_types.insert(mad::NodeType::kRouter);
    if (type == "SELF") group.has_sm_port = true;
  }
  return absl::OkStatus();
}

absl::Status QosPolicyReader::ReadLevel(const QosBlock& block) {
  constexpr uint64_t kHighestCode = 0x3f;
  WEFT_RETURN_IF_ERROR(CheckKeys(block,
                                 {"name", "use", "sl", "mtu-limit", "rate-limit", "packet-life"},
                                 {"pkey", "path-bits"}));
  WEFT_RETURN_IF_ERROR(Define(block, policy_.levels.size(), level_names_));
  WEFT_RETURN_IF_ERROR(Required(block, "sl").status());
  QosLevel& level = policy_.levels.emplace_back();
  for (const QosEntry& entry : block.entries) {
    if (entry.key == "sl") {
      WEFT_ASSIGN_OR_RETURN(level.sl, Number(entry, entry.value, 0, kHighestSl));
    } else if (entry.key == "mtu-limit") {
      WEFT_ASSIGN_OR_RETURN(level.mtu_limit, Number(entry, entry.value, IBV_MTU_256, IBV_MTU_4096));
    } else if (entry.key == "rate-limit") {
      WEFT_ASSIGN_OR_RETURN(const uint64_t rate, Number(entry, entry.value, 0, kHighestCode));
      if (mad::SaRateMbps(rate) == 0) {
        return file_.Error(entry.line, "'rate-limit' takes a rate's code, such as 7 for 40 Gb/s");
      }
      level.rate_limit = rate;
    } else if (entry.key == "packet-life") {
      WEFT_ASSIGN_OR_RETURN(level.packet_life, Number(entry, entry.value, 0, kHighestCode));
    } else if (entry.key == "pkey") {
      WEFT_RETURN_IF_ERROR(ReadRanges(entry, kPartitionNumbers, level.partitions));
    } else if (entry.key == "path-bits") {
      Warn(entry.line, "path-bits has no effect, as in OpenSM");
    }
  }
  return absl::OkStatus();
}

absl::Status QosPolicyReader::ReadMatchRule(const QosBlock& block) {
  WEFT_RETURN_IF_ERROR(CheckKeys(block, {"qos-level-name", "use"},
                                 {"source", "destination", "qos-class", "service-id", "pkey"}));
  QosMatchRule& rule = policy_.rules.emplace_back();
  WEFT_ASSIGN_OR_RETURN(const QosEntry* const level, Required(block, "qos-level-name"));
  WEFT_ASSIGN_OR_RETURN(rule.level, LookUp(level->line, level->value, level_names_, "qos-level"));
  for (const QosEntry& entry : block.entries) {
    if (entry.key == "source" || entry.key == "destination") {
      for (const std::string& name : SplitQosList(entry.value)) {
        WEFT_ASSIGN_OR_RETURN(const size_t group,
                              LookUp(entry.line, name, group_names_, "port-group"));
        (entry.key == "source" ? rule.source_groups : rule.destination_groups).push_back(group);
      }
    } else if (entry.key == "qos-class") {
      WEFT_RETURN_IF_ERROR(ReadRanges(entry, kQosClassNumbers, rule.qos_classes));
    } else if (entry.key == "service-id") {
      WEFT_RETURN_IF_ERROR(ReadRanges(entry, kAnyNumbers, rule.service_ids));
    } else if (entry.key == "pkey") {
      WEFT_RETURN_IF_ERROR(ReadRanges(entry, kPartitionNumbers, rule.partitions));
    }
  }
  return absl::OkStatus();
}

absl::Status QosPolicyReader::ReadUlp(const QosEntry& entry) {
  WEFT_ASSIGN_OR_RETURN(const uint64_t sl, Number(entry, entry.value, 0, kHighestSl));
  const size_t level = policy_.levels.size();
  policy_.levels.push_back({.sl = static_cast<uint8_t>(sl)});
  if (entry.key == "default") {
    default_of_ulps_ = level;
    return absl::OkStatus();
  }
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(entry.key, absl::MaxSplits(',', 1));
  std::vector<std::string> known = {"default"};
  for (const UlpForm& form : kUlpForms) {
    known.push_back(absl::StrCat(form.protocol, ", ", form.parameter, " LIST"));
    if (absl::StripAsciiWhitespace(parts.first) != form.protocol) continue;
    absl::string_view list = absl::StripAsciiWhitespace(parts.second);
    if (list.empty() && !form.usual_list.empty()) {
      list = form.usual_list;
    } else if (!absl::ConsumePrefix(&list, form.parameter)) {
      continue;
    }
    return AddUlpRule(form, {entry.line, std::string(form.parameter), std::string(list)}, level);
  }
  return file_.Error(entry.line, absl::StrCat("'", Printable(entry.key),
                                              "' is none of: ", absl::StrJoin(known, "; ")));
}

absl::Status QosPolicyReader::AddUlpRule(const UlpForm& form, const QosEntry& list, size_t level) {
  QosMatchRule& rule = policy_.rules.emplace_back(QosMatchRule{.level = level});
  if (form.criterion == UlpCriterion::kServiceId) {
    return ReadRanges(list, form.numbers, rule.service_ids);
  }
  if (form.criterion == UlpCriterion::kPartition) {
    return ReadRanges(list, form.numbers, rule.partitions);
  }
  if (form.criterion == UlpCriterion::kBothEnds) {
    Warn(list.line,
         "as in OpenSM, and whatever its manual says, this matches only paths with both ends in "
         "the list; for either end, use source-port-guid and target-port-guid");
  }
  const size_t group = policy_.groups.size();
  if (form.criterion != UlpCriterion::kDestination) rule.source_groups = {group};
  if (form.criterion != UlpCriterion::kSource) rule.destination_groups = {group};
  return ReadRanges(list, form.numbers, policy_.groups.emplace_back().guids);
}

absl::Status QosPolicyReader::CheckKeys(const QosBlock& block, std::vector<std::string> single,
                                        const std::vector<std::string>& repeatable) const {
  std::vector<std::string> known = single;
  known.insert(known.end(), repeatable.begin(), repeatable.end());
  for (const QosEntry& entry : block.entries) {
    const std::string key = absl::StrCat("'", Printable(entry.key), "'");
    if (std::ranges::count(known, entry.key) == 0) {
      return file_.Error(entry.line, absl::StrCat(key, " has no place in this block",
                                                  DidYouMean(entry.key, known)));
    }
    if (std::ranges::count(repeatable, entry.key) == 0 && std::erase(single, entry.key) == 0) {
      return file_.Error(entry.line, absl::StrCat("this block has a ", key, " already"));
    }
    if (entry.value.empty() && entry.key != "use") {
      return file_.Error(entry.line, absl::StrCat(key, " lacks its value"));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<const QosEntry*> QosPolicyReader::Required(const QosBlock& block,
                                                          absl::string_view key) const {
  for (const QosEntry& entry : block.entries) {
    if (entry.key == key) return &entry;
  }
  return file_.Error(block.line, absl::StrCat("this block lacks its '", key, ":'"));
}

absl::Status QosPolicyReader::Define(const QosBlock& block, size_t index, QosNames& names) {
  WEFT_ASSIGN_OR_RETURN(const QosEntry* const name, Required(block, "name"));
  if (!names.emplace(QosNameKey(name->value), index).second) {
    Warn(name->line, "an earlier block has this name, so this one has no effect");
  }
  return absl::OkStatus();
}

absl::StatusOr<size_t> QosPolicyReader::LookUp(int line, absl::string_view name,
                                               const QosNames& names,
                                               absl::string_view kind) const {
  if (const auto found = names.find(QosNameKey(name)); found != names.end()) return found->second;
  std::vector<std::string> known;
  for (const auto& [other, index] : names) known.push_back(Printable(other));
  return file_.Error(line, absl::StrCat("no ", kind, " is named '", Printable(name), "'",
                                        DidYouMean(QosNameKey(name), known)));
}

absl::StatusOr<uint64_t> QosPolicyReader::Number(const QosEntry& entry, absl::string_view text,
                                                 uint64_t least, uint64_t most) const {
  text = absl::StripAsciiWhitespace(text);
  const std::optional<uint64_t> number = ParseConfNumber(text);
  if (number && *number >= least && *number <= most) return *number;
  const std::string limit = most <= UINT8_MAX ? absl::StrCat(most) : absl::StrFormat("%#x", most);
  return file_.Error(entry.line,
                     absl::StrFormat("'%s' takes a number from %d to %s, not '%s'",
                                     Printable(entry.key), least, limit, Printable(text)));
}

absl::Status QosPolicyReader::ReadRanges(const QosEntry& entry, NumberKind kind,
                                         NumberSet& set) const {
  for (const absl::string_view range : absl::StrSplit(entry.value, ',')) {
    const std::vector<absl::string_view> ends = absl::StrSplit(range, absl::MaxSplits('-', 1));
    WEFT_ASSIGN_OR_RETURN(uint64_t first, Number(entry, ends.front(), 0, kind.most));
    WEFT_ASSIGN_OR_RETURN(uint64_t last, Number(entry, ends.back(), 0, kind.most));
    first = (first & kind.mask) + kind.offset;
    last = (last & kind.mask) + kind.offset;
    set.Add(std::min(first, last), std::max(first, last));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<const QosPolicy>> ParseQosPolicy(
    const TextFile& file, std::vector<std::string>& warnings) {
  WEFT_ASSIGN_OR_RETURN(const QosOutline outline, ReadQosOutline(file));
  WEFT_ASSIGN_OR_RETURN(QosPolicy policy, QosPolicyReader(file, warnings).Read(outline));
  return std::make_shared<const QosPolicy>(std::move(policy));
}

}  // namespace weft::sm
