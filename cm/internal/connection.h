// The state machine behind an Id. What it does with each message is the table in rules.cc, its
// calls are in calls.cc, and the QP's attributes in qp_changes.cc.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <vector>

#include "cm/id.h"
#include "cm/internal/manager.h"
#include "cm/internal/messages.h"
#include "cm/internal/route.h"
#include "cm/internal/tables.h"

namespace weft::cm {

class Connection final : public Id {
 public:
  Connection(Manager& manager, Observer& observer, State state, absl::string_view trigger);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() override;

  State state() const override { return state_; }
  LapState lap_state() const override { return lap_state_; }
  CommId local_comm_id() const override { return local_id_; }
  CommId remote_comm_id() const override { return remote_id_; }
  PKey p_key() const override { return p_key_; }
  std::optional<PendingTimer> pending_timer() const override;
  void set_observer(Observer& observer) override { observer_ = &observer; }

  absl::Status Listen(ListenParams params) override;
  absl::Status SendReq(const ReqParams& params) override;
  absl::Status SendRep(const QpParams& qp, mad::ByteSpan private_data) override;
  absl::Status SendRtu(mad::ByteSpan private_data) override;
  absl::Status SendRej(RejectReason reason, mad::ByteSpan private_data) override;
  absl::Status SendMra(uint8_t service_timeout, mad::ByteSpan private_data) override;
  absl::Status SendDreq(mad::ByteSpan private_data) override;
  absl::Status SendDrep(mad::ByteSpan private_data) override;
  absl::Status SendLap(const mad::PathRecord& path, mad::ByteSpan private_data) override;
  absl::Status SendApr(AprStatus status, mad::ByteSpan private_data) override;
  absl::Status SendSidrReq(ServiceId service, const mad::PathRecord& path,
                           mad::ByteSpan private_data) override;
  absl::Status SendSidrRep(const SidrRepParams& params) override;
  absl::Status Notify(QpEvent event) override;
  void Destroy() override;

  absl::StatusOr<mad::QpChange> QpChangeFor(ibv_qp_state target, const QpParams& qp) const override;
  absl::StatusOr<mad::QpChange> QpChangeForAlternatePath() const override;

  // The rest serves Manager, which delivers the events that these queue.

  Observer& observer() const { return *observer_; }
  bool HasRoom() const { return !listening_->has_room || listening_->has_room(); }
  Qpn local_qpn() const { return local_qpn_; }
  const std::optional<mad::Grh>& primary_grh() const { return routes_.primary.address.grh; }
  Duration timewait_period() const { return IbTimeout(routes_.primary.ack_timeout); }

  // Fill in an ID that a request has just made.
  void AdoptReq(const Received& req, const RemoteKeys& keys, const Routes& routes);
  void AdoptSidrReq(const Received& req);

  // For the REQ of the peer that we await: the two outcomes of comparing ourselves with it.
  void YieldTo(const Received& req, const RemoteKeys& keys, const Routes& routes);
  bool RepeatRefusedReq();

  // Whether a `message` that is addressed to us now is one that we have had before.
  bool IsRepeat(Message message) const;
  // False if the message was dropped.
  bool Receive(const Received& received);

  void DisconnectAsStale(Message cause);
  void OnTimewaitExit();
  void OnDeviceRemoval();

 private:
  using Handler = bool (Connection::*)(const Received&);
  struct Rule;

  // A message of ours that is repeated until it is answered.
  struct Outstanding {
    mad::Mad mad;
    Duration wait{};
    int retries_left = 0;
    mad::Timer timer;
  };

  // rules.cc
  static absl::Span<const Rule> Rules();
  bool OnRep(const Received& rep);
  bool OnRtu(const Received& rtu);
  bool OnMra(const Received& mra);
  bool OnEarlyRej(const Received& rej);
  bool OnDreq(const Received& dreq);
  bool OnLastMessage(const Received& received);
  bool OnLap(const Received& lap);
  bool OnApr(const Received& apr);
  bool OnSidrRep(const Received& rep);
  bool ResendRtu(const Received& rep);
  bool ResendMra(const Received& repeated);
  bool ResendDrep(const Received& dreq);
  bool MraIfArmed(const Received& repeated);
  bool Announce(const Received& received);

  // calls.cc
  absl::Status Require(Message message, mad::ByteSpan private_data,
                       std::initializer_list<State> states) const;
  absl::Status RequireLap(Message message, mad::ByteSpan private_data,
                          std::initializer_list<LapState> states) const;
  absl::Status WrongState(absl::string_view call) const;
  absl::Status NotifyEstablished();
  absl::Status NotifyMigrated();
  void BeginAttempt(const mad::PathRecord& path, const Routes& routes);
  mad::Mad BuildReq(const ReqParams& params) const;
  mad::Mad BuildRej(RejectReason reason) const;
  mad::Mad BuildMra(Tid tid, uint8_t service_timeout, mad::ByteSpan private_data) const;
  mad::Mad BuildDreq() const;
  std::optional<mad::Mad> BuildFarewell() const;

  // connection.cc
  Envelope envelope(Tid tid) const { return {tid, local_id_, remote_id_}; }
  // An ID keeps its comm ID when it connects again, so only the TID tells its attempts apart.
  Tid TidOf(uint8_t attempt) const { return Tid(local_id_.value() ^ uint32_t{attempt} << 24); }
  Tid own_tid() const { return TidOf(attempts_ > 0 ? attempts_ - 1 : 0); }
  Tid next_attempt_tid() const { return TidOf(attempts_); }
  bool AnswersEarlierAttempt(const mad::Mad& rep) const;
  bool IsIn(std::initializer_list<State> states) const;
  Answered unanswered() const;
  void Enter(State state, absl::string_view trigger);
  void EnterLap(LapState state, absl::string_view trigger);
  void EnterIdle(absl::string_view trigger);
  void EnterTimewait(absl::string_view trigger);
  void EnterMraSent(uint8_t service_timeout, mad::ByteSpan private_data, absl::string_view trigger);
  void EndLap(AprStatus status, absl::string_view trigger);
  void BeginTimewait();
  void StopAwaitingPeer();
  void ReleaseEntries();
  void RepeatUntilAnswered(const mad::Mad& mad);
  void StartRetryTimer();
  void OnRetryTimer();
  void GiveUp();

  Manager& manager_;
  Observer* observer_;
  CommId local_id_;
  CommId remote_id_;
  State state_;
  LapState lap_state_ = LapState::kUninit;

  // Each of these stands for an entry in one of the manager's tables.
  std::unique_ptr<ListenParams> listening_;
  std::optional<RemoteKeys> remote_keys_;
  std::optional<SidrKey> sidr_key_;
  std::optional<PeerKey> awaited_peer_;

  bool peer_to_peer_ = false;
  uint32_t attempts_ = 0;
  bool refused_by_peer_ = false;  // It had not called connect yet.

  Routes routes_;
  std::optional<Route> proposed_route_;  // Of the LAP under way.
  ServiceId service_;                    // Of a SIDR_REQ.
  PKey p_key_;
  uint8_t mtu_ = 0;
  Qpn local_qpn_;
  QpParams remote_qp_;  // Its retry count is the REQ's, whoever sent that.

  Tid tid_;  // Of the exchange under way, which our answers echo.
  Duration response_wait_{};
  uint8_t retries_ = 0;
  std::unique_ptr<Outstanding> outstanding_;

  // What a repeated message gets again: the private data of the RTU or DREP that has led to this
  // state, and that of our last MRA, which may have answered a LAP since.
  std::vector<uint8_t> answer_data_;
  std::vector<uint8_t> mra_data_;
  uint8_t service_timeout_ = 0;
};

}  // namespace weft::cm
