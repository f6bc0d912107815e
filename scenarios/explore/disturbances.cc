#include "scenarios/explore/disturbances.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "mad/match.h"

namespace weft::scenarios {
namespace {

constexpr std::initializer_list<const char*> kCmMessages = {
    "REQ", "REQ",  "REQ",  "REP", "REP", "RTU",      "MRA",
    "REJ", "DREQ", "DREP", "LAP", "APR", "SIDR_REQ", "SIDR_REP"};
constexpr std::initializer_list<const char*> kSmps = {"SubnGet.*",
                                                      "SubnSet.*",
                                                      "SubnGetResp.*",
                                                      "SubnGetResp.*",
                                                      "SubnTrap.*",
                                                      "*.SMInfo",
                                                      "*.NodeInfo",
                                                      "*.PortInfo",
                                                      "*.SwitchInfo",
                                                      "*.LinearForwardingTable",
                                                      "*.*",
                                                      "SubnTrapRepress.*",
                                                      "*.MulticastForwardingTable"};
constexpr std::initializer_list<const char*> kSaMads = {
    "SubnAdmGet.PathRecord",      "SubnAdmGetResp.PathRecord",     "SubnAdmSet.MCMemberRecord",
    "SubnAdmSet.InformInfo",      "SubnAdmReport.Notice",          "SubnAdmGetResp.MCMemberRecord",
    "SubnAdmGetTable.PathRecord", "SubnAdmGetTableResp.PathRecord"};

// Favours the ends of the field's range and the first QPNs.
std::string AnyValue(Draft& draft, const mad::FieldSpec& field) {
  if (field.notation == mad::Notation::kGid) return draft.OneOf({"::", "fe80::bad", "ff12::1"});
  if (field.notation == mad::Notation::kBytes) return "hex:ff";
  const uint64_t all_ones = ~uint64_t{0} >> (64 - field.bit_width);
  const std::vector<uint64_t> values = {0, 1, 2, 0x40, 0x41, all_ones, draft.random().Next()};
  return absl::StrFormat("%#x", draft.OneOf(values) & all_ones);
}

}  // namespace

Disturbances::Disturbances(Draft& draft, Severity severity)
    : draft_(draft), faults_(draft.random()) {
  for (uint64_t left = draft.random().Between(1, 4); left > 0; --left) {
    const uint64_t family = draft.random().Below(5);
    mad_types_.push_back(draft.OneOf(family < 2 ? kCmMessages : family < 4 ? kSmps : kSaMads));
  }
  // Losses alone are so few kinds that a seed might draw none.
  OfferLosses(/*drop_percent=*/severity == Severity::kAny ? 70 : 100);
  if (severity == Severity::kAny) OfferBreakdowns();
}

void Disturbances::OfferLosses(uint64_t drop_percent) {
  faults_.Offer(drop_percent, [this] { draft_.Add({"drop ", AnyMatch(), AnyExtent()}); });
  faults_.Offer(30, [this] { draft_.Add({"duplicate ", AnyMatch(), AnyExtent()}); });
  faults_.Offer(40, [this] {
    draft_.Add({"delay ", AnyMatch(), " by=", draft_.AnyDuration(), AnyExtent()});
  });
  faults_.Offer(15, [this] {
    draft_.Add({draft_.OneOf({"drop ", "duplicate "}), draft_.OneOf({"data", "ack"}), AnyExtent()});
  });
}

void Disturbances::OfferBreakdowns() {
  faults_.Offer(15, [this] { draft_.Add({"heal"}); });
  faults_.Offer(15, [this] { draft_.Add({"refuse ", AnyMatch(), AnyExtent()}); });
  faults_.Offer(30, [this] { AddRewrite(); });
  faults_.Offer(15, [this] {
    draft_.Add({"recable ", draft_.AnyCable(), " ", draft_.AnyCable()});
  });
  faults_.Offer(5, [this] { AddUndoable("babble " + draft_.AnyCable() + " every=300ms", "heal"); });
  faults_.Offer(10, [this] {
    const std::string host = draft_.AnyHost();
    AddUndoable("remove device on=" + host + " optional=1", "reboot " + host);
  });
  faults_.Offer(40, [this] {
    const std::string cable = draft_.AnyCable();
    AddUndoable("link down " + cable, "link up " + cable);
  });
  faults_.Offer(30, [this] { draft_.Add({"reboot ", draft_.AnyNode()}); });
  faults_.Offer(10, [this] {
    const std::string node = draft_.AnyNode();
    AddUndoable("poweroff " + node, "reboot " + node);
  });
  faults_.Offer(15, [this] { AddUndoable("mute " + draft_.AnyNode(), "heal"); });
  faults_.Offer(30, [this] {
    const std::string host = draft_.AnyHost();
    AddUndoable("pause " + host + " optional=1", "resume " + host + " optional=1");
  });
  faults_.Offer(25, [this] {
    const std::string on = " on=" + draft_.AnySmHost() + " optional=1";
    AddUndoable(draft_.OneOf({"sm stop", "sm kill"}) + on,
                "sm start" + on + draft_.subnet_settings());
  });
}

void Disturbances::AddOne() {
  if (undos_.empty() || draft_.random().Chance(1, 2)) {
    faults_.AddOne();
    return;
  }
  std::swap(undos_[draft_.random().Below(undos_.size())], undos_.back());
  draft_.Add({undos_.back()});
  undos_.pop_back();
}

void Disturbances::AddAimed() {
  const bool at_sweep = draft_.random().Chance(1, 2);
  draft_.Add({"mark"});
  draft_.Add({"expect mad ", at_sweep ? draft_.OneOf(kSmps) : draft_.OneOf(mad_types_),
              " within=1s optional=1"});
  if (draft_.random().Chance(2, 3)) draft_.Add({"sleep ", draft_.NumberBetween(1, 40), "us"});
  faults_.AddOne();
}

std::string Disturbances::AnyMatch() {
  std::string match = draft_.OneOf(mad_types_);
  if (draft_.random().Chance(1, 3)) match += " from=" + draft_.AnyNode();
  if (draft_.random().Chance(1, 4)) match += " to=" + draft_.AnyNode();
  return match;
}

// An SMP is tried four times, and a CM message sixteen.
std::string Disturbances::AnyExtent() {
  std::string extent = draft_.OneOf({"", "", "", " count=2", " count=4", " count=16", " count=all",
                                     " count=200 chance=20%", " count=200 chance=50%"});
  extent += draft_.Maybe(3, " skip=" + draft_.NumberBetween(1, 12));
  return extent + " optional=1";
}

// A plausible lie in an SMP's data cannot be told from the truth, by any SM. So what changes in an
// SMP is its status, or what a trap says.
void Disturbances::AddRewrite() {
  if (draft_.random().Chance(1, 6)) {
    draft_.Add(
        {"rewrite SubnGetResp.* set.mad.status=", draft_.OneOf({"1", "0xc", "0x1c"}), AnyExtent()});
    return;
  }
  const uint64_t family = draft_.random().Below(6);
  const std::string name =
      family == 0 ? "SubnTrap.Notice" : draft_.OneOf(family == 1 ? kSaMads : kCmMessages);
  const std::vector<mad::FieldSpec>& fields = mad::MadType::Parse(name)->fields();
  std::string changes;
  for (uint64_t left = draft_.random().Between(1, 3); left > 0; --left) {
    const mad::FieldSpec& field = draft_.OneOf(fields);
    const std::string key = absl::StrCat(" set.", field.name, "=");
    if (!absl::StrContains(changes, key)) changes += key + AnyValue(draft_, field);
  }
  // An answer that is always turned back into a question goes round for as long as the run lasts.
  const bool may_circle = absl::StrContains(changes, "mad.method");
  draft_.Add({"rewrite ", name, changes,
              absl::StrReplaceAll(AnyExtent(), {{"all", may_circle ? "1000" : "all"}})});
}

void Disturbances::AddUndoable(const std::string& line, std::string undo) {
  draft_.Add({line});
  undos_.push_back(std::move(undo));
}

}  // namespace weft::scenarios
