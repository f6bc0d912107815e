#include "scenarios/world/sa_users.h"

#include <memory>
#include <utility>

#include "mad/support/status_macros.h"

namespace weft::scenarios {
namespace {

struct SaActor final : hca_model::Actor {
  SaActor(PortNumber on, std::unique_ptr<SaUser> started) : port(on), user(std::move(started)) {}

  // Its requests end by themselves, and the SA forgets a port's memberships when the port goes.
  void Stop() override {}

  const PortNumber port;
  const std::unique_ptr<SaUser> user;
};

}  // namespace

absl::StatusOr<SaUser*> SaUserAt(World& world, fabric::PortRef port) {
  hca_model::Host* host = world.host(port.node);
  if (host == nullptr) return absl::UnavailableError("the node is powered off");
  const SaActor* running =
      world.Find<SaActor>(port.node, [&](const SaActor& one) { return one.port == port.port; });
  if (running != nullptr) return running->user.get();
  WEFT_ASSIGN_OR_RETURN(auto user, SaUser::Create(host->env(), host->transport(port.port)));
  return world.Start(port.node, std::make_unique<SaActor>(port.port, std::move(user))).user.get();
}

std::vector<const SaUser*> AllSaUsers(const World& world) {
  std::vector<const SaUser*> users;
  for (uint32_t node = 0; node < world.fabric().topology().nodes().size(); ++node) {
    if (world.booted_host(NodeId(node)) == nullptr) continue;
    for (const World::Actor* actor : world.actors(NodeId(node))) {
      if (const auto* sa = dynamic_cast<const SaActor*>(actor)) users.push_back(sa->user.get());
    }
  }
  return users;
}

}  // namespace weft::scenarios
