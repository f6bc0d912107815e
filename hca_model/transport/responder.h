// The receiving half of a QP: what every transport does to put a request's bytes in their place.
#pragma once

#include <cstdint>
#include <optional>

#include "fabric/data/burst.h"
#include "hca_model/qp/qp.h"

namespace weft::hca_model {

class Responder {
 public:
  // `qp` has reached RTR.
  explicit Responder(Qp& qp) : qp_(qp) {}
  virtual ~Responder() = default;

  virtual void OnRequest(const fabric::Burst& request) = 0;
  // Drops the answers that have not left.
  virtual void Stop() {}

 protected:
  using Syndrome = fabric::Burst::Syndrome;

  Qp& qp() const { return qp_; }

  // Whether the packets have the size that this QP's MTU gives them.
  bool FitsMtu(const fabric::Burst& request) const;

  // Each returns kAck if it has carried the request out, and otherwise the NAK. The first `known`
  // packets of `request` are duplicates. `completion` has what only a datagram tells.
  Syndrome TakeSend(const fabric::Burst& request, uint32_t known, WorkCompletion completion = {});
  Syndrome TakeWrite(const fabric::Burst& request, uint32_t known);

  bool Allows(ibv_access_flags access) const;
  // Nothing unless the request's R_Key allows it. REQUIRES: it names remote memory.
  std::optional<Extent> Target(const fabric::Burst& request, uint64_t length,
                               ibv_access_flags access) const;

  void RecordLoss(const fabric::Burst& request, absl::string_view reason) const;

 private:
  bool Place(const fabric::Burst& request, uint32_t known, const ScatterList& buffers) const;

  Qp& qp_;
};

}  // namespace weft::hca_model
