#include "scenarios/explore/aimed_faults.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "mad/support/text.h"

namespace weft::scenarios {
namespace {

// A draw can come to nothing, as when its victim is spared.
constexpr uint64_t kDrawsForEachFault = 8;

class Aimer {
 public:
  Aimer(const Rehearsal& rehearsal, const fabric::Topology& topology, Draft& draft, const Aim& aim)
      : rehearsal_(rehearsal), topology_(topology), names_(topology), draft_(draft), aim_(aim) {}

  std::vector<AimedFault> Finish() {
    // As with a Repertoire, seeds differ in their mix.
    const std::vector<uint64_t> mixes = {0, 30, 30, 70};
    const uint64_t breakdown_percent = aim_.range == FaultRange::kAny ? draft_.OneOf(mixes) : 0;
    for (uint64_t draws = aim_.count * kDrawsForEachFault; draws > 0; --draws) {
      if (faults_.size() >= aim_.count) break;
      const Rehearsal::Sending* sending = rehearsal_.AnySending(random());
      if (sending == nullptr ? aim_.range == FaultRange::kAny
                             : random().Chance(breakdown_percent, 100)) {
        AddBreakdown(random().Chance(2, 3) ? sending : nullptr);
      } else if (!faults_.empty() && random().Chance(1, 6)) {
        AddLossOfReaction();
      } else if (sending != nullptr) {
        AddMessageFault(*sending);
      }
    }
    return std::move(faults_);
  }

 private:
  using Family = SendingKind::Family;

  sim::Random& random() { return draft_.random(); }
  std::string NameOf(NodeId node) const { return QuotedIfNeeded(names_[node]); }

  std::string AnyLoss(const std::string& match) {
    const std::string verb = draft_.OneOf({"drop", "drop", "delay", "delay", "duplicate"});
    const std::string delay = verb == "delay" ? " by=" + draft_.AnyDuration() : "";
    return absl::StrCat(verb, " ", match, delay, AnyCount(draft_), " optional=1");
  }

  void AddMessageFault(const Rehearsal::Sending& sending) {
    const SendingKind& kind = sending.kind;
    std::string conditions = absl::StrCat(kind.condition, " from=", NameOf(sending.from));
    if (sending.to && random().Chance(1, 5)) {
      absl::StrAppend(&conditions, " to=", NameOf(*sending.to));
    } else if (sending.earlier > 0) {
      absl::StrAppend(&conditions, " skip=", sending.earlier);
    }
    std::string line;
    if (aim_.range == FaultRange::kAny && kind.family != Family::kData && random().Chance(1, 4)) {
      line = random().Chance(2, 3)
                 ? AnyRewrite(draft_, kind.type, conditions)
                 : absl::StrCat("refuse ", kind.type, conditions, AnyCount(draft_), " optional=1");
    }
    if (line.empty()) line = AnyLoss(kind.type + conditions);
    faults_.push_back({.stretch = sending.moment.stretch, .line = std::move(line)});
  }

  // Some MADs are sent only in reaction to a fault, so no rehearsal shows them.
  void AddLossOfReaction() {
    const AimedFault& cause = draft_.OneOf(faults_);
    const std::string type = cause.after
                                 ? draft_.OneOf({"SubnTrap.*", "SubnTrapRepress.*", "SubnSet.*",
                                                 "SubnGetResp.*", "*.SMInfo", "REJ", "DREQ"})
                                 : draft_.OneOf({"REJ", "REJ", "MRA", "DREQ", "DREP"});
    faults_.push_back({.stretch = cause.stretch, .line = AnyLoss(type)});
  }

  const Breakdown& AnyBreakdown() {
    while (true) {
      const Breakdown& breakdown = kBreakdowns[random().Below(kBreakdowns.size())];
      if (random().Chance(breakdown.percent, 100)) return breakdown;
    }
  }

  // Mostly returns an end of `sending`.
  NodeId AnyNodeNear(const Rehearsal::Sending* sending) {
    if (sending == nullptr || random().Chance(1, 4)) {
      return NodeId(static_cast<uint32_t>(random().Below(topology_.nodes().size())));
    }
    return random().Chance(1, 2) ? sending->from : sending->to.value_or(sending->from);
  }

  // The result is empty if `breakdown` cannot or may not strike that node then.
  std::string VictimAt(NodeId node, const Breakdown& breakdown, uint32_t stretch) {
    using Victim = Breakdown::Victim;
    const auto& sms = rehearsal_.last_sm_starts();
    if (breakdown.victim == Victim::kSmNode) {
      if (sms.empty()) return "";
      const auto index = static_cast<ptrdiff_t>(random().Below(sms.size()));
      return NameOf(std::next(sms.begin(), index)->first);
    }
    if (breakdown.victim == Victim::kHost && topology_.node(node).is_switch()) return "";
    if (breakdown.loss != Breakdown::Loss::kNone && aim_.spared.contains(node)) return "";
    // An SM that could not be started is not one that `restore` starts again.
    const auto sm = sms.find(node);
    if (breakdown.loss == Breakdown::Loss::kNode && sm != sms.end() && sm->second >= stretch) {
      return "";
    }
    if (breakdown.victim == Victim::kHost || breakdown.victim == Victim::kNode) return NameOf(node);

    std::vector<std::string> cables;
    for (int number = 1; number <= topology_.node(node).port_count(); ++number) {
      const fabric::PortRef port{node, static_cast<PortNumber>(number)};
      if (topology_.port(port).peer) cables.push_back(names_.PortName(port));
    }
    if (cables.empty()) return "";
    const std::string cable = draft_.OneOf(cables);
    return breakdown.victim == Victim::kCable ? cable : absl::StrCat(cable, " ", draft_.AnyCable());
  }

  // It strikes just after `sending`, or at any moment if that is null.
  void AddBreakdown(const Rehearsal::Sending* sending) {
    Rehearsal::Moment moment =
        sending != nullptr ? sending->moment : rehearsal_.AnyMoment(random());
    if (random().Chance(1, 2)) moment.after += std::chrono::microseconds(random().Between(1, 40));
    const Breakdown& breakdown = AnyBreakdown();
    const std::string victim = VictimAt(AnyNodeNear(sending), breakdown, moment.stretch);
    if (victim.empty()) return;
    faults_.push_back({moment.stretch, moment.after, LineFor(breakdown.line, victim),
                       LineFor(breakdown.undo, victim)});
  }

  const Rehearsal& rehearsal_;
  const fabric::Topology& topology_;
  const fabric::NodeNames names_;
  Draft& draft_;
  const Aim& aim_;
  std::vector<AimedFault> faults_;
};

}  // namespace

std::vector<AimedFault> AimFaults(const Rehearsal& rehearsal, const fabric::Topology& topology,
                                  Draft& draft, const Aim& aim) {
  if (!rehearsal.has_stretches()) return {};
  return Aimer(rehearsal, topology, draft, aim).Finish();
}

std::vector<std::string> WithSleeps(std::vector<std::pair<Duration, std::string>> lines) {
  std::ranges::stable_sort(lines, {}, &std::pair<Duration, std::string>::first);
  std::vector<std::string> ordered;
  Duration now{};
  for (auto& [time, line] : lines) {
    if (time > now) ordered.push_back("sleep " + FormatDuration(time - now));
    now = time;
    ordered.push_back(std::move(line));
  }
  return ordered;
}

}  // namespace weft::scenarios
