#include "sm/config/partitions_conf.h"

#include <infiniband/umad_sa_mcm.h>

#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "sm/config/conf_values.h"

namespace weft::sm {
namespace {

using mad::kMcMemberRecord;

// NAME or NAME=VALUE.
struct Item {
  bool Is(absl::string_view keyword) const { return absl::EqualsIgnoreCase(name, keyword); }

  int line = 0;
  std::string name;
  std::optional<std::string> value;
};

// DEFINITION : PROPERTIES ;
struct Rule {
  std::vector<Item> definition;
  std::vector<Item> properties;
};

class RuleSplitter {
 public:
  RuleSplitter(const TextFile& file, std::vector<std::string>& warnings)
      : file_(file), warnings_(warnings) {}

  absl::StatusOr<std::vector<Rule>> Split() && {
    for (const TextLine& line : file_) {
      const std::string text = PlainText(line.text);
      for (const char c : text) WEFT_RETURN_IF_ERROR(Take(c, line.number));
      absl::StripTrailingAsciiWhitespace(&text_);
      if (in_properties_ && !absl::EndsWith(text_, "=")) EndItem();
    }
    if (!in_properties_ && !text_.empty()) EndItem();
    if (rule_.definition.empty()) return std::move(rules_);
    const int line = rule_.definition.front().line;
    if (!in_properties_) return MissingColon(line);
    warnings_.emplace_back(file_.Error(line, "this rule lacks its ';'").message());
    rules_.push_back(std::move(rule_));
    return std::move(rules_);
  }

 private:
  absl::Status MissingColon(int line) const {
    return file_.Error(line, "expected a rule, as in 'NAME=P_KEY, FLAGS : MEMBERS ;'");
  }

  absl::Status Take(char c, int line) {
    if (text_.empty() && absl::ascii_isspace(c)) return absl::OkStatus();
    if (text_.empty()) line_ = line;
    const bool in_gid = in_properties_ && absl::StartsWithIgnoreCase(text_, "mgid");
    if (c == ',') {
      EndItem();
    } else if (c == ':' && !in_gid) {
      EndItem();
      if (in_properties_ &&
          (rule_.properties.empty() || !rule_.properties.back().Is("defmember"))) {
        return file_.Error(line, "a rule has one ':'; does the one before lack its ';'?");
      }
      in_properties_ = true;
    } else if (c == ';') {
      if (!in_properties_ && rule_.definition.empty() && text_.empty()) {
        return absl::OkStatus();
      }
      if (!std::exchange(in_properties_, true)) return MissingColon(line);
      EndItem();
      rules_.push_back(std::exchange(rule_, {}));
      in_properties_ = false;
    } else {
      text_ += c;
    }
    return absl::OkStatus();
  }

  void EndItem() {
    const std::string text = std::exchange(text_, "");
    const size_t equals = text.find('=');
    Item item{line_,
              std::string(absl::StripAsciiWhitespace(absl::string_view(text).substr(0, equals)))};
    if (equals != std::string::npos)
      item.value.emplace(absl::StripAsciiWhitespace(absl::string_view(text).substr(equals + 1)));
    // The partition's name may be empty.
    if (item.name.empty() && !item.value && !rule_.definition.empty()) return;
    (in_properties_ ? rule_.properties : rule_.definition).push_back(std::move(item));
  }

  const TextFile& file_;
  std::vector<std::string>& warnings_;
  std::vector<Rule> rules_;
  Rule rule_;
  bool in_properties_ = false;
  std::string text_;  // The item that is being read, which began on `line_`; no blank leads it.
  int line_ = 1;
};

// One group for each of its scopes.
struct GroupDraft {
  mad::McMemberRecord record;
  std::set<uint8_t> scopes;
  bool has_q_key = false;  // Whether a flag gave it.
};

class RuleReader {
 public:
  RuleReader(const TextFile& file, std::vector<std::string>& warnings)
      : file_(file), warnings_(warnings) {}

  absl::StatusOr<std::vector<Partition>> Read(const std::vector<Rule>& rules) && {
    for (const Rule& rule : rules) {
      const std::optional<std::string>& key = rule.definition.front().value;
      if (key) named_numbers_.insert(ParseConfNumber(*key).value_or(0) & kDefaultPartition);
    }
    for (const Rule& rule : rules) WEFT_RETURN_IF_ERROR(ReadRule(rule));
    return std::move(partitions_);
  }

 private:
  void Warn(const Item& item, absl::string_view cause) {
    warnings_.emplace_back(file_.Error(item.line, cause).message());
  }

  absl::StatusOr<uint64_t> Number(const Item& item, uint64_t least, uint64_t most) const {
    const std::optional<uint64_t> number = ParseConfNumber(item.value.value_or(""));
    if (number && *number >= least && *number <= most) return *number;
    return file_.Error(item.line, absl::StrFormat("'%s' takes a number from %d to %#x, not '%s'",
                                                  Printable(item.name), least, most,
                                                  Printable(item.value.value_or(""))));
  }

  absl::Status ReadRule(const Rule& rule) {
    WEFT_ASSIGN_OR_RETURN(partition_, FindOrAdd(rule.definition.front()));
    usual_ = Membership::kLimited;
    takes_index0_ = false;
    GroupDraft broadcast{IpoibBroadcastGroup(partition_->number)};
    bool has_ipoib = false;
    for (const Item& flag : absl::MakeConstSpan(rule.definition).subspan(1)) {
      WEFT_ASSIGN_OR_RETURN(const bool is_for_group, ReadGroupFlag(flag, broadcast));
      if (flag.Is("ipoib")) {
        has_ipoib = true;
      } else if (flag.Is("indx0")) {
        takes_index0_ = true;
      } else if (flag.name == "defmember") {
        ReadUsualMembership(flag);
      } else if (!is_for_group) {
        Warn(flag, absl::StrCat("the unknown flag '", Printable(flag.name), "' is ignored"));
      }
    }
    partition_->sl = broadcast.record.Get(kMcMemberRecord.sl);
    if (has_ipoib) {
      // Hosts join at link-local scope, and OpenSM makes that group whatever scopes the rule names.
      GroupDraft with_link_local = broadcast;
      with_link_local.scopes.insert(UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL);
      AddGroups(with_link_local);
    }
    return ReadProperties(rule.properties, broadcast);
  }

  absl::StatusOr<Partition*> FindOrAdd(const Item& head) {
    uint64_t number = 0;
    if (head.value) {
      WEFT_ASSIGN_OR_RETURN(number, Number(head, 0, UINT16_MAX));
    } else if (absl::ascii_isdigit(head.name.empty() ? ' ' : head.name.front())) {
      number = ParseConfNumber(head.name).value_or(0);  // A key with no name.
    }
    number &= kDefaultPartition;
    if (const auto found = by_number_.find(number); found != by_number_.end()) {
      return &partitions_[found->second];
    }
    if (const auto found = by_name_.find(head.name); number == 0 && found != by_name_.end()) {
      return &partitions_[found->second];
    }
    while (number == 0 && ++last_generated_ < kDefaultPartition) {
      if (!named_numbers_.contains(last_generated_)) number = last_generated_;
    }
    if (number == 0) return file_.Error(head.line, "no P_Key is left for this partition");
    named_numbers_.insert(number);
    by_number_.emplace(number, partitions_.size());
    if (!head.name.empty()) by_name_.emplace(head.name, partitions_.size());
    return &partitions_.emplace_back(Partition{head.name, static_cast<uint16_t>(number)});
  }

  // As in OpenSM, the word may be cut short and must be in lower case. Reading FULL as full would
  // grant more than the same file does there.
  static std::optional<Membership> ParseMembership(absl::string_view word) {
    if (absl::StartsWith("full", word)) return Membership::kFull;
    if (absl::StartsWith("both", word)) return Membership::kBoth;
    if (absl::StartsWith("limited", word)) return Membership::kLimited;
    return std::nullopt;
  }

  void WarnOfMembership(const Item& item, absl::string_view outcome) {
    const std::string word = item.value.value_or("");
    const bool lacks_only_case = ParseMembership(absl::AsciiStrToLower(word)) && !word.empty();
    Warn(item, absl::StrCat("'", Printable(word), "' is not full, limited or both",
                            lacks_only_case ? " in lower case" : "", ", and ", outcome));
  }

  Membership MembershipOf(const Item& item) {
    if (item.value.value_or("").empty()) return usual_;
    const std::optional<Membership> membership = ParseMembership(*item.value);
    if (!membership) WarnOfMembership(item, "counts as limited");
    return membership.value_or(Membership::kLimited);
  }

  void ReadUsualMembership(const Item& item) {
    const std::optional<Membership> membership =
        item.value.value_or("").empty() ? std::nullopt : ParseMembership(*item.value);
    if (!membership) WarnOfMembership(item, "is ignored");
    usual_ = membership.value_or(usual_);
  }

  // False if it is no flag of a group.
  absl::StatusOr<bool> ReadGroupFlag(const Item& flag, GroupDraft& group) const {
    const auto set = [&](const auto& field, uint64_t least, uint64_t most) -> absl::StatusOr<bool> {
      WEFT_ASSIGN_OR_RETURN(const uint64_t value, Number(flag, least, most));
      mad::WriteBits(group.record.bytes.data(), field.bit_offset, field.bit_width, value);
      if (flag.Is("scope")) group.scopes.insert(value);
      if (flag.Is("Q_Key")) group.has_q_key = true;
      return true;
    };
    if (flag.Is("rate")) return set(kMcMemberRecord.rate, 2, 0x3f);
    if (flag.Is("mtu")) return set(kMcMemberRecord.mtu, 1, 5);
    if (flag.Is("sl")) return set(kMcMemberRecord.sl, 0, 0xf);
    if (flag.Is("scope")) return set(kMcMemberRecord.scope, 1, 0xf);
    if (flag.Is("Q_Key")) return set(kMcMemberRecord.q_key, 0, UINT32_MAX);
    if (flag.Is("TClass")) return set(kMcMemberRecord.tclass, 0, UINT8_MAX);
    if (flag.Is("FlowLabel")) return set(kMcMemberRecord.flow_label, 0, 0xfffff);
    return false;
  }

  absl::Status ReadProperties(absl::Span<const Item> items, const GroupDraft& broadcast) {
    for (size_t next = 0; next < items.size();) {
      const Item& item = items[next++];
      if (item.name == "defmember") {
        ReadUsualMembership(item);
      } else if (item.Is("mgid")) {
        WEFT_ASSIGN_OR_RETURN(GroupDraft group, BeginGroup(item, broadcast));
        for (; next < items.size(); ++next) {
          WEFT_ASSIGN_OR_RETURN(const bool is_for_group, ReadGroupFlag(items[next], group));
          if (!is_for_group) break;
        }
        AddGroupIfSound(item, group, broadcast.record);
      } else {
        WEFT_RETURN_IF_ERROR(ReadMember(item));
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReadMember(const Item& item) {
    if (item.Is("NONE")) return absl::OkStatus();
    const std::vector<std::string> keywords = {"ALL", "ALL_CAS", "ALL_SWITCHES", "ALL_ROUTERS",
                                               "SELF"};
    for (size_t i = 0; i < keywords.size(); ++i) {
      if (!item.Is(keywords[i])) continue;
      partition_->members.push_back(
          {static_cast<Partition::Ports>(i + 1), MembershipOf(item), Guid(), takes_index0_});
      return absl::OkStatus();
    }
    const std::optional<uint64_t> guid = ParseConfNumber(item.name);
    if (guid.value_or(0) == 0) {
      return file_.Error(
          item.line, absl::StrCat("'", Printable(item.name),
                                  "' is no port GUID, such as 0x0002c90300000005, and no keyword",
                                  DidYouMean(item.name, keywords)));
    }
    partition_->members.push_back(
        {Partition::Ports::kOne, MembershipOf(item), Guid(*guid), takes_index0_});
    return absl::OkStatus();
  }

  // A group starts with the flags of its rule, except for the traffic class.
  absl::StatusOr<GroupDraft> BeginGroup(const Item& item, GroupDraft group) const {
    std::optional<Gid> mgid = ParseGid(item.value.value_or(""));
    if (!mgid || !IsMulticast(*mgid)) {
      return file_.Error(item.line, absl::StrCat("'", Printable(item.value.value_or("")),
                                                 "' is no multicast GID"));
    }
    if (!IsIpGroup(*mgid)) {
      if (!group.has_q_key) group.record.Set(kMcMemberRecord.q_key, QKey(0));
    } else if ((mgid->prefix >> 16 & 0xffff) == 0) {
      mgid->prefix |= uint64_t{group.record.Get(kMcMemberRecord.p_key).value()} << 16;
    }
    group.record.Set(kMcMemberRecord.mgid, *mgid).Set(kMcMemberRecord.tclass, 0);
    return group;
  }

  void AddGroupIfSound(const Item& item, const GroupDraft& group,
                       const mad::McMemberRecord& broadcast) {
    const Gid mgid = group.record.Get(kMcMemberRecord.mgid);
    const auto differs = [&](const auto& field) {
      return group.record.Get(field) != broadcast.Get(field);
    };
    if (IsIpGroup(mgid) && ((mgid.prefix >> 16 & kDefaultPartition) != partition_->number ||
                            differs(kMcMemberRecord.mtu) || differs(kMcMemberRecord.rate))) {
      Warn(item,
           "this IP group is left out: its P_Key, MTU and rate must be those of the partition");
    } else {
      AddGroups(group);
    }
  }

  void AddGroups(GroupDraft group) {
    if (group.scopes.empty()) group.scopes.insert(group.record.Get(kMcMemberRecord.scope));
    for (const uint8_t scope : group.scopes) {
      Gid mgid = group.record.Get(kMcMemberRecord.mgid);
      mgid.prefix = (mgid.prefix & ~(uint64_t{0xf} << 48)) | uint64_t{scope} << 48;
      group.record.Set(kMcMemberRecord.mgid, mgid)
          .Set(kMcMemberRecord.scope, scope)
          .Set(kMcMemberRecord.hop_limit,
               scope == UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL ? 0 : UINT8_MAX);
      if (mgids_.insert(mgid).second) partition_->groups.push_back(group.record);
    }
  }

  const TextFile& file_;
  std::vector<std::string>& warnings_;
  std::vector<Partition> partitions_ = {{.name = "Default", .number = kDefaultPartition}};
  // Indices into `partitions_`. A name stands for the first partition that had it.
  std::map<uint64_t, size_t> by_number_ = {{kDefaultPartition, 0}};
  std::map<std::string, size_t> by_name_ = {{"Default", 0}};
  std::set<uint64_t> named_numbers_;
  uint64_t last_generated_ = 0;
  std::set<Gid> mgids_;

  // Of the rule that is being read.
  Partition* partition_ = nullptr;
  Membership usual_ = Membership::kLimited;
  bool takes_index0_ = false;
};

}  // namespace

absl::StatusOr<std::vector<Partition>> ParsePartitionsConf(const TextFile& file,
                                                           std::vector<std::string>& warnings) {
  WEFT_ASSIGN_OR_RETURN(const std::vector<Rule> rules, RuleSplitter(file, warnings).Split());
  if (rules.empty()) return std::vector<Partition>();
  return RuleReader(file, warnings).Read(rules);
}

}  // namespace weft::sm
