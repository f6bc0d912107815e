#include "fabric/checks/route_check.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "fabric/checks/channel_dependencies.h"
#include "fabric/checks/multicast_turns.h"
#include "fabric/checks/port_check.h"
#include "fabric/checks/route_explainer.h"
#include "fabric/checks/route_tree.h"
#include "fabric/checks/switch_graph.h"
#include "mad/support/check.h"

namespace weft::fabric {
namespace {

constexpr size_t kLaneCount = 16;

}  // namespace

// NOLINTNEXTLINE(misc-use-internal-linkage): RouteMonitor::State holds one.
class RouteChecker {
 public:
  RouteChecker(const Topology& topology, const ForwardingTables& tables,
               const RouteCheckOptions& options)
      : topology_(topology),
        options_(options),
        ends_(options.end_ports ? *options.end_ports : topology.EndPorts()),
        graph_(topology),
        tree_(graph_, tables),
        explainer_(topology, tables, options.inactive_ports),
        sources_(graph_.switch_count()),
        traffic_(graph_.switch_count()),
        loads_(graph_.channel_count()) {}

  void Run() {
    if (options_.wants_details) report_.details.emplace();
    for (const PortRef end : ends_) {
      if (EntryOf(end) == kNotASwitch) detached_.push_back(end);
      CountSource(end, 1);
    }
    for (const PortRef destination : ends_) {
      CountSource(destination, -1);  // No port sends to itself.
      const uint64_t missed_before = report_.host_pairs.unreachable_pairs;
      CheckDestination(destination);
      const uint64_t missed = report_.host_pairs.unreachable_pairs - missed_before;
      if (report_.details && missed != 0) report_.details->missed_by[destination] = missed;
      CountSource(destination, 1);
    }
    ReportLoad();
    ReportCreditLoops();
    report_.duplicate_lids = FindDuplicateLids(topology_, ends_);
  }

  // For after Run.
  void CheckAgain(absl::Span<const PortRef> destinations) {
    has_new_turn_ = false;
    tree_.ForgetTables();
    for (const PortRef destination : destinations) {
      CountSource(destination, -1);
      CheckDestination(destination);
      CountSource(destination, 1);
    }
    if (has_new_turn_) ReportCreditLoops();
  }

  const std::vector<PortRef>& ends() const { return ends_; }
  RouteReport& report() { return report_; }

 private:
  // The judged ports whose packets enter the fabric at one switch, and so share their fate.
  struct Sources {
    int hosts = 0;
    int own_port = 0;
    std::optional<Lid> lost;  // The first LID of the present destination that they do not reach.
  };
  // The routes between hosts that cross one switch, to the present LID.
  struct Traffic {
    uint32_t routes = 0;
    uint16_t lanes = 0;  // A bit for each that a route which holds credits is on.
  };

  static bool IsHost(PortRef end) { return end.port != 0; }

  // The switch port that hands packets to `end`: port 0 itself, or the far end of a host's cable.
  std::optional<PortRef> AttachmentOf(PortRef end) const {
    return IsHost(end) ? topology_.port(end).peer : end;
  }

  SwitchIndex EntryOf(PortRef end) const {
    const std::optional<PortRef> attachment = AttachmentOf(end);
    const bool can_send = attachment && IsUnicast(topology_.port(end).lid);
    return can_send ? graph_.IndexOf(attachment->node) : kNotASwitch;
  }

  // Adds `end` to the sources, or with a `change` of -1 takes it out.
  void CountSource(PortRef end, int change) {
    (IsHost(end) ? host_count_ : switch_count_) += change;
    const SwitchIndex entry = EntryOf(end);
    if (entry == kNotASwitch) return;
    (IsHost(end) ? sources_[entry].hosts : sources_[entry].own_port) += change;
  }

  bool MustSwitchesReach(PortRef destination) const {
    return IsHost(destination) || options_.needs_routes_between_switches;
  }

  Reachability& TallyOf(bool between_hosts) {
    return between_hosts ? report_.host_pairs : report_.switch_pairs;
  }

  void CheckDestination(PortRef destination) {
    const PortSpec& port = topology_.port(destination);
    const uint64_t lost_before = LostPairs();
    const int last = IsUnicast(port.lid) ? std::min<int>(port.lid.value() + (1 << port.lmc) - 1,
                                                         kLastUnicastLid.value())
                                         : port.lid.value();
    for (int lid = port.lid.value(); lid <= last; ++lid) CheckLid(destination, Lid(lid));
    TallyOf(IsHost(destination)).pairs += host_count_;
    if (MustSwitchesReach(destination)) report_.switch_pairs.pairs += switch_count_;
    for (const PortRef source : detached_) {
      if (source == destination) continue;
      if (IsBackToBack(source, destination)) {
        report_.max_hops = std::max(report_.max_hops, 1);
      } else {
        ++TallyOf(IsHost(source) && IsHost(destination)).unreachable_pairs;
      }
    }
    if (LostPairs() == lost_before) return;
    AddExamples(destination);
    for (Sources& sources : sources_) sources.lost.reset();
  }

  uint64_t LostPairs() const {
    return report_.host_pairs.unreachable_pairs + report_.switch_pairs.unreachable_pairs;
  }

  bool IsBackToBack(PortRef source, PortRef destination) const {
    const PortSpec& port = topology_.port(source);
    return port.peer == destination && IsUnicast(port.lid) &&
           IsUnicast(topology_.port(destination).lid);
  }

  void CheckLid(PortRef destination, Lid lid) {
    const SwitchIndex last = EntryOf(destination);
    const PortNumber exit = AttachmentOf(destination).value_or(destination).port;
    tree_.Reset(lid, last == kNotASwitch ? std::nullopt : graph_.ChannelOf(last, exit));
    for (SwitchIndex index = 0; index < sources_.size(); ++index) {
      Sources& sources = sources_[index];
      const int own_port = MustSwitchesReach(destination) ? sources.own_port : 0;
      if (sources.hosts + own_port == 0) continue;
      if ((IsUnicast(lid) && tree_.Follow(index)) || sources.lost) continue;
      sources.lost = lid;
      TallyOf(IsHost(destination)).unreachable_pairs += sources.hosts;
      report_.switch_pairs.unreachable_pairs += own_port;
    }
    for (const std::vector<Channel>& loop : tree_.loops()) {
      if (report_.forwarding_loops.size() == kMaxFindings) break;
      report_.forwarding_loops.push_back(absl::StrCat(
          "LID ", lid.value(), " (", explainer_.Name(destination), ") circles: ", Spell(loop)));
    }
    if (HoldsCredits(destination)) {
      StartTraffic(destination, lid);
      CarryTraffic(/*counts_as_load=*/lid == topology_.port(destination).lid);
    }
  }

  bool HoldsCredits(PortRef end) const {
    return IsHost(end) || options_.management_routes_hold_credits;
  }

  void StartTraffic(PortRef destination, Lid lid) {
    for (const SwitchIndex index : tree_.delivering()) {
      const Sources& sources = sources_[index];
      const bool sends =
          sources.hosts != 0 || (sources.own_port != 0 && options_.management_routes_hold_credits);
      traffic_[index] = {.routes = IsHost(destination) ? static_cast<uint32_t>(sources.hosts) : 0,
                         .lanes = sends && !options_.lane_of};
    }
    if (!options_.lane_of) return;
    for (const PortRef source : ends_) {
      const SwitchIndex entry = EntryOf(source);
      if (!HoldsCredits(source) || source == destination || entry == kNotASwitch) continue;
      const uint8_t lane = options_.lane_of(source, lid);
      WEFT_CHECK(lane < kLaneCount, "a route's lane is below 16");
      traffic_[entry].lanes |= 1U << lane;
    }
  }

  // From the farthest switches in, so that each has all of its traffic before it passes it on.
  void CarryTraffic(bool counts_as_load) {
    const std::vector<SwitchIndex>& order = tree_.delivering();
    for (size_t position = order.size(); position-- > 0;) {
      const Traffic traffic = traffic_[order[position]];
      const RouteTree::Step& step = tree_.step(order[position]);
      if (traffic.routes != 0) report_.max_hops = std::max(report_.max_hops, step.switches + 1);
      if (step.next == kNotASwitch) continue;
      if (counts_as_load && traffic.routes != 0) loads_[step.channel] += traffic.routes;
      traffic_[step.next].routes += traffic.routes;
      traffic_[step.next].lanes |= traffic.lanes;
      for (unsigned lanes = traffic.lanes; lanes != 0; lanes &= lanes - 1) {
        std::optional<ChannelDependencies>& lane = lanes_[std::countr_zero(lanes)];
        if (!lane) lane.emplace(graph_);
        has_new_turn_ |= lane->AddTurn(step.channel, tree_.step(step.next).port);
      }
    }
  }

  // The first LID of `destination` that packets from `source` do not reach.
  std::optional<Lid> LostLid(PortRef source, PortRef destination) const {
    if (source == destination || IsBackToBack(source, destination)) return std::nullopt;
    if (!IsHost(source) && !MustSwitchesReach(destination)) return std::nullopt;
    const SwitchIndex entry = EntryOf(source);
    return entry == kNotASwitch ? topology_.port(destination).lid : sources_[entry].lost;
  }

  void AddExamples(PortRef destination) {
    const auto wants_more = [](const Reachability& tally) {
      return tally.examples.size() < std::min<uint64_t>(kMaxFindings, tally.unreachable_pairs);
    };
    for (const PortRef source : ends_) {
      if (!wants_more(report_.host_pairs) && !wants_more(report_.switch_pairs)) return;
      Reachability& tally = TallyOf(IsHost(source) && IsHost(destination));
      const std::optional<Lid> lid = LostLid(source, destination);
      if (lid && wants_more(tally)) {
        tally.examples.push_back(explainer_.Loss(source, destination, *lid));
      }
    }
  }

  void ReportLoad() {
    const auto busiest = std::ranges::max_element(loads_);
    if (busiest == loads_.end() || *busiest == 0) return;
    uint64_t links = 0;
    uint64_t total = 0;
    report_.max_link_load = report_.min_link_load = *busiest;
    for (Channel channel = 0; channel < loads_.size(); ++channel) {
      if (graph_.receiver(channel) == kNotASwitch) continue;
      if (report_.details) report_.details->loads[graph_.sender(channel)] = loads_[channel];
      ++links;
      total += loads_[channel];
      report_.min_link_load = std::min(report_.min_link_load, loads_[channel]);
    }
    report_.mean_link_load = (total + links / 2) / links;
    report_.busiest_port = graph_.sender(busiest - loads_.begin());
  }

  void ReportCreditLoops() {
    std::vector<bool> is_judged(graph_.switch_count());
    for (const PortRef end : ends_) {
      if (!IsHost(end)) is_judged[graph_.IndexOf(end.node)] = true;
    }
    std::array<std::vector<Lid>, kLaneCount> groups;
    for (const auto& [mlid, tree] : options_.multicast) {
      const auto listed = options_.group_lanes.find(mlid);
      groups.at(listed == options_.group_lanes.end() ? 0 : listed->second).push_back(mlid);
    }
    const MulticastTurns turns(graph_, options_.multicast, std::move(is_judged));
    for (size_t lane = 0; lane < kLaneCount; ++lane) ReportLane(lane, turns, groups[lane]);
  }

  void ReportLane(size_t lane, const MulticastTurns& turns, const std::vector<Lid>& groups) {
    if (!lanes_[lane] && groups.empty()) return;
    const ChannelDependencies& unicast =
        lanes_[lane] ? *lanes_[lane] : lanes_[lane].emplace(graph_);
    ChannelDependencies all = unicast;
    for (const Lid mlid : groups) turns.AddTo(all, mlid);
    const std::vector<Channel> cycle = all.FindCycle();
    if (cycle.empty()) return;

    // A group that circles is a cycle of its lane too, so sound tables are spared this search.
    for (const Lid mlid : groups) {
      if (report_.forwarding_loops.size() == kMaxFindings) break;
      const std::vector<Channel> circle = turns.FindCircle(mlid);
      if (circle.empty()) continue;
      report_.forwarding_loops.push_back(
          absl::StrCat(NameOfGroup(mlid), " circles: ", Spell(circle)));
    }
    if (const std::vector<Channel> own = unicast.FindCycle(); !own.empty()) {
      report_.credit_loops.push_back(absl::StrCat("lane ", lane, ": ", Spell(own)));
      return;
    }
    std::vector<std::string> culprits;
    for (const Lid mlid : turns.GroupsThatClose(cycle, unicast, groups)) {
      culprits.push_back(NameOfGroup(mlid));
    }
    report_.credit_loops.push_back(absl::StrCat("lane ", lane, ": ", Spell(cycle), " (with ",
                                                absl::StrJoin(culprits, ", "), ")"));
  }

  static std::string NameOfGroup(Lid mlid) {
    return absl::StrCat("MLID 0x", absl::Hex(mlid.value()));
  }

  std::string Spell(const std::vector<Channel>& cycle) {
    std::vector<PortRef> ports;
    ports.reserve(cycle.size());
    for (const Channel channel : cycle) ports.push_back(graph_.sender(channel));
    if (report_.details) report_.details->looping_ports.insert(ports.begin(), ports.end());
    return explainer_.Cycle(ports);
  }

  const Topology& topology_;
  const RouteCheckOptions& options_;
  const std::vector<PortRef> ends_;
  const SwitchGraph graph_;
  RouteTree tree_;
  RouteExplainer explainer_;
  int host_count_ = 0;
  int switch_count_ = 0;
  std::vector<Sources> sources_;   // By switch.
  std::vector<PortRef> detached_;  // Sources with no LID, or with no cable to a switch.
  std::vector<Traffic> traffic_;   // By switch.
  std::vector<uint64_t> loads_;    // By channel.
  std::array<std::optional<ChannelDependencies>, kLaneCount> lanes_;
  bool has_new_turn_ = false;
  RouteReport report_;
};

RouteReport CheckRoutes(const Topology& topology, const ForwardingTables& tables,
                        const RouteCheckOptions& options) {
  RouteChecker checker(topology, tables, options);
  checker.Run();
  return std::move(checker.report());
}

struct RouteMonitor::State {
  State(Topology given, const ForwardingTables& tables, RouteCheckOptions chosen)
      : topology(std::move(given)),
        options(std::move(chosen)),
        checker(topology, tables, options) {}

  const Topology topology;
  const RouteCheckOptions options;
  RouteChecker checker;
  std::map<uint32_t, std::vector<PortRef>> holders;  // By block: the ports that have LIDs in it.
};

RouteMonitor::RouteMonitor(Topology topology, const ForwardingTables& tables,
                           RouteCheckOptions options)
    : state_(std::make_unique<State>(std::move(topology), tables, std::move(options))) {
  constexpr uint32_t kSize = mad::LinearForwardingTable::kSize;
  state_->checker.Run();
  for (const PortRef end : state_->checker.ends()) {
    const PortSpec& port = state_->topology.port(end);
    const uint32_t last = port.lid.value() + (1U << port.lmc) - 1;
    for (uint32_t block = port.lid.value() / kSize; block <= last / kSize; ++block) {
      state_->holders[block].push_back(end);
    }
  }
}

RouteMonitor::~RouteMonitor() = default;

void RouteMonitor::AddBlock(uint32_t block) { state_->checker.CheckAgain(state_->holders[block]); }

const RouteReport& RouteMonitor::report() const { return state_->checker.report(); }

}  // namespace weft::fabric
