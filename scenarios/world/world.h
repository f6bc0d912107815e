// A simulated fabric with the software on its nodes: a CM on each adapter, and SMs where asked.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "cm/endpoint.h"
#include "fabric/fabric.h"
#include "hca_model/host.h"
#include "scenarios/world/outside.h"
#include "scenarios/world/sa_user.h"
#include "sim/event_queue.h"
#include "sm/subnet_manager.h"

namespace weft::scenarios {

// A node's endpoints must be deleted before its CM goes: by PowerOff, Reboot, Script or the end.
class World {
 public:
  World(fabric::Topology topology, uint64_t seed, absl::Span<mad::EventSink* const> sinks);

  sim::EventQueue& queue() { return queue_; }
  fabric::Fabric& fabric() { return fabric_; }
  const fabric::Fabric& fabric() const { return fabric_; }
  const fabric::NodeNames& names() const { return names_; }

  // Null while the node is off.
  hca_model::Host* host(NodeId node);
  bool paused(NodeId node) const {
    return nodes_[node.value()].host != nullptr && nodes_[node.value()].host->paused();
  }
  // Null while the node is off, on a switch and on a scripted node.
  cm::Host* cm(NodeId node) const { return nodes_[node.value()].cm.get(); }

  // Settings are the administrator's, and outlast a reboot.
  const cm::Options& cm_options(NodeId node) const { return nodes_[node.value()].cm_options; }
  absl::Status SetCmOptions(NodeId node, const cm::Options& options);
  void SetQpnReuse(NodeId node, hca_model::QpnReuse reuse);
  // Turns the node's CM off for good.
  void Script(NodeId node);
  // Turns it off while any such Handle lives, so that another program can register its class. The
  // Handle must be released before the node loses power.
  Handle LendCmClass(NodeId node);

  // A stopped SM stays listed until another takes its port.
  const std::map<fabric::PortRef, std::unique_ptr<sm::SubnetManager>>& sms() const { return sms_; }
  absl::Status StartSm(fabric::PortRef port, const sm::Options& options);
  const sm::Options& sm_options(fabric::PortRef port) const { return sm_options_.at(port); }
  void KillSm(fabric::PortRef port) { sms_.erase(port); }

  // Made when it is first asked for, and lost with its node's power. UNAVAILABLE while that is off.
  absl::StatusOr<SaUser*> sa_user(fabric::PortRef port);

  void PowerOff(NodeId node);
  void Reboot(NodeId node);
  // For whoever else has software on the hosts, and must take it away first.
  void set_before_power_off(std::function<void(NodeId)> hook) {
    before_power_off_ = std::move(hook);
  }
  void set_before_script(std::function<void(NodeId)> hook) { before_script_ = std::move(hook); }

  // For a run against hardware: `cm`, which runs on a real port, takes the place of the node's own.
  // `outside` must outlive the World.
  void Bridge(NodeId node, std::unique_ptr<cm::Host> cm, Outside& outside);
  // Null in simulation.
  Outside* outside() const { return outside_; }

  // The hosts that exist now, in the order of their nodes.
  std::vector<hca_model::Host*> hosts() const;

 private:
  struct Node {
    cm::Options cm_options;
    hca_model::QpnReuse qpn_reuse = hca_model::QpnReuse::kNever;
    bool scripted = false;
    int cm_class_loans = 0;
    std::unique_ptr<hca_model::Host> host;
    std::unique_ptr<cm::Host> cm;
  };

  void BootCm(NodeId node);

  sim::EventQueue queue_;
  fabric::Fabric fabric_;
  fabric::NodeNames names_;
  std::vector<Node> nodes_;
  std::function<void(NodeId)> before_power_off_;
  std::function<void(NodeId)> before_script_;
  std::map<fabric::PortRef, std::unique_ptr<sm::SubnetManager>> sms_;
  std::map<fabric::PortRef, sm::Options> sm_options_;
  std::map<fabric::PortRef, std::unique_ptr<SaUser>> sa_users_;
  Outside* outside_ = nullptr;
};

}  // namespace weft::scenarios
