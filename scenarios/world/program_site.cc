#include "scenarios/world/program_site.h"

#include <algorithm>
#include <utility>

namespace weft::scenarios {
namespace {

// What programs have open on one node.
class Processes final : public hca_model::Actor {
 public:
  Processes(programs::Server& server, NodeId node) : server_(server), node_(node) {}
  ~Processes() override { Stop(); }

  void Stop() override { server_.OnPowerOff(node_); }

 private:
  programs::Server& server_;
  const NodeId node_;
};

// The IDs that programs have of one node's CM.
class CmUsers final : public hca_model::Actor {
 public:
  CmUsers(programs::Server& server, NodeId node) : server_(server), node_(node) {}
  ~CmUsers() override { Stop(); }

  void Stop() override { server_.OnCmGone(node_); }

 private:
  programs::Server& server_;
  const NodeId node_;
};

}  // namespace

ProgramSite::ProgramSite(Run& run, programs::Pacer& pacer, programs::PrivateSocket& socket,
                         Owner owner, std::string default_nodes)
    : run_(run),
      owner_(std::move(owner)),
      server_(*this, pacer, socket, std::move(default_nodes)) {}

ProgramSite::~ProgramSite() {
  World& world = run_.world();
  for (const hca_model::Host* booted : world.hosts()) {
    if (const auto* users = world.Find<CmUsers>(booted->node())) world.Kill(booted->node(), *users);
    const Processes* processes = world.Find<Processes>(booted->node());
    if (processes != nullptr) world.Kill(booted->node(), *processes);
  }
}

hca_model::Host* ProgramSite::host(NodeId node) {
  World& world = run_.world();
  hca_model::Host* booted = world.host(node);
  if (booted != nullptr && world.Find<Processes>(node) == nullptr) {
    world.Start(node, std::make_unique<Processes>(server_, node));
  }
  return booted;
}

cm::Host* ProgramSite::cm(NodeId node) {
  cm::Host* running = run_.cms().on(node);
  if (running != nullptr && run_.world().Find<CmUsers>(node) == nullptr) {
    run_.world().Start(node, std::make_unique<CmUsers>(server_, node), run_.cms().actor(node));
  }
  return running;
}

absl::StatusOr<Handle> ProgramSite::BorrowCmClass(NodeId node) {
  const bool has_ids = std::ranges::any_of(run_.applications().all(), [&](const Application& id) {
    return id.node == node && id.endpoint != nullptr;
  });
  if (has_ids) return absl::FailedPreconditionError("the console has IDs on its node");
  if (server_.HasCmIds(node)) return absl::FailedPreconditionError("rdma_cm has IDs on its node");
  return run_.cms().LendClass(node);
}

}  // namespace weft::scenarios
