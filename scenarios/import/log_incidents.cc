#include "scenarios/import/log_incidents.h"

#include <infiniband/umad_sa.h>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mad/support/text.h"
#include "mad/wire/common_attributes.h"
#include "mad/wire/sa_records.h"
#include "scenarios/import/log_parties.h"

namespace weft::scenarios {
namespace {

// The word that follows the first of `labels` that `message` has; empty if it has none.
absl::string_view WordAfter(absl::string_view message,
                            std::initializer_list<absl::string_view> labels) {
  for (const absl::string_view label : labels) {
    const size_t at = message.find(label);
    if (at == absl::string_view::npos) continue;
    message.remove_prefix(at + label.size());
    return message.substr(0, message.find_first_of(" ,()"));
  }
  return "";
}

std::optional<uint64_t> NumberAfter(absl::string_view message,
                                    std::initializer_list<absl::string_view> labels) {
  return ParseNumber(WordAfter(message, labels));
}

// Old versions write the halves as numbers: "0xff12601bffff0000 : 0x0000000000000016".
std::optional<Gid> MgidIn(absl::string_view message) {
  const absl::string_view word = WordAfter(message, {"MGID: ", "MGID "});
  const std::optional<uint64_t> prefix = ParseNumber(word);
  if (!prefix) return ParseGid(word);
  const std::string first_half = absl::StrCat(word, " : ");
  const std::optional<uint64_t> rest = NumberAfter(message, {first_half});
  if (!rest) return std::nullopt;
  return Gid{*prefix, Guid(*rest)};
}

}  // namespace

void IncidentReader::Read(absl::string_view message, const std::string& place, Duration time) {
  place_ = place;
  logged_ = time;
  const absl::string_view error = WordAfter(message, {"ERR "});
  if (absl::StrContains(message, "Received Generic Notice")) {
    ReadTrap(message);
  } else if (error == "1B10:" || error == "1B11:") {
    ReadRefusedJoin(message);
  } else if (error == "1B12:") {
    ReadUnfitJoin(message);
  } else if (error == "3113:" && absl::StrContains(message, "IB_TIMEOUT")) {
    ReadTimeout(message);
  } else if (absl::StrContains(message, "Entering MASTER state") ||
             absl::StrContains(message, "Entering STANDBY state")) {
    ReadChangeOfState(absl::StrContains(message, "MASTER"));
  } else if (!error.empty() && error != "5411:" &&
             error != "5409:") {  // These two come with a 3113.
    ++report_.unused[absl::StrCat("line(s) with ERR ", error.substr(0, 4))];
  }
}

Duration IncidentReader::Now() {
  now_ += report_.Gap(logged_ - last_logged_.value_or(logged_), place_);
  last_logged_ = logged_;
  return now_;
}

size_t IncidentReader::PartyFor(Party party) {
  const auto [entry, is_new] = parties_.try_emplace(party.address, report_.parties.size());
  if (is_new) report_.parties.push_back(std::move(party));
  return entry->second;
}

void IncidentReader::AddExchange(size_t client, const mad::Mad& request, const mad::Mad& answer) {
  const Duration now = Now();
  report_.mads.push_back({place_, now, client, kLogAuthor, request});
  report_.mads.push_back({place_, now, kLogAuthor, client, answer});
}

void IncidentReader::ReadTrap(absl::string_view message) {
  constexpr uint64_t kSwitchProducer = 2;
  constexpr uint64_t kLinkStateChanged = 128;
  const std::optional<uint64_t> number = NumberAfter(message, {"num:"});
  const Lid lid(NumberAfter(message, {"from LID:"}).value_or(0));
  if (!number || !IsUnicast(lid)) {
    ++report_.unused["trap(s) without a number or a LID"];
    return;
  }
  const uint64_t producer = NumberAfter(message, {"Producer:"}).value_or(0);
  mad::Notice notice;
  notice.Set(mad::kNotice.is_generic, true)
      .Set(mad::kNotice.type, static_cast<uint8_t>(NumberAfter(message, {"type:"}).value_or(0)))
      .Set(mad::kNotice.producer_type, static_cast<uint32_t>(producer))
      .Set(mad::kNotice.trap_number, static_cast<uint16_t>(*number))
      .Set(mad::kNotice.issuer_lid, lid)
      .Set(*number == kLinkStateChanged ? mad::kNoticeDetail.switch_lid
                                        : mad::kNoticeDetail.port_lid,
           lid);
  if (const auto port = NumberAfter(message.substr(message.find("from LID:")), {" Port "})) {
    notice.Set(mad::kNoticeDetail.port_number, static_cast<PortNumber>(*port));
  }
  mad::Mad trap =
      mad::MakeMad(mad::MgmtClass::kSubnLidRouted, mad::Method::kTrap, mad::Notice::kId);
  trap.set_payload(notice).Set(mad::kHeader.tid, Tid(NumberAfter(message, {"TID:"}).value_or(0)));
  const Party issuer{.address = absl::StrCat("LID ", lid.value()),
                     .lid = lid,
                     .is_switch = producer == kSwitchProducer};
  AddExchange(PartyFor(issuer), trap,
              mad::Mad(trap).Set(mad::kHeader.method, mad::Method::kTrapRepress));
}

// Both errors are about a group that does not exist. 1B10 is for a port that is no full member, and
// 1B11 for one that says too little to create it.
void IncidentReader::ReadRefusedJoin(absl::string_view message) {
  using mad::kMcMemberRecord;
  constexpr uint64_t kFullMember = 1;
  constexpr uint64_t kNonMember = 2;
  const bool says_too_little = absl::StrContains(message, "ERR 1B11");
  const std::optional<Gid> mgid = MgidIn(message);
  const std::optional<uint64_t> guid = NumberAfter(message, {"from port ", ": Port "});
  if (!mgid || !guid) {
    ++report_.unused["refused join(s) without an MGID or a port"];
    return;
  }
  const uint64_t least = kMcMemberRecord.mgid.component | kMcMemberRecord.port_gid.component |
                         kMcMemberRecord.join_state.component;
  const uint64_t components =
      NumberAfter(message, {"component mask = ", "comp_mask "}).value_or(least);
  const std::optional<uint64_t> scope_and_state = NumberAfter(message, {"scope_state = "});
  const uint64_t state = scope_and_state.value_or(says_too_little ? kFullMember : kNonMember);
  const Gid port_gid{kDefaultGidPrefix, Guid(*guid)};
  mad::McMemberRecord record;
  record.Set(kMcMemberRecord.mgid, *mgid)
      .Set(kMcMemberRecord.port_gid, port_gid)
      .Set(kMcMemberRecord.scope, static_cast<uint8_t>(state >> 4 & 0xf))
      .Set(kMcMemberRecord.join_state, static_cast<uint8_t>(state & 0xf));
  if ((components & kMcMemberRecord.p_key.component) != 0) {
    record.Set(kMcMemberRecord.p_key,
               IsIpGroup(*mgid) ? PKey(mgid->prefix >> 16 & UINT16_MAX) : kDefaultPKey);
  }
  if (!scope_and_state) {
    report_.AddNote("inferred: ", absl::StrCat("a refused join had the join state ", state),
                    place_);
  }
  if ((components & ~(least | kMcMemberRecord.p_key.component)) != 0) {
    report_.AddNote("not kept: ", "the further values of a refused join, which are 0", place_);
  }
  mad::Mad join =
      mad::MakeMad(mad::MgmtClass::kSubnAdm, mad::Method::kSet, mad::McMemberRecord::kId);
  join.set_payload(record)
      .Set(mad::kSa.component_mask, components)
      .Set(mad::kHeader.tid, Tid(report_.mads.size() + 1));
  const int status = says_too_little ? UMAD_SA_STATUS_INSUF_COMPS : UMAD_SA_STATUS_REQ_INVALID;
  AddExchange(PartyFor({.address = FormatGid(port_gid), .gid = port_gid}), join,
              mad::MakeResponse(join, status << 8));
}

// The group exists, and the join or its port does not fit it. The log does not say in what way, and
// older versions do not name the group.
void IncidentReader::ReadUnfitJoin(absl::string_view message) {
  using mad::kMcMemberRecord;
  constexpr QKey kIpoibQKey(0x0b1b);
  constexpr Gid kBroadcastGroup{0xff12'401b'ffff'0000, Guid(0xffff'ffff)};
  const std::optional<uint64_t> guid = NumberAfter(message, {" port "});
  if (!guid) {
    ++report_.unused["refused join(s) without an MGID or a port"];
    return;
  }
  report_.AddNote("inferred: ",
                  "a join that does not fit its group has another Q_Key; the log leaves open "
                  "whether it was that, the MTU, the rate or the join state",
                  place_);
  const Gid mgid = ParseGid(WordAfter(message, {"MGID: "})).value_or(kBroadcastGroup);
  const Gid port_gid{kDefaultGidPrefix, Guid(*guid)};
  const size_t party = PartyFor({.address = FormatGid(port_gid), .gid = port_gid});
  const auto add_join = [&](size_t from, const Gid& gid, QKey q_key, int status) {
    const mad::McMemberRecordFields& fields = kMcMemberRecord;
    mad::Mad join =
        mad::MakeMad(mad::MgmtClass::kSubnAdm, mad::Method::kSet, mad::McMemberRecord::kId);
    join.set_payload(mad::McMemberRecord()
                         .Set(fields.mgid, mgid)
                         .Set(fields.port_gid, gid)
                         .Set(fields.q_key, q_key)
                         .Set(fields.p_key, kDefaultPKey)
                         .Set(fields.join_state, uint8_t{1}))
        .Set(mad::kSa.component_mask, fields.mgid.component | fields.port_gid.component |
                                          fields.q_key.component | fields.p_key.component |
                                          fields.join_state.component | fields.tclass.component |
                                          fields.sl.component | fields.flow_label.component)
        .Set(mad::kHeader.tid, Tid(report_.mads.size() + 1));
    AddExchange(from, join, mad::MakeResponse(join, status << 8));
  };
  if (groups_.insert(mgid).second) {
    const Gid founder{kDefaultGidPrefix, Guid(~uint64_t{0})};
    add_join(PartyFor({.address = "a member of the group", .gid = founder}), founder, kIpoibQKey,
             UMAD_SA_STATUS_SUCCESS);
  }
  add_join(party, port_gid, QKey(kIpoibQKey.value() + 1), UMAD_SA_STATUS_REQ_INVALID);
}

void IncidentReader::ReadTimeout(absl::string_view message) {
  // An SM gives up on an SMP within this time. A dead node draws many timeouts at once.
  constexpr Duration kOneSweep = std::chrono::seconds(2);
  const absl::string_view attribute = WordAfter(message, {"SubnGet("});
  const bool is_read_in_each_sweep = absl::c_linear_search(
      std::initializer_list<absl::string_view>{"NodeInfo", "PortInfo", "SwitchInfo", "SMInfo"},
      attribute);
  const bool follows_another =
      !report_.incidents.empty() && report_.incidents.back().kind == Incident::Kind::kTimeout &&
      now_ + (logged_ - *last_logged_) - report_.incidents.back().time < kOneSweep;
  if (is_standby_ || follows_another || !is_read_in_each_sweep) {
    ++report_.unused[is_standby_       ? "timeout(s) of a standby's polls"
                     : follows_another ? "timeout(s) within 2s of another"
                                       : "timeout(s) of an SMP that not every sweep sends"];
    return;
  }
  const Party silent = attribute == "SMInfo" ? Party{.address = "another SM", .runs_sm = true}
                       : attribute == "SwitchInfo"
                           ? Party{.address = "a switch that does not answer", .is_switch = true}
                           : Party{.address = "a node that does not answer"};
  report_.AddNote(
      "not kept: ", "which node an SMP timed out on; the log gives only a directed path", place_);
  report_.incidents.push_back({Incident::Kind::kTimeout, place_, Now(), PartyFor(silent),
                               absl::StrCat("SubnGet.", attribute)});
}

// The scenario's SM is master before its first line, so a log that begins with that adds nothing.
void IncidentReader::ReadChangeOfState(bool is_master) {
  if (is_master != is_standby_) return;
  is_standby_ = !is_master;
  report_.AddNote("inferred: ",
                  is_master ? "the other SM died" : "an SM with a higher priority started", place_);
  report_.incidents.push_back(
      {is_master ? Incident::Kind::kBecameMaster : Incident::Kind::kBecameStandby, place_, Now(),
       PartyFor({.address = "another SM", .runs_sm = true})});
}

}  // namespace weft::scenarios
