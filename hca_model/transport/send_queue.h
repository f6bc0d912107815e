// The sending half of a QP: what every transport does with a request before it goes on the wire.
#pragma once

#include <deque>
#include <optional>

#include "fabric/data/burst.h"
#include "hca_model/qp/qp.h"

namespace weft::hca_model {

// Requests complete in the order in which they were posted. None is begun outside RTS.
class SendQueue {
 public:
  explicit SendQueue(Qp& qp) : qp_(qp) {}
  virtual ~SendQueue() = default;

  void Post(SendWork work);
  // Stops sending, and completes all that is posted with WR_FLUSH_ERR.
  void Flush();

  // Sends what may be sent now.
  virtual void Resume() = 0;
  // Whether every request that was begun is complete.
  virtual bool drained() const = 0;

  // Only a reliable connection has these.
  virtual void OnResponse(const fabric::Burst& /*burst*/) {}
  virtual void OnMigrated() {}

 protected:
  Qp& qp() const { return qp_; }

  // The next request for the wire, with its payload read from memory; nothing if it has to wait.
  // Local and faulty requests end here, when those before them are complete. The QP may have failed
  // and been flushed when this returns nothing.
  std::optional<SendWork> Begin();

  // Reads the request's buffers into its payload, which stays as it is on a failure.
  ibv_wc_status ReadPayload(SendWork& work) const;

  // `packets` packets of the request, from its byte `offset` on. The PSN is left to the caller.
  fabric::Burst BurstOf(const SendWork& work, uint32_t offset, uint64_t packets) const;

 private:
  // Whether the transport can take on this request beside those that it has begun.
  virtual bool HasRoomFor(const SendWork& work) const = 0;
  virtual void FlushBegun() = 0;

  ibv_wc_status Prepare(SendWork& work) const;
  ibv_wc_status RunLocal(const SendWork& work) const;

  Qp& qp_;
  std::deque<SendWork> waiting_;
};

}  // namespace weft::hca_model
