// A simulated queue pair: its state, its attributes and its receive queue. The transports, which
// it makes when they are first needed, do the sending and taking.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>

#include "fabric/data/burst.h"
#include "hca_model/qp/adapter.h"
#include "mad/verbs.h"

namespace weft::hca_model {

class RcResponder;
class SendQueue;

class Qp final : public mad::QueuePair {
 public:
  // `number` is allocated, and is freed with the QP.
  Qp(Adapter& adapter, const mad::QpOptions& options, Qpn number);
  Qp(const Qp&) = delete;
  Qp& operator=(const Qp&) = delete;
  ~Qp() override;

  Qpn number() const override { return incarnation_.qpn; }
  ibv_qp_state state() const override { return attributes_.qp_state; }
  absl::Status Modify(const mad::QpChange& change) override;
  absl::Status PostSend(mad::SendRequest request) override;
  absl::Status PostReceive(const mad::ReceiveRequest& request) override;
  absl::Status AttachMulticast(const Gid& mgid, Lid mlid) override;
  absl::Status DetachMulticast(const Gid& mgid, Lid mlid) override;
  void set_completion_handler(CompletionHandler handler) override;
  void set_event_handler(EventHandler handler) override;

  const ibv_qp_attr& attributes() const { return attributes_; }
  const fabric::Incarnation& incarnation() const { return incarnation_; }

  // For its adapter.

  void Receive(PortNumber port, const fabric::Burst& burst);
  // Each runs a handler, so the QP may be gone afterwards.
  void Deliver(const mad::Completion& completion);
  void Deliver(ibv_event_type event);

  // For its transports. None of these calls the application.

  Adapter& adapter() const { return adapter_; }
  fabric::PortRef port() const { return {adapter_.node(), attributes_.port_num}; }
  // The largest payload of one packet.
  uint32_t mtu() const;
  // A burst with its headers filled in; without `to`, for the peer of an RC QP.
  fabric::Burst NewBurst(fabric::Burst::Kind kind) const;
  fabric::Burst NewBurst(fabric::Burst::Kind kind, const mad::Address& to) const;

  // Null if none is posted.
  const mad::ReceiveRequest* next_receive() const {
    return receives_.empty() ? nullptr : &receives_.front();
  }
  // Completes next_receive(), filling in the ID and the opcode.
  void CompleteReceive(mad::Completion completion);
  void Notify(Adapter::Notice notice) { adapter_.Notify(*this, std::move(notice)); }
  // Raises SQ_DRAINED if that was asked for, and is due.
  void CheckDrained();

  // Enters ERR, or SQE, and flushes what that state flushes. `trigger` is a constant.
  void Fail(absl::string_view trigger, ibv_qp_state state = IBV_QPS_ERR);
  // Moves to the alternate path. False if it is not armed with one.
  bool Migrate();
  // To be told of each burst that an RC QP acts on as new.
  void CheckOrigin(const fabric::Burst& burst) const;

 private:
  void Enter(ibv_qp_state next, absl::string_view trigger);
  void BeginIncarnation();
  void Report(absl::string_view from, absl::string_view to, absl::string_view trigger) const;
  absl::Status CheckGroup(const Gid& mgid, Lid mlid) const;
  // Why it refuses the burst, if it does.
  std::optional<absl::string_view> Admit(PortNumber port, const fabric::Burst& burst);
  void ReceiveDatagram(const fabric::Burst& burst);

  Adapter& adapter_;
  const ibv_qp_type type_;
  const uint32_t send_queue_depth_;
  const uint32_t receive_queue_depth_;
  uint32_t sends_undelivered_ = 0;
  uint32_t receives_undelivered_ = 0;
  ibv_qp_attr attributes_{};
  fabric::Incarnation incarnation_;
  fabric::Stamp peer_born_;  // Of the QP that had the peer's address when this one reached RTR.

  // Unlike a deque, it allocates nothing for the many QPs that never carry data.
  std::list<mad::ReceiveRequest> receives_;
  std::unique_ptr<SendQueue> send_queue_;
  std::unique_ptr<RcResponder> responder_;
  // Shared with a call in progress, which may destroy the QP.
  std::shared_ptr<CompletionHandler> on_completion_;
  std::shared_ptr<EventHandler> on_event_;
};

}  // namespace weft::hca_model
