// The Endpoint: an Id, a QP and a queue of events. Its calls are in managed_endpoint.cc, those
// that need a path in endpoint_paths.cc, and what it makes of events in endpoint_events.cc.
#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "cm/endpoint.h"
#include "cm/internal/host.h"
#include "mad/support/handle.h"

namespace weft::cm {

class ManagedEndpoint final : public Endpoint, private Id::Observer {
 public:
  // `request` is a listener's new ID, or null for an idle one.
  ManagedEndpoint(EndpointHost& host, Endpoint::Observer& observer, std::unique_ptr<Id> request);
  ManagedEndpoint(const ManagedEndpoint&) = delete;
  ManagedEndpoint& operator=(const ManagedEndpoint&) = delete;
  ~ManagedEndpoint() override { host_.Forget(*this); }

  const Id& id() const override { return *id_; }
  bool awaits_path() const override { return query_ != nullptr; }
  mad::QueuePair* qp() const override { return qp_.get(); }
  void set_observer(Endpoint::Observer& observer) override { observer_ = &observer; }

  absl::Status Listen(const ListenOptions& options) override;
  absl::Status Connect(const ConnectOptions& options) override;
  absl::Status Accept(const AcceptOptions& options) override;
  absl::Status Reject(RejectReason reason, mad::ByteSpan private_data) override;
  absl::Status Mra(uint8_t service_timeout, mad::ByteSpan private_data) override;
  absl::Status Confirm(mad::ByteSpan private_data) override;
  absl::Status Disconnect(mad::ByteSpan private_data) override;
  absl::Status ProposeAlternatePath(const AlternatePath& path, mad::ByteSpan private_data) override;
  absl::Status AnswerAlternatePath(AprStatus status, mad::ByteSpan private_data) override;
  absl::Status Notify(QpEvent event) override { return id_->Notify(event); }
  void set_auto_notify(bool automatic) override { auto_notify_ = automatic; }
  void Destroy() override;
  void HoldEvents() override { held_ = true; }
  void ReleaseEvents() override;

  // For the host's loop. DeliverNext may delete this endpoint.
  bool HasEventReady() const { return !events_.empty() && !held_ && announced_; }
  void DeliverNext();

 private:
  // A Connect or ProposeAlternatePath that waits for its paths.
  struct PathQuery {
    bool is_lap = false;
    ConnectOptions options;  // Its private data points into the next member.
    std::vector<uint8_t> private_data;
    Handle request;
  };

  // What a peer-to-peer Connect needs if it turns passive.
  struct PeerAttempt {
    std::vector<uint8_t> private_data;
    QpChoices qp;
    std::optional<mad::Mad> peer_req;
  };

  struct ReadDepths {
    uint8_t responder_resources = UINT8_MAX;
    uint8_t initiator_depth = UINT8_MAX;
  };

  // endpoint_paths.cc
  absl::Status CheckConnectOptions(const ConnectOptions& options) const;
  absl::Status ConnectOverKnownPaths(const ConnectOptions& options);
  absl::Status CheckQueryPorts(const ConnectOptions& options);
  absl::Status BeginQuery(const ConnectOptions& options);
  absl::Status Proceed(std::unique_ptr<PathQuery> query);
  void OnPath(const absl::StatusOr<mad::PathRecord>& path);
  absl::Status SendRequest(const ConnectOptions& options);
  void RaisePathError(const absl::Status& cause);

  // managed_endpoint.cc
  absl::Status Require(absl::string_view call, bool allowed) const;
  absl::Status SendAcceptance(const AcceptOptions& options);
  absl::Status CheckChoices(const QpChoices& choices) const;
  void ApplyChoices(const QpChoices& choices, ReadDepths useful);
  absl::Status ProvideQp(ibv_qp_type type, std::optional<Qpn> number, std::optional<Psn> psn);
  absl::Status AdvanceQp(ibv_qp_state target);
  void ForceQp(ibv_qp_state state);
  void LoadAlternatePath();
  void LogIfFailed(absl::string_view action, const absl::Status& status) const;

  // endpoint_events.cc
  void OnEvent(Id& id, IdEvent& event) override;
  void OnMessage(IdEvent& event);
  void OnRequest(IdEvent& event);
  void NoteDepthsOf(const mad::Mad& req);
  void OnPeerRequest(const mad::Mad& req);
  void OnEstablished(const mad::Mad& rtu);
  void OnQpEvent(ibv_event_type event);
  void OnDreq(const mad::Mad& dreq);
  void OnTimedOut(const mad::Mad& sent);
  void LeaveBacklogIfAnswered();
  // Both may delete this endpoint.
  void Raise(Event event);
  void RaiseEnd(Event event);

  EndpointHost& host_;
  Endpoint::Observer* observer_;
  std::unique_ptr<Id> id_;
  std::unique_ptr<mad::QueuePair> qp_;
  ibv_qp_type qp_type_ = IBV_QPT_RC;
  QpParams qp_params_;
  ReadDepths depths_for_req_;  // Those that match the peer's REQ.
  std::unique_ptr<PathQuery> query_;
  std::unique_ptr<PeerAttempt> peer_attempt_;
  bool auto_notify_ = true;

  std::list<Event> events_;
  bool held_ = false;
  bool announced_;  // False until the kConnectRequest that brings this endpoint is delivered.

  std::shared_ptr<size_t> backlog_used_;  // A listener's; its requests may outlive it.
  Handle backlog_place_;                  // A request's.
  Handle on_deletion_;
};

}  // namespace weft::cm
