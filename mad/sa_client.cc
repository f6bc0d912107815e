#include "mad/sa_client.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "absl/strings/str_format.h"
#include "mad/support/status_macros.h"

namespace weft::mad {
namespace {

absl::Status SaError(uint16_t status) {
  if (status == SaStatus(UMAD_SA_STATUS_NO_RECORDS)) {
    return absl::NotFoundError("the SA has no such record");
  }
  static constexpr std::array kNames = {
      "not supported",     "no resources", "request invalid",         "no records",
      "too many records",  "invalid GID",  "insufficient components", "request denied",
      "priority suggested"};
  if ((status & UMAD_STATUS_BUSY) != 0)
    return absl::FailedPreconditionError(absl::StrFormat("the SA answered 0x%04x (busy)", status));
  const size_t code = status >> 8;
  return absl::FailedPreconditionError(absl::StrFormat(
      "the SA answered 0x%04x (%s)", status, code < kNames.size() ? kNames[code] : "unknown"));
}

class WindowedSaClient final : public SaClient {
 public:
  WindowedSaClient(Env& env, Transport& transport, RetryPolicy policy, std::unique_ptr<Agent> agent)
      : env_(env),
        transport_(transport),
        policy_{std::max(policy.timeout, Duration(1)), std::max(policy.retries, 0)},
        agent_(std::move(agent)),
        sm_(SmAddress()),
        port_watch_(transport.WatchPort([this](PortChange) { FollowSm(); })) {}

  Handle Query(const Mad& request, Done<Message> done) override;

 private:
  struct PendingQuery {
    uint64_t id;
    Mad request;
    Done<Message> done;
    Time deadline;
    Handle call;
    Timer timer;
  };
  // IDs count up, so this is the order of asking.
  using Queries = std::map<uint64_t, PendingQuery>;

  Address SmAddress() const;
  void FollowSm();
  void Admit();
  void Transmit(PendingQuery& query);
  void OnResponse(PendingQuery& query, const absl::StatusOr<Message>& response);
  void FailSoon(PendingQuery& query, absl::Status error);
  void Finish(PendingQuery& query, const absl::StatusOr<Message>& result);
  void Remove(uint64_t id);

  Env& env_;
  Transport& transport_;
  RetryPolicy policy_;
  std::unique_ptr<Agent> agent_;
  Address sm_;
  Handle port_watch_;
  uint64_t last_id_ = 0;
  Queries active_;
  Queries waiting_;
  Queries refused_;  // Until their callbacks run.
  Timer admission_;
  // Last, so that Handles find it gone before anything else is destroyed.
  std::shared_ptr<WindowedSaClient*> self_ = std::make_shared<WindowedSaClient*>(this);
};

Handle WindowedSaClient::Query(const Mad& request, Done<Message> done) {
  const uint64_t id = ++last_id_;
  const Time deadline = env_.Now() + policy_.timeout * (policy_.retries + 1);
  PendingQuery query{id, request, std::move(done), deadline};
  if (waiting_.size() < kMaxWaiting) {
    waiting_.emplace(id, std::move(query));
    Admit();
  } else {
    FailSoon(refused_.emplace(id, std::move(query)).first->second,
             absl::ResourceExhaustedError("too many SA queries are waiting"));
  }
  return Handle([self = std::weak_ptr(self_), id] {
    if (const auto client = self.lock()) (*client)->Remove(id);
  });
}

Address WindowedSaClient::SmAddress() const {
  // Whichever port the SA runs on answers to this GUID, so a host need not know the real one.
  constexpr Guid kWellKnownSaGuid(0x0200'0000'0000'0002);
  const PortStatus& port = transport_.port();
  Address sm{
      .lid = port.sm_lid, .sl = port.sm_sl, .p_key_index = port.FindPKey(kDefaultPKey).value_or(0)};
  if (port.requires_grh) {
    const uint64_t prefix = port.gids.empty() ? kDefaultGidPrefix : port.gids.front().prefix;
    sm.grh = Grh{.gid = {prefix, kWellKnownSaGuid}};
  }
  return sm;
}

void WindowedSaClient::FollowSm() {
  if (std::exchange(sm_, SmAddress()) == SmAddress()) return;
  for (auto& [id, query] : active_) Transmit(query);
}

void WindowedSaClient::Admit() {
  while (active_.size() < kWindow && !waiting_.empty()) {
    Transmit(active_.insert(waiting_.extract(waiting_.begin())).position->second);
  }
}

void WindowedSaClient::Transmit(PendingQuery& query) {
  query.call.Release();
  query.timer.Cancel();
  const Address sm = SmAddress();
  const Duration time_left = query.deadline - env_.Now();
  if (!IsUnicast(sm.lid)) {
    FailSoon(query, absl::UnavailableError("the port knows no SM"));
  } else if (time_left <= Duration::zero()) {
    FailSoon(query, absl::DeadlineExceededError("the SA did not answer"));
  } else {
    // The Agent's retries keep the TID, so an answer that is merely slow still counts.
    const auto retries = static_cast<int>((time_left - Duration(1)) / policy_.timeout);
    query.call = agent_->Call(
        query.request, sm, {policy_.timeout, retries},
        [this, &query](const absl::StatusOr<Message>& response) { OnResponse(query, response); });
  }
}

void WindowedSaClient::OnResponse(PendingQuery& query, const absl::StatusOr<Message>& response) {
  const uint16_t status = response.ok() ? response->mad.status() : 0;
  if (status == UMAD_STATUS_SUCCESS) {
    Finish(query, response);
  } else {
    Finish(query, SaError(status));
  }
}

void WindowedSaClient::FailSoon(PendingQuery& query, absl::Status error) {
  query.timer =
      env_.After("", {}, [this, &query, error = std::move(error)] { Finish(query, error); });
}

void WindowedSaClient::Finish(PendingQuery& query, const absl::StatusOr<Message>& result) {
  // The callback may destroy the client.
  Done<Message> done = std::move(query.done);
  Remove(query.id);
  done(result);
}

void WindowedSaClient::Remove(uint64_t id) {
  for (Queries* queries : {&active_, &waiting_, &refused_}) {
    // Extracted first, since its callback may own the Handles of other queries.
    const Queries::node_type removed = queries->extract(id);
  }
  // From a timer: an owner that is releasing all its queries must not set the waiting ones off.
  if (!waiting_.empty() && !admission_.pending()) {
    admission_ = env_.After("", {}, [this] { Admit(); });
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<SaClient>> SaClient::Create(Env& env, Transport& transport,
                                                           RetryPolicy policy) {
  const Registration registration{MgmtClass::kSubnAdm, ClassVersion(MgmtClass::kSubnAdm)};
  WEFT_ASSIGN_OR_RETURN(std::unique_ptr<Agent> agent,
                        Agent::Create(env, transport, registration, nullptr));
  return std::make_unique<WindowedSaClient>(env, transport, policy, std::move(agent));
}

}  // namespace weft::mad
