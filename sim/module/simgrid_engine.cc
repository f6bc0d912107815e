// SharingEngine on SimGrid. A nanosecond of ours is a second of SimGrid's, which keeps our whole
// numbers exact in its clock.
#include <algorithm>
#include <array>
#include <csignal>
#include <map>
#include <simgrid/kernel/resource/Model.hpp>
#include <simgrid/kernel/routing/NetZoneImpl.hpp>
#include <simgrid/s4u/Comm.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "sim/sharing_engine.h"

// The library exports its clock, but no installed header declares it. Left to run on, it would
// round each world's times differently.
extern double simgrid_clock asm("_ZN7simgrid6kernel10EngineImpl4now_E");

namespace weft::sim {
namespace {

namespace routing = simgrid::kernel::routing;
namespace s4u = simgrid::s4u;

// Answers every question about a route with the one that it was last given.
class DictatedZone final : public routing::NetZoneImpl {
 public:
  explicit DictatedZone(const std::string& name) : NetZoneImpl(name) {}

  std::vector<simgrid::kernel::resource::StandardLinkImpl*> route;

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

  std::vector<std::string> words = {
      "weft",
      "--log=root.thres:error",
      "--cfg=network/model:CM02",
      "--cfg=network/crosstraffic:0",
      "--cfg=network/TCP-gamma:0",
      "--cfg=debug/clean-atexit:no",
      "--cfg=surf/precision:" + std::to_string(SharingEngine::kPrecision)};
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
    s4u::Activity::on_completion_cb([this](const s4u::Activity& activity) {
      // It may be told twice, and is also told of what was cancelled.
      if (const auto running = numbers_.extract(&activity)) ended_.push_back(running.mapped());
    });
  }

  void Reset() override {
    while (!flows_.empty()) Cancel(flows_.begin()->first);
    RunUntil(simgrid_clock);
    lent_.clear();
    simgrid_clock = 0;
  }

  void Start(uint64_t flow, const std::vector<Link>& links, uint64_t bytes) override {
    root_->route.clear();
    for (const Link& link : links) root_->route.push_back(Lend(link)->get_impl());
    const s4u::CommPtr comm = s4u::Comm::sendto_async(source_, target_, bytes);
    numbers_.emplace(comm.get(), flow);
    flows_.emplace(flow, comm);
  }

  void Cancel(uint64_t flow) override {
    s4u::CommPtr comm = std::move(flows_.extract(flow).mapped());
    numbers_.erase(comm.get());
    comm->cancel();
    cancelled_.push_back(std::move(comm));
  }

  double BytesLeft(uint64_t flow) override { return flows_.at(flow)->get_remaining(); }

  double NextEnd() override {
    if (!cancelled_.empty()) RunUntil(simgrid_clock);
    double wait = -1;
    for (simgrid::kernel::resource::Model* model : engine_->get_all_models()) {
      // Each of the others has nothing to do, and answers -1.
      wait = std::max(wait, model->next_occurring_event(simgrid_clock));
    }
    return simgrid_clock + std::max(wait, 0.0);
  }

  std::vector<uint64_t> AdvanceTo(double time) override {
    if (!cancelled_.empty()) RunUntil(simgrid_clock);
    RunUntil(std::max(time, simgrid_clock));
    std::sort(ended_.begin(), ended_.end());
    for (const uint64_t flow : ended_) flows_.erase(flow);
    return std::exchange(ended_, {});
  }

 private:
  // A cancelled flow keeps its share until the engine has run, if only for no time.
  void RunUntil(double time) {
    engine_->run_until(time);
    cancelled_.clear();
  }

  s4u::Link* Lend(const Link& link) {
    const double bytes_per_nanosecond = static_cast<double>(link.bits_per_second) / 8e9;
    const size_t index = lent_.try_emplace(link.id, lent_.size()).first->second;
    if (index == pool_.size()) {
      pool_.push_back(spares_->create_link(std::to_string(index), {bytes_per_nanosecond})->seal());
    } else if (pool_[index]->get_bandwidth() != bytes_per_nanosecond) {
      pool_[index]->set_bandwidth(bytes_per_nanosecond);
    }
    return pool_[index];
  }

  s4u::Engine* const engine_ = StartSimGrid();
  DictatedZone* const root_ = new DictatedZone("root");
  // A sealed zone takes no more links. This one has no parent, so nothing ever seals it.
  DictatedZone* const spares_ = new DictatedZone("spares");
  s4u::Host* source_ = nullptr;
  s4u::Host* target_ = nullptr;

  std::vector<s4u::Link*> pool_;
  std::unordered_map<uint64_t, size_t> lent_;  // Places in the pool, by Link::id.
  std::map<uint64_t, s4u::CommPtr> flows_;
  std::unordered_map<const s4u::Activity*, uint64_t> numbers_;  // Of the flows that still run.
  std::vector<s4u::CommPtr> cancelled_;
  std::vector<uint64_t> ended_;
};

}  // namespace
}  // namespace weft::sim

weft::sim::SharingEngine* WeftCreateSharingEngine() { return new weft::sim::SimGridEngine; }
