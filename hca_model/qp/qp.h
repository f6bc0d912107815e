// A simulated queue pair: its state, its attributes, and its checks on what arrives. The
// transports, which it makes when they are first needed, do the sending and the taking.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "fabric/data/burst.h"
#include "hca_model/qp/adapter.h"
#include "hca_model/qp/queues.h"
#include "mad/verbs.h"

namespace weft::hca_model {

class Responder;
class SendQueue;

class Qp {
 public:
  // It is called from inside the QP's work, and must not call into the adapter.
  class Owner {
   public:
    virtual ~Owner() = default;

    virtual void OnEvent(ibv_event_type event) = 0;
    // The oldest `count` places of the send queue are free again; their completion comes next. An
    // unsignalled request keeps its place until a later one completes.
    virtual void OnSendsRetired(uint32_t /*count*/) {}
    // The ACK timer has started, with `missed` timeouts behind it.
    virtual void OnAwaitingAck(uint32_t /*missed*/) {}
    // The QP is in that state now, and has yet to flush or drop what is posted.
    virtual void OnState(ibv_qp_state /*state*/) {}
  };

  // All that it refers to must outlive the QP.
  struct Setup {
    ibv_qp_type type;  // RC, UC or UD.
    ProtectionDomain domain;
    Owner& owner;
    CompletionQueue& send_completions;
    CompletionQueue& receive_completions;
    ReceiveQueue& receives;
    bool shares_receives = false;
    bool signals_all = false;
  };

  // `number` comes from Adapter::TakeNumber, and is freed with the QP.
  Qp(Adapter& adapter, const Setup& setup, Qpn number);
  Qp(const Qp&) = delete;
  Qp& operator=(const Qp&) = delete;
  ~Qp();

  Qpn number() const { return incarnation_.qpn; }
  ibv_qp_type type() const { return setup_.type; }
  ibv_qp_state state() const { return attributes_.qp_state; }
  const ibv_qp_attr& attributes() const { return attributes_; }
  const fabric::Incarnation& incarnation() const { return incarnation_; }
  bool is_draining() const;
  // How many multicast groups it is attached to.
  uint32_t groups() const { return groups_; }

  // INVALID_ARGUMENT, and no change, where ibv_modify_qp gives EINVAL.
  absl::Status Modify(const mad::QpChange& change);
  // FAILED_PRECONDITION before RTS, and UNAVAILABLE without SimGrid.
  absl::Status PrepareToSend();
  // REQUIRES: PrepareToSend has succeeded in this state. The owner bounds the queue.
  void PostSend(SendWork work);
  // In ERR it flushes what was posted.
  void OnReceivesPosted();
  absl::Status AttachMulticast(const Gid& mgid, Lid mlid);
  absl::Status DetachMulticast(const Gid& mgid, Lid mlid);

  // Enters ERR, or SQE, and flushes what that state flushes. `trigger` is a constant.
  void Fail(absl::string_view trigger, ibv_qp_state state = IBV_QPS_ERR);

  // For its adapter.

  void Receive(PortNumber port, const fabric::Burst& burst);

  // For its transports.

  Adapter& adapter() const { return adapter_; }
  fabric::PortRef port() const { return {adapter_.node(), attributes_.port_num}; }
  KeyUser key_user() const { return {setup_.domain, number()}; }
  KeyUser receive_key_user() const { return {setup_.receives.domain(), number()}; }
  // The largest payload of one packet.
  uint32_t mtu() const;
  // A burst with its headers filled in; without `to`, for the peer of a connected QP.
  fabric::Burst NewBurst(fabric::Burst::Kind kind) const;
  fabric::Burst NewBurst(fabric::Burst::Kind kind, const mad::Address& to) const;

  // The request that the message now arriving goes to. Null if none is posted.
  const ReceiveWork* ClaimReceive();
  // Completes the claimed request, filling in the ID.
  void CompleteReceive(WorkCompletion completion);
  // `work` is the oldest request that is not complete.
  void CompleteSend(const SendWork& work, ibv_wc_status status,
                    std::vector<uint8_t> bytes_read = {});
  Owner& owner() const { return setup_.owner; }
  void Raise(ibv_event_type event) { setup_.owner.OnEvent(event); }
  // Raises SQ_DRAINED if that was asked for, and is due.
  void CheckDrained();

  // Moves to the alternate path. False if it is not armed with one.
  bool Migrate();
  // To be told of each burst that an RC QP acts on as new.
  void CheckOrigin(const fabric::Burst& burst) const;

 private:
  void Enter(ibv_qp_state next, absl::string_view trigger);
  void BeginIncarnation();
  void FlushReceives();
  void Complete(CompletionQueue& queue, WorkCompletion completion);
  void Report(absl::string_view from, absl::string_view to, absl::string_view trigger) const;
  absl::Status CheckGroup(const Gid& mgid, Lid mlid) const;
  // Why it refuses the burst, if it does.
  std::optional<absl::string_view> Admit(PortNumber port, const fabric::Burst& burst);

  Adapter& adapter_;
  const Setup setup_;
  ibv_qp_attr attributes_{};
  fabric::Incarnation incarnation_;
  fabric::Stamp peer_born_;   // Of the QP that had the peer's address when this one reached RTR.
  uint32_t unsignalled_ = 0;  // Sends that are done, and still hold their places.
  uint32_t groups_ = 0;

  std::optional<ReceiveWork> claimed_;
  std::unique_ptr<SendQueue> send_queue_;
  std::unique_ptr<Responder> responder_;
  Handle failure_;  // The step that ends the QP after a completion queue has overrun.
};

}  // namespace weft::hca_model
