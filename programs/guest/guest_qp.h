// The QPs of a guest, which take work requests from frames and answer with frames.
#pragma once

#include <cstdint>
#include <deque>

#include "hca_model/qp/qp.h"
#include "programs/guest/frame_writer.h"

namespace weft::programs {

class GuestQp {
 public:
  GuestQp() = default;
  GuestQp(const GuestQp&) = delete;
  GuestQp& operator=(const GuestQp&) = delete;
  virtual ~GuestQp() = default;

  // Null for QP0 and QP1.
  virtual hca_model::Qp* model() { return nullptr; }

  // Both are false for a request that the driver should have refused.
  virtual bool PostSend(hca_model::SendWork work) = 0;
  virtual bool PostReceive(hca_model::ReceiveWork work) = 0;
};

// An RC, UC or UD QP of the model.
class GuestDataQp final : public GuestQp, private hca_model::Qp::Owner {
 public:
  // `adapter` and `writer` must outlive it. `number` comes from Adapter::TakeNumber.
  GuestDataQp(hca_model::Adapter& adapter, FrameWriter& writer, const weft_new_qp& wanted,
              hca_model::ProtectionDomain domain, Qpn number);

  hca_model::Qp* model() override { return &qp_; }
  bool PostSend(hca_model::SendWork work) override;
  bool PostReceive(hca_model::ReceiveWork work) override;

 private:
  // The guest's own queues hold the completions, and notify.
  struct Completions final : hca_model::CompletionQueue {
    explicit Completions(GuestDataQp& of) : owner(of) {}
    bool Store(hca_model::WorkCompletion completion) override;

    GuestDataQp& owner;
  };

  struct Receives final : hca_model::ReceiveQueue {
    using ReceiveQueue::ReceiveQueue;
    uint32_t posted() const override { return waiting.size(); }
    hca_model::ReceiveWork Pop() override;

    std::deque<hca_model::ReceiveWork> waiting;
  };

  void OnEvent(ibv_event_type event) override;
  void OnSendsRetired(uint32_t count) override { just_retired_ = count; }
  void OnState(ibv_qp_state state) override;

  FrameWriter& writer_;
  const uint32_t handle_;
  uint32_t sends_ = 0;
  uint32_t just_retired_ = 0;  // Not 0 while the completion of a send is about to be stored.
  Completions completions_{*this};
  Receives receives_;
  hca_model::Qp qp_;
};

}  // namespace weft::programs
