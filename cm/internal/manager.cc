#include "cm/internal/manager.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "cm/internal/connection.h"
#include "mad/support/check.h"
#include "mad/support/status_macros.h"

namespace weft::cm {
namespace {

constexpr uint8_t kMaxRetries = 15;

Message OwnMessage(const mad::Mad& mad) {
  const std::optional<Message> message = MessageOf(mad);
  WEFT_CHECK(message.has_value(), "the CM sends only CM messages");
  return *message;
}

}  // namespace

Counters& Counters::operator+=(const Counters& other) {
  for (size_t i = 0; i < kMessageCount; ++i) {
    messages[i].sent += other.messages[i].sent;
    messages[i].retried += other.messages[i].retried;
    messages[i].received += other.messages[i].received;
    messages[i].duplicates += other.messages[i].duplicates;
  }
  dropped += other.dropped;
  return *this;
}

absl::StatusOr<std::unique_ptr<ConnectionManager>> ConnectionManager::Create(
    mad::Env& env, absl::Span<mad::Transport* const> ports, const mad::AdapterLimits& limits,
    uint8_t class_version) {
  if (ports.empty()) return absl::InvalidArgumentError("a CM needs a port");
  auto manager = std::make_unique<Manager>(env, limits);
  for (mad::Transport* port : ports) WEFT_RETURN_IF_ERROR(manager->AddPort(*port, class_version));
  return manager;
}

Manager::Manager(mad::Env& env, const mad::AdapterLimits& limits)
    : env_(env),
      ack_delay_(std::min(limits.ack_delay, kMaxTimeout)),
      ids_(static_cast<uint32_t>(env.Seed("cm.comm_id"))) {}

Manager::~Manager() { WEFT_CHECK(ids_.size() == 0, "IDs are deleted before their manager"); }

absl::Status Manager::AddPort(mad::Transport& transport, uint8_t class_version) {
  Port::Owner& owner = *this;
  return ports_.emplace_back(std::make_unique<Port>(env_, transport, owner, class_version))->Open();
}

std::unique_ptr<Id> Manager::CreateId(Id::Observer& observer) {
  return std::make_unique<Connection>(*this, observer, State::kIdle, "create");
}

absl::Status Manager::SetOptions(const Options& options) {
  if (options.retries > kMaxRetries) {
    return absl::InvalidArgumentError(absl::StrFormat("retries is at most %d", kMaxRetries));
  }
  if (std::max(options.response_timeout, options.mra_on_duplicate.value_or(0)) > kMaxTimeout) {
    return absl::InvalidArgumentError(absl::StrFormat("a timeout is at most %d", kMaxTimeout));
  }
  options_ = options;
  return absl::OkStatus();
}

absl::Status Manager::CheckPaths(const mad::PathRecord& path,
                                 const std::optional<mad::PathRecord>& alternate) const {
  return FindRoutes(path, alternate).status();
}

absl::StatusOr<Routes> Manager::FindRoutes(const mad::PathRecord& path,
                                           const std::optional<mad::PathRecord>& alternate) const {
  using mad::kPathRecord;
  if (!IsValidMtu(path.Get(kPathRecord.mtu))) {
    return absl::InvalidArgumentError("the path has no valid MTU");
  }
  Routes routes;
  WEFT_ASSIGN_OR_RETURN(routes.primary, FindRoute(ports_, path));
  if (alternate) {
    if (alternate->Get(kPathRecord.p_key) != path.Get(kPathRecord.p_key) ||
        alternate->Get(kPathRecord.mtu) != path.Get(kPathRecord.mtu)) {
      return absl::InvalidArgumentError("the two paths differ in P_Key or MTU");
    }
    WEFT_ASSIGN_OR_RETURN(routes.alternate, FindRoute(ports_, *alternate));
  }
  const mad::PortStatus& port = routes.primary.port->status();
  if (port.state != mad::PortState::kActive) {
    return absl::UnavailableError(absl::StrFormat("port %d is not Active", port.number));
  }
  return routes;
}

void Manager::RemoveDevice() {
  if (std::exchange(removed_, true)) return;
  for (const std::unique_ptr<Port>& port : ports_) port->Close();
  for (const auto& [id, timewait] : timewaits_) {
    if (timewait.keys) remotes_.Remove(*timewait.keys, id);
  }
  timewaits_.clear();
  for (Connection* connection : ids_.All()) connection->OnDeviceRemoval();
  DeliverEvents();
}

Counters Manager::counters() const {
  Counters sum;
  for (const std::unique_ptr<Port>& port : ports_) sum += port->counters();
  return sum;
}

Counters Manager::port_counters(PortNumber number) const {
  for (const std::unique_ptr<Port>& port : ports_) {
    if (port->status().number == number) return port->counters();
  }
  return {};
}

Census Manager::census() const {
  return {
      .ids = ids_.size(),
      .timewait_records = timewaits_.size(),
      .table_entries = listeners_.size() + peers_.size() + remotes_.size() + sidr_requests_.size()};
}

CommId Manager::AllocateId(Connection& connection) {
  return ids_.Allocate(connection, [this](CommId id) { return timewaits_.contains(id); });
}

void Manager::ForgetSidrRequest(const SidrKey& key) {
  const bool present = sidr_requests_.erase(key) == 1;
  WEFT_CHECK(present, "a removed SIDR request was in the table");
}

absl::Status Manager::Send(const mad::Mad& mad, const Route& route) {
  WEFT_CHECK(route.port != nullptr, "a message that is sent has an address");
  WEFT_RETURN_IF_ERROR(route.port->Send(mad, route.address));
  ++route.port->counters().of(OwnMessage(mad)).sent;
  return absl::OkStatus();
}

bool Manager::SendOrLose(const mad::Mad& mad, const Route& route) {
  const absl::Status sent = Send(mad, route);
  if (!sent.ok()) {
    env_.Log(mad::Severity::kWarning, "cm",
             absl::StrFormat("cannot send %s: %s", Name(OwnMessage(mad)), sent.message()));
  }
  return sent.ok();
}

void Manager::Resend(const mad::Mad& mad, const Route& route) {
  if (SendOrLose(mad, route)) ++route.port->counters().of(OwnMessage(mad)).retried;
}

void Manager::BeginTimewait(CommId id, const std::optional<RemoteKeys>& keys, Duration period) {
  const auto [entry, added] = timewaits_.try_emplace(id);
  WEFT_CHECK(added, "an ID is in timewait once at a time");
  if (options_.timewait_keys == TimewaitKeys::kKeep) {
    entry->second.keys = keys;
  } else if (keys) {
    remotes_.Remove(*keys, id);
  }
  entry->second.timer = env_.After("timewait", period, [this, id] { EndTimewait(id); });
}

Time Manager::TimewaitEnd(CommId id) const {
  const auto found = timewaits_.find(id);
  WEFT_CHECK(found != timewaits_.end(), "an ID in timewait has a record");
  return found->second.timer.due();
}

void Manager::EndTimewait(CommId id) {
  const auto record = timewaits_.extract(id);
  WEFT_CHECK(!record.empty(), "a removed timewait record was in the table");
  if (const std::optional<RemoteKeys>& keys = record.mapped().keys) remotes_.Remove(*keys, id);
  if (Connection* connection = ids_.Find(id)) connection->OnTimewaitExit();
  DeliverEvents();
}

void Manager::DeliverEvents() {
  if (std::exchange(delivering_, true)) return;
  for (; !events_.empty(); events_.pop_front()) {
    auto& [id, event] = events_.front();
    if (Connection* connection = ids_.Find(id)) connection->observer().OnEvent(*connection, event);
    if (event.request) event.request->Destroy();
  }
  delivering_ = false;
}

}  // namespace weft::cm
