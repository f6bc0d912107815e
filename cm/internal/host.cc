#include "cm/internal/host.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "cm/internal/managed_endpoint.h"
#include "mad/support/status_macros.h"

namespace weft::cm {
namespace {

// Where 1% of MADs are lost, four tries would fail one storm of 200,000 queries in thirty.
constexpr mad::RetryPolicy kPathQueryPolicy{std::chrono::milliseconds(500), 7};

}  // namespace

absl::StatusOr<std::unique_ptr<Host>> Host::Create(mad::Env& env,
                                                   absl::Span<mad::Transport* const> ports,
                                                   mad::Verbs& verbs, uint8_t class_version) {
  WEFT_ASSIGN_OR_RETURN(std::unique_ptr<ConnectionManager> manager,
                        ConnectionManager::Create(env, ports, verbs.limits(), class_version));
  return std::make_unique<EndpointHost>(env, ports, verbs, std::move(manager));
}

EndpointHost::EndpointHost(mad::Env& env, absl::Span<mad::Transport* const> ports,
                           mad::Verbs& verbs, std::unique_ptr<ConnectionManager> manager)
    : env_(env), verbs_(verbs), manager_(std::move(manager)), psn_state_(env.Seed("cm.psn")) {
  for (mad::Transport* transport : ports) ports_.push_back({.transport = transport});
}

std::unique_ptr<Endpoint> EndpointHost::CreateEndpoint(Endpoint::Observer& observer) {
  return std::make_unique<ManagedEndpoint>(*this, observer, nullptr);
}

// Steps of the golden ratio keep each PSN far from the last few, so that a late packet is
// unlikely to fit the next connection's window.
Psn EndpointHost::DrawPsn() {
  psn_state_ += 0x9e37'79b9'7f4a'7c15;
  return Psn(static_cast<uint32_t>(psn_state_ >> 40));
}

absl::StatusOr<EndpointHost::SaPort*> EndpointHost::PortForQuery(std::optional<PortNumber> number) {
  bool exists = false;
  for (SaPort& port : ports_) {
    const mad::PortStatus& status = port.transport->port();
    if (number.value_or(status.number) != status.number) continue;
    exists = true;
    if (status.state != mad::PortState::kActive) continue;
    if (status.is_ethernet) return absl::InvalidArgumentError("RoCE has no SA: give a path");
    if (!port.client) {
      WEFT_ASSIGN_OR_RETURN(port.client,
                            mad::SaClient::Create(env_, *port.transport, kPathQueryPolicy));
    }
    return &port;
  }
  if (!number) return absl::UnavailableError("no port is Active");
  if (exists) return absl::UnavailableError(absl::StrFormat("port %d is not Active", *number));
  return absl::InvalidArgumentError(absl::StrFormat("there is no port %d", *number));
}

Handle EndpointHost::QueryPath(SaPort& port, const Destination& to,
                               std::optional<ServiceId> service, std::optional<PKey> p_key,
                               mad::SaClient::Done<mad::PathRecord> done) {
  using mad::kPathRecord;
  mad::PathRecord wanted;
  uint64_t components = 0;
  const auto want = [&](const auto& field, auto value) {
    wanted.Set(field, value);
    components |= field.component;
  };
  const mad::PortStatus& status = port.transport->port();
  if (const auto* lid = std::get_if<Lid>(&to)) {
    want(kPathRecord.dlid, *lid);
    want(kPathRecord.slid, status.lid);
  } else {
    want(kPathRecord.dgid, std::get<Gid>(to));
    want(kPathRecord.sgid, status.gids.empty() ? Gid{} : status.gids.front());
  }
  if (service) want(kPathRecord.service_id, *service);
  if (p_key) want(kPathRecord.p_key, *p_key);
  want(kPathRecord.reversible, true);
  want(kPathRecord.numb_path, uint8_t{1});
  return port.client->Exchange(mad::Method::kGet, wanted, components, std::move(done));
}

void EndpointHost::Deliver(ManagedEndpoint& endpoint) {
  if (!endpoint.HasEventReady()) return;
  ready_.push_back(&endpoint);
  if (std::exchange(delivering_, true)) return;
  while (!ready_.empty()) {
    if (ready_.front()->HasEventReady()) {
      ready_.front()->DeliverNext();
    } else {
      ready_.pop_front();
    }
  }
  delivering_ = false;
}

void EndpointHost::Forget(ManagedEndpoint& endpoint) { std::erase(ready_, &endpoint); }

}  // namespace weft::cm
