#include "scenarios/explore/disturbances.h"

#include <utility>

#include "absl/types/span.h"

namespace weft::scenarios {
namespace {

using MadKind = Disturbances::MadKind;
using NodeRole = Disturbances::NodeRole;

constexpr auto kCmMessages = std::to_array<MadKind>({{"REQ"},
                                                     {"REQ"},
                                                     {"REQ"},
                                                     {"REP"},
                                                     {"REP"},
                                                     {"RTU"},
                                                     {"MRA"},
                                                     {"REJ"},
                                                     {"DREQ"},
                                                     {"DREP"},
                                                     {"LAP"},
                                                     {"APR"},
                                                     {"SIDR_REQ"},
                                                     {"SIDR_REP"}});
constexpr auto kSmps = std::to_array<MadKind>({
    {"SubnGet.*", NodeRole::kSm, NodeRole::kAnyNode},
    {"SubnSet.*", NodeRole::kSm, NodeRole::kAnyNode},
    {"SubnGetResp.*", NodeRole::kAnyNode, NodeRole::kSm},
    {"SubnGetResp.*", NodeRole::kAnyNode, NodeRole::kSm},
    {"SubnTrap.*", NodeRole::kAnyNode, NodeRole::kSm},
    {"SubnTrapRepress.*", NodeRole::kSm, NodeRole::kAnyNode},
    {"*.SMInfo", NodeRole::kSm, NodeRole::kSm},
    {"*.NodeInfo", NodeRole::kAnyNode, NodeRole::kAnyNode},
    {"*.PortInfo", NodeRole::kAnyNode, NodeRole::kAnyNode},
    {"*.SwitchInfo", NodeRole::kSwitch, NodeRole::kSwitch},
    {"*.LinearForwardingTable", NodeRole::kSwitch, NodeRole::kSwitch},
    {"*.MulticastForwardingTable", NodeRole::kSwitch, NodeRole::kSwitch},
    {"*.*", NodeRole::kAnyNode, NodeRole::kAnyNode},
});
constexpr auto kSaMads = std::to_array<MadKind>({
    {"SubnAdmGet.PathRecord", NodeRole::kHost, NodeRole::kSm},
    {"SubnAdmGetResp.PathRecord", NodeRole::kSm, NodeRole::kHost},
    {"SubnAdmSet.MCMemberRecord", NodeRole::kHost, NodeRole::kSm},
    {"SubnAdmGetResp.MCMemberRecord", NodeRole::kSm, NodeRole::kHost},
    {"SubnAdmSet.InformInfo", NodeRole::kHost, NodeRole::kSm},
    {"SubnAdmReport.Notice", NodeRole::kSm, NodeRole::kHost},
    {"SubnAdmGetTable.PathRecord", NodeRole::kHost, NodeRole::kSm},
    {"SubnAdmGetTableResp.PathRecord", NodeRole::kSm, NodeRole::kHost},
});

const MadKind& AnyKind(Draft& draft, absl::Span<const MadKind> kinds) {
  return kinds[draft.random().Below(kinds.size())];
}

}  // namespace

Disturbances::Disturbances(Draft& draft, FaultRange range)
    : draft_(draft), faults_(draft.random()) {
  const std::vector<absl::Span<const MadKind>> families = {kCmMessages, kCmMessages, kSmps, kSmps,
                                                           kSaMads};
  for (uint64_t left = draft.random().Between(1, 4); left > 0; --left) {
    mad_kinds_.push_back(AnyKind(draft, draft.OneOf(families)));
  }
  // Losses alone are so few kinds that a seed might draw none.
  OfferLosses(/*drop_percent=*/range == FaultRange::kAny ? 70 : 100);
  if (range == FaultRange::kAny) OfferBreakdowns();
}

void Disturbances::OfferLosses(uint64_t drop_percent) {
  faults_.Offer(drop_percent, [this] { draft_.Add({"drop ", AnyMatch(), AnyExtent()}); });
  faults_.Offer(30, [this] { draft_.Add({"duplicate ", AnyMatch(), AnyExtent()}); });
  faults_.Offer(40, [this] {
    draft_.Add({"delay ", AnyMatch(), " by=", draft_.AnyDuration(), AnyExtent()});
  });
  faults_.Offer(15, [this] {
    draft_.Add({draft_.OneOf({"drop ", "duplicate "}), AnyDataMatch(), AnyExtent()});
  });
  faults_.Offer(15, [this] {
    draft_.Add({"delay ", AnyDataMatch(), " by=", draft_.AnyDuration(), AnyExtent()});
  });
}

void Disturbances::OfferBreakdowns() {
  faults_.Offer(15, [this] { draft_.Add({"heal"}); });
  faults_.Offer(15, [this] { draft_.Add({"refuse ", AnyMatch(), AnyExtent()}); });
  faults_.Offer(30, [this] { AddRewrite(); });
  // No `restore` undoes this, so it is not a Breakdown, and users' scenarios are spared it.
  faults_.Offer(8, [this] {
    draft_.Add(
        {"link up ", draft_.AnyCable(), " rate=", draft_.OneOf({"1xSDR", "4xSDR", "4xQDR"})});
  });
  for (const Breakdown& breakdown : kBreakdowns) {
    faults_.Offer(breakdown.percent, [this, &breakdown] {
      const std::string victim = AnyVictim(breakdown.victim);
      draft_.Add({LineFor(breakdown.line, victim)});
      if (*breakdown.undo != '\0') undos_.push_back(LineFor(breakdown.undo, victim));
    });
  }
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
  draft_.Add({"expect mad ", (at_sweep ? AnyKind(draft_, kSmps) : draft_.OneOf(mad_kinds_)).type,
              " within=1s optional=1"});
  if (draft_.random().Chance(2, 3)) draft_.Add({"sleep ", draft_.NumberBetween(1, 40), "us"});
  faults_.AddOne();
}

void Disturbances::AddRestore() {
  draft_.Add({"restore"});
  undos_.clear();
}

const std::string& Disturbances::AnyOf(NodeRole role) {
  if (role == NodeRole::kHost) return draft_.AnyHost();
  if (role == NodeRole::kSm) return draft_.AnySmHost();
  return role == NodeRole::kSwitch ? draft_.AnySwitch() : draft_.AnyNode();
}

std::string Disturbances::AnyVictim(Breakdown::Victim victim) {
  using Victim = Breakdown::Victim;
  if (victim == Victim::kNode) return draft_.AnyNode();
  if (victim == Victim::kHost) return draft_.AnyHost();
  if (victim == Victim::kSmNode) return draft_.AnySmHost();
  const std::string cable = draft_.AnyCable();
  return victim == Victim::kCable ? cable : absl::StrCat(cable, " ", draft_.AnyCable());
}

// It names at most one end, since two that are drawn apart seldom talk to each other.
std::string Disturbances::AnyMatch() {
  const MadKind& kind = draft_.OneOf(mad_kinds_);
  if (draft_.random().Chance(1, 2)) return kind.type;
  if (draft_.random().Chance(3, 5)) return absl::StrCat(kind.type, " from=", AnyOf(kind.from));
  return absl::StrCat(kind.type, " to=", AnyOf(kind.to));
}

std::string Disturbances::AnyDataMatch() {
  const std::string target = draft_.OneOf({"data", "data", "ack"});
  return target + draft_.Maybe(3, " from=" + draft_.AnyHost());
}

std::string Disturbances::AnySkip() {
  const uint64_t most = draft_.random().Chance(1, 2) ? 2 : 12;
  return draft_.Maybe(3, " skip=" + draft_.NumberBetween(1, most));
}

std::string Disturbances::AnyExtent() {
  const std::string count = AnyCount(draft_);
  return absl::StrCat(count, AnySkip(), " optional=1");
}

void Disturbances::AddRewrite() {
  const uint64_t family = draft_.random().Below(7);
  const std::string type = family == 0   ? "SubnGetResp.*"
                           : family == 1 ? "SubnTrap.Notice"
                           : family == 2 ? AnyKind(draft_, kSaMads).type
                                         : AnyKind(draft_, kCmMessages).type;
  const std::string skip = AnySkip();
  draft_.Add({AnyRewrite(draft_, type, skip)});
}

}  // namespace weft::scenarios
