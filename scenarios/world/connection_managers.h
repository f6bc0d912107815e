// Our CM on every adapter of a World, started again after each reboot.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "cm/endpoint.h"
#include "mad/support/handle.h"
#include "scenarios/world/real_peer.h"
#include "scenarios/world/world.h"

namespace weft::scenarios {

class CmWatcher;

// An actor that holds endpoints must name the node's `actor` as its base.
class ConnectionManagers {
 public:
  // `world` must outlive it, and must not reboot a node after it is gone.
  explicit ConnectionManagers(World& world);
  ConnectionManagers(const ConnectionManagers&) = delete;
  ConnectionManagers& operator=(const ConnectionManagers&) = delete;

  // Both are null on a switch, and while the node is off or its CM is turned off.
  cm::Host* on(NodeId node) const;
  const hca_model::Actor* actor(NodeId node) const;

  // Settings are the administrator's, and so outlast a reboot.
  const cm::Options& options(NodeId node) const { return nodes_[node.value()].options; }
  absl::Status SetOptions(NodeId node, const cm::Options& options);

  // Gives each simulated CM a watcher from `make`, now and whenever one starts.
  // REQUIRES: no CM has been used yet.
  using MakeWatcher =
      std::function<std::unique_ptr<CmWatcher>(NodeId, const cm::ConnectionManager&)>;
  void Watch(MakeWatcher make);

  // Turns the node's CM off for good, so that a scenario can speak for it.
  void Script(NodeId node);
  // Turns it off while any such Handle lives, so that another program can register its class.
  Handle LendClass(NodeId node);

  // For a run against hardware: `cm`, which runs on a real port, takes the place of the node's own.
  // `peer` must outlive this.
  void Bridge(NodeId node, std::unique_ptr<cm::Host> cm, RealPeer& peer);
  // Null in simulation.
  RealPeer* real_peer() const { return real_peer_; }

 private:
  class Running;
  struct Node {
    cm::Options options;
    bool scripted = false;
    int class_loans = 0;
    Running* running = nullptr;
  };

  void Boot(NodeId node);
  void Kill(NodeId node);

  World& world_;
  std::vector<Node> nodes_;
  MakeWatcher make_watcher_;
  RealPeer* real_peer_ = nullptr;
};

}  // namespace weft::scenarios
