// One QP of an Adapter, with its completion queue.
#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "mad/umad/verbs_objects.h"
#include "mad/verbs.h"

namespace weft::umad {

// The contexts of its ibv_qp and ibv_cq point to it.
class VerbsQp final : public mad::QueuePair {
 public:
  // `domain` and `channel` must outlive the QP.
  static absl::StatusOr<std::unique_ptr<VerbsQp>> Create(ibv_pd& domain, ibv_comp_channel& channel,
                                                         const mad::QpOptions& options);

  Qpn number() const override { return Qpn(qp_->qp_num); }
  ibv_qp_state state() const override;
  absl::Status Modify(const mad::QpChange& change) override;
  absl::Status PostSend(mad::SendRequest request) override;
  absl::Status PostReceive(const mad::ReceiveRequest& request) override;
  absl::Status AttachMulticast(const Gid& mgid, Lid mlid) override;
  absl::Status DetachMulticast(const Gid& mgid, Lid mlid) override;
  void set_completion_handler(CompletionHandler handler) override;
  void set_event_handler(EventHandler handler) override;

  // Each may destroy the QP, through its handler.
  void DeliverCompletions();
  void DeliverEvent(ibv_event_type event);

 private:
  struct Posted {
    uint64_t id = 0;  // The caller's, which need not be unique.
    ibv_wc_opcode opcode = IBV_WC_SEND;
    RegisteredBytes buffer;
    Owned<ibv_ah> destination;
  };

  explicit VerbsQp(const mad::QpOptions& options) : options_(options) {}

  bool is_datagram() const { return options_.type == IBV_QPT_UD; }
  absl::Status CheckSend(const mad::SendRequest& request) const;
  mad::Completion Complete(const ibv_wc& done);

  const mad::QpOptions options_;
  PortNumber port_ = 0;
  uint64_t last_work_id_ = 0;
  // By work request ID. They are freed after the QP, which may still be writing to them.
  std::map<uint64_t, Posted> sends_;
  std::map<uint64_t, Posted> receives_;
  Owned<ibv_cq> cq_;
  Owned<ibv_qp> qp_;
  // Shared, so that a handler survives replacing itself or destroying the QP.
  std::shared_ptr<CompletionHandler> on_completion_;
  std::shared_ptr<EventHandler> on_event_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace weft::umad
