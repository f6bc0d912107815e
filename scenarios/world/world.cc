#include "scenarios/world/world.h"

#include <utility>

#include "mad/support/check.h"
#include "mad/support/status_macros.h"

namespace weft::scenarios {

World::World(fabric::Topology topology, uint64_t seed, absl::Span<mad::EventSink* const> sinks)
    : fabric_(queue_, std::move(topology), seed),
      names_(fabric_.topology()),
      nodes_(fabric_.topology().nodes().size()) {
  for (mad::EventSink* sink : sinks) fabric_.AddSink(*sink);
  for (uint32_t index = 0; index < nodes_.size(); ++index) BootCm(NodeId(index));
}

hca_model::Host* World::host(NodeId node) {
  Node& software = nodes_[node.value()];
  if (software.host == nullptr && fabric_.powered(node)) {
    software.host = std::make_unique<hca_model::Host>(fabric_, node);
    software.host->set_qpn_reuse(software.qpn_reuse);
  }
  return software.host.get();
}

absl::Status World::SetCmOptions(NodeId node, const cm::Options& options) {
  if (cm(node) != nullptr) WEFT_RETURN_IF_ERROR(cm(node)->manager().SetOptions(options));
  nodes_[node.value()].cm_options = options;
  return absl::OkStatus();
}

void World::SetQpnReuse(NodeId node, hca_model::QpnReuse reuse) {
  nodes_[node.value()].qpn_reuse = reuse;
  if (host(node) != nullptr) host(node)->set_qpn_reuse(reuse);
}

void World::Script(NodeId node) {
  if (before_script_) before_script_(node);
  nodes_[node.value()].scripted = true;
  nodes_[node.value()].cm.reset();
}

Handle World::LendCmClass(NodeId node) {
  Node& software = nodes_[node.value()];
  ++software.cm_class_loans;
  software.cm.reset();
  return Handle([this, node, &software] {
    if (--software.cm_class_loans == 0) BootCm(node);
  });
}

absl::Status World::StartSm(fabric::PortRef port, const sm::Options& options) {
  hca_model::Host* on = host(port.node);
  if (on == nullptr) return absl::UnavailableError("the node is powered off");
  WEFT_ASSIGN_OR_RETURN(std::unique_ptr<sm::SubnetManager> started,
                        sm::SubnetManager::Create(on->env(), on->transport(port.port), options));
  sms_[port] = std::move(started);
  sm_options_[port] = options;
  return absl::OkStatus();
}

absl::StatusOr<SaUser*> World::sa_user(fabric::PortRef port) {
  hca_model::Host* on = host(port.node);
  if (on == nullptr) return absl::UnavailableError("the node is powered off");
  std::unique_ptr<SaUser>& user = sa_users_[port];
  if (user == nullptr) {
    WEFT_ASSIGN_OR_RETURN(user, SaUser::Create(on->env(), on->transport(port.port)));
  }
  return user.get();
}

void World::PowerOff(NodeId node) {
  if (before_power_off_) before_power_off_(node);
  fabric_.PowerOff(node);
  const auto is_on_node = [&](const auto& entry) { return entry.first.node == node; };
  std::erase_if(sms_, is_on_node);
  std::erase_if(sa_users_, is_on_node);
  nodes_[node.value()].cm.reset();
  nodes_[node.value()].host.reset();
}

void World::Reboot(NodeId node) {
  PowerOff(node);
  fabric_.PowerOn(node);
  BootCm(node);
}

void World::Bridge(NodeId node, std::unique_ptr<cm::Host> cm, Outside& outside) {
  nodes_[node.value()].cm = std::move(cm);
  outside_ = &outside;
}

std::vector<hca_model::Host*> World::hosts() const {
  std::vector<hca_model::Host*> live;
  for (const Node& node : nodes_) {
    if (node.host != nullptr) live.push_back(node.host.get());
  }
  return live;
}

void World::BootCm(NodeId node) {
  const fabric::NodeSpec& spec = fabric_.topology().node(node);
  Node& software = nodes_[node.value()];
  if (spec.is_switch() || software.scripted) return;
  hca_model::Host& on = *host(node);
  std::vector<mad::Transport*> ports;
  for (int port = 1; port <= spec.port_count(); ++port) ports.push_back(&on.transport(port));
  auto cm = cm::Host::Create(on.env(), ports, on.verbs());
  WEFT_CHECK(cm.ok(), "the CM's class is free on a node that has just booted");
  software.cm = *std::move(cm);
  WEFT_CHECK(software.cm->manager().SetOptions(software.cm_options).ok(), "kept options are valid");
}

}  // namespace weft::scenarios
