// SharingEngine on SimGrid. A nanosecond of ours is a second of SimGrid's.
//
// A process has one SimGrid clock, which cannot be set back, and times that are added to a later
// clock round differently. So that clock stays at 0. SimGrid works out each flow's share of the
// links, and this file counts the bytes that pass at those rates.
#include <algorithm>
#include <array>
#include <csignal>
#include <map>
#include <set>
#include <simgrid/kernel/resource/Model.hpp>
#include <simgrid/kernel/routing/NetZoneImpl.hpp>
#include <simgrid/s4u/Comm.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "sim/module/solve_schedule.h"
#include "sim/sharing_engine.h"

namespace weft::sim {
namespace {

namespace resource = simgrid::kernel::resource;
namespace routing = simgrid::kernel::routing;
namespace s4u = simgrid::s4u;

// Answers every question about a route with the one that it was last given.
class DictatedZone final : public routing::NetZoneImpl {
 public:
  explicit DictatedZone(const std::string& name) : NetZoneImpl(name) {}

  std::vector<resource::StandardLinkImpl*> route;

 private:
  void get_local_route(const routing::NetPoint* /*source*/, const routing::NetPoint* /*target*/,
                       routing::Route* into, double* /*latency*/) override {
    into->link_list_ = route;
  }
};

s4u::Engine* StartSimGrid() {
  // SimGrid installs handlers for these, but the signals are the program's.
  constexpr std::array kSignals = {SIGINT, SIGSEGV};
  std::array<struct sigaction, kSignals.size()> actions{};
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], nullptr, &actions[i]);

  std::vector<std::string> words = {"weft",
                                    "--log=root.thres:error",
                                    "--cfg=network/model:CM02",
                                    "--cfg=network/optim:Lazy",
                                    "--cfg=network/crosstraffic:0",
                                    "--cfg=network/TCP-gamma:0",
                                    "--cfg=debug/clean-atexit:no"};
  std::vector<char*> argv(words.size() + 1);
  std::transform(words.begin(), words.end(), argv.begin(), [](auto& word) { return word.data(); });
  int argc = static_cast<int>(words.size());
  auto* engine = new s4u::Engine(&argc, argv.data());

  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &actions[i], nullptr);
  return engine;
}

class SimGridEngine final : public SharingEngine {
 public:
  SimGridEngine() {
    source_ = root_->create_host("source", {1.0})->seal();
    target_ = root_->create_host("target", {1.0})->seal();
    root_->seal();
    spares_->set_network_model(root_->get_network_model());
  }

  void Reset() override {
    while (!flows_.empty()) Cancel(flows_.begin()->first);
    UpdateRates();
    lent_.clear();
    new_rates_.clear();
    schedule_ = SolveSchedule();
    now_ = 0;
  }

  void Start(uint64_t number, const std::vector<Link>& links, uint64_t bytes) override {
    Flow& flow = flows_[number];
    flow.number = number;
    for (const Link& link : links) flow.links.push_back(Lend(link));
    flow.bytes_left = flow.least_told = static_cast<double>(bytes);
    flow.began = flow.counted_at = now_;
    Bundle& bundle = bundles_[flow.links];
    if (const auto last = just_ended_.extract(flow.links)) {
      return Succeed(last.mapped().mapped(), flow, bundle);
    }
    if (bundle.flows.empty()) Open(bundle, flow.links);
    flow.place = bundle.flows.size();
    bundle.flows.push_back(&flow);
    Weigh(bundle);
    schedule_.NoteStart(flow, flow.bytes_left);
  }

  void Cancel(uint64_t number) override { Release(Extract(number).mapped()); }

  double BytesLeft(uint64_t number) override {
    Flow& flow = flows_.at(number);
    flow.least_told = std::min(flow.least_told, flow.BytesLeftAt(now_));
    return flow.least_told;
  }

  double NextChange() override {
    ReleaseEnded();
    return NextEndOrSolve();
  }

  std::vector<uint64_t> AdvanceTo(double time) override {
    ReleaseEnded();
    std::vector<uint64_t> ended;
    while (!flows_.empty()) {
      const double next = NextEndOrSolve();
      if (next >= time + kPrecision) break;
      now_ = std::clamp(next, now_, std::max(now_, time));
      while (!ends_.empty() && ends_.begin()->first < now_ + kPrecision) {
        ended.push_back(ends_.begin()->second);
        FlowNode node = Extract(ended.back());
        if (schedule_.may_lag() && time - now_ < 1) {
          const std::vector<size_t>& links = node.mapped().links;
          just_ended_.emplace(links, std::move(node));
        } else {
          Release(node.mapped());
        }
      }
    }
    now_ = std::max(now_, time);
    std::sort(ended.begin(), ended.end());
    return ended;
  }

  std::vector<Rate> TakeRates() override {
    NextChange();
    return std::exchange(new_rates_, {});
  }

  void SetBandwidths(const std::vector<Link>& links) override {
    for (const Link& link : links) Lend(link);
    UpdateRates();
  }

 private:
  struct Flow : FlowShare {
    double BytesLeftAt(double time) const {
      return std::max(bytes_left - rate * (time - counted_at), 0.0);
    }

    uint64_t number = 0;
    size_t place = 0;       // In its bundle.
    double bytes_left = 0;  // At the time `counted_at`.
    double counted_at = 0;
    double least_told = 0;  // A credit may be negative, but bytes that have passed stay so.
  };

  using FlowNode = std::map<uint64_t, Flow>::node_type;

  // Flows over the same links have the same share, so SimGrid is given them as one of more weight.
  struct Bundle {
    s4u::CommPtr comm;
    resource::Action* action = nullptr;  // The network model's side of `comm`.
    std::vector<Flow*> flows;
  };

  void Open(Bundle& bundle, const std::vector<size_t>& links) {
    // SimGrid is given a size at which it never takes the flow for finished.
    constexpr uint64_t kEndless = uint64_t{1} << 60;
    root_->route.clear();
    for (const size_t link : links) root_->route.push_back(pool_[link]->get_impl());
    bundle.comm = s4u::Comm::sendto_async(source_, target_, kEndless);
    if (network_ == nullptr) network_ = FindNetworkModel();
    bundle.action = &network_->get_started_action_set()->back();
    // SimGrid bounds a flow by the bandwidth that its links have now, but that may yet be raised.
    bundle.action->set_bound(-1);
    by_action_.emplace(bundle.action, &bundle);
  }

  FlowNode Extract(uint64_t number) {
    FlowNode node = flows_.extract(number);
    ends_.erase({node.mapped().end, number});
    return node;
  }

  // Gives the share of an extracted flow to the others.
  void Release(const Flow& flow) {
    schedule_.NoteEnd(flow, now_);
    Bundle& bundle = bundles_.at(flow.links);
    bundle.flows[flow.place] = bundle.flows.back();
    bundle.flows[flow.place]->place = flow.place;
    bundle.flows.pop_back();
    if (!bundle.flows.empty()) return Weigh(bundle);
    by_action_.erase(bundle.action);
    bundle.comm->cancel();
    cancelled_.push_back(std::move(bundle.comm));
    bundles_.erase(flow.links);
  }

  void ReleaseEnded() {
    for (const auto& [links, node] : just_ended_) Release(node.mapped());
    just_ended_.clear();
  }

  // A QP's next message takes the share of its last one, so a steady stream needs no solve.
  void Succeed(const Flow& last, Flow& next, Bundle& bundle) {
    next.place = last.place;
    bundle.flows[next.place] = &next;
    next.rate = last.rate;
    next.end = now_ + next.bytes_left / next.rate;
    ends_.emplace(next.end, next.number);
    schedule_.NoteSuccession(last, next);
    new_rates_.push_back({next.number, next.rate * 8e9});
  }

  double NextEndOrSolve() {
    if (schedule_.due() < now_ + kPrecision) UpdateRates();
    return ends_.empty() ? schedule_.due() : std::min(schedule_.due(), ends_.begin()->first);
  }

  static void Weigh(const Bundle& bundle) {
    bundle.action->set_sharing_penalty(1 / static_cast<double>(bundle.flows.size()));
  }

  // The first flow shows which of the engine's models is the network's, since no other has work.
  resource::Model* FindNetworkModel() const {
    const std::vector<resource::Model*>& models = engine_->get_all_models();
    return *std::find_if(models.begin(), models.end(), [](resource::Model* model) {
      return !model->get_started_action_set()->empty();
    });
  }

  // The model puts each flow whose share it has worked out anew into its heap. We empty that heap,
  // so the work is in proportion to the flows that share a link with one that came or went.
  void UpdateRates() {
    ReleaseEnded();
    // A cancelled flow keeps its share until the engine has run, if only for no time.
    if (!cancelled_.empty()) engine_->run_until(0);
    cancelled_.clear();
    if (flows_.empty()) return schedule_.EndSolve();
    network_->next_occurring_event(0);
    for (resource::ActionHeap& changed = network_->get_action_heap(); !changed.empty();) {
      const resource::Action* action = changed.pop();
      const std::vector<Flow*>& flows = by_action_.at(action)->flows;
      const double rate = action->get_rate() / static_cast<double>(flows.size());
      for (Flow* flow : flows) {
        const double old_lifetime = flow->lifetime();
        if (rate != flow->rate) SetRate(*flow, rate);
        schedule_.NoteShare(*flow, old_lifetime);
        new_rates_.push_back({flow->number, rate * 8e9});
      }
    }
    schedule_.EndSolve();
  }

  void SetRate(Flow& flow, double rate) {
    ends_.erase({flow.end, flow.number});
    const double credit = schedule_.CreditOf(flow, rate, now_);
    flow.bytes_left = std::max(flow.BytesLeftAt(now_) - credit, 0.0);
    flow.counted_at = now_;
    flow.rate = rate;
    flow.end = now_ + flow.bytes_left / rate;
    ends_.emplace(flow.end, flow.number);
  }

  // Returns a place in the pool.
  size_t Lend(const Link& link) {
    const double bytes_per_nanosecond = static_cast<double>(link.bits_per_second) / 8e9;
    const size_t index = lent_.try_emplace(link.id, lent_.size()).first->second;
    if (index == pool_.size()) {
      pool_.push_back(spares_->create_link(std::to_string(index), {bytes_per_nanosecond})->seal());
    } else if (pool_[index]->get_bandwidth() != bytes_per_nanosecond) {
      ReleaseEnded();  // Their shares no longer hold.
      pool_[index]->set_bandwidth(bytes_per_nanosecond);
    }
    schedule_.SetCapacity(index, bytes_per_nanosecond);
    return index;
  }

  s4u::Engine* const engine_ = StartSimGrid();
  DictatedZone* const root_ = new DictatedZone("root");
  // A sealed zone takes no more links. This one has no parent, so nothing ever seals it.
  DictatedZone* const spares_ = new DictatedZone("spares");
  resource::Model* network_ = nullptr;
  s4u::Host* source_ = nullptr;
  s4u::Host* target_ = nullptr;

  std::vector<s4u::Link*> pool_;
  std::unordered_map<uint64_t, size_t> lent_;  // Places in the pool, by Link::id.
  std::map<uint64_t, Flow> flows_;
  // By their links: the flows that have ended in this nanosecond, and still hold their shares.
  std::multimap<std::vector<size_t>, FlowNode> just_ended_;
  std::map<std::vector<size_t>, Bundle> bundles_;  // By their links.
  std::unordered_map<const resource::Action*, Bundle*> by_action_;
  // Each flow that has a rate: its end and its number.
  std::set<std::pair<double, uint64_t>> ends_;
  std::vector<s4u::CommPtr> cancelled_;
  SolveSchedule schedule_;
  std::vector<Rate> new_rates_;
  double now_ = 0;
};

}  // namespace
}  // namespace weft::sim

weft::sim::SharingEngine* WeftCreateSharingEngine() { return new weft::sim::SimGridEngine; }
