// A simulated fabric with the actors on its nodes. It knows no kind of actor by name.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "fabric/fabric.h"
#include "hca_model/actor.h"
#include "hca_model/host.h"
#include "sim/event_queue.h"

namespace weft::scenarios {

class World {
 public:
  using Actor = hca_model::Actor;

  // `sinks` must outlive it.
  World(fabric::Topology topology, uint64_t seed, absl::Span<mad::EventSink* const> sinks);
  ~World() { KillAll(); }

  sim::EventQueue& queue() { return queue_; }
  fabric::Fabric& fabric() { return fabric_; }
  const fabric::Fabric& fabric() const { return fabric_; }
  const fabric::NodeNames& names() const { return names_; }

  // The node's operating system, which boots when it is first asked for. Null while the node is
  // off.
  hca_model::Host* host(NodeId node);
  // The same, but also null if it has never been asked for.
  const hca_model::Host* booted_host(NodeId node) const { return nodes_[node.value()].host.get(); }
  // The hosts that exist now, in the order of their nodes.
  std::vector<hca_model::Host*> hosts() const;
  // The setting is the administrator's, and so outlasts a reboot.
  void SetQpnReuse(NodeId node, hca_model::QpnReuse reuse);

  // Takes an actor that was made on the host of `node`. It lives until it is killed or the node
  // loses power. If it uses `base`, another actor of that node, it is killed just before `base`.
  template <typename Kind>
  Kind& Start(NodeId node, std::unique_ptr<Kind> actor, const Actor* base = nullptr) {
    Kind& started = *actor;
    nodes_[node.value()].residents.push_back({std::move(actor), base});
    return started;
  }
  // Has `start` called whenever a node has rebooted, so that it can start actors there again.
  // Several are called in the order in which they were given.
  void OnBoot(std::function<void(NodeId)> start) { on_boot_.push_back(std::move(start)); }

  // The first actor of that kind on `node` that `is_wanted`; null if there is none.
  template <typename Kind>
  Kind* Find(NodeId node, const std::function<bool(const Kind&)>& is_wanted = nullptr) const {
    for (const Resident& resident : nodes_[node.value()].residents) {
      auto* actor = dynamic_cast<Kind*>(resident.actor.get());
      if (actor != nullptr && (!is_wanted || is_wanted(*actor))) return actor;
    }
    return nullptr;
  }
  // In the order of their start.
  std::vector<Actor*> actors(NodeId node) const;

  // These two destroy actors, so no call into such an actor may be under way.
  void Kill(NodeId node, const Actor& actor);
  void KillAll();
  // Stops each node's actors, the youngest first.
  void StopAll();
  bool idle() const;

  // REQUIRES: the node is powered.
  void Pause(NodeId node);
  void Resume(NodeId node);
  bool paused(NodeId node) const {
    return booted_host(node) != nullptr && booted_host(node)->paused();
  }

  void PowerOff(NodeId node);
  void Reboot(NodeId node);

 private:
  struct Resident {
    std::unique_ptr<Actor> actor;
    const Actor* base = nullptr;
  };
  struct Node {
    hca_model::QpnReuse qpn_reuse = hca_model::QpnReuse::kNever;
    std::unique_ptr<hca_model::Host> host;
    std::vector<Resident> residents;
  };

  void KillAllOn(NodeId node);

  sim::EventQueue queue_;
  fabric::Fabric fabric_;
  fabric::NodeNames names_;
  std::vector<Node> nodes_;
  std::vector<std::function<void(NodeId)>> on_boot_;
};

}  // namespace weft::scenarios
