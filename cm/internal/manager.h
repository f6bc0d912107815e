// The ConnectionManager: what its connections share, and the way from a received MAD to the
// connection that it is for (intake.cc).
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "cm/connection_manager.h"
#include "cm/internal/port.h"
#include "cm/internal/route.h"
#include "cm/internal/tables.h"

namespace weft::cm {

struct Routes {
  Route primary;
  std::optional<Route> alternate;
};

// A SIDR_REQ's source and request ID.
using SidrKey = std::pair<Lid, CommId>;

class Manager final : public ConnectionManager, private Port::Owner {
 public:
  Manager(mad::Env& env, const mad::AdapterLimits& limits);
  ~Manager() override;

  absl::Status AddPort(mad::Transport& transport, uint8_t class_version);

  std::unique_ptr<Id> CreateId(Id::Observer& observer) override;
  const Options& options() const override { return options_; }
  absl::Status SetOptions(const Options& options) override;
  absl::Status CheckPaths(const mad::PathRecord& path,
                          const std::optional<mad::PathRecord>& alternate) const override;
  void RemoveDevice() override;
  bool removed() const override { return removed_; }
  Counters counters() const override;
  Counters port_counters(PortNumber number) const override;
  Census census() const override;
  bool Holds(CommId id) const override { return ids_.Find(id) != nullptr; }

  // The rest serves Connection.

  mad::Env& env() const { return env_; }
  uint8_t ack_delay() const { return ack_delay_; }
  Guid ca_guid() const { return ports_.front()->status().node_guid; }
  absl::Span<const std::unique_ptr<Port>> ports() const { return ports_; }
  ListenerTable& listeners() { return listeners_; }
  PeerTable& peers() { return peers_; }
  RemoteTable& remotes() { return remotes_; }

  CommId AllocateId(Connection& connection);
  void FreeId(CommId id) { ids_.Free(id); }
  void ForgetSidrRequest(const SidrKey& key);

  // For paths that a caller chose.
  absl::StatusOr<Routes> FindRoutes(const mad::PathRecord& path,
                                    const std::optional<mad::PathRecord>& alternate) const;

  absl::Status Send(const mad::Mad& mad, const Route& route);
  // For a message that no caller waits on: a failure is logged, and is as a loss on the wire.
  // Returns whether the port took it.
  bool SendOrLose(const mad::Mad& mad, const Route& route);
  void Resend(const mad::Mad& mad, const Route& route);

  // Takes over `keys`, which are in the remote table under `id`.
  void BeginTimewait(CommId id, const std::optional<RemoteKeys>& keys, Duration period);
  Time TimewaitEnd(CommId id) const;

  // Records that `received` named an identifier that our ID `holder` still has.
  void ReportStale(const Received& received, const RemoteKeys& keys,
                   mad::StaleConnection::Identifier identifier, CommId holder);
  // If an earlier connection holds the QPN of this REQ or REP, reports it, rejects the message and
  // disconnects that connection, which its peer has evidently forgotten.
  bool RejectIfStale(const Received& received, const RemoteKeys& keys);

  // Events wait until DeliverEvents, which ends every step that can raise one.
  void QueueEvent(CommId id, IdEvent event) { events_.emplace_back(id, std::move(event)); }
  void DeliverEvents();

 private:
  struct Timewait {
    std::optional<RemoteKeys> keys;
    mad::Timer timer;
  };

  void OnMad(Port& port, const mad::Mad& mad, const mad::Address& from) override;
  void OnRemoved() override { RemoveDevice(); }

  // Each returns false if the message was dropped.
  bool Dispatch(const Received& received);
  bool OnReq(const Received& req);
  bool OnRepeatedReq(const Received& req, const RemoteKeys& keys, RemoteTable::Holder holder);
  bool OnNewReq(const Received& req, const RemoteKeys& keys);
  bool OnPeerReq(const Received& req, const RemoteKeys& keys, Connection& peer);
  bool OnSidrReq(const Received& req);

  std::optional<mad::Grh> GrhToSender(const Received& received) const;
  Connection* Addressee(const Received& received) const;
  Connection* WaitingPeer(const Received& req, const RemoteKeys& keys) const;
  std::optional<Routes> AdmitPaths(const Received& req);
  void RefuseReq(const Received& req, RejectReason reason, mad::ByteSpan ari = {});
  void EndTimewait(CommId id);

  mad::Env& env_;
  uint8_t ack_delay_;
  Options options_;
  bool removed_ = false;
  bool delivering_ = false;
  std::vector<std::unique_ptr<Port>> ports_;
  IdTable ids_;
  ListenerTable listeners_;
  PeerTable peers_;
  RemoteTable remotes_;
  absl::flat_hash_set<SidrKey> sidr_requests_;
  absl::flat_hash_map<CommId, Timewait> timewaits_;  // Their IDs may be gone.
  std::list<std::pair<CommId, IdEvent>> events_;
};

}  // namespace weft::cm
