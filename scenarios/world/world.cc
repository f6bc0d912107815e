#include "scenarios/world/world.h"

#include <algorithm>
#include <utility>

#include "mad/support/check.h"

namespace weft::scenarios {

World::World(fabric::Topology topology, uint64_t seed, absl::Span<mad::EventSink* const> sinks)
    : fabric_(queue_, std::move(topology), seed),
      names_(fabric_.topology()),
      nodes_(fabric_.topology().nodes().size()) {
  for (mad::EventSink* sink : sinks) fabric_.AddSink(*sink);
}

hca_model::Host* World::host(NodeId node) {
  Node& software = nodes_[node.value()];
  if (software.host == nullptr && fabric_.powered(node)) {
    software.host = std::make_unique<hca_model::Host>(fabric_, node);
    software.host->set_qpn_reuse(software.qpn_reuse);
  }
  return software.host.get();
}

std::vector<hca_model::Host*> World::hosts() const {
  std::vector<hca_model::Host*> live;
  for (const Node& node : nodes_) {
    if (node.host != nullptr) live.push_back(node.host.get());
  }
  return live;
}

void World::SetQpnReuse(NodeId node, hca_model::QpnReuse reuse) {
  nodes_[node.value()].qpn_reuse = reuse;
  if (host(node) != nullptr) host(node)->set_qpn_reuse(reuse);
}

std::vector<World::Actor*> World::actors(NodeId node) const {
  std::vector<Actor*> found;
  for (const Resident& resident : nodes_[node.value()].residents) {
    found.push_back(resident.actor.get());
  }
  return found;
}

void World::Kill(NodeId node, const Actor& actor) {
  std::vector<Resident>& residents = nodes_[node.value()].residents;
  while (true) {
    const auto user = std::find_if(residents.rbegin(), residents.rend(),
                                   [&](const Resident& other) { return other.base == &actor; });
    if (user == residents.rend()) break;
    Kill(node, *user->actor);
  }
  const auto found = std::ranges::find_if(
      residents, [&](const Resident& resident) { return resident.actor.get() == &actor; });
  WEFT_CHECK(found != residents.end(), "an actor that is killed lives on that node");
  // It leaves the list first, since its destructor may start or kill other actors.
  const std::unique_ptr<Actor> dying = std::move(found->actor);
  residents.erase(found);
}

void World::KillAllOn(NodeId node) {
  const std::vector<Resident>& residents = nodes_[node.value()].residents;
  while (!residents.empty()) Kill(node, *residents.back().actor);
}

void World::KillAll() {
  for (uint32_t index = 0; index < nodes_.size(); ++index) KillAllOn(NodeId(index));
}

void World::StopAll() {
  for (const Node& node : nodes_) {
    for (size_t i = node.residents.size(); i-- > 0;) {
      if (i < node.residents.size()) node.residents[i].actor->Stop();
    }
  }
}

bool World::idle() const {
  return std::ranges::all_of(nodes_, [](const Node& node) {
    return std::ranges::all_of(node.residents,
                               [](const Resident& resident) { return resident.actor->idle(); });
  });
}

void World::Pause(NodeId node) {
  if (paused(node)) return;
  fabric_.Emit(node, mad::StateChanged{mad::Subject::kNode, 0, "RUNNING", "PAUSED", "pause"});
  host(node)->Pause();
  for (Actor* actor : actors(node)) actor->Pause();
}

void World::Resume(NodeId node) {
  if (!paused(node)) return;
  fabric_.Emit(node, mad::StateChanged{mad::Subject::kNode, 0, "PAUSED", "RUNNING", "resume"});
  for (Actor* actor : actors(node)) actor->Resume();
  host(node)->Resume();
}

void World::PowerOff(NodeId node) {
  fabric_.PowerOff(node);
  KillAllOn(node);
  nodes_[node.value()].host.reset();
}

void World::Reboot(NodeId node) {
  PowerOff(node);
  fabric_.PowerOn(node);
  for (const std::function<void(NodeId)>& start : on_boot_) start(node);
}

}  // namespace weft::scenarios
