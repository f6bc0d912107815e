// One registration on a MadPort: which requests it takes, and the sends that wait for a response.
#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "hca_model/mad/mad_port.h"
#include "mad/transport.h"

namespace weft::hca_model {

class MadChannel final : public mad::Channel {
 public:
  // `port` and `receiver` must outlive it.
  MadChannel(MadPort& port, uint32_t id, mad::Registration registration, mad::Receiver& receiver)
      : port_(port), id_(id), registration_(std::move(registration)), receiver_(receiver) {}
  MadChannel(const MadChannel&) = delete;
  MadChannel& operator=(const MadChannel&) = delete;
  ~MadChannel() override;

  absl::Status Send(const mad::Mad& mad, const mad::Address& to, Duration timeout) override;

  uint32_t id() const { return id_; }
  const mad::Registration& registration() const { return registration_; }
  mad::Receiver& receiver() const { return receiver_; }
  size_t pending_sends() const { return pending_count_; }

  // Ends the send that `response` answers, if one is pending.
  bool CompleteSend(const mad::Mad& response);

 private:
  struct PendingSend {
    mad::MgmtClass mgmt_class{};
    bool is_response = false;
    Lid to;
    sim::EventQueue::Ticket timeout = 0;
  };

  bool IsBusy(Tid tid, const PendingSend& send) const;
  // Ends the oldest send under `tid` that `chosen` is true of.
  bool EndSend(Tid tid, absl::FunctionRef<bool(const PendingSend&)> chosen);
  void TimeOut(Tid tid);
  sim::EventQueue& queue() const { return port_.fabric().queue(); }

  MadPort& port_;
  const uint32_t id_;
  const mad::Registration registration_;
  mad::Receiver& receiver_;
  // RMPP segments, and responses to different ports, may share a TID.
  absl::flat_hash_map<Tid, absl::InlinedVector<PendingSend, 1>> pending_;
  size_t pending_count_ = 0;
};

}  // namespace weft::hca_model
