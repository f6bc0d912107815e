// The loops in which a run spends its time, one by one.
#include <benchmark/benchmark.h>

#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "fabric/fabric.h"
#include "fabric/topology/load.h"
#include "mad/match.h"
#include "mad/wire/cm_messages.h"
#include "sm/routing/engine.h"
#include "tests/sim/flow_workload.h"

namespace weft {
namespace {

namespace routing = sm::routing;

// So many chains of steps, each of which schedules the next, as packets do.
void EventQueueStep(benchmark::State& state) {
  struct Chain {
    void operator()() const { queue->After(Duration(130), *this); }
    sim::EventQueue* queue;
  };
  sim::EventQueue queue;
  for (int64_t chain = 0; chain < state.range(0); ++chain)
    queue.After(Duration(chain % 130), Chain{&queue});
  for ([[maybe_unused]] auto iteration : state) queue.RunNext();
}
BENCHMARK(EventQueueStep)->Arg(4)->Arg(100'000);

// A directed SMP goes a long way round a ring, and its answer comes back.
void Hop(benchmark::State& state) {
  constexpr int kSwitches = 50;
  sim::EventQueue queue;
  fabric::Fabric fabric(queue, *fabric::LoadFabric(absl::StrCat("ring:switches=", kSwitches)), 1);
  const fabric::Topology& topology = fabric.topology();
  const fabric::PortRef start = *topology.FirstCabledHostPort();
  std::vector<PortNumber> path = {start.port};
  for (fabric::PortRef at = *topology.port(start).peer; path.size() < kSwitches;) {
    PortNumber exit = topology.node(at.node).port_count();
    if (exit == at.port) --exit;
    path.push_back(exit);
    at = *topology.port({at.node, exit}).peer;
  }
  const mad::Mad smp = mad::MakeDirectedSmp(mad::Method::kGet, mad::NodeInfo::kId, 0, path);
  while (state.KeepRunningBatch(2 * kSwitches)) {
    if (!fabric.Transmit(start, smp, mad::kDirectedAddress).ok()) state.SkipWithError("no path");
    while (queue.RunNext()) {
    }
  }
}
BENCHMARK(Hop);

// Every field of a REQ, read and written through the tables.
void Codec(benchmark::State& state) {
  mad::Mad req = *mad::MadType::Parse("REQ")->Blank();
  const std::vector<mad::FieldSpec> fields = mad::MadType::Of(req).fields();
  for ([[maybe_unused]] auto iteration : state) {
    for (const mad::FieldSpec& field : fields) mad::FieldValue::Read(field, req).WriteTo(req);
    benchmark::DoNotOptimize(req);
  }
}
BENCHMARK(Codec);

// `cut` leaves out the cable at that port.
routing::Graph GraphOf(const fabric::Topology& topology, std::optional<fabric::PortRef> cut = {}) {
  routing::Graph graph{.lanes = 8};
  std::vector<routing::SwitchIndex> indices;
  for (const fabric::NodeSpec& node : topology.nodes()) {
    indices.push_back(graph.switches.size());
    if (node.is_switch()) graph.switches.push_back({node.guid});
  }
  for (const fabric::PortRef end : topology.EndPorts()) {
    if (end.port != 0) continue;
    routing::Switch& node = graph.switches[indices[end.node.value()]];
    const auto add_destination = [&](PortNumber port) {
      graph.top_lid = Lid(graph.top_lid.value() + 1);
      node.destinations.push_back({graph.top_lid, port});
    };
    add_destination(0);
    for (PortNumber port = 1; port <= topology.node(end.node).port_count(); ++port) {
      const std::optional<fabric::PortRef> peer = topology.port({end.node, port}).peer;
      if (!peer || peer == cut || fabric::PortRef{end.node, port} == cut) continue;
      if (topology.node(peer->node).is_switch()) {
        node.links.push_back({port, indices[peer->node.value()], peer->port});
      } else {
        add_destination(port);
      }
    }
  }
  return graph;
}

void Route(benchmark::State& state, const char* engine_name, const char* fabric_name) {
  const routing::Graph graph = GraphOf(*fabric::LoadFabric(fabric_name));
  const auto engine = *routing::MakeEngine(absl::StrCat(engine_name, ",no_fallback"));
  for ([[maybe_unused]] auto iteration : state) {
    if (!engine->Route(graph).ok()) state.SkipWithError("it cannot route");
  }
}
BENCHMARK_CAPTURE(Route, ftree_tree16, "ftree", "fattree:radix=16")->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Route, minhop_tree16, "minhop", "fattree:radix=16")
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Route, updn_torus8x8, "updn", "torus:dims=8x8")->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Route, dor_torus8x8, "dor", "torus:dims=8x8")->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Route, dfsssp_torus8x8, "dfsssp", "torus:dims=8x8")
    ->Unit(benchmark::kMillisecond);

// The tables of a fat tree after one cable has been pulled.
void Repair(benchmark::State& state) {
  const fabric::Topology topology =
      *fabric::LoadFabric(absl::StrCat("fattree:radix=", state.range(0)));
  const auto engine = *routing::MakeEngine("ftree");
  const routing::Routes before = *engine->Route(GraphOf(topology));
  routing::Graph graph =
      GraphOf(topology, fabric::PortRef{*fabric::NodeNames(topology).Find("core0"), 1});
  for (size_t at = 0; at < graph.switches.size(); ++at)
    graph.switches[at].previous_table = before.tables[at];
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(engine->Route(graph));
}
BENCHMARK(Repair)->Arg(36)->Unit(benchmark::kMillisecond);

// So many flows at once on the radix-8 tree, and how far the worst end is from the exact one.
void Flows(benchmark::State& state) {
  const auto flows = sim::RandomFlows(8, state.range(0), 500'000, 1'500'000, 0, 1);
  std::vector<double> ends;
  for ([[maybe_unused]] auto iteration : state) ends = sim::SimulatedEnds(flows);
  if (ends.empty()) return state.SkipWithError("SimGrid cannot be loaded");
  state.counters["flows"] = static_cast<double>(flows.size());
  state.counters["error"] = sim::WorstError(flows, ends);
}
BENCHMARK(Flows)->Arg(1000)->Arg(10'000)->Iterations(1)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace weft
