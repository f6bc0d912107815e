#include "scenarios/world/connection_managers.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mad/support/check.h"
#include "mad/support/status_macros.h"
#include "scenarios/world/cm_tap.h"

namespace weft::scenarios {

class ConnectionManagers::Running final : public hca_model::Actor {
 public:
  Running(Node& node, std::unique_ptr<cm::Host> cm) : node_(node), cm_(std::move(cm)) {
    node_.running = this;
  }
  ~Running() override { node_.running = nullptr; }

  cm::Host& cm() const { return *cm_; }

  // The CM is part of the kernel: it goes on until the timewaits of its destroyed IDs are over.
  void Stop() override {}

  std::string Leftovers() const override {
    const cm::Census census = cm_->manager().census();
    std::vector<std::string> left;
    for (const auto& [count, what] :
         {std::pair(census.ids, "ID(s)"), std::pair(census.timewait_records, "timewait record(s)"),
          std::pair(census.table_entries, "CM table entries")}) {
      if (count != 0) left.push_back(absl::StrCat(count, " ", what));
    }
    return absl::StrJoin(left, ", ");
  }

 private:
  Node& node_;
  const std::unique_ptr<cm::Host> cm_;
};

ConnectionManagers::ConnectionManagers(World& world)
    : world_(world), nodes_(world.fabric().topology().nodes().size()) {
  for (uint32_t index = 0; index < nodes_.size(); ++index) Boot(NodeId(index));
  world_.OnBoot([this](NodeId node) { Boot(node); });
}

cm::Host* ConnectionManagers::on(NodeId node) const {
  const Running* running = nodes_[node.value()].running;
  return running != nullptr ? &running->cm() : nullptr;
}

const hca_model::Actor* ConnectionManagers::actor(NodeId node) const {
  return nodes_[node.value()].running;
}

absl::Status ConnectionManagers::SetOptions(NodeId node, const cm::Options& options) {
  if (on(node) != nullptr) WEFT_RETURN_IF_ERROR(on(node)->manager().SetOptions(options));
  nodes_[node.value()].options = options;
  return absl::OkStatus();
}

void ConnectionManagers::Watch(MakeWatcher make) {
  make_watcher_ = std::move(make);
  for (uint32_t index = 0; index < nodes_.size(); ++index) {
    auto* cm = dynamic_cast<TappedCm*>(on(NodeId(index)));
    if (cm != nullptr) cm->set_watcher(make_watcher_(NodeId(index), cm->manager()));
  }
}

void ConnectionManagers::Script(NodeId node) {
  nodes_[node.value()].scripted = true;
  Kill(node);
}

Handle ConnectionManagers::LendClass(NodeId node) {
  ++nodes_[node.value()].class_loans;
  Kill(node);
  return Handle([this, node] {
    --nodes_[node.value()].class_loans;
    Boot(node);
  });
}

void ConnectionManagers::Bridge(NodeId node, std::unique_ptr<cm::Host> cm, RealPeer& peer) {
  Kill(node);
  world_.Start(node, std::make_unique<Running>(nodes_[node.value()], std::move(cm)));
  real_peer_ = &peer;
}

void ConnectionManagers::Boot(NodeId node) {
  const fabric::NodeSpec& spec = world_.fabric().topology().node(node);
  Node& state = nodes_[node.value()];
  if (spec.is_switch() || state.scripted || state.class_loans > 0) return;
  if (!world_.fabric().powered(node)) return;
  hca_model::Host& host = *world_.host(node);
  std::vector<mad::Transport*> ports;
  for (int port = 1; port <= spec.port_count(); ++port) ports.push_back(&host.transport(port));
  auto cm = std::make_unique<TappedCm>(host.env(), ports, host.verbs());
  WEFT_CHECK(cm->manager().SetOptions(state.options).ok(), "kept options are valid");
  if (make_watcher_) cm->set_watcher(make_watcher_(node, cm->manager()));
  world_.Start(node, std::make_unique<Running>(state, std::move(cm)));
}

void ConnectionManagers::Kill(NodeId node) {
  if (const hca_model::Actor* running = actor(node)) world_.Kill(node, *running);
}

}  // namespace weft::scenarios
