// One port of a guest's adapter: its state, its QP0 and QP1, and the way to its own SMA.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "fabric/software.h"
#include "hca_model/qp/adapter.h"
#include "programs/guest/frame_writer.h"
#include "programs/guest/guest_qp.h"

namespace weft::programs {

class GuestPort {
 public:
  // It tells the guest of the port at once. `adapter` and `writer` must outlive it.
  GuestPort(hca_model::Adapter& adapter, FrameWriter& writer, PortNumber number);
  GuestPort(const GuestPort&) = delete;
  GuestPort& operator=(const GuestPort&) = delete;
  ~GuestPort();

  // From the hardware; see fabric::Software.
  fabric::Software::Verdict OnMad(const mad::Mad& mad, const mad::Address& from);
  void OnChange(mad::PortChange change);

  // QP0 or QP1, which this must outlive. Null if the guest has it already.
  std::unique_ptr<GuestQp> OpenMadQp(const weft_new_qp& wanted, hca_model::ProtectionDomain domain);
  // Replies when the SMA has answered, or should have.
  void AskSma(const mad::Mad& smp);
  void SetIsSm(bool is_sm);

 private:
  class MadQp;

  absl::Status Transmit(mad::Mad mad, const mad::Address& to);
  void Announce();

  hca_model::Adapter& adapter_;
  FrameWriter& writer_;
  const fabric::PortRef ref_;
  std::array<MadQp*, 2> mad_qps_{};  // By QPN.

  uint32_t events_ = 0;  // A bit for each ibv_event_type that the guest has yet to hear of.
  mad::PortState state_;
  Handle announcement_;

  std::optional<Tid> asked_;  // Of the SMP that the guest waits on.
  Handle sma_timeout_;
};

}  // namespace weft::programs
