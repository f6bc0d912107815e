// The Host: what endpoints share, and the loop that delivers their events one at a time.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "cm/endpoint.h"
#include "mad/sa_client.h"

namespace weft::cm {

class ManagedEndpoint;

class EndpointHost final : public Host {
 public:
  // A port, and its SA client once it has needed one.
  struct SaPort {
    mad::Transport* transport = nullptr;
    std::unique_ptr<mad::SaClient> client;
  };

  EndpointHost(mad::Env& env, absl::Span<mad::Transport* const> ports, mad::Verbs& verbs,
               std::unique_ptr<ConnectionManager> manager);

  std::unique_ptr<Endpoint> CreateEndpoint(Endpoint::Observer& observer) override;
  ConnectionManager& manager() override { return *manager_; }

  mad::Env& env() const { return env_; }
  mad::Verbs& verbs() const { return verbs_; }
  Psn DrawPsn();

  // The port that `number` names, or else the first that is Active, ready for QueryPath.
  absl::StatusOr<SaPort*> PortForQuery(std::optional<PortNumber> number);
  // `to` is a GID or a LID.
  static Handle QueryPath(SaPort& port, const Destination& to, std::optional<ServiceId> service,
                          std::optional<PKey> p_key, mad::SaClient::Done<mad::PathRecord> done);

  // Delivers what `endpoint` has ready: now, or inside a callback when that returns.
  void Deliver(ManagedEndpoint& endpoint);
  // Inside the loop: a request's own events come before its listener's next.
  void DeliverFirst(ManagedEndpoint& request) { ready_.push_front(&request); }
  // `endpoint` is about to be deleted.
  void Forget(ManagedEndpoint& endpoint);

 private:
  mad::Env& env_;
  mad::Verbs& verbs_;
  std::vector<SaPort> ports_;
  std::unique_ptr<ConnectionManager> manager_;
  uint64_t psn_state_;
  bool delivering_ = false;
  std::list<ManagedEndpoint*> ready_;  // Only those that one step has touched.
};

}  // namespace weft::cm
